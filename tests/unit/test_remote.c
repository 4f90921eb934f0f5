/* Watching another machine: its clock, its lines, and which of its processes are model servers. */
#include "unit.h"

#include <stdlib.h>

#include "base/units.h"
#include "base/word_list.h"
#include "engine/remote_watch.h"
#include "observe/server_processes.h"

TEST(the_stated_error_bounds_a_drifting_clock_over_a_day) {
    tt_remote_clock clock = {0};
    for (int64_t i = 0, sent_us = 0; sent_us < 86400 * TT_US_PER_S; i++, sent_us += 500000) {
        int64_t there_us = sent_us + 100 + i * 7919 % 3000, back_us = there_us + 100 + i * 104729 % 5000;
        tt_remote_clock_add(&clock, sent_us, 5000000 + there_us + there_us / 5000, back_us);
        int64_t error_us = tt_remote_clock_error_us(&clock, back_us);
        assert_true(llabs(clock.offset_us - (5000000 + back_us / 5000)) <= error_us + 2);
        assert_true(error_us <= 4101);
    }
}

TEST(a_slow_round_trip_is_ignored_unless_the_clock_jumped) {
    tt_remote_clock clock = {0};
    tt_remote_clock_add(&clock, 0, 1100, 200);
    tt_remote_clock_add(&clock, 1000, 2100, 91000);
    assert_near((double)clock.offset_us, 1000, 1);
    tt_remote_clock_add(&clock, 100000, 9101000, 102000);
    assert_near((double)clock.offset_us, 9000000, 1);
}

static int64_t no_server(void *context, const tt_source *process) {
    (void)context, (void)process;
    return TT_UNKNOWN;
}

static const char OPENING[] =
    "{\"kind\":\"tokentail-run\",\"version\":1}\n"
    "{\"kind\":\"pong\",\"sent_us\":0,\"at_us\":7000001}\n"
    "{\"kind\":\"source\",\"id\":0,\"role\":\"server\",\"addresses\":\"*:80\",\"machines\":\"n1\"}\n"
    "{\"kind\":\"source\",\"id\":1,\"role\":\"gpu\",\"part_of\":0,\"name\":\"GPU 3\"}\n";

static tt_remote_lines *connected(void) {
    tt_remote_lines *lines = tt_alloc(1, sizeof *lines);
    lines->recorder = tt_recorder_open(&(tt_recorder_settings){.path = "/dev/null"}, &(tt_error){0});
    lines->host = "box", lines->choose = no_server;
    tt_remote_lines_begin(lines, 0);
    for (const char *byte = OPENING; *byte; byte++)
        assert_null(tt_remote_lines_feed(lines, (tt_span){byte, 1}, 0));
    return lines;
}

static tt_run close_run(tt_remote_lines *lines) {
    tt_run run = tt_run_blank();
    tt_summary *folded = NULL;
    tt_remote_lines_end(lines);
    assert_true(tt_recorder_close(lines->recorder, run.end, &run, &folded, &(tt_error){0}));
    free(lines);
    return run;
}

TEST(samples_follow_the_latest_offset) {
    tt_remote_lines *lines = connected();
    assert_null(tt_remote_lines_feed(
        lines,
        TT_SPAN("{\"kind\":\"sample\",\"source\":1,\"at_us\":7000500,\"gpu_watts\":70}\n"
                "{\"kind\":\"pong\",\"sent_us\":900000000,\"at_us\":907040001}\n"
                "{\"kind\":\"sample\",\"source\":1,\"at_us\":907039000,\"gpu_watts\":80}\n"),
        900000000));
    tt_run run = close_run(lines);
    const tt_source *gpu = run.sources[0];
    assert_string_equal(gpu->name, "box GPU 3");
    assert_string_equal(gpu->machines, "box n1");
    assert_string_equal(gpu->addresses, "*:80");
    assert_int_equal(gpu->series[TT_GPU_WATTS].points[0].at_us, 500);
    assert_int_equal(gpu->series[TT_GPU_WATTS].points[1].at_us, 899999000);
    tt_run_free(&run);
}

