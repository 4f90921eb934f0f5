#include "analysis/change.h"

#include "analysis/agreement.h"

#include <math.h>
#include <stdlib.h>

#include "stats/ratio.h"

enum { MIN_ROUNDS = 4, WAVES_OF_ROUNDS = 20 };
/* With fewer pairs than this the two runs are of different sizes, or one broke off. */
static const double MIN_PAIRED_SHARE = 0.8;

tt_basis tt_basis_for(const tt_summary *base, const tt_summary *new) {
    const tt_protocol *a = base->protocol, *b = new->protocol;
    if (base->run == new->run && a->load.rounds >= MIN_ROUNDS && b->load.rounds >= MIN_ROUNDS)
        return TT_BY_ROUNDS;
    bool same_prompts = *a->load.prompts_hash && strcmp(a->load.prompts_hash, b->load.prompts_hash) == 0 &&
                        a->load.seed == b->load.seed;
    return same_prompts ? TT_BY_PROMPTS : TT_BY_INTERVALS;
}

typedef struct {
    int64_t key;
    double value;
} keyed;

static int by_key(const void *left, const void *right) {
    const keyed *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

/* The statistic of each round or prompt, in order. Returns how many. */
static size_t figures_by_key(const tt_clusters *clusters, double statistic, tt_basis basis, keyed *out) {
    size_t count = 0;
    for (size_t from = 0, to = 1; from < clusters->count; from = to++) {
        const tt_cluster *first = &clusters->clusters[from];
        while (basis == TT_BY_ROUNDS && to < clusters->count && clusters->clusters[to].round == first->round)
            to++;
        out[count++] = (keyed){basis == TT_BY_ROUNDS ? first->round : first->index,
                               tt_statistic_of(clusters, from, to - from, statistic)};
    }
    qsort(out, count, sizeof *out, by_key);
    return count;
}

static tt_interval paired_ratio(const tt_clusters *base, const tt_clusters *new, double statistic,
                                tt_basis basis) {
    keyed *before = tt_alloc(base->count, sizeof *before), *after = tt_alloc(new->count, sizeof *after);
    size_t befores = figures_by_key(base, statistic, basis, before),
           afters = figures_by_key(new, statistic, basis, after);
    double *log_ratios = tt_alloc(befores, sizeof *log_ratios);
    size_t count = 0;
    for (size_t a = 0, b = 0; a < befores && b < afters;) {
        int order = by_key(&before[a], &after[b]);
        if (!order && before[a].key >= 0)
            log_ratios[count++] = before[a].value == after[b].value
                                      ? 0
                                      : tt_log_of(after[b].value) - tt_log_of(before[a].value);
        a += order <= 0;
        b += order >= 0;
    }
    if ((double)count < MIN_PAIRED_SHARE * (double)TT_MAX(befores, afters)) count = 0;
    tt_interval ratio =
        tt_ratio_of_pairs(log_ratios, count, basis == TT_BY_ROUNDS ? WAVES_OF_ROUNDS : TT_DRIFT_WAVES);
    free(before);
    free(after);
    free(log_ratios);
    return ratio;
}

/* Newcombe's interval for a difference of shares. */
static tt_interval one_plus_difference(tt_interval new, tt_interval base) {
    double middle = 1 + new.estimate - base.estimate;
    return (tt_interval){middle, middle - hypot(new.estimate - new.low, base.high - base.estimate),
                         middle + hypot(new.high - new.estimate, base.estimate - base.low)};
}

static tt_change from_intervals(tt_measure measure, tt_interval base, tt_interval new) {
    return (tt_change){measure, base.estimate, new.estimate,
                       tt_metric_is_share(measure.metric) ? one_plus_difference(new, base)
                                                          : tt_ratio_of_intervals(new, base)};
}

/* Agresti and Min's interval for paired shares. A prompt that is sent again gets the same answer, so it
 * counts once. It needs a pair for every request. */
static void pair_validity(const tt_summary *base, const tt_summary *new, tt_change *change) {
    const double z = 1.96;
    tt_agreement both = tt_agreement_between(base, new);
    if (!both.pairs || both.pairs != base->ok + tt_lost_count(base) ||
        both.pairs != new->ok + tt_lost_count(new))
        return;
    int64_t prompts = base->protocol->load.prompt_count;
    bool repeats = prompts > 0 && prompts < both.pairs && !tt_prompts_are_all_new(base->protocol);
    double weight = repeats ? (double)prompts / (double)both.pairs : 1,
           count = weight * (double)both.pairs + 2;
    double gain = weight * (double)(both.mended - both.broken),
           moved = weight * (double)(both.mended + both.broken) + 1;
    double half = z * sqrt(moved - gain * gain / count) / count;
    change->ratio.low = 1 + gain / count - half;
    change->ratio.high = 1 + gain / count + half;
}

tt_change tt_change_between(const tt_summary *base, const tt_summary *new, tt_measure measure) {
    tt_clusters before = tt_clusters_for(base, measure), after = tt_clusters_for(new, measure);
    tt_interval was = tt_estimate_from(base, measure, &before), is = tt_estimate_from(new, measure, &after);
    tt_change change = from_intervals(measure, was, is);
    if (measure.metric == TT_VALID) pair_validity(base, new, &change);
    double least = (double)tt_values_to_bound(measure.statistic);
    tt_basis basis = tt_basis_for(base, new);
    if (basis != TT_BY_INTERVALS && tt_metric_has_statistic(measure.metric) && measure.statistic <= 0.5 &&
        !before.stored.ranked && !after.stored.ranked && isfinite(was.estimate) && isfinite(is.estimate) &&
        fmin(tt_clusters_size(&before), tt_clusters_size(&after)) >= least) {
        tt_interval ratio = paired_ratio(&before, &after, measure.statistic, basis);
        if (isfinite(ratio.high)) change.ratio = ratio, change.basis = basis;
    }
    tt_clusters_free(&before);
    tt_clusters_free(&after);
    return change;
}

typedef struct {
    tt_samples finite;
    tt_interval widest; /* the runs' middle figure, and the ends of all their intervals */
    bool is_unbounded;
} repeats;

static repeats repeats_of(tt_side side, tt_measure measure) {
    repeats all = {.widest = {0, INFINITY, 0}};
    for (size_t i = 0; i < side.count; i++) {
        tt_interval one = tt_estimate(&side.summaries[i], measure);
        tt_samples_add(&all.finite, one.estimate);
        all.is_unbounded |= isinf(one.high);
        all.widest = (tt_interval){all.widest.estimate + tt_log_of(one.estimate) / (double)side.count,
                                   fmin(all.widest.low, one.low), fmax(all.widest.high, one.high)};
    }
    all.widest.estimate = exp(all.widest.estimate);
    return all;
}

/* Of all the side's requests together, a cluster for each. */
static tt_interval share_of(tt_side side, tt_measure measure) {
    tt_clusters all = {0};
    for (size_t i = 0; i < side.count; i++) {
        tt_clusters own = tt_clusters_for(&side.summaries[i], measure);
        for (const tt_cluster *cluster = own.clusters; own.count && cluster < own.clusters + own.count;
             cluster++) {
            tt_clusters_begin(&all, 0, 0);
            tt_clusters_add_lost(&all, cluster->lost);
            for (size_t good = 0; good < cluster->count; good++) tt_clusters_add(&all, 0);
        }
        tt_clusters_free(&own);
    }
    tt_interval share = tt_share_of(measure.metric, &all);
    tt_clusters_free(&all);
    return share;
}

tt_change tt_change_across(tt_side base, tt_side new, tt_measure measure) {
    if (base.count == 1 && new.count == 1) return tt_change_between(base.summaries, new.summaries, measure);
    if (tt_metric_is_share(measure.metric))
        return from_intervals(measure, share_of(base, measure), share_of(new, measure));
    repeats before = repeats_of(base, measure), after = repeats_of(new, measure);
    tt_change change = from_intervals(measure, before.widest, after.widest);
    if (before.finite.count == base.count && after.finite.count == new.count) {
        change.ratio = tt_ratio_of_repeats(&after.finite, &before.finite);
        change.basis = TT_BY_RUNS;
        if (before.is_unbounded) change.ratio.low = 0;
        if (after.is_unbounded) change.ratio.high = INFINITY;
    }
    tt_samples_free(&before.finite);
    tt_samples_free(&after.finite);
    return change;
}
