#include "scenes.h"

TEST(a_server_that_has_its_cores_is_healthy) {
    answers(1);
    cpu(1.85, 0.1, 0.02);
    assert_healthy();
}

TEST(a_steady_hog_is_contention_though_the_stream_is_smooth) {
    answers(2.5);
    cpu(1.2, 0.8, 0.8);
    strcpy(run.sources[0]->watched.neighbours, "ffmpeg");
    assert_causes("cpu-contention");
    assert_contains(evidence(), "ffmpeg");
    assert_int_equal(found->summaries->gaps.smoothness, TT_SMOOTH);
}

TEST(a_nice_hog_is_harmless) {
    answers(1);
    cpu(1.9, 0.04, 0.1);
    cores(TT_CPU_PRESSURE_US, 0.53);
    assert_healthy();
}

TEST(a_hog_on_a_spare_core_is_harmless) {
    answers(1);
    cpu(0.98, 0.02, 1);
    assert_healthy();
}

TEST(stolen_time_is_contention_with_a_lever_of_its_own) {
    answers(2);
    cpu(1.45, 0, 0);
    cores(TT_STEAL_US, 0.55);
    assert_causes("cpu-contention");
    assert_contains(lever_of(0), "virtual machine");
}

TEST(wait_under_throttling_is_the_quota_and_no_hog) {
    answers(4);
    cpu(0.5, 1.5, 0.02);
    cores(TT_THROTTLED_US, 1.5);
    gauge(TT_QUOTA_CORES, 0.5);
    assert_causes("cpu-quota");
    assert_about(found->findings[0].cost_ms, 0.75 * found->total_ms);
}

TEST(throttling_that_costs_nothing_is_harmless) {
    answers(1);
    cpu(0.98, 0.02, 0.02);
    cores(TT_THROTTLED_US, 0.01);
    gauge(TT_QUOTA_CORES, 1);
    assert_healthy();
}

TEST(wait_with_no_neighbour_is_too_many_threads) {
    answers(3);
    cpu(1.97, 6, 0.02);
    assert_causes("too-many-threads");
    strcpy(run.sources[0]->watched.settings, "threads=2");
    assert_healthy();
}

TEST(reads_while_decoding_are_memory_pressure_and_no_hog) {
    answers(6);
    cpu(1.2, 0.25, 0.05);
    rate(TT_SERVER_READ_BYTES, 1.1e9);
    rate(TT_SERVER_MAJOR_FAULTS, 120);
    rate(TT_REFAULTS, 250000);
    cores(TT_MEMORY_PRESSURE_US, 0.09);
    assert_causes("memory-pressure");
    assert_confidence(TT_HIGH);
}

TEST(a_neighbour_that_pages_is_harmless) {
    answers(1);
    cpu(1.85, 0.1, 0.05);
    rate(TT_SERVER_READ_BYTES, 0);
    rate(TT_SERVER_MAJOR_FAULTS, 0);
    rate(TT_REFAULTS, 250000);
    cores(TT_MEMORY_PRESSURE_US, 0.5);
    assert_healthy();
}

TEST(a_busy_neighbour_on_the_gpu_is_contention) {
    answers(2);
    gauge(TT_GPU_OTHER_PROCESSES, 1);
    gauge(TT_GPU_OTHERS_SHARE, 0.5);
    assert_causes("gpu-contention");
}

TEST(an_idle_neighbour_on_the_gpu_is_harmless) {
    answers(1);
    gauge(TT_GPU_OTHER_PROCESSES, 3);
    gauge(TT_GPU_OTHERS_SHARE, 0.02);
    assert_healthy();
}

TEST(only_a_model_that_is_split_fell_back) {
    tt_server *server = &run.protocols->server;
    answers(1);
    server->loaded_bytes = server->gpu_bytes = 8000000000;
    assert_healthy();
    server->gpu_bytes = 5000000000;
    assert_causes("cpu-fallback");
    assert_confidence(TT_HIGH);
}

TEST(the_cpu_is_a_fallback_only_where_there_is_a_gpu) {
    answers(1);
    run.protocols->server.loaded_bytes = 8000000000;
    run.protocols->server.gpu_bytes = 0;
    assert_healthy();
    gauge(TT_GPU_TOTAL_BYTES, 24e9);
    assert_causes("cpu-fallback");
}

static void empty_gpu_and_big_model(void) {
    answers(1);
    run.protocols->server.model_bytes = 8000000000;
    gauge(TT_GPU_TOTAL_BYTES, 24e9);
    gauge(TT_GPU_USED_BYTES, 3e8);
}

TEST(an_empty_gpu_beside_busy_cores_is_a_fallback) {
    empty_gpu_and_big_model();
    cpu(1.9, 0.05, 0.02);
    assert_causes("cpu-fallback");
    assert_confidence(TT_MEDIUM);
}

TEST(an_empty_gpu_at_the_near_end_of_a_tunnel_is_no_fallback) {
    empty_gpu_and_big_model();
    cpu(0.01, 0, 0.05);
    assert_healthy();
}

TEST(a_baseline_gives_a_slowdown_its_true_cost) {
    answers(1);
    keep_as_baseline();
    answers(10);
    cpu(1.2, 0.8, 0.8);
    assert_causes("cpu-contention");
    assert_near(found->findings[0].cost_ms / found->total_ms, 0.9, 0.02);
}

