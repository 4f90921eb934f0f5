#include "stats/interval.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "stats/special.h"

static const double Z95 = 1.959964, TAIL = 0.025, MAX_GROWTH = 1000;
/* One bad stretch would else leave a long run with no say at all. */
static const double LEAST_WORTH = 10;

void tt_clusters_end(tt_clusters *clusters) {
    const tt_cluster *last = clusters->count ? &clusters->clusters[clusters->count - 1] : NULL;
    if (last && !last->count && last->lost == 0) clusters->count--;
}

void tt_clusters_begin(tt_clusters *clusters, int64_t round, int64_t index) {
    tt_clusters_end(clusters);
    clusters->clusters =
        tt_grow(clusters->clusters, &clusters->capacity, clusters->count + 1, sizeof(tt_cluster));
    clusters->clusters[clusters->count++] = (tt_cluster){round, index, clusters->samples.count};
}

void tt_clusters_add_lost(tt_clusters *clusters, double how_many) {
    clusters->clusters[clusters->count - 1].lost += how_many;
    clusters->lost += how_many;
}

void tt_clusters_add(tt_clusters *clusters, double value) {
    if (isinf(value)) tt_clusters_add_lost(clusters, 1);
    if (!isfinite(value)) return;
    tt_samples_add(&clusters->samples, value);
    clusters->clusters[clusters->count - 1].count++;
}

void tt_clusters_add_stored(tt_clusters *clusters, size_t place, size_t count) {
    clusters->stored.cluster_of[place] = clusters->count - 1;
    clusters->clusters[clusters->count - 1].count += count;
}

void tt_clusters_free(tt_clusters *clusters) {
    free(clusters->stored.cluster_of);
    tt_samples_free(&clusters->samples);
    free(clusters->clusters);
    *clusters = (tt_clusters){0};
}

double tt_clusters_size(const tt_clusters *clusters) {
    const tt_time_tally *ranked = clusters->stored.ranked;
    return (double)(ranked ? ranked->count : clusters->samples.count) + clusters->lost;
}

/* Sums, for each cluster, how many of its values are over `edge`, or by how much they are. */
typedef struct {
    double edge;
    bool counts;
    const size_t *cluster_of; /* NULL where a place is a cluster's own */
    double *parts;
} summing;

static void add_to_sum(void *context, size_t place, const double *values, size_t count) {
    const summing *sum = context;
    size_t over = 0;
    double by = 0;
    for (size_t i = 0; sum->counts && i < count; i++) over += values[i] > sum->edge;
    for (size_t i = 0; !sum->counts && i < count; i++) by += values[i] - sum->edge;
    sum->parts[sum->cluster_of ? sum->cluster_of[place] : place] += sum->counts ? (double)over : by;
}

/* The caller frees the sums. */
static double *sum_each(const tt_clusters *clusters, summing sum) {
    const tt_stored_values *stored = &clusters->stored;
    sum.parts = tt_alloc(clusters->count, sizeof *sum.parts);
    sum.cluster_of = stored->cluster_of;
    if (stored->ranked) stored->visit(stored->store, add_to_sum, &sum);
    for (size_t i = 0; !stored->ranked && i < clusters->count; i++)
        if (clusters->clusters[i].count)
            add_to_sum(&sum, i, clusters->samples.values + clusters->clusters[i].first,
                       clusters->clusters[i].count);
    return sum.parts;
}

/* A copy that selection may shuffle. */
typedef struct {
    double *values;
    size_t count;
    double size;                 /* with the infinite ones */
    const tt_time_tally *ranked; /* in place of the values */
} ranking;

static ranking ranking_of(const tt_clusters *clusters, size_t first, size_t count) {
    ranking ranks = {.ranked = clusters->stored.ranked};
    for (size_t i = first; i < first + count; i++) {
        ranks.count += clusters->clusters[i].count;
        ranks.size += (double)clusters->clusters[i].count + clusters->clusters[i].lost;
    }
    if (ranks.ranked) return ranks;
    ranks.values = tt_alloc(ranks.count + 1, sizeof(double));
    if (ranks.count)
        memcpy(ranks.values, clusters->samples.values + clusters->clusters[first].first,
               ranks.count * sizeof(double));
    return ranks;
}

