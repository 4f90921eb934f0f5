#include "analysis/books.h"

#include <math.h>

/* A gauge is written once a step, and a server may work on for a client that has hung up. */
enum { LAG_US = 100000, LINGER_US = 120000000 };
static const double LEAST_MODEL_CORES = 0.15;

tt_series tt_foreign_requests(const tt_summary *summary, const tt_timeline *timeline) {
    const tt_counters *counters = &summary->counters;
    const tt_series *running = counters->series[TT_RUNNING], *waiting = counters->series[TT_WAITING];
    tt_series foreign = {0};
    /* Other ranks' requests are ours too. */
    if (summary->protocol->load.ranks > 1 && summary->protocol->load.rank >= 0) return foreign;
    /* A capture sees every client, and what the metrics show beyond is still open, or began before it. */
    if (summary->protocol->kind == TT_SEEN_BY_CAPTURE) return foreign;
    tt_samples abandoned_us = {0};
    for (size_t i = 0; i < summary->all.count; i++)
        if (summary->all.items[i]->outcome != TT_OUTCOME_OK)
            tt_samples_add(&abandoned_us, (double)summary->all.items[i]->end_us);
    tt_distribution_of(&abandoned_us);
    int64_t lag_us = LAG_US + llround(1e3 * fmax(summary->gaps.ms.p99, 0));
    const tt_source *source = tt_run_source(summary->run, summary->source);
    double doubt = source && source->is_inferred; /* one of ours may have been put down to another replica */
    for (size_t i = 0; i < running->count; i++) {
        tt_point point = running->points[i];
        if (i < waiting->count && waiting->points[i].at_us == point.at_us)
            point.value += waiting->points[i].value;
        size_t lingering =
            tt_count_below(abandoned_us.values, abandoned_us.count, (double)point.at_us) -
            tt_count_below(abandoned_us.values, abandoned_us.count, (double)(point.at_us - LINGER_US));
        point.value -= doubt;
        point.value =
            fmax(point.value -
                     (double)(tt_in_flight_during(timeline, (tt_window){point.at_us - lag_us, point.at_us}) +
                              lingering),
                 0);
        foreign.points = tt_grow(foreign.points, &foreign.capacity, foreign.count + 1, sizeof point);
        foreign.points[foreign.count++] = point;
    }
    tt_samples_free(&abandoned_us);
    return foreign;
}

double tt_foreign_at(const tt_series *foreign, int64_t at_us) {
    if (!foreign->count) return 0;
    size_t low = 0, high = foreign->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (foreign->points[middle].at_us < at_us) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return fmin(foreign->points[low].value, foreign->points[low - (low > 0)].value);
}

double tt_servers_total_ms(const tt_summary *summary, const tt_timeline *timeline, tt_counter sum_s,
                           tt_counter count, tt_figure *ours) {
    tt_window whole = {INT64_MAX, 0};
    for (size_t i = 0; i < summary->measured.count; i++) {
        whole.from_us = TT_MIN(whole.from_us, summary->measured.items[i]->due_us);
        whole.to_us = TT_MAX(whole.to_us, summary->measured.items[i]->end_us);
    }
    if (!summary->measured.count) return NAN;
    tt_window sampled = tt_sampled_around(&summary->counters, count, whole);
    if (sampled.from_us > whole.from_us || sampled.to_us < whole.to_us) return NAN;
    /* The requests of another group, such as a sweep's next step, can make up the same count. */
    size_t own = 0;
    for (size_t i = 0; i < summary->all.count; i++) own += summary->all.items[i]->end_us >= sampled.from_us;
    if (tt_in_flight_during(timeline, sampled) > own) return NAN;
    double counted = tt_rise_around(&summary->counters, count, whole),
           total_ms = 1e3 * tt_rise_around(&summary->counters, sum_s, whole);
    /* The reading before the first request may precede the last warm-ups. */
    double extra = counted - (double)summary->measured.count;
    for (size_t i = summary->all.count; extra > 0 && i-- > 0;) {
        const tt_request *request = summary->all.items[i];
        if (!request->warmup || request->outcome != TT_OUTCOME_OK ||
            request->end_us + LAG_US < sampled.from_us)
            continue;
        total_ms -= ours ? ours(request) : 0;
        extra--;
        /* Our figure for a warm-up stands in for the server's, which a long one makes too coarse. */
        if (ours && ours(request) >
                        tt_distribution_over(&summary->measured, ours).mean * (double)summary->measured.count)
            return NAN;
    }
    return extra == 0 ? fmax(total_ms, 0) : NAN;
}

bool tt_saw_the_model(const tt_summary *summary) {
    double cpu_ms = 0, wall_ms = 0;
    for (size_t i = 0; i < summary->measured.count; i++) {
        tt_window answer = {summary->measured.items[i]->due_us, tt_last_us(summary->measured.items[i])};
        double cores = tt_rate_per_us(&summary->counters, TT_SERVER_CPU_US, answer);
        if (!isnan(cores)) cpu_ms += cores * tt_window_ms(answer), wall_ms += tt_window_ms(answer);
    }
    return cpu_ms > LEAST_MODEL_CORES * wall_ms || tt_last_value(&summary->counters, TT_GPU_SERVER_BYTES) > 0;
}
