#include "gpu_scenes.h"

static tt_source *drawing(tt_source *source, double watts) {
    tt_counter counter = source->role == TT_SOURCE_GPU ? TT_GPU_ENERGY_J : TT_CPU_ENERGY_J;
    for (int s = 0; s < end_ms() / 1e3 + 1; s++) put(source, counter, 1e3 * s, 5000 + watts * s);
    return source;
}

static double tokens_per_s;

static tt_energy energy(void) {
    tt_summary summary;
    tt_summarise(&run, run.protocols, &summary);
    tt_energy result = summary.energy;
    tokens_per_s = summary.output_tokens_per_s;
    tt_summary_free(&summary);
    return result;
}

static void assert_withheld(tt_withheld reason) {
    assert_int_equal(energy().withheld, reason);
    assert_true(isnan(energy().joules_per_token) && isnan(energy().joules));
}

TEST(a_token_takes_the_draw_of_the_gpus_with_weights_and_of_the_cpus) {
    answers(1);
    drawing(holding(gpu(UUID(1)), 9e9), 300), drawing(holding(gpu(UUID(2)), 9e9), 200);
    drawing(holding(gpu(UUID(3)), 3e8), 50);
    drawing(gauge_on(gpu(UUID(4)), TT_GPU_BUSY_SHARE, 1), 700);
    drawing(part(TT_SOURCE_HOST, "localhost", ""), 100);
    tt_energy got = energy();
    assert_near(got.watts, 600, 1e-6);
    assert_near(got.joules_per_token, 600 * end_ms() / 1e3 / (REQUESTS * TOKENS), 0.01);
    assert_near(got.gpus, 2, 0);
    assert_int_equal(got.basis, TT_GPUS_OF_SERVER);
}

TEST(what_is_seen_twice_counts_once) {
    answers(1);
    drawing(gauge_on(part(TT_SOURCE_GPU, "gpu 0 " UUID(1), "box"), TT_GPU_BUSY_SHARE, 1), 310);
    drawing(gauge_on(part(TT_SOURCE_GPU, "gpu 1 " UUID(2), "box"), TT_GPU_BUSY_SHARE, 1), 700);
    drawing(holding(gpu("H100 " UUID(1)), 9e9), 300);
    drawing(part(TT_SOURCE_HOST, "ssh", "box 10.0.0.1"), 100),
        drawing(part(TT_SOURCE_HOST, "page", "10.0.0.1"), 100);
    drawing(part(TT_SOURCE_HOST, "other", "10.0.0.12"), 40);
    assert_near(energy().gpu_watts, 300, 1e-6);
    assert_near(energy().cpu_watts, 140, 1e-6);
}

TEST(a_fleet_counts_all_its_busy_gpus) {
    answers(1);
    for (int i = 0; i < 40; i++) {
        char machine[32];
        snprintf(machine, sizeof machine, "node%d", i);
        drawing(gauge_on(part(TT_SOURCE_GPU, "gpu 0", machine), TT_GPU_BUSY_SHARE, i < 30), 100);
    }
    assert_near(energy().watts, 3000, 1e-6);
    assert_int_equal(energy().basis, TT_GPUS_BUSY);
}

TEST(the_draw_before_and_after_the_run_is_left_out) {
    answer_at(20.5e3, 100, 100, step);
    tt_source *card = gpu(UUID(1));
    for (int s = 0; s < 60; s++)
        put(card, TT_GPU_WATTS, 1e3 * s, (s > 20 && 1e3 * s < end_ms() ? 400 : 60) + s % 2);
    assert_near(energy().watts, 400.5, 0.1);
}

/* Scraped each second from an exporter that reads its GPU only so often. */
static void stairs(int period_s) {
    tt_source *card = gpu(UUID(1));
    for (int s = 0; s < end_ms() / 1e3 + 1; s++)
        put(card, TT_GPU_ENERGY_J, 1e3 * s, 300.0 * (s + 7 - (s + 7) % period_s));
}

TEST(an_exporters_repeated_readings_do_not_bend_the_mean) {
    answers(1);
    stairs(15);
    assert_near(energy().watts, 300, 1e-6);
}

TEST(a_run_of_one_or_two_fresh_readings_has_no_figure) {
    answer(100, 280, step);
    stairs(30);
    assert_withheld(TT_WITHHELD_FEW_SAMPLES);
}

