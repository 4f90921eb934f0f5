/* Servers with several GPUs, and Macs. */
#include "gpu_scenes.h"

TEST(a_neighbour_on_any_one_gpu_is_contention) {
    answers(2);
    gauge_on(holding(gpu(UUID(1)), 9e9), TT_GPU_OTHERS_SHARE, 0.5);
    gauge_on(holding(gpu(UUID(2)), 9e9), TT_GPU_OTHERS_SHARE, 0);
    assert_causes("gpu-contention");
    assert_contains(evidence(), UUID(1));
}

TEST(a_neighbour_beside_a_bare_context_is_harmless) {
    answers(1);
    gauge_on(holding(gpu(UUID(1)), 9e9), TT_GPU_OTHERS_SHARE, 0);
    gauge_on(holding(gpu(UUID(2)), 3e8), TT_GPU_OTHERS_SHARE, 0.9);
    assert_healthy();
}

TEST(a_model_that_is_spread_over_gpus_fell_back_only_if_their_sum_is_short) {
    answers(1);
    run.protocols->server.model_bytes = 16000000000;
    holding(gpu(UUID(1)), 9e9), holding(gpu(UUID(2)), 9e9);
    holding(part(TT_SOURCE_GPU, "again " UUID(2), "box"), 9e9);
    assert_healthy();
    run.protocols->server.model_bytes = 30000000000;
    assert_causes("cpu-fallback");
    assert_contains(evidence(), "18");
}

TEST(an_old_files_one_gpu_source_reads_as_before) {
    answers(2);
    gauge_on(gauge_on(gpu("localhost"), TT_GPU_OTHER_PROCESSES, 1), TT_GPU_OTHERS_SHARE, 0.5);
    assert_causes("gpu-contention");
}

static void drifting(void) {
    for (int i = 0; i < 20; i++) answer(10 * step, TOKENS, step * (1 + i / 19.0));
}

TEST(one_gpu_whose_clock_falls_is_heat) {
    drifting();
    ramp_on(holding(gpu(UUID(1)), 9e9), TT_GPU_MHZ, 1900, 1200);
    gauge_on(holding(gpu(UUID(2)), 9e9), TT_GPU_MHZ, 1100);
    assert_causes("thermal-drift");
    assert_confidence(TT_HIGH);
    assert_contains(evidence(), UUID(1));
}

TEST(an_idle_gpu_whose_clock_falls_proves_no_heat) {
    drifting();
    gauge_on(gauge_on(gpu(UUID(1)), TT_GPU_BUSY_SHARE, 0.9), TT_GPU_MHZ, 1900);
    ramp_on(gauge_on(gpu(UUID(2)), TT_GPU_BUSY_SHARE, 0), TT_GPU_MHZ, 1900, 200);
    diagnose();
    assert_true(!found->finding_count || found->findings[0].confidence == TT_LOW);
}

static tt_source *mac(double footprint_bytes, double pressure_level, double decompressions_per_s) {
    run.header.machine.ram_bytes = 32000000000;
    gauge(TT_WIRED_LIMIT_BYTES, 21e9), gauge(TT_SERVER_FOOTPRINT_BYTES, footprint_bytes);
    gauge(TT_MEMORY_PRESSURE_LEVEL, pressure_level);
    rate(TT_DECOMPRESSIONS, decompressions_per_s), rate(TT_SERVER_MAJOR_FAULTS, 0);
    return gauge_on(gpu("Apple M2 Max"), TT_GPU_BUSY_SHARE, 0.9);
}

TEST(a_mac_that_unpacks_pages_under_pressure_is_short_of_memory) {
    answers(3);
    mac(15e9, 4, 100000);
    assert_causes("memory-pressure");
    assert_confidence(TT_LOW);
    assert_contains(evidence(), "at its critical level");
}

TEST(unpacking_with_no_pressure_is_harmless) {
    answers(1);
    mac(15e9, 1, 100000);
    assert_healthy();
}

TEST(paging_over_the_wired_limit_is_that_limits_doing) {
    answers(3);
    mac(25e9, 2, 100000);
    assert_causes("wired-limit");
    assert_contains(lever_of(0), "iogpu.wired_limit_mb");
}

TEST(passing_the_wired_limit_without_paging_is_harmless) {
    answers(1);
    mac(25e9, 2, 50);
    assert_healthy();
}

TEST(no_limit_is_blamed_for_a_model_larger_than_the_memory) {
    answers(3);
    mac(40e9, 4, 100000);
    assert_causes("memory-pressure");
}

