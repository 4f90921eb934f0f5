#include "analysis/metric.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/likeness.h"
#include "base/say.h"
#include "stats/ratio.h"

/* Unsent requests that the file only counts may be any number, so they share this many clusters. */
enum { MAX_UNSENT_CLUSTERS = 10000 };

tt_short_text tt_statistic_name(double statistic) {
    tt_short_text name;
    snprintf(name.text, sizeof name.text, "p%g", 100 * statistic);
    return statistic < 0 ? (tt_short_text){"mean"} : statistic >= 1 ? (tt_short_text){"max"} : name;
}

tt_short_text tt_measure_name(tt_measure measure) {
    tt_short_text name;
    bool has_statistic = tt_metric_has_statistic(measure.metric);
    snprintf(name.text, sizeof name.text, "%s%s%.12s", tt_metric_name(measure.metric),
             has_statistic ? "." : "", has_statistic ? tt_statistic_name(measure.statistic).text : "");
    return name;
}

tt_short_text tt_format_metric(tt_metric metric, double value) {
    if (isnan(value)) return tt_format_number(value);
    if (isinf(value)) return metric <= TT_PUBLISH ? (tt_short_text){"never"} : (tt_short_text){"infinite"};
    if (metric <= TT_PUBLISH) return tt_format_ms(value);
    tt_short_text out;
    snprintf(out.text, sizeof out.text, "%.30s%s", NUMBER(tt_metric_is_share(metric) ? 100 * value : value),
             tt_metric_is_share(metric) ? "%"
             : metric == TT_THROUGHPUT  ? "/s"
                                        : "");
    return out;
}

#define HELD(statistic, member)                                                                              \
    { statistic, offsetof(tt_distribution, member) }
const tt_held_statistic tt_held_statistics[] = {HELD(TT_MEAN, mean), HELD(0.5, p50),  HELD(0.9, p90),
                                                HELD(0.95, p95),     HELD(0.99, p99), HELD(1, max)};

double tt_distribution_at(const tt_distribution *distribution, double statistic) {
    for (size_t i = 0; i < TT_HELD_STATISTICS; i++) {
        const void *member = (const char *)distribution + tt_held_statistics[i].offset;
        if (tt_held_statistics[i].statistic == statistic) return *(const double *)member;
    }
    return NAN;
}

static bool is_lost(const tt_summary *summary, const tt_request *request) {
    return request->outcome == TT_OUTCOME_FAILED || request->outcome == TT_OUTCOME_UNSENT ||
           tt_was_given_up(summary, request);
}

static bool was_stopped(const tt_run *run) {
    return run->end.reason == TT_END_NONE || run->end.reason == TT_END_INTERRUPTED;
}

int64_t tt_unsent_when_due(const tt_summary *summary) {
    if (!summary->unsent || !was_stopped(summary->run)) return summary->unsent;
    int64_t recorded = 0;
    for (size_t i = 0; i < summary->all.count; i++)
        recorded += summary->all.items[i]->outcome == TT_OUTCOME_UNSENT;
    return recorded;
}

bool tt_is_cut_short(const tt_summary *summary) {
    const tt_protocol *protocol = summary->protocol;
    if (protocol->load.missing_ranks > 0) return true;
    /* Real traffic has no end of its own, and a tuning goes by the rounds that were whole. */
    if (!was_stopped(summary->run) || tt_protocol_is_observed(protocol) || protocol->step.is_whole ||
        protocol->candidate.setting)
        return false;
    if (protocol->load.requests < 0) return protocol->load.duration_us >= 0 || protocol->load.has_sessions;
    return summary->ok + tt_lost_count(summary) < protocol->load.requests;
}

static bool starts_late(const tt_protocol *protocol) {
    return protocol->labels && strstr(protocol->labels, "\"ttft\":\"too short");
}

