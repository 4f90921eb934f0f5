#include "analysis/check.h"

#include <math.h>
#include <stdlib.h>

enum { USUAL_TOKENS = 60, LEAST_PLANNED = 20 };
static const double MAX_REQUESTS = 1e9, LEAST_GROWTH = 1.25, MAX_GROWTH = 1000;
/* With only the least that bounds a percentile, a single slow sample would leave it undecided. */
static const double PLANNED_MARGIN = 3;
/* A 99.9% interval is as wide as a 95% one on so many times fewer samples: (3.29 / 1.96) squared. */
static const double FIRM_MARGIN = 2.8;

static bool is_of_gaps(tt_metric metric) {
    return metric == TT_GAP || metric == TT_TAIL_RATIO || metric == TT_SMOOTHNESS;
}

/* Of a limit on a share: how many requests may go wrong. */
static double allowed_share(tt_limit limit) {
    return limit.measure.metric == TT_VALID ? 1 - limit.bound : limit.bound;
}

/* The fewest samples with which it can pass. */
static double least_samples(tt_limit limit) {
    switch (limit.measure.metric) {
    case TT_TAIL_RATIO:
    case TT_SMOOTHNESS: return (double)tt_values_to_bound(0.99);
    case TT_THROUGHPUT: return (double)tt_values_to_bound(TT_MEAN);
    case TT_ERRORS:
    case TT_VALID:
        return allowed_share(limit) > 0 ? ceil(log(0.05) / log1p(-allowed_share(limit)))
                                        : (double)tt_values_to_bound(1);
    default: return (double)tt_values_to_bound(limit.measure.statistic);
    }
}

static tt_verdict against(tt_interval value, double most) {
    /* Whole microseconds are not exact as milliseconds, and a value on the limit must not fall by rounding.
     */
    most *= 1 + 1e-12;
    return value.low > most ? TT_FAIL : value.high <= most ? TT_PASS : TT_UNDECIDED;
}

static tt_verdict verdict_of(const tt_gate *gate, const tt_summary *summary) {
    tt_interval value = gate->value;
    double bound = gate->limit.bound;
    const tt_gaps *gaps = &summary->gaps;
    switch (gate->limit.measure.metric) {
    case TT_THROUGHPUT:
        return value.high < bound || value.high == 0 ? TT_FAIL : value.low >= bound ? TT_PASS : TT_UNDECIDED;
    case TT_SMOOTHNESS:
        /* No further request would take back a stall. */
        return gaps->stall_count || gaps->smoothness == TT_BURSTY ? TT_FAIL : against(value, bound);
    case TT_ERRORS:
        /* No number of requests shows a rate of 0, so that limit is on the run's own count. */
        if (bound == 0) value.low = value.high = value.estimate;
        return against(value, bound);
    case TT_VALID:
        if (bound == 1) value.low = value.high = value.estimate;
        return against((tt_interval){1 - value.estimate, 1 - value.high, 1 - value.low}, 1 - bound);
    default: return against(value, bound);
    }
}

static double growth_to_decide(const tt_gate *gate, const tt_clusters *clusters) {
    tt_measure measure = gate->limit.measure;
    tt_interval value = gate->value;
    double bound = gate->limit.bound;
    double allowed = allowed_share(gate->limit);
    if (tt_metric_is_share(measure.metric))
        return allowed > 0 ? tt_growth_to_decide(clusters, INFINITY, allowed) : 1;
    if (tt_is_percentile(measure)) return tt_growth_to_decide(clusters, bound, 1 - measure.statistic);
    /* An interval narrows with the root of the count. */
    double end = bound > value.estimate ? value.high : value.low;
    double growth =
        end > 0 && isfinite(end) ? pow(log(end / value.estimate) / log(bound / value.estimate), 2) : 1;
    return growth < MAX_GROWTH ? growth : INFINITY;
}