TEST(mapped_weights_on_a_mac_are_no_fallback) {
    answers(1);
    run.protocols->server.model_bytes = 8000000000;
    gauge_on(mac(1e9, 1, 0), TT_GPU_USED_BYTES, 5e8);
    cpu(0.9, 0.01, 0.1);
    assert_healthy();
}

TEST(a_second_model_on_a_macs_gpu_is_named) {
    answers(2);
    tt_source *chip = gauge_on(gauge_on(mac(8e9, 1, 0), TT_GPU_OTHER_PROCESSES, 1), TT_GPU_OTHERS_SHARE, 0.5);
    strcpy(chip->watched.neighbours, "ollama");
    assert_causes("gpu-contention");
    assert_contains(evidence(), "most of all ollama");
    assert_contains(lever_of(0), "Activity Monitor");
}

TEST(a_macs_thermal_pressure_shows_a_drift_to_be_heat) {
    drifting();
    mac(8e9, 1, 0);
    gauge(TT_LOW_POWER, 0), gauge(TT_CPU_HEAT_LIMITED, 0);
    jump(TT_CPU_HEAT_LIMITED, end_ms() / 2, 1);
    assert_causes("thermal-drift");
    assert_confidence(TT_HIGH);
}

static void low_power_from_halfway(double slowdown) {
    answers(1);
    double from_ms = end_ms();
    answers(slowdown);
    gauge(TT_LOW_POWER, 0);
    jump(TT_LOW_POWER, from_ms, 1);
}

TEST(low_power_mode_that_comes_on_is_measured_and_is_no_heat) {
    low_power_from_halfway(2);
    ramp(TT_GPU_MHZ, 1400, 700);
    assert_causes("low-power-mode");
    assert_about(found->findings[0].cost_ms, found->total_ms / 3);
}

TEST(low_power_mode_that_changes_nothing_is_harmless) {
    low_power_from_halfway(1);
    assert_healthy();
    assert_string_equal(listed_as(TT_A_TRADEOFF), "");
}

TEST(low_power_mode_throughout_is_a_tradeoff_of_supposed_cost) {
    answers(1.6);
    gauge(TT_LOW_POWER, 1);
    assert_healthy();
    assert_string_equal(listed_as(TT_A_TRADEOFF), "low-power-mode");
    assert_contains(evidence(), "the cost supposes");
}

TEST(a_run_without_low_power_mode_measures_its_cost) {
    answers(1);
    gauge(TT_LOW_POWER, 0);
    keep_as_baseline();
    answers(2);
    gauge(TT_LOW_POWER, 1);
    assert_causes("low-power-mode");
    assert_about(found->findings[0].cost_ms, found->total_ms / 2);
}

TEST(low_power_mode_in_both_runs_does_not_explain_their_difference) {
    answers(1);
    gauge(TT_LOW_POWER, 1);
    keep_as_baseline();
    answers(1.4);
    gauge(TT_LOW_POWER, 1);
    assert_causes("unexplained");
}

RUN_TESTS(BOTH(a_neighbour_on_any_one_gpu_is_contention), BOTH(a_neighbour_beside_a_bare_context_is_harmless),
          BOTH(a_model_that_is_spread_over_gpus_fell_back_only_if_their_sum_is_short),
          BOTH(an_old_files_one_gpu_source_reads_as_before), BOTH(one_gpu_whose_clock_falls_is_heat),
          BOTH(an_idle_gpu_whose_clock_falls_proves_no_heat),
          BOTH(a_mac_that_unpacks_pages_under_pressure_is_short_of_memory),
          BOTH(unpacking_with_no_pressure_is_harmless),
          BOTH(paging_over_the_wired_limit_is_that_limits_doing),
          BOTH(passing_the_wired_limit_without_paging_is_harmless),
          BOTH(no_limit_is_blamed_for_a_model_larger_than_the_memory),
          BOTH(mapped_weights_on_a_mac_are_no_fallback), BOTH(a_second_model_on_a_macs_gpu_is_named),
          BOTH(a_macs_thermal_pressure_shows_a_drift_to_be_heat),
          BOTH(low_power_mode_that_comes_on_is_measured_and_is_no_heat),
          BOTH(low_power_mode_that_changes_nothing_is_harmless),
          BOTH(low_power_mode_throughout_is_a_tradeoff_of_supposed_cost),
          BOTH(a_run_without_low_power_mode_measures_its_cost),
          BOTH(low_power_mode_in_both_runs_does_not_explain_their_difference))