bool tt_metric_is_known(const tt_summary *summary, tt_metric metric) {
    if (metric == TT_PUBLISH) return summary->sessions.turn_count && !summary->protocol->load.awaited;
    if (!summary->ok) return metric != TT_LENGTH && metric != TT_SMOOTHNESS && tt_lost_count(summary);
    switch (metric) {
    case TT_TTFT: return summary->ttft_ms.n && !starts_late(summary->protocol);
    case TT_FIRST_VISIBLE: return summary->first_visible_ms.n && !starts_late(summary->protocol);
    case TT_TTLT: return summary->ttlt_ms.n && !starts_late(summary->protocol);
    /* Answers that came in one piece have no pace to judge. */
    case TT_TPOT: return summary->tpot_ms.n && summary->all_at_once * 2 <= summary->ok;
    case TT_GAP: return summary->gaps.ms.max > 0 && summary->all_at_once * 2 <= summary->ok;
    case TT_TAIL_RATIO:
    case TT_SMOOTHNESS: return isfinite(summary->gaps.tail_ratio);
    case TT_VALID: return tt_checked_answers(summary) > 0;
    case TT_THROUGHPUT: return isfinite(tt_throughput(summary));
    case TT_LENGTH:
        return (summary->counted_by_server || !summary->protocol->load.awaited) &&
               !tt_protocol_is_pooling(summary->protocol);
    default: return true;
    }
}

static double time_to_tokens_ms(const tt_summary *summary, const tt_request *request, int64_t tokens) {
    double paced_ms =
        summary->tpot_ms.n ? tt_ttft_ms(request) + (double)(tokens - 1) * tt_tpot_ms(request) : NAN;
    return tt_output_tokens(request) >= tokens ? fmin(paced_ms, tt_ttlt_ms(request)) : paced_ms;
}

/* An answer that ends while it still reasons never showed its reader anything. */
static double visible_ms(const tt_request *request) {
    double ms = tt_first_visible_ms(request);
    bool only_reasoned = isnan(ms) && request->chunk_count &&
                         request->chunks[request->chunk_count - 1].kind == TT_CHUNK_REASONING;
    return only_reasoned ? INFINITY : ms;
}

static void add_gaps(tt_clusters *clusters, const tt_request *request) {
    for (size_t i = 1; i < request->chunk_count; i++) tt_clusters_add(clusters, tt_gap_ms(request, i));
}

static double own_gap_ms(const tt_request *request, double statistic) {
    tt_clusters gaps = {0};
    tt_clusters_begin(&gaps, 0, 0);
    add_gaps(&gaps, request);
    double ms = tt_statistic_of(&gaps, 0, 1, statistic);
    tt_clusters_free(&gaps);
    return ms;
}

/* A client with a deadline leaves the slowest answers, even while they stream. Such a request took at least
 * as long as it was open, and that counts once it is past the median. */
static double least_time_ms(const tt_summary *summary, const tt_request *cancelled, tt_measure measure) {
    if (!tt_protocol_is_observed(summary->protocol) || cancelled->slow_client_us >= 0 ||
        cancelled->missed_packets || measure.tokens)
        return NAN;
    double open_ms = tt_ms(cancelled->end_us - cancelled->due_us),
           first_ms = fmin(tt_ttft_ms(cancelled), open_ms);
    if (measure.metric == TT_TTFT && first_ms > summary->ttft_ms.p50) return first_ms;
    return measure.metric == TT_TTLT && open_ms > summary->ttlt_ms.p50 ? open_ms : NAN;
}

double tt_request_value(const tt_summary *summary, const tt_request *request, tt_measure measure) {
    if (is_lost(summary, request)) return measure.metric == TT_LENGTH ? NAN : INFINITY;
    if (request->outcome != TT_OUTCOME_OK) return least_time_ms(summary, request, measure);
    switch (measure.metric) {
    case TT_FIRST_VISIBLE: return visible_ms(request);
    case TT_GAP: return own_gap_ms(request, measure.statistic);
    case TT_TTLT:
        return measure.tokens ? time_to_tokens_ms(summary, request, measure.tokens) : tt_ttlt_ms(request);
    case TT_LENGTH: return (double)tt_output_tokens(request);
    case TT_ERRORS: return 0;
    case TT_VALID: return request->validity == TT_ANSWER_VALID ? 0 : request->validity ? INFINITY : NAN;
    default:
        return tt_metric_table[measure.metric].figure ? tt_metric_table[measure.metric].figure(request) : NAN;
    }
}

