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

static bool is_lost(const tt_summary *summary, const tt_brief *request) {
    return request->outcome == TT_OUTCOME_FAILED || request->outcome == TT_OUTCOME_UNSENT ||
           request->silence_ms > summary->hung_after_ms[!isnan(request->ttft_ms)];
}

static bool was_stopped(const tt_run *run) {
    return run->end.reason == TT_END_NONE || run->end.reason == TT_END_INTERRUPTED;
}

int64_t tt_unsent_when_due(const tt_summary *summary) {
    if (!summary->unsent || !was_stopped(summary->run)) return summary->unsent;
    int64_t recorded = 0;
    if (summary->briefs)
        for (tt_brief_walk walk = tt_walk_briefs(summary); tt_next_brief(&walk);)
            recorded += walk.brief.outcome == TT_OUTCOME_UNSENT;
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

static double time_to_tokens_ms(const tt_summary *summary, const tt_brief *request, int64_t tokens) {
    double paced_ms = summary->tpot_ms.n ? request->ttft_ms + (double)(tokens - 1) * request->tpot_ms : NAN;
    return request->output_tokens >= tokens ? fmin(paced_ms, request->ttlt_ms) : paced_ms;
}

/* A client with a deadline leaves the slowest answers, even while they stream. Such a request took at least
 * as long as it was open, and that counts once it is past the median. */
static double least_time_ms(const tt_summary *summary, const tt_brief *cancelled, tt_measure measure) {
    if (!tt_protocol_is_observed(summary->protocol) || cancelled->was_cut_off || measure.tokens) return NAN;
    double open_ms = tt_ms(cancelled->end_us - cancelled->due_us),
           first_ms = fmin(cancelled->ttft_ms, open_ms);
    if (measure.metric == TT_TTFT && first_ms > summary->ttft_ms.p50) return first_ms;
    return measure.metric == TT_TTLT && open_ms > summary->ttlt_ms.p50 ? open_ms : NAN;
}

double tt_brief_value(const tt_summary *summary, const tt_brief *request, tt_measure measure) {
    if (is_lost(summary, request)) return measure.metric == TT_LENGTH ? NAN : INFINITY;
    if (request->outcome != TT_OUTCOME_OK) return least_time_ms(summary, request, measure);
    switch (measure.metric) {
    case TT_TTFT: return request->ttft_ms;
    case TT_FIRST_VISIBLE: return request->visible_ms;
    case TT_TPOT: return request->tpot_ms;
    case TT_TTLT:
        return measure.tokens ? time_to_tokens_ms(summary, request, measure.tokens) : request->ttlt_ms;
    case TT_LENGTH: return (double)request->output_tokens;
    case TT_ERRORS: return 0;
    case TT_VALID: return request->validity == TT_ANSWER_VALID ? 0 : request->validity ? INFINITY : NAN;
    default: return NAN;
    }
}

static void visit_gaps(const void *summary, tt_values_visitor *visitor, void *context) {
    tt_visit_gaps(summary, visitor, context);
}

static void add_gaps(tt_clusters *clusters, const tt_brief_walk *walk) {
    if (!walk->request) tt_clusters_add_stored(clusters, walk->brief.place, walk->brief.gaps);
    for (size_t i = 1; walk->request && i < walk->request->chunk_count; i++)
        tt_clusters_add(clusters, tt_gap_ms(walk->request, i));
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
    if (of_gaps && summary->briefs)
        clusters.stored = (tt_stored_values){&summary->briefs->gap_times, visit_gaps, summary,
                                             tt_alloc(summary->briefs->count, sizeof(size_t))};
    int64_t unrecorded = tt_unsent_when_due(summary), session = TT_UNKNOWN;
    for (tt_brief_walk walk = tt_walk_briefs(summary); tt_next_brief(&walk); session = walk.brief.session) {
        const tt_brief *request = &walk.brief;
        bool is_first = request->session < 0 || request->session != session;
        if (is_first) tt_clusters_begin(&clusters, request->round, request->index);
        unrecorded -= request->outcome == TT_OUTCOME_UNSENT;
        if (metric == TT_PUBLISH) {
            if (is_first) add_turns(&clusters, &summary->sessions, request->session);
        } else if (is_lost(summary, request) || (metric == TT_VALID && request->validity > TT_ANSWER_VALID)) {
            tt_clusters_add_lost(&clusters, weight);
        } else if (!of_gaps) {
            tt_clusters_add(&clusters, tt_brief_value(summary, request, measure));
        } else if (request->outcome == TT_OUTCOME_OK) {
            add_gaps(&clusters, &walk);
        }
    }
    add_unrecorded(&clusters, unrecorded, weight);
    tt_clusters_end(&clusters);
    /* With no good answer to rank them among, the lost ones would be all there is. */
    bool has_values = clusters.stored.ranked ? clusters.stored.ranked->count : clusters.samples.count;
    if (summary->ok && !has_values && metric != TT_PUBLISH && metric != TT_VALID) tt_clusters_free(&clusters);
    return clusters;
}

/* A request's claim on the run's time: its own length in a closed loop, and the wait for it in an open one.
 */
static double time_taken(const tt_summary *summary, const tt_brief *request, const tt_brief *before) {
    if (!*summary->protocol->load.arrivals || summary->protocol->load.has_sessions)
        return request->due_us < 0
                   ? 0
                   : fmax(tt_ms(request->end_us - request->due_us), fmax(request->ttlt_ms, 0));
    return before->round == request->round && before->due_us >= 0 ? tt_ms(request->due_us - before->due_us)
                                                                  : 0;
}

static tt_interval throughput(const tt_summary *summary) {
    if (!summary->ok) return (tt_interval){0, 0, 0};
    bool pools = tt_protocol_is_pooling(summary->protocol);
    tt_brief_walk walk = tt_walk_briefs(summary);
    size_t count = walk.count;
    double *parts = tt_alloc(count, sizeof *parts), *taken_ms = tt_alloc(count, sizeof *taken_ms),
           total_ms = 0;
    for (tt_brief before = {.due_us = TT_UNKNOWN}; tt_next_brief(&walk); before = walk.brief) {
        const tt_brief *request = &walk.brief;
        total_ms += taken_ms[walk.taken - 1] = time_taken(summary, request, &before);
        if (request->outcome == TT_OUTCOME_OK)
            parts[walk.taken - 1] =
                (double)(pools ? request->prompt_tokens : request->output_tokens) /
                fmax((double)(pools ? summary->prompt_tokens : summary->output_tokens), 1);
    }
    for (size_t i = 0; total_ms > 0 && i < count; i++) parts[i] -= taken_ms[i] / total_ms;
    bool is_bounded = count >= tt_values_to_bound(TT_MEAN);
    double factor = exp(tt_half_width(parts, count, TT_DRIFT_WAVES)), rate = tt_throughput(summary);
    free(parts);
    free(taken_ms);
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