TEST(a_little_overload_of_our_own_ranks_below_a_far_costlier_cause) {
    answers(4);
    for (int i = 0; i < REQUESTS; i++)
        for (int chunk = 10; chunk < 16; chunk++) run.requests[i].chunks[chunk].merged = true;
    cpu(0.6, 1.4, 1.4);
    assert_causes("cpu-contention client-overload");
}

TEST(one_late_read_is_no_overload) {
    answers(1);
    run.requests[3].chunks[10].merged = true;
    assert_healthy();
}

TEST(a_slow_machine_does_not_discount_the_network) {
    for (int i = 0; i < REQUESTS; i++)
        delay(answer(25 * step, TOKENS, 2.5 * step), 0, 100 + 60 * step)->rtt_us = us(100 + 60 * step);
    cpu(1.2, 0.8, 0.8);
    assert_causes("cpu-contention network-distance");
    assert_about(found->findings[1].cost_ms, REQUESTS * (100 + 60 * step));
}

TEST(heavy_steal_from_two_threads_is_not_one_healthy_thread) {
    answers(2);
    cpu(1.1, 0, 0);
    cores(TT_STEAL_US, 0.9);
    assert_causes("cpu-contention");
}

TEST(a_runtimes_helpers_that_wait_are_no_fault) {
    answers(1);
    cpu(1.0, 0.3, 1.0);
    assert_causes("");
}

TEST(half_a_thread_too_many_is_housekeeping) {
    answers(1);
    cpu(1.9, 0.6, 0);
    assert_causes("");
}

/* A neighbour takes 0.8 of the two cores during every second answer. */
static void with_a_spell_of_a_hog(double slowdown) {
    for (int i = 0; i < 8; i++) answer(10 * step, 400, step * (i % 2 ? slowdown : 1));
    cpu(2, 0, 0);
    const tt_series *readings = &run.sources[0]->series[TT_SERVER_CPU_US];
    for (size_t i = 1; i < readings->count; i++) {
        double ms = tt_ms(readings->points[i].at_us),
               taken_us = 0.8 * (double)(readings->points[i].at_us - readings->points[i - 1].at_us);
        for (size_t r = 1; r < run.request_count; r += 2)
            if (ms > at_ms(&run.requests[r], 0) && ms <= at_ms(&run.requests[r], 399))
                jump(TT_SERVER_CPU_US, ms, -taken_us), jump(TT_SERVER_WAIT_US, ms, taken_us);
    }
}

TEST(a_hog_that_comes_and_goes_costs_what_the_calm_stretches_show) {
    with_a_spell_of_a_hog(4);
    assert_first("cpu-contention");
    assert_contains(evidence(), "in calm stretches");
    assert_about(found->findings[0].cost_ms, 4 * 399 * 3 * step);
}

TEST(a_hog_whose_spells_are_no_slower_than_the_rest_is_harmless) {
    with_a_spell_of_a_hog(1);
    assert_healthy();
}

TEST(a_steady_hog_does_not_explain_one_long_stall) {
    answers(2.5);
    delay(&run.requests[2], 30, 4 * long_ms());
    cpu(1.2, 0.8, 0.8);
    diagnose();
    assert_ptr_not_equal(found->blames[0].cause, &tt_cause_cpu_contention);
}

RUN_TESTS(BOTH(half_a_thread_too_many_is_housekeeping), BOTH(a_runtimes_helpers_that_wait_are_no_fault),
          BOTH(heavy_steal_from_two_threads_is_not_one_healthy_thread),
          BOTH(a_slow_machine_does_not_discount_the_network), BOTH(a_server_that_has_its_cores_is_healthy),
          BOTH(a_steady_hog_is_contention_though_the_stream_is_smooth), BOTH(a_nice_hog_is_harmless),
          BOTH(a_hog_on_a_spare_core_is_harmless), BOTH(stolen_time_is_contention_with_a_lever_of_its_own),
          BOTH(wait_under_throttling_is_the_quota_and_no_hog),
          BOTH(throttling_that_costs_nothing_is_harmless), BOTH(wait_with_no_neighbour_is_too_many_threads),
          BOTH(reads_while_decoding_are_memory_pressure_and_no_hog), BOTH(a_neighbour_that_pages_is_harmless),
          BOTH(a_busy_neighbour_on_the_gpu_is_contention), BOTH(an_idle_neighbour_on_the_gpu_is_harmless),
          BOTH(only_a_model_that_is_split_fell_back), BOTH(the_cpu_is_a_fallback_only_where_there_is_a_gpu),
          BOTH(an_empty_gpu_beside_busy_cores_is_a_fallback),
          BOTH(an_empty_gpu_at_the_near_end_of_a_tunnel_is_no_fallback),
          BOTH(a_baseline_gives_a_slowdown_its_true_cost),
          BOTH(a_little_overload_of_our_own_ranks_below_a_far_costlier_cause),
          BOTH(one_late_read_is_no_overload),
          BOTH(a_hog_that_comes_and_goes_costs_what_the_calm_stretches_show),
          BOTH(a_hog_whose_spells_are_no_slower_than_the_rest_is_harmless),
          BOTH(a_steady_hog_does_not_explain_one_long_stall))