static int by_arrival(const void *left, const void *right) {
    const tt_request *a = *(const tt_request *const *)left, *b = *(const tt_request *const *)right;
    if (a->round != b->round) return a->round < b->round ? -1 : 1;
    if (a->session != b->session) return a->session < b->session ? -1 : 1;
    if (a->due_us != b->due_us) return a->due_us < b->due_us ? -1 : 1;
    return (a > b) - (a < b);
}

static tt_requests in_order_of_arrival(const tt_summary *summary) {
    tt_requests ordered = {0};
    for (size_t i = 0; i < summary->all.count; i++)
        if (!summary->all.items[i]->warmup) tt_requests_add(&ordered, summary->all.items[i]);
    if (ordered.count) qsort(ordered.items, ordered.count, sizeof(tt_request *), by_arrival);
    return ordered;
}

static void add_turns(tt_clusters *clusters, const tt_sessions *sessions, int64_t session) {
    size_t at = 0;
    for (size_t end = sessions->turn_count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (sessions->turns[middle].session < session) {
            at = middle + 1;
        } else {
            end = middle;
        }
    }
    for (; at < sessions->turn_count && sessions->turns[at].session == session; at++)
        tt_clusters_add(clusters,
                        isnan(sessions->turns[at].publish_ms) ? INFINITY : sessions->turns[at].publish_ms);
}

static void add_unrecorded(tt_clusters *clusters, int64_t unsent, double weight) {
    int64_t count = TT_MIN(unsent, MAX_UNSENT_CLUSTERS);
    for (int64_t i = 0; i < count; i++) {
        int64_t held = unsent / count + (i < unsent % count);
        tt_clusters_begin(clusters, TT_UNKNOWN, TT_UNKNOWN);
        tt_clusters_add_lost(clusters, weight * (double)held);
    }
}

tt_clusters tt_clusters_for(const tt_summary *summary, tt_measure measure) {
    tt_clusters clusters = {0};
    tt_metric metric = measure.metric;
    if (!tt_metric_is_known(summary, metric) || metric == TT_THROUGHPUT) return clusters;
    bool of_gaps = metric == TT_GAP || metric == TT_TAIL_RATIO || metric == TT_SMOOTHNESS;
    /* A lost request weighs as much as a good one does. */
    double weight = metric == TT_SMOOTHNESS || metric == TT_LENGTH ? 0
                    : of_gaps && summary->ok
                        ? fmax(round((double)summary->gaps.ms.n / (double)summary->ok), 1)
                        : 1;
    tt_requests ordered = in_order_of_arrival(summary);
    int64_t unrecorded = tt_unsent_when_due(summary);
    for (size_t i = 0; i < ordered.count; i++) {
        const tt_request *request = ordered.items[i];
        bool is_first = !i || request->session < 0 || request->session != ordered.items[i - 1]->session;
        if (is_first) tt_clusters_begin(&clusters, request->round, request->index);
        unrecorded -= request->outcome == TT_OUTCOME_UNSENT;
        if (metric == TT_PUBLISH) {
            if (is_first) add_turns(&clusters, &summary->sessions, request->session);
        } else if (is_lost(summary, request) || (metric == TT_VALID && request->validity > TT_ANSWER_VALID)) {
            tt_clusters_add_lost(&clusters, weight);
        } else if (!of_gaps) {
            tt_clusters_add(&clusters, tt_request_value(summary, request, measure));
        } else if (request->outcome == TT_OUTCOME_OK) {
            add_gaps(&clusters, request);
        }
    }
    add_unrecorded(&clusters, unrecorded, weight);
    tt_clusters_end(&clusters);
    tt_requests_free(&ordered);
    /* With no good answer to rank them among, the lost ones would be all there is. */
    if (summary->ok && !clusters.samples.count && metric != TT_PUBLISH && metric != TT_VALID)
        tt_clusters_free(&clusters);
    return clusters;
}

