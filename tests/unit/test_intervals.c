#include "unit.h"

#include "base/memory.h"
#include "base/random.h"
#include "stats/ratio.h"
#include "stats/special.h"
#include "stats/steps.h"

TEST(quantiles_match_the_tables) {
    assert_near(tt_t95(1), 12.7062, 1e-3);
    assert_near(tt_t95(5), 2.5706, 1e-4);
    assert_near(tt_t95(30), 2.0423, 1e-4);
    assert_near(tt_t95(1e6), 1.96, 1e-3);
    assert_near(tt_beta_quantile(0.975, 1, 20), 1 - pow(0.025, 1.0 / 20), 1e-8);
    assert_near(tt_beta_quantile(0.025, 5, 6), 0.1871, 1e-4);
}

TEST(any_percentile_is_that_of_a_full_sort) {
    tt_random random = {7};
    for (int round = 0; round < 300; round++) {
        tt_clusters clusters = {0};
        tt_samples plain = {0};
        for (size_t left = 1 + tt_random_below(&random, 200); left; left--) {
            double value = (double)tt_random_below(&random, round % 2 ? 4 : 1000),
                   share = tt_random_unit(&random);
            if (!plain.count || share < 0.3) tt_clusters_begin(&clusters, 0, 0);
            tt_clusters_add(&clusters, value);
            tt_samples_add(&plain, value);
        }
        tt_distribution_of(&plain);
        double share = 0.99 * tt_random_unit(&random);
        tt_interval interval = tt_interval_of(&clusters, share);
        assert_near(interval.estimate, tt_percentile(plain.values, plain.count, share), 1e-5);
        assert_true(interval.low <= interval.estimate && interval.estimate <= interval.high);
        tt_clusters_free(&clusters);
        tt_samples_free(&plain);
    }
}

/* Values of a cluster share nearly all their spread, so an interval that counted each would cover a third. */
TEST(intervals_cover_the_truth_though_values_move_together) {
    enum { TRIALS = 300 };
    const double statistics[] = {0.5, 0.9, TT_MEAN}, truths[] = {1, exp(0.2 * 1.281552), exp(0.02)};
    double covered[TT_COUNT(truths)] = {0};
    tt_random random = {11};
    for (int trial = 0; trial < TRIALS; trial++) {
        tt_clusters clusters = {0};
        for (int i = 0; i < 40; i++) {
            double shared = 0.96 * tt_random_normal(&random);
            tt_clusters_begin(&clusters, 0, i);
            for (int at = 0; at < 20; at++)
                tt_clusters_add(&clusters, exp(0.2 * (shared + 0.28 * tt_random_normal(&random))));
        }
        for (size_t i = 0; i < TT_COUNT(truths); i++) {
            tt_interval interval = tt_interval_of(&clusters, statistics[i]);
            covered[i] += interval.low <= truths[i] && truths[i] <= interval.high && interval.high < 2;
        }
        tt_clusters_free(&clusters);
    }
    for (size_t i = 0; i < TT_COUNT(truths); i++) assert_near(covered[i] / (double)TRIALS, 0.965, 0.035);
}

TEST(drift_widens_an_interval) {
    double rising[60], shuffled[60];
    for (int i = 0; i < 60; i++) rising[i] = i, shuffled[i] = i * 37 % 60;
    assert_true(tt_half_width(rising, 60, TT_DRIFT_WAVES) > 3 * tt_half_width(shuffled, 60, TT_DRIFT_WAVES));
}

TEST(repeats_give_students_interval) {
    double over[] = {exp(1.0), exp(1.2), exp(1.4)}, under[] = {exp(0.0), exp(0.2), exp(0.4)};
    tt_interval ratio = tt_ratio_of_repeats(&(tt_samples){over, 3}, &(tt_samples){under, 3});
    assert_near(log(ratio.estimate), 1, 1e-9);
    assert_near(log(ratio.high), 1 + 2.7764 * 0.2 * sqrt(2.0 / 3), 1e-4);
}

TEST(a_few_wild_pairs_are_trimmed_and_many_infinite_ones_give_no_figure) {
    double pairs[10] = {0.1, 0.1, INFINITY, 0.1, 0.1, -3, 0.1, 0.1, 0.1, 0.1};
    assert_near(log(tt_ratio_of_pairs(pairs, 10, 5).high), 0.1, 1e-9);
    pairs[0] = pairs[1] = INFINITY;
    assert_true(isnan(tt_ratio_of_pairs(pairs, 10, 5).estimate));
}

TEST(steps_are_levels_that_last) {
    double values[] = {100, 101, 99, 100, 180, 100, 101, 130, 131, 129, 130, 133, 132, 133, 90, 91, 90},
           ratios[TT_COUNT(values)];
    tt_find_steps(values, TT_COUNT(values), 0.05, ratios);
    for (size_t i = 0; i < TT_COUNT(values); i++) assert_int_equal(!isnan(ratios[i]), i == 7 || i == 14);
    assert_near(ratios[7], 1.3, 0.02);
    assert_near(ratios[14], 0.69, 0.01);
    tt_find_steps((double[]){10, 10.1, 20, 20.1}, 4, 0.05, ratios);
    assert_near(ratios[2], 2, 0.05);
}

RUN_TESTS(T(quantiles_match_the_tables), T(any_percentile_is_that_of_a_full_sort),
          T(intervals_cover_the_truth_though_values_move_together), T(drift_widens_an_interval),
          T(repeats_give_students_interval),
          T(a_few_wild_pairs_are_trimmed_and_many_infinite_ones_give_no_figure),
          T(steps_are_levels_that_last))