/* Hoare's selection: a few ranks of a million gaps cost a fraction of a sort. */
static double nth(const ranking *ranks, double rank) {
    if (rank >= (double)ranks->count) return INFINITY;
    if (ranks->ranked) return tt_time_tally_nth_ms(ranks->ranked, (size_t)rank);
    double *values = ranks->values;
    ptrdiff_t wanted = (ptrdiff_t)rank, low = 0, high = (ptrdiff_t)ranks->count - 1;
    for (tt_random random = {0}; low < high;) {
        double pivot = values[low + (ptrdiff_t)tt_random_below(&random, (size_t)(high - low + 1))];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot) left++;
            while (values[right] > pivot) right--;
            if (left > right) break;
            double held = values[left];
            values[left++] = values[right];
            values[right--] = held;
        }
        if (right < wanted) low = left;
        if (wanted < left) high = right;
    }
    return values[wanted];
}

/* `rank` is from 0, and may lie between two values. */
static double at_rank(const ranking *ranks, double rank) {
    double below = nth(ranks, floor(rank)), part = rank - floor(rank);
    return part < 1e-9 || isinf(below) ? below : below + part * (nth(ranks, ceil(rank)) - below);
}

double tt_statistic_of(const tt_clusters *clusters, size_t first, size_t count, double statistic) {
    ranking ranks = ranking_of(clusters, first, count);
    double value = ranks.size > (double)ranks.count ? INFINITY : 0;
    if (statistic < 0 && ranks.ranked) value += ranks.ranked->sum_us / 1e3 / ranks.size;
    for (size_t i = 0; statistic < 0 && ranks.values && i < ranks.count; i++)
        value += ranks.values[i] / ranks.size;
    if (statistic >= 0 && ranks.size > 0) value = at_rank(&ranks, statistic * (ranks.size - 1));
    free(ranks.values);
    return ranks.size > 0 ? value : NAN;
}

size_t tt_values_to_bound(double statistic) {
    return tt_samples_to_bound(statistic > 0.5 && statistic < 1 ? statistic : 0.5);
}

/* The larger of two spreads: between clusters as if they were independent, and that of the series' slowest
 * cosine waves (the equal-weighted cosine estimator of a long-run variance). */
double tt_half_width(const double *parts, size_t count, size_t waves) {
    if (count < 2) return INFINITY;
    double n = (double)count, mean = 0, apart = 0, slow = 0;
    for (size_t i = 0; i < count; i++) mean += parts[i] / n;
    for (size_t i = 0; i < count; i++) apart += (parts[i] - mean) * (parts[i] - mean) * n / (n - 1);
    waves = TT_MIN(waves, count - 1);
    for (size_t wave = 1; wave <= waves; wave++) {
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += (parts[i] - mean) * cos(M_PI * (double)wave * ((double)i + 0.5) / n);
        slow += 2 * sum * sum / (double)waves;
    }
    return fmax(tt_t95(n - 1) * sqrt(apart), tt_t95((double)waves) * sqrt(slow));
}

typedef struct {
    double share; /* of the values, that are over a limit or infinite */
    double worth; /* how many independent values would tell as much about that share */
} excess;

static excess excess_over(const tt_clusters *clusters, double limit) {
    double size = tt_clusters_size(clusters), over = 0,
           *parts = sum_each(clusters, (summing){limit, .counts = true});
    for (size_t i = 0; i < clusters->count; i++) over += parts[i] += clusters->clusters[i].lost;
    double share = over / size;
    for (size_t i = 0; i < clusters->count; i++)
        parts[i] =
            (parts[i] - share * ((double)clusters->clusters[i].count + clusters->clusters[i].lost)) / size;
    double error = tt_half_width(parts, clusters->count, TT_DRIFT_WAVES) / Z95;
    free(parts);
    double worth = error > 0 ? fmin(share * (1 - share) / (error * error), size) : size;
    return (excess){share, fmax(worth, fmin((double)clusters->count, LEAST_WORTH))};
}