/* A request's claim on the run's time: its own length in a closed loop, and the wait for it in an open one.
 */
static double time_taken(const tt_summary *summary, const tt_requests *ordered, size_t at) {
    const tt_request *request = ordered->items[at], *before = at ? ordered->items[at - 1] : NULL;
    if (!*summary->protocol->load.arrivals || summary->protocol->load.has_sessions)
        return request->due_us < 0
                   ? 0
                   : fmax(tt_ms(request->end_us - request->due_us), fmax(tt_ttlt_ms(request), 0));
    return before && before->round == request->round && before->due_us >= 0
               ? tt_ms(request->due_us - before->due_us)
               : 0;
}

static tt_interval throughput(const tt_summary *summary) {
    if (!summary->ok) return (tt_interval){0, 0, 0};
    bool pools = tt_protocol_is_pooling(summary->protocol);
    tt_requests ordered = in_order_of_arrival(summary);
    double *parts = tt_alloc(ordered.count, sizeof *parts), total_ms = 0;
    for (size_t i = 0; i < ordered.count; i++) total_ms += parts[i] = time_taken(summary, &ordered, i);
    for (size_t i = 0; i < ordered.count; i++) {
        const tt_request *request = ordered.items[i];
        double tokens = request->outcome != TT_OUTCOME_OK
                            ? 0
                            : (double)(pools ? request->prompt_tokens : tt_output_tokens(request));
        parts[i] = tokens / fmax((double)(pools ? summary->prompt_tokens : summary->output_tokens), 1) -
                   (total_ms > 0 ? parts[i] / total_ms : 0);
    }
    bool is_bounded = ordered.count >= tt_values_to_bound(TT_MEAN);
    double factor = exp(tt_half_width(parts, ordered.count, TT_DRIFT_WAVES)), rate = tt_throughput(summary);
    free(parts);
    tt_requests_free(&ordered);
    return (tt_interval){rate, is_bounded ? rate / factor : 0, isinf(factor) ? INFINITY : rate * factor};
}

static tt_interval tail_ratio(const tt_clusters *gaps) {
    tt_interval tail = tt_interval_of(gaps, 0.99), middle = tt_interval_of(gaps, 0.5);
    if (isinf(middle.estimate)) return tail;
    tt_interval ratio = tt_ratio_of_intervals(tail, middle);
    ratio.low = isinf(tail.low) ? INFINITY : fmax(ratio.low, 1);
    return ratio;
}

tt_interval tt_share_of(tt_metric metric, const tt_clusters *clusters) {
    tt_interval lost = tt_lost_share(clusters);
    return metric == TT_VALID ? (tt_interval){1 - lost.estimate, 1 - lost.high, 1 - lost.low} : lost;
}

tt_interval tt_estimate_from(const tt_summary *summary, tt_measure measure, const tt_clusters *clusters) {
    if (!tt_metric_is_known(summary, measure.metric)) return (tt_interval){NAN, NAN, NAN};
    switch (measure.metric) {
    case TT_THROUGHPUT: return throughput(summary);
    case TT_ERRORS:
    case TT_VALID: return tt_share_of(measure.metric, clusters);
    case TT_TAIL_RATIO:
    case TT_SMOOTHNESS: return tail_ratio(clusters);
    default: return tt_interval_of(clusters, measure.statistic);
    }
}

tt_interval tt_estimate(const tt_summary *summary, tt_measure measure) {
    tt_clusters clusters = tt_clusters_for(summary, measure);
    tt_interval interval = tt_estimate_from(summary, measure, &clusters);
    tt_clusters_free(&clusters);
    return interval;
}
