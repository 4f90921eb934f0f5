/* 95% intervals for values that come in clusters, such as the gaps of one request, and that may drift.
 * The spread is taken between whole clusters, in closed form: nothing here is left to chance. */
#pragma once

#include <stdint.h>

#include "stats/tally.h"

/* All are NAN where there is no figure. A side that the samples cannot bound is 0 or INFINITY. */
typedef struct {
    double estimate, low, high;
} tt_interval;

typedef struct {
    int64_t round, index; /* by which it can be paired with another run's; negative where unknown */
    size_t first, count;  /* its values */
    double lost;          /* how many more it holds that are infinite */
} tt_cluster;

/* Hears some of the values of the part at that place. */
typedef void tt_values_visitor(void *context, size_t place, const double *values, size_t count);

/* Values that are too many to hold. They come in parts, each of which belongs to one cluster. */
typedef struct {
    const tt_time_tally *ranked; /* all of them, closed; NULL where `samples` holds them */
    void (*visit)(const void *store, tt_values_visitor *visitor, void *context);
    const void *store;
    size_t *cluster_of; /* by a part's place; owned */
} tt_stored_values;

/* Start from {0}. Values are not negative, and clusters are in order of time. */
typedef struct {
    tt_samples samples;
    tt_stored_values stored;
    tt_cluster *clusters;
    size_t count, capacity;
    double lost;
} tt_clusters;

/* Later values go to this cluster. One that stays empty is not kept. */
void tt_clusters_begin(tt_clusters *clusters, int64_t round, int64_t index);
/* NAN is left out. */
void tt_clusters_add(tt_clusters *clusters, double value);
/* Adds the stored part at that place, which has `count` values. */
void tt_clusters_add_stored(tt_clusters *clusters, size_t place, size_t count);
void tt_clusters_add_lost(tt_clusters *clusters, double how_many);
/* Call it before any question. */
void tt_clusters_end(tt_clusters *clusters);
void tt_clusters_free(tt_clusters *clusters);
/* Of values, the infinite ones too. */
double tt_clusters_size(const tt_clusters *clusters);

/* A statistic is a percentile, as a share from 0 to 1, or this. */
#define TT_MEAN (-1.0)
enum { TT_MIN_CLUSTERS = 3 };

/* The statistic of `count` clusters from `first`. Stored values allow only all of them. */
double tt_statistic_of(const tt_clusters *clusters, size_t first, size_t count, double statistic);
/* The fewest values that give it an upper bound. */
size_t tt_values_to_bound(double statistic);
/* The largest value (1) is a fact of the samples, so its interval has no width. */
tt_interval tt_interval_of(const tt_clusters *clusters, double statistic);
/* Of the share of values that are infinite. */
tt_interval tt_lost_share(const tt_clusters *clusters);

/* How many times as many samples would tell whether over `allowed` of all values exceed `limit`, if they went
 * on as they are. INFINITY where they sit on the edge. */
double tt_growth_to_decide(const tt_clusters *clusters, double limit, double allowed);
/* Whether `growth` times as many would. */
bool tt_would_decide(const tt_clusters *clusters, double limit, double allowed, double growth);

/* Half the width of the interval of a sum, from what each cluster adds to it. Drift shows in the slowest
 * `waves` of that series; fewer waves stand slower drift, and give a wider interval. */
double tt_half_width(const double *parts, size_t count, size_t waves);
enum { TT_DRIFT_WAVES = 4 };