static void explain_doubt(tt_gate *gate, const tt_summary *summary, const tt_clusters *clusters) {
    double visits = (double)(summary->sessions.sessions
                                 ? summary->sessions.sessions
                                 : summary->ok + tt_lost_count(summary) + summary->cancelled - summary->hung);
    double lack = least_samples(gate->limit) / (double)gate->samples;
    if (clusters->count) lack = fmax(lack, (double)TT_MIN_CLUSTERS / (double)clusters->count);
    gate->doubt = lack > 1 ? TT_DOUBT_FEW : TT_DOUBT_CLOSE;
    bool is_within = gate->limit.measure.metric == TT_VALID ? gate->value.estimate >= gate->limit.bound
                                                            : gate->value.estimate <= gate->limit.bound;
    double growth = lack > 1 && is_within ? lack : fmax(growth_to_decide(gate, clusters), LEAST_GROWTH);
    if (lack > 1 && (isinf(growth) || gate->limit.measure.metric == TT_THROUGHPUT)) growth = lack;
    double more = ceil(visits * growth - 1e-9) - visits;
    gate->more_requests = more < MAX_REQUESTS ? (int64_t)more : TT_UNKNOWN;
}

static double widened(double estimate, double end) {
    return estimate > 0 && isfinite(estimate) ? estimate * pow(end / estimate, sqrt(FIRM_MARGIN)) : end;
}

static bool is_firm(tt_gate gate, const tt_summary *summary, const tt_clusters *clusters) {
    tt_measure measure = gate.limit.measure;
    double bound = gate.limit.bound;
    if (tt_metric_is_share(measure.metric))
        return allowed_share(gate.limit) == 0 ||
               tt_would_decide(clusters, INFINITY, allowed_share(gate.limit), 1 / FIRM_MARGIN);
    if (tt_is_percentile(measure))
        return tt_would_decide(clusters, bound, 1 - measure.statistic, 1 / FIRM_MARGIN);
    gate.value.low = widened(gate.value.estimate, gate.value.low);
    gate.value.high = widened(gate.value.estimate, gate.value.high);
    return verdict_of(&gate, summary) == gate.verdict;
}

static bool has_shorter_answers(const tt_summary *summary, int64_t tokens) {
    if (!tokens) return false;
    bool has_one = false;
    for (tt_brief_walk walk = tt_walk_briefs(summary); tt_next_brief(&walk);)
        has_one |= walk.brief.outcome == TT_OUTCOME_OK && walk.brief.output_tokens < tokens;
    return has_one;
}

static tt_gate judge(tt_limit limit, const tt_summary *summary, bool is_believed) {
    tt_clusters clusters = tt_clusters_for(summary, limit.measure);
    tt_gate gate = {limit, tt_estimate_from(summary, limit.measure, &clusters), .more_requests = TT_UNKNOWN};
    gate.samples = limit.measure.metric == TT_THROUGHPUT ? summary->ok
                                                         : (int64_t)fmin(tt_clusters_size(&clusters), 1e18);
    gate.is_projected = has_shorter_answers(summary, limit.measure.tokens);
    gate.verdict = verdict_of(&gate, summary);
    if (gate.verdict == TT_PASS && (double)gate.samples < least_samples(limit)) gate.verdict = TT_UNDECIDED;
    if (gate.verdict == TT_UNDECIDED && isnan(gate.value.estimate)) {
        gate.doubt = TT_DOUBT_ABSENT;
    } else if (gate.verdict == TT_UNDECIDED) {
        explain_doubt(&gate, summary, &clusters);
    } else if (gate.verdict == TT_PASS && tt_is_cut_short(summary)) {
        gate.verdict = TT_UNDECIDED;
        gate.doubt = TT_DOUBT_CUT_SHORT;
    } else if (gate.verdict == TT_PASS && !is_believed && !tt_metric_is_share(limit.measure.metric)) {
        gate.verdict = TT_UNDECIDED;
        gate.doubt = TT_DOUBT_UNTRUSTED;
    }
    gate.is_firm = gate.verdict != TT_UNDECIDED && is_firm(gate, summary, &clusters);
    tt_clusters_free(&clusters);
    return gate;
}

static bool is_good(const tt_check *check, const tt_brief *request) {
    for (const tt_gate *gate = check->gates; gate < check->gates + check->gate_count; gate++)
        if ((gate->limit.measure.metric < TT_LATENCIES || gate->limit.measure.metric == TT_VALID) &&
            tt_brief_value(check->summary, request, gate->limit.measure) > gate->limit.bound)
            return false;
    return request->outcome == TT_OUTCOME_OK;
}

