/* The readings have the names, units and layouts that ioreg and IOReport give. No Mac made them. */
#include "unit.h"

#include <stdio.h>

#include "observe/apple_counters.h"
#include "os/socket.h"

enum { SERVER = 900 };

static tt_apple_counters counters;
static tt_chip_reading reading;
static tt_sample gpu, machine;

static int set_up(void **state) {
    (void)state;
    memset(&counters, 0, sizeof counters), memset(&reading, 0, sizeof reading);
    gpu.at_us = 0;
    return 0;
}

static bool is_server(const void *context, int64_t pid) {
    (void)context;
    return pid == SERVER;
}

static void client(const char *creator, double seconds) {
    struct tt_gpu_client *added = &reading.clients[reading.client_count++];
    snprintf(added->creator, sizeof added->creator, "%s", creator);
    added->gpu_ns = 1e9 * seconds;
}

static void two_seconds_pass(void) {
    gpu = machine = tt_sample_blank(gpu.at_us + 2000000);
    tt_apple_counters_add(&counters, &reading, is_server, NULL, &gpu, &machine);
    memset(&reading, 0, sizeof reading);
}

static void used_so_far(double server_s, double other_s) {
    client("pid 900, Python", server_s), client("pid 404, WindowServer", 19573), client("", 5);
    client("pid 77, ollama", other_s / 2), client("pid 77, ollama", other_s / 2);
    two_seconds_pass();
}

TEST(others_share_is_the_rise_of_their_clients_time) {
    used_so_far(10, 500);
    assert_true(isnan(gpu.values[TT_GPU_OTHERS_SHARE]));
    used_so_far(11, 500.8);
    assert_near(gpu.values[TT_GPU_OTHERS_SHARE], 0.4, 1e-6);
    assert_near(gpu.values[TT_GPU_OTHER_PROCESSES], 1, 0);
    assert_string_equal(counters.busiest_other.name, "ollama");
}

TEST(times_that_overlap_share_the_whole) {
    used_so_far(10, 500), used_so_far(12, 502);
    assert_near(gpu.values[TT_GPU_OTHERS_SHARE], 0.5, 1e-6);
}

TEST(a_closed_client_and_a_newcomers_past_count_for_nothing) {
    used_so_far(10, 500);
    client("pid 5, Safari", 300);
    used_so_far(11, 100);
    assert_near(gpu.values[TT_GPU_OTHERS_SHARE], 0, 0);
}

TEST(a_server_on_the_cpu_has_no_neighbours_on_the_gpu) {
    used_so_far(0.01, 500), used_so_far(0.01, 502);
    assert_true(isnan(gpu.values[TT_GPU_OTHERS_SHARE]));
}

static double mhz_with(uint32_t per_mhz, double ticks_past_the_table) {
    static const uint32_t mhz[] = {0, 400, 1200};
    for (size_t i = 0; i < 3; i++)
        for (size_t byte = 0; byte < 4; byte++)
            counters.facts.state_table[8 * i + byte] = (uint8_t)(mhz[i] * per_mhz >> 8 * byte);
    counters.facts.state_table_bytes = 24;
    reading = (tt_chip_reading){
        .states = {{"OFF", 900}, {"P1", 25}, {"P2", 75}, {"P3", ticks_past_the_table}}, .state_count = 4};
    two_seconds_pass();
    return gpu.values[TT_GPU_MHZ];
}

TEST(the_clock_is_the_mean_of_the_states_in_which_it_ran) {
    assert_near(mhz_with(1000000, 0), 1000, 0);
    assert_near(mhz_with(1000, 0), 1000, 0);
    assert_true(isnan(mhz_with(1000000, 10)));
}

TEST(energy_adds_up_in_joules_over_the_dies) {
    for (int i = 0; i < 2; i++) {
        reading = (tt_chip_reading){.busy_percent = 41,
                                    .channel_count = 3,
                                    .channels = {{"DIE_0_CPU Energy", "mJ", 3000},
                                                 {"DIE_1_CPU Energy", "mJ ", 1000},
                                                 {"GPU Energy", "nJ", 6e10}}};
        two_seconds_pass();
    }
    assert_near(machine.values[TT_CPU_ENERGY_J], 8, 1e-9);
    assert_near(gpu.values[TT_GPU_ENERGY_J], 120, 1e-9);
    assert_near(gpu.values[TT_GPU_WATTS], 30, 1e-9);
    assert_near(gpu.values[TT_GPU_BUSY_SHARE], 0.41, 1e-9);
}

TEST(an_unknown_unit_or_an_invalid_amount_is_no_reading) {
    reading = (tt_chip_reading){.channels = {{"CPU Energy", "mJ", -0x1p63}, {"GPU Energy", "Wh", 1}},
                                .channel_count = 2};
    two_seconds_pass();
    assert_true(isnan(machine.values[TT_CPU_ENERGY_J]) && isnan(gpu.values[TT_GPU_ENERGY_J]));
}

TEST(bytes_out_of_order_become_segments) {
    tt_socket_stats before = {.out_of_order_bytes = 1000},
                    after = {.out_of_order_bytes = 1450, .mean_segment_bytes = 200};
    assert_int_equal(tt_segments_out_of_order(before, after), 3);
    assert_int_equal(tt_segments_out_of_order(after, after), 0);
    assert_int_equal(tt_segments_out_of_order(before, before), -1);
}

#define AFRESH(name) cmocka_unit_test_setup(name, set_up)
RUN_TESTS(AFRESH(others_share_is_the_rise_of_their_clients_time), AFRESH(times_that_overlap_share_the_whole),
          AFRESH(a_closed_client_and_a_newcomers_past_count_for_nothing),
          AFRESH(a_server_on_the_cpu_has_no_neighbours_on_the_gpu),
          AFRESH(the_clock_is_the_mean_of_the_states_in_which_it_ran),
          AFRESH(energy_adds_up_in_joules_over_the_dies),
          AFRESH(an_unknown_unit_or_an_invalid_amount_is_no_reading),
          AFRESH(bytes_out_of_order_become_segments))