/* Clopper and Pearson's interval. With none seen all of its 5% lies above, as in tt_samples_to_bound. */
static tt_interval share_interval(double share, double n) {
    double seen = share * n;
    return (tt_interval){share, share > 0 ? tt_beta_quantile(TAIL, seen, n - seen + 1) : 0,
                         share >= 1  ? 1
                         : share > 0 ? tt_beta_quantile(1 - TAIL, seen + 1, n - seen)
                                     : 1 - pow(2 * TAIL, 1 / n)};
}

tt_interval tt_lost_share(const tt_clusters *clusters) {
    if (!clusters->count) return (tt_interval){NAN, NAN, NAN};
    excess lost = excess_over(clusters, INFINITY);
    return share_interval(lost.share, lost.worth);
}

static tt_interval mean_interval(const tt_clusters *clusters, double mean) {
    if (!(mean > 0) || isinf(mean)) return (tt_interval){mean, mean, mean};
    double *parts = sum_each(clusters, (summing){mean}), total = mean * tt_clusters_size(clusters);
    for (size_t i = 0; i < clusters->count; i++) parts[i] /= total;
    double factor = exp(tt_half_width(parts, clusters->count, TT_DRIFT_WAVES));
    free(parts);
    return (tt_interval){mean, mean / factor, mean * factor};
}

/* Past the largest value the tail is taken to fall off exponentially, at the rate that it shows so far. */
static double past_the_largest(const ranking *ranks, double share) {
    double largest = nth(ranks, ranks->size - 1);
    if (isinf(largest)) return largest;
    double scale = (largest - at_rank(ranks, (ranks->size - 1) / 2)) / log((ranks->size + 1) / 2);
    return largest - scale * log((1 - share) * (ranks->size + 1));
}

/* Woodruff's interval: bound the share of values under the estimate, and read those shares off the values. */
static tt_interval percentile_interval(const tt_clusters *clusters, double share) {
    ranking ranks = ranking_of(clusters, 0, clusters->count);
    tt_interval result = {at_rank(&ranks, share * (ranks.size - 1))};
    tt_interval shares = share_interval(share, excess_over(clusters, result.estimate).worth);
    double from = shares.low * (ranks.size + 1) - 1, to = shares.high * (ranks.size + 1) - 1,
           count = (double)clusters->count;
    bool is_bounded_below = count > 1 && (from >= 0 || pow(1 - share, count) <= 2 * TAIL);
    result.low = is_bounded_below ? fmin(at_rank(&ranks, fmax(from, 0)), result.estimate) : 0;
    result.high = to <= ranks.size - 1 ? at_rank(&ranks, to) : past_the_largest(&ranks, shares.high);
    result.high = fmax(result.high, result.estimate);
    /* Losses need no allowance for drift: a server that fell over once has missed. */
    if (isinf(result.estimate) && share_interval(clusters->lost / ranks.size, count).low > 1 - share)
        result.low = INFINITY;
    free(ranks.values);
    return result;
}

tt_interval tt_interval_of(const tt_clusters *clusters, double statistic) {
    if (!clusters->count) return (tt_interval){NAN, NAN, NAN};
    tt_interval result;
    if (statistic >= 0 && statistic < 1) {
        result = percentile_interval(clusters, statistic);
    } else {
        double value = tt_statistic_of(clusters, 0, clusters->count, statistic);
        result = statistic < 0 ? mean_interval(clusters, value) : (tt_interval){value, value, value};
    }
    if (clusters->count < TT_MIN_CLUSTERS ||
        tt_clusters_size(clusters) < (double)tt_values_to_bound(statistic))
        result.high = INFINITY;
    return result;
}

static bool tells(excess over, double growth, double allowed) {
    tt_interval share = share_interval(over.share, over.worth * growth);
    return share.high <= allowed || share.low > allowed;
}

bool tt_would_decide(const tt_clusters *clusters, double limit, double allowed, double growth) {
    return tells(excess_over(clusters, limit), growth, allowed);
}

double tt_growth_to_decide(const tt_clusters *clusters, double limit, double allowed) {
    const double step = 1.1;
    excess over = excess_over(clusters, limit);
    for (int steps = 0; pow(step, steps) < MAX_GROWTH; steps++)
        if (tells(over, pow(step, steps), allowed)) return pow(step, steps);
    return INFINITY;
}
