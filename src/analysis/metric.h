/* A figure of one summary with its 95% interval, as `check` and `compare` see it: a request that failed,
 * went unsent or was given up on is infinitely slow. Summaries must hold their requests or their briefs. */
#pragma once

#include "analysis/briefs.h"
#include "analysis/metric_table.h"

/* Such as {TT_TTFT, 0.95} or {TT_TPOT, TT_MEAN}. */
typedef struct {
    tt_metric metric;
    double statistic; /* a share, 1 for the largest, or TT_MEAN */
    int64_t tokens;   /* of TTLT: take the time to this many tokens, whatever an answer's length; or 0 */
} tt_measure;

static inline bool tt_is_percentile(tt_measure measure) {
    return tt_metric_has_statistic(measure.metric) && measure.statistic > 0 && measure.statistic < 1;
}

/* The statistics that a distribution holds, and so that a limit can name. */
typedef struct {
    double statistic;
    size_t offset;
} tt_held_statistic;
enum { TT_HELD_STATISTICS = 6 };
extern const tt_held_statistic tt_held_statistics[TT_HELD_STATISTICS];

tt_short_text tt_statistic_name(double statistic);              /* "p95" */
tt_short_text tt_measure_name(tt_measure measure);              /* "ttft.p95" */
tt_short_text tt_format_metric(tt_metric metric, double value); /* "108 ms", "0.50%", "never" */

/* A distribution's mean, max, p50, p90, p95 or p99; NAN for any other statistic. */
double tt_distribution_at(const tt_distribution *distribution, double statistic);

/* Whether a part of the work is missing for no fault of the server's: the run was interrupted or killed, or a
 * rank's file is lacking. The slowest requests are the likeliest to be among it. */
bool tt_is_cut_short(const tt_summary *summary);
/* The unsent requests that count against the server, which those that never fell due do not. */
int64_t tt_unsent_when_due(const tt_summary *summary);
static inline int64_t tt_lost_count(const tt_summary *summary) {
    return summary->failed + summary->hung + tt_unsent_when_due(summary);
}

/* Whether the run has that figure at all. Where every request was lost it has, and it is infinite. */
bool tt_metric_is_known(const tt_summary *summary, tt_metric metric);
/* One request's value: INFINITY if it was lost, NAN if it has none, as for TT_GAP. */
double tt_brief_value(const tt_summary *summary, const tt_brief *request, tt_measure measure);
/* The values behind a measure, a cluster for each request or session. The caller frees them. */
tt_clusters tt_clusters_for(const tt_summary *summary, tt_measure measure);
tt_interval tt_estimate(const tt_summary *summary, tt_measure measure);
/* The same, from the result of tt_clusters_for. */
tt_interval tt_estimate_from(const tt_summary *summary, tt_measure measure, const tt_clusters *clusters);
/* Of errors or of valid answers. In the clusters of the second, an invalid answer counts as lost. */
tt_interval tt_share_of(tt_metric metric, const tt_clusters *clusters);