typedef struct {
    tt_limit limit;
    bool *has_missed; /* by a request's place */
} gap_judge;

static void judge_own_gaps(void *context, size_t place, const double *values, size_t count) {
    const gap_judge *judge = context;
    size_t over = 0;
    for (size_t i = 0; i < count; i++) over += values[i] > judge->limit.bound;
    if (!over) return;
    tt_clusters own = {0};
    tt_clusters_begin(&own, 0, 0);
    for (size_t i = 0; i < count; i++) tt_clusters_add(&own, values[i]);
    judge->has_missed[place] |=
        tt_statistic_of(&own, 0, 1, judge->limit.measure.statistic) > judge->limit.bound;
    tt_clusters_free(&own);
}

static void count_goodput(tt_check *check) {
    const tt_summary *summary = check->summary;
    double good = 0, all = (double)(summary->ok + tt_lost_count(summary));
    tt_brief_walk walk = tt_walk_briefs(summary);
    bool *has_missed = tt_alloc(walk.count, sizeof *has_missed);
    for (const tt_gate *gate = check->gates; gate < check->gates + check->gate_count; gate++)
        if (gate->limit.measure.metric == TT_GAP)
            tt_visit_gaps(summary, judge_own_gaps, &(gap_judge){gate->limit, has_missed});
    while (tt_next_brief(&walk)) good += !has_missed[walk.brief.place] && is_good(check, &walk.brief);
    free(has_missed);
    for (const tt_gate *gate = check->gates; gate < check->gates + check->gate_count; gate++)
        if (gate->limit.measure.metric < TT_LATENCIES && gate->doubt == TT_DOUBT_ABSENT) good = NAN;
    check->good_share = all > 0 ? good / all : NAN;
    check->goodput_per_s =
        summary->ok ? summary->requests_per_s * good / (double)summary->ok : check->good_share;
}

tt_check tt_check_budget(const tt_budget *budget, const tt_summary *summary, bool allow_untrusted) {
    tt_check check = {summary, budget->count ? TT_PASS : TT_UNDECIDED, .gate_count = budget->count};
    bool more_would_do = true;
    for (size_t i = 0; i < budget->count; i++) {
        const tt_gate *gate = &check.gates[i];
        check.gates[i] = judge(budget->limits[i], summary, summary->trust.trusted || allow_untrusted);
        check.verdict = TT_MAX(check.verdict, gate->verdict);
        check.more_requests = TT_MAX(check.more_requests, gate->more_requests);
        more_would_do &= gate->verdict != TT_UNDECIDED || gate->more_requests >= 0;
    }
    if (check.verdict != TT_UNDECIDED || !more_would_do || !check.more_requests)
        check.more_requests = TT_UNKNOWN;
    count_goodput(&check);
    return check;
}

bool tt_check_may_stop(const tt_check *check) {
    bool all_firm = true, is_futile = false;
    for (const tt_gate *gate = check->gates; gate < check->gates + check->gate_count; gate++) {
        if (gate->verdict == TT_FAIL && gate->is_firm) return true;
        all_firm &= gate->is_firm;
        is_futile |= gate->doubt == TT_DOUBT_ABSENT || gate->doubt == TT_DOUBT_UNTRUSTED;
    }
    return all_firm || (is_futile && check->verdict == TT_UNDECIDED);
}

int64_t tt_requests_to_decide(const tt_budget *budget, int64_t max_tokens) {
    /* Answers often end well short of a generous cap. */
    double gaps_each =
        fmax((double)(max_tokens > 0 ? TT_MIN(max_tokens, USUAL_TOKENS) : USUAL_TOKENS) - 1, 1);
    double requests = LEAST_PLANNED;
    for (const tt_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++)
        requests = fmax(requests, PLANNED_MARGIN * least_samples(*limit) /
                                      (is_of_gaps(limit->measure.metric) ? gaps_each : 1));
    return (int64_t)ceil(fmin(requests, MAX_REQUESTS));
}
