/* The ways that keep large runs cheap give what the plain ways give. */
#include <stdlib.h>

#include "analysis/history.h"
#include "base/random.h"
#include "stats/tally.h"
#include "unit.h"

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

TEST(samples_of_any_number_sort_as_qsort_has_them) {
    tt_random random = {1};
    for (size_t count = 1; count < 9000; count += count / 2 + 1) {
        tt_samples ours = {0}, plain = {0};
        for (size_t i = 0; i < count; i++) {
            double value = i % 3 ? ldexp(tt_random_normal(&random), (int)(i % 200) - 100) : (double)(i % 7);
            tt_samples_add(&ours, value);
            tt_samples_add(&plain, value);
        }
        tt_distribution_of(&ours);
        qsort(plain.values, count, sizeof(double), ascending);
        assert_memory_equal(ours.values, plain.values, count * sizeof(double));
        tt_samples_free(&ours);
        tt_samples_free(&plain);
    }
}

TEST(a_tally_is_exact_before_and_after_it_turns_to_pages) {
    tt_random random = {2};
    for (size_t count = 1022; count < 1028; count++) {
        tt_time_tally tally = {0};
        tt_samples plain = {0};
        for (size_t i = 0; i < count; i++) {
            int64_t us = (int64_t)tt_random_below(&random, i % 4 ? 50 : 9000000);
            tt_time_tally_add(&tally, us);
            tt_samples_add(&plain, tt_ms(us));
        }
        tt_time_tally_close(&tally);
        tt_distribution_of(&plain);
        for (size_t i = 0; i < count; i++) {
            double share = (double)i / (double)count, ms = plain.values[i];
            assert_true(tt_time_tally_percentile_ms(&tally, 0, share) ==
                        tt_percentile(plain.values, count, share));
            assert_int_equal(tt_time_tally_below(&tally, ms), tt_count_below(plain.values, count, ms));
        }
        tt_time_tally_free(&tally);
        tt_samples_free(&plain);
    }
}

static void assert_walks(const tt_run *run) {
    for (const tt_protocol *protocol = run->protocols; protocol < run->protocols + run->protocol_count;
         protocol++) {
        const tt_request *walked = NULL;
        for (size_t i = 0; i < run->request_count; i++)
            if (run->requests[i].protocol == protocol->id)
                assert_ptr_equal(walked = tt_run_next_request(run, protocol, walked), &run->requests[i]);
        assert_null(tt_run_next_request(run, protocol, walked));
    }
}

TEST(a_walk_meets_a_protocols_requests_linked_or_not) {
    tt_run run = tt_run_blank();
    tt_random random = {3};
    for (int64_t id = 5; id >= 0; id--) {
        tt_protocol protocol = tt_protocol_blank();
        protocol.id = id;
        tt_run_add_protocol(&run, &protocol);
        assert_walks(&run);
        for (int i = 0; i < 9; i++) {
            tt_request request = tt_request_blank();
            request.protocol = run.protocols[tt_random_below(&random, run.protocol_count)].id;
            tt_run_add_request(&run, &request);
            assert_walks(&run);
            tt_run_link_requests(&run);
            assert_walks(&run);
        }
    }
    tt_run_free(&run);
}

TEST(a_series_knows_how_it_differs_from_all_others) {
    tt_random random = {4};
    for (int trial = 0; trial < 100; trial++) {
        tt_history history = {0};
        for (int i = 0; i < 6; i++) {
            tt_run run = tt_run_blank();
            tt_protocol protocol = tt_protocol_blank();
            protocol.load.warmup = (int64_t)tt_random_below(&random, 3) - 1;
            protocol.load.temperature =
                tt_random_below(&random, 2) ? NAN : (double)tt_random_below(&random, 2);
            protocol.load.streams = (int64_t)tt_random_below(&random, 3);
            tt_run_add_protocol(&run, &protocol);
            tt_summary *summaries = tt_summarise_all(&run);
            for (size_t group = 0; group < run.protocol_count; group++)
                tt_history_add_group(&history, &summaries[group], "run");
            tt_summaries_free(&run, summaries);
            tt_run_free(&run);
        }
        tt_history_finish(&history, 0.05);
        for (size_t i = 0; i < history.count; i++) {
            tt_differences all = 0;
            for (size_t other = 0; other < history.count; other++) {
                tt_differences found =
                    tt_differences_between(&history.series[i].protocol, &history.series[other].protocol);
                assert_int_equal(found != 0, other != i);
                all |= found;
            }
            assert_int_equal(history.series[i].differences, all);
        }
        tt_history_free(&history);
    }
}

RUN_TESTS(T(samples_of_any_number_sort_as_qsort_has_them),
          T(a_tally_is_exact_before_and_after_it_turns_to_pages),
          T(a_walk_meets_a_protocols_requests_linked_or_not),
          T(a_series_knows_how_it_differs_from_all_others))