TEST(a_line_that_breaks_the_rules_ends_the_connection) {
    static const char *const bad[] = {
        "{\"kind\":\"sample\",\"source\":0,\"at_us\":1}\n",
        "{\"kind\":\"sample\",\"source\":2,\"at_us\":1}\n",
        "{\"kind\":\"watched\"}\n",
        "{\"kind\":\"source\",\"id\":2,\"role\":\"replica\",\"part_of\":0}\n",
        "{\"kind\":\"source\",\"id\":2,\"role\":\"host\",\"part_of\":2}\n",
        "{\"kind\":\"source\",\"id\":9,\"role\":\"host\",\"part_of\":0}\n",
        "{\"kind\":\"pong\",\"sent_us\":11,\"at_us\":1}\n",
    };
    for (size_t i = 0; i < TT_COUNT(bad); i++) {
        tt_remote_lines *lines = connected();
        assert_non_null(tt_remote_lines_feed(lines, tt_span_of(bad[i]), 10));
        tt_run run = close_run(lines);
        assert_int_equal(run.source_count, 1);
        tt_run_free(&run);
    }
}

TEST(a_flood_ends_the_connection) {
    tt_remote_lines *lines = connected();
    size_t sent = 0;
    while (sent < 2 * TT_MIB && !tt_remote_lines_feed(lines, TT_SPAN("{\"kind\":\"new\"}\n"), 10)) sent += 15;
    assert_in_range(sent, TT_MIB / 2, TT_MIB);
    tt_run run = close_run(lines);
    tt_run_free(&run);
}

#define STARTS(command_line) tt_server_started_by(TT_SPAN(command_line))

TEST(servers_are_known_by_their_command_lines) {
    assert_string_equal(STARTS("/opt/my tools/llama-server\0-m\0x"), "llama-server");
    assert_string_equal(STARTS("/usr/local/bin/ollama\0serve"), "ollama");
    assert_string_equal(STARTS("/v/bin/python3.12\0/v/bin/vllm\0serve\0m"), "vllm");
    assert_string_equal(STARTS("python\0-u\0-m\0sglang.launch_server"), "sglang");
    assert_null(STARTS("ollama\0run\0m"));
    assert_null(STARTS("python3\0/v/bin/vllm\0bench\0serve"));
    assert_null(STARTS("tail\0-f\0llama-server"));
    assert_null(STARTS("python"));
    assert_null(STARTS(""));
}

TEST(a_destination_names_its_host) {
    assert_true(tt_span_is(tt_ssh_host_of("me@corp@box"), "box"));
    assert_true(tt_span_is(tt_ssh_host_of("ssh://me@box:2222"), "box"));
    assert_true(tt_span_is(tt_ssh_host_of("ssh://[2001:db8::1]:22"), "2001:db8::1"));
    assert_true(tt_span_is(tt_ssh_host_of("2001:db8::1"), "2001:db8::1"));
}

TEST(a_word_list_holds_whole_words_once) {
    char list[12] = "";
    tt_word_list_add(list, sizeof list, TT_SPAN("*:80  *:80 *:80001 *:8000"));
    assert_string_equal(list, "*:80 *:8000");
    assert_false(tt_word_list_has(list, TT_SPAN("*:800")));
}

RUN_TESTS(T(the_stated_error_bounds_a_drifting_clock_over_a_day),
          T(a_slow_round_trip_is_ignored_unless_the_clock_jumped), T(samples_follow_the_latest_offset),
          T(a_line_that_breaks_the_rules_ends_the_connection), T(a_flood_ends_the_connection),
          T(servers_are_known_by_their_command_lines), T(a_destination_names_its_host),
          T(a_word_list_holds_whole_words_once))