TEST(a_reset_is_passed_over_and_a_long_hole_is_not) {
    answers(1);
    tt_source *card = gpu(UUID(1));
    for (int s = 0; s < end_ms() / 1e3; s++) put(card, TT_GPU_ENERGY_J, 1e3 * s, 300.0 * (s % 100));
    put(card, TT_LOST, 10e3, 1), put(card, TT_LOST, 15e3, 0);
    assert_near(energy().watts, 300, 1e-6);
    put(card, TT_LOST, 20e3, 1), put(card, TT_LOST, 80e3, 0);
    assert_withheld(TT_WITHHELD_FEW_SAMPLES);
}

TEST(a_part_of_the_gpus_does_not_pass_for_all) {
    answers(1);
    drawing(holding(gpu(UUID(1)), 9e9), 300);
    run.protocols->gpus = 8;
    assert_withheld(TT_WITHHELD_UNREAD_GPUS);
    run.protocols->gpus = TT_UNKNOWN;
    holding(gpu(UUID(2)), 9e9);
    assert_withheld(TT_WITHHELD_UNREAD_GPUS);
}

TEST(protocols_may_follow_each_other_but_not_overlap) {
    answers(1);
    add_protocol("");
    healthy();
    drawing(holding(gpu(UUID(1)), 9e9), 300);
    run.protocols->gpu_price_per_hour = 3.6;
    tt_energy alone = energy();
    assert_near(alone.joules_per_token, 300 / tokens_per_s, 1e-6);
    assert_near(tt_cost_per_million(&alone, tokens_per_s), 1000 / tokens_per_s, 1e-6);
    answer_at(5e3, 100, TOKENS, step);
    assert_withheld(TT_WITHHELD_SHARED);
    tt_energy shared = energy();
    assert_near(shared.watts, 300, 1e-6);
    assert_true(isnan(tt_cost_per_million(&shared, tokens_per_s)));
}

TEST(one_rank_is_not_the_whole_load) {
    answers(1);
    drawing(holding(gpu(UUID(1)), 9e9), 300);
    run.protocols->load.rank = 0, run.protocols->load.ranks = 2;
    assert_withheld(TT_WITHHELD_SHARED);
}

TEST(the_near_end_of_a_tunnel_is_not_the_server) {
    answers(1);
    drawing(part(TT_SOURCE_HOST, "localhost", ""), 15);
    cores(TT_CLIENT_CPU_US, 0.01), cores(TT_SERVER_CPU_US, 0.01);
    assert_true(isnan(energy().watts));
    run.sources[0]->series[TT_SERVER_CPU_US].count = 0;
    cores(TT_SERVER_CPU_US, 2);
    assert_near(energy().watts, 15, 1e-6);
}

TEST(a_local_gateways_cpu_is_not_added_to_remote_gpus) {
    answers(1);
    drawing(part(TT_SOURCE_HOST, "localhost", ""), 15), drawing(part(TT_SOURCE_HOST, "box", "box"), 200);
    drawing(holding(part(TT_SOURCE_GPU, UUID(1), "box"), 9e9), 300);
    assert_near(energy().watts, 500, 1e-6);
}

TEST(an_old_files_sum_of_all_gpus_is_not_counted_as_one) {
    answers(1);
    holding(gpu("localhost"), 9e9);
    assert_true(isnan(energy().gpus));
}

#define SLOW(name)                                                                                           \
    { #name, name, set_up, tear_down, &steps_ms[1] }
RUN_TESTS(SLOW(a_local_gateways_cpu_is_not_added_to_remote_gpus),
          SLOW(a_token_takes_the_draw_of_the_gpus_with_weights_and_of_the_cpus),
          SLOW(what_is_seen_twice_counts_once), SLOW(a_fleet_counts_all_its_busy_gpus),
          SLOW(the_draw_before_and_after_the_run_is_left_out),
          SLOW(an_exporters_repeated_readings_do_not_bend_the_mean),
          SLOW(a_run_of_one_or_two_fresh_readings_has_no_figure),
          SLOW(a_reset_is_passed_over_and_a_long_hole_is_not), SLOW(a_part_of_the_gpus_does_not_pass_for_all),
          SLOW(protocols_may_follow_each_other_but_not_overlap), SLOW(one_rank_is_not_the_whole_load),
          SLOW(the_near_end_of_a_tunnel_is_not_the_server),
          SLOW(an_old_files_sum_of_all_gpus_is_not_counted_as_one))
