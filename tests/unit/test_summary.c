#include "unit.h"

#include "base/json_write.h"
#include "base/text.h"
#include "render/summary.h"

#define assert_about(got, want) assert_near(got, want, 1e-9)
#define SET(field, text) tt_span_copy(field, sizeof(field), tt_span_of(text))
/* Pairs of a count and the length in ms of that many gaps. */
#define GAPS(...) ((const double[MAX_GAP_VALUES]){__VA_ARGS__})

enum { MAX_GAP_VALUES = 8 };

static tt_run run;
static tt_protocol *protocol;
static tt_summary summary;
static tt_screen screen;

static void new_run(void) {
    tt_run_free(&run);
    tt_protocol blank = tt_protocol_blank();
    protocol = tt_run_add_protocol(&run, &blank);
    protocol->id = 0;
    SET(protocol->clock, "kernel");
    run.end.reason = TT_END_DONE;
}

static tt_request *add(double due_ms, double ttft_ms, const double *gaps) {
    tt_request blank = tt_request_blank(), *request = tt_run_add_request(&run, &blank);
    request->id = (int64_t)run.request_count;
    request->outcome = TT_OUTCOME_OK;
    request->due_us = request->sent_us = llround(due_ms * 1e3);
    tt_chunk chunk = {request->due_us + llround(ttft_ms * 1e3), .size_bytes = 4, .kind = TT_CHUNK_TEXT};
    tt_request_add_chunk(request, chunk);
    for (size_t pair = 0; gaps && pair < MAX_GAP_VALUES; pair += 2) {
        for (int i = 0; i < (int)gaps[pair]; i++) {
            chunk.at_us += llround(gaps[pair + 1] * 1e3);
            tt_request_add_chunk(request, chunk);
        }
    }
    return request;
}

/* A run of one request. */
static tt_request *only(const double *gaps) {
    new_run();
    return add(0, 100, gaps);
}

static const tt_summary *summarise(void) {
    tt_summary_free(&summary);
    tt_summarise(&run, protocol, &summary);
    return &summary;
}

static const tt_gaps *gaps_of(const double *gaps) {
    only(gaps);
    return &summarise()->gaps;
}

static const char *smoothness_of(const double *gaps) {
    return tt_smoothness_name(gaps_of(gaps)->smoothness);
}

static const char *as_text(void) {
    tt_buf_truncate(&screen.text, 0);
    tt_render_summary(summarise(), &screen);
    return screen.text.ptr;
}

static const char *json_at(const char *path) {
    static tt_buf text, value;
    tt_buf_truncate(&text, 0);
    tt_buf_truncate(&value, 0);
    tt_json_open(&text, NULL, '{');
    tt_render_summary_json(summarise(), &text);
    tt_json_close(&text, '}');
    tt_json json;
    assert_int_equal(tt_json_parse(tt_buf_span(&text), &json), TT_JSON_OK);
    tt_buf_add(&value, tt_json_get(json, path).raw);
    return tt_buf_text(&value);
}

/* The id of the one warning, or "". */
static const char *warning(void) {
    assert_in_range(summarise()->warning_count, 0, 1);
    return summary.warning_count ? summary.warnings[0].id : "";
}

/* The expected values are those of numpy.mean and numpy.percentile. */
TEST(percentiles_are_those_of_numpy) {
    static const double values[] = {12.5, 3, 47.25, 8, 8, NAN, 101, 0.5, 19, 33, 27.75, 5};
    tt_samples samples = {0};
    for (size_t i = 0; i < TT_COUNT(values); i++) tt_samples_add(&samples, values[i]);
    tt_distribution got = tt_distribution_take(&samples);
    assert_int_equal(got.n, 11);
    assert_about(got.mean, 24.09090909090909);
    assert_about(got.min, 0.5);
    assert_about(got.p50, 12.5);
    assert_about(got.p90, 47.25);
    assert_about(got.p95, 74.125);
    assert_about(got.p99, 95.625);
    assert_about(got.max, 101);
    assert_about(tt_percentile((const double[]){2, 7}, 2, 0.95), 6.75);
    assert_about(tt_percentile((const double[]){2}, 1, 0.99), 2);
}

TEST(a_percentile_is_marked_until_it_can_be_bounded) {
    assert_int_equal(tt_samples_to_bound(0.90), 29);
    static const struct {
        double count;
        const char *row;
    } cases[] = {{58, "20.0*    20.0*    20.0         58"},
                 {59, "20.0     20.0*    20.0         59"},
                 {298, "20.0     20.0*    20.0        298"},
                 {299, "20.0     20.0     20.0        299"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        only(GAPS(cases[i].count, 20));
        assert_contains(as_text(), cases[i].row);
    }
}

TEST(latencies_count_from_when_the_request_was_due) {
    new_run();
    tt_request *request = add(1000, 80, GAPS(1, 10, 1, 20, 1, 60));
    request->sent_us += 3000;
    request->end_us = 9000000;
    request->chunks[0].kind = TT_CHUNK_REASONING;
    request->chunks[1].kind = TT_CHUNK_BLANK;
    assert_about(summarise()->ttft_ms.p50, 80);
    assert_about(summary.first_visible_ms.p50, 110);
    assert_about(summary.ttlt_ms.p50, 170);
    assert_about(summary.tpot_ms.p50, 30);
    assert_about(summary.decode_tokens_per_s.p50, 1000.0 / 30);
    assert_string_equal(
        json_at("gap_ms"),
        "{\"n\":3,\"mean\":30,\"min\":10,\"p50\":20,\"p90\":52,\"p95\":56,\"p99\":59.2,\"max\":60}");
}

TEST(only_good_requests_of_the_protocol_enter_the_figures) {
    new_run();
    protocol->requests = 6;
    add(0, 900, GAPS(1, 500))->warmup = true;
    add(2000, 100, GAPS(2, 50))->output_tokens = 3;
    add(2100, 300, GAPS(4, 25))->output_tokens = 5;
    tt_request_fail(add(2200, 5000, GAPS(1, 700)), TT_FAIL_CUT, "gone");
    add(2300, 6000, NULL)->outcome = TT_OUTCOME_CANCELLED;
    add(0, 7000, NULL)->protocol = 1;
    assert_string_equal(json_at("requests"), "{\"ok\":2,\"failed\":1,\"cancelled\":1,\"unsent\":2}");
    assert_contains(json_at("errors"), "[{\"kind\":\"connection-cut\",\"count\":1,\"message\":\"gone\"");
    assert_about(summary.ttft_ms.max, 300);
    assert_int_equal(summary.gaps.ms.n, 6);
    assert_about(summary.gaps.ms.max, 50);
    assert_about(summary.output_tokens_per_s, 8 / 0.5);
    assert_string_equal(json_at("cold.ttft_ms"), "900");
    assert_contains(as_text(), "3 requests failed.");
}

TEST(tokens_are_the_servers_count_or_labelled_as_chunks) {
    tt_request *request = only(GAPS(3, 10));
    request->output_tokens = 9;
    request->prompt_tokens = 20;
    assert_contains(json_at("tokens"), "{\"prompt\":20,\"output\":9,\"source\":\"server\"");
    add(0, 100, GAPS(1, 10));
    assert_contains(json_at("tokens"), "{\"prompt\":null,\"output\":11,\"source\":\"chunks\"");
}

TEST(tpot_divides_by_the_tokens_streamed_after_the_first_chunk) {
    /* Four chunks of 4 bytes over 120 ms. */
    static const struct {
        int64_t output, reasoning;
        const char *finish;
        double later_tokens;
        bool estimated;
    } cases[] = {
        {TT_UNKNOWN, TT_UNKNOWN, "stop", 3},
        {4, 0, "length", 3},
        {5, 0, "stop", 3}, /* the end-of-text token */
        {5, 0, "length", 4, true},
        {16, 0, "length", 12, true},
        {104, 100, "length", 3}, /* reasoning that was never streamed */
        {105, 100, "stop", 3},
        {4, 100, "length", 3}, /* reasoning that is counted apart */
        {2, 0, "length", 1.5, true},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_request *request = only(GAPS(3, 40));
        request->output_tokens = cases[i].output;
        request->reasoning_tokens = cases[i].reasoning;
        SET(request->finish, cases[i].finish);
        assert_about(summarise()->tpot_ms.p50, 120 / cases[i].later_tokens);
        assert_int_equal(summary.tpot_is_estimated, cases[i].estimated);
    }
}

TEST(the_first_chunks_tokens_are_estimated_unless_counted) {
    tt_request *request = only(GAPS(2, 60));
    request->output_tokens = 20;
    request->chunks[0].size_bytes = 32;
    assert_about(tt_tpot_ms(request), 120.0 / 4);
    assert_contains(as_text(), "(TPOT) ~");
    for (size_t i = 0; i < 3; i++) request->chunks[i].tokens = i ? 5 : 10;
    assert_about(tt_tpot_ms(request), 120.0 / 10);
    assert_string_equal(json_at("tpot_estimated"), "false");
}

TEST(streamed_reasoning_counts_and_a_summary_of_it_counts_as_its_length) {
    tt_request *request = only(GAPS(3, 40));
    request->chunks[0].kind = request->chunks[1].kind = TT_CHUNK_REASONING;
    request->output_tokens = 8;
    request->reasoning_tokens = 4;
    assert_about(tt_tpot_ms(request), 120.0 / 6);
    request->output_tokens = 404;
    request->reasoning_tokens = 400;
    assert_about(tt_tpot_ms(request), 120.0 / 6);
    assert_true(tt_tpot_is_estimated(request));
}

TEST(the_servers_decode_time_spans_one_step_fewer_than_its_count) {
    tt_request *request = only(NULL);
    request->output_tokens = 11;
    request->server_decode_us = 200000;
    assert_about(summarise()->server_decode_tokens_per_s.p50, 50);
}

TEST(a_stall_is_over_five_medians_and_at_least_50_ms_over_one) {
    /* Every median in the range, since few of them are exact in binary. */
    for (int us = 1000; us < 40000; us += 7) {
        double edge_ms = tt_ms(us < 12500 ? us + 50000 : 5 * us + 1);
        assert_int_equal(gaps_of(GAPS(4, tt_ms(us), 1, edge_ms - 0.001, 9, tt_ms(us)))->stall_count, 0);
        assert_int_equal(gaps_of(GAPS(4, tt_ms(us), 1, edge_ms, 9, tt_ms(us)))->stall_count, 1);
    }
}

TEST(stalls_are_listed_longest_first_with_their_token) {
    tt_request *request = only(GAPS(2, 20, 1, 150, 3, 20, 1, 400));
    assert_string_equal(json_at("worst_stalls"),
                        "[{\"ms\":400,\"request\":1,\"token\":8},{\"ms\":150,\"request\":1,\"token\":4}]");
    request->output_tokens = 24;
    assert_int_equal(summarise()->gaps.stalls[0].token, 22);
    for (size_t i = 0; i < request->chunk_count; i++) request->chunks[i].tokens = i ? 1 : 17;
    assert_int_equal(summarise()->gaps.stalls[0].token, 24);
}

TEST(a_tail_ratio_over_three_is_uneven) {
    assert_about(gaps_of(GAPS(90, 10, 10, 30))->tail_ratio, 3);
    for (int us = 100; us < 3000; us += 7) {
        assert_string_equal(smoothness_of(GAPS(90, tt_ms(us), 10, tt_ms(3 * us))), "smooth");
        assert_string_equal(smoothness_of(GAPS(90, tt_ms(us), 10, tt_ms(3 * us + 1))), "uneven");
    }
}

TEST(a_stall_in_every_500_gaps_stutters) {
    assert_string_equal(smoothness_of(GAPS(499, 20, 1, 200)), "stutters");
    assert_string_equal(smoothness_of(GAPS(500, 20, 1, 200)), "uneven");
}

TEST(a_tail_ratio_from_five_stutters_once_p99_is_50_ms) {
    assert_string_equal(smoothness_of(GAPS(90, 10, 10, 50)), "stutters");
    assert_int_equal(summary.gaps.stall_count, 0);
    assert_string_equal(smoothness_of(GAPS(90, 10.001, 10, 50)), "uneven");
    assert_string_equal(smoothness_of(GAPS(90, 5, 10, 49.999)), "uneven");
}

TEST(over_half_the_gaps_under_a_tenth_of_the_mean_is_bursty) {
    assert_string_equal(smoothness_of(GAPS(50, 0.01, 50, 40)), "smooth");
    assert_string_equal(smoothness_of(GAPS(51, 0.01, 49, 40)), "bursty");
    assert_string_equal(smoothness_of(GAPS(6, 1, 4, 23.5)), "uneven");
    assert_string_equal(smoothness_of(GAPS(6, 1, 4, 23.501)), "bursty");
    assert_string_equal(json_at("tail_ratio"), "null");
    assert_string_equal(smoothness_of(GAPS(9, 0)), "bursty");
    assert_string_equal(json_at("decode_tokens_per_s"), "null");
}

TEST(stalls_of_a_bursty_stream_are_judged_between_clumps) {
    assert_int_equal(gaps_of(GAPS(90, 0, 9, 200, 1, 1000))->stall_count, 0);
    assert_int_equal(gaps_of(GAPS(90, 0, 9, 200, 1, 1001))->stall_count, 1);
}

TEST(the_histogram_holds_each_gap_once) {
    only(GAPS(10, 20, 3, 25, 2, 40, 1, 100));
    assert_string_equal(json_at("gap_histogram"),
                        "[{\"below_ms\":25,\"count\":10},{\"below_ms\":40,\"count\":3},"
                        "{\"below_ms\":100,\"count\":2},{\"below_ms\":null,\"count\":1}]");
}

static const tt_gaps *with_late_read(const double *gaps, size_t merged, int64_t window_us) {
    tt_request *request = only(gaps);
    request->chunks[merged].merged = true;
    request->merge_window_us = window_us;
    return &summarise()->gaps;
}

TEST(our_own_absence_is_no_stall) {
    assert_int_equal(with_late_read(GAPS(9, 20, 1, 300, 1, 0, 9, 20), 10, 290000)->blurred, 2);
    assert_about(summary.gaps.ms.min, 20);
    assert_about(summary.gaps.ms.max, 20);
    assert_int_equal(with_late_read(GAPS(9, 100, 1, 700, 1, 0, 9, 100), 10, 620000)->stall_count, 0);
}

TEST(a_silence_that_outlasts_our_lateness_is_a_stall) {
    assert_int_equal(with_late_read(GAPS(9, 20, 1, 300, 1, 0, 9, 20), 10, 40000)->stall_count, 1);
    assert_int_equal(summary.gaps.blurred, 1);
}

TEST(an_answer_that_we_read_late_is_not_said_to_come_at_once) {
    with_late_read(GAPS(1, 0), 0, 90000);
    assert_contains(as_text(), "The answer comes within 100 ms. Do not trust");
    only(NULL);
    assert_contains(as_text(), "The answer comes in 100 ms, all at once.");
}

TEST(trust_ends_above_one_percent_of_merged_chunks) {
    only(GAPS(99, 20))->chunks[5].merged = true;
    assert_true(summarise()->trust.trusted);
    only(GAPS(98, 20))->chunks[5].merged = true;
    assert_string_equal(json_at("timing.trusted"), "false");
    assert_true(summary.trust.overloaded);
}

TEST(a_clock_step_or_a_late_send_clears_trust) {
    only(NULL)->clock_stepped = true;
    assert_contains(summarise()->trust.doubt, "stepped");
    assert_false(summary.trust.trusted || summary.trust.overloaded);
    only(NULL)->sent_us = 5000;
    assert_true(summarise()->trust.trusted);
    only(NULL)->sent_us = 5001;
    assert_contains(summarise()->trust.doubt, "1 request late");
}

TEST(the_user_clock_is_trusted_only_while_the_client_has_time) {
    tt_request *request = only(GAPS(9, 20));
    run.end = (tt_end){TT_END_DONE, .cpu_us = 501, .measuring_us = 1000};
    assert_contains(json_at("timing"), "{\"clock\":\"kernel\",\"trusted\":true");
    request->user_stamped = 1;
    assert_contains(json_at("timing"), "{\"clock\":\"user\",\"trusted\":false");
    request->user_stamped = TT_UNKNOWN;
    SET(protocol->clock, "user");
    assert_false(summarise()->trust.trusted);
    run.end.cpu_us = 500;
    assert_contains(as_text(), "fair: no kernel stamps");
}

TEST(an_absent_figure_is_null_and_never_zero) {
    static const char *const of_a_stream[] = {
        "first_visible_ms", "gap_ms",        "tpot_ms", "decode_tokens_per_s",      "tail_ratio", "stalls",
        "smoothness",       "tokens.prompt", "cold",    "server_timings.prefill_ms"};
    static const char *const of_an_answer[] = {"ttft_ms", "ttlt_ms", "tokens.output", "output_tokens_per_s"};
    tt_request *request = only(NULL);
    request->chunks[0].kind = TT_CHUNK_TOOL;
    for (size_t i = 0; i < TT_COUNT(of_a_stream); i++) assert_string_equal(json_at(of_a_stream[i]), "null");
    tt_request_fail(request, TT_FAIL_AUTH, "no key");
    for (size_t i = 0; i < TT_COUNT(of_an_answer); i++) assert_string_equal(json_at(of_an_answer[i]), "null");
    assert_false(summary.trust.trusted);
    assert_contains(as_text(), "Every request failed");
    assert_contains(as_text(), "next: put the key");
}

TEST(a_cut_prompt_is_told_by_any_of_its_signs) {
    only(NULL)->truncated = true;
    assert_string_equal(warning(), "prompt-cut");
    tt_request *request = only(NULL);
    request->prompt_bytes = 9001;
    assert_string_equal(warning(), "");
    request->prompt_tokens = 1000;
    assert_string_equal(warning(), "prompt-cut");
    request->prompt_bytes = 9000;
    protocol->prompt_tokens = 1333;
    protocol->server.context_tokens = 1002;
    assert_string_equal(warning(), "");
    protocol->prompt_tokens = 1334;
    assert_string_equal(warning(), "prompt-cut");
    protocol->prompt_tokens = TT_UNKNOWN;
    protocol->server.context_tokens = 1001;
    assert_string_equal(warning(), "prompt-cut");
}

TEST(an_ignored_cap_or_length_is_told) {
    tt_request *request = only(NULL);
    protocol->max_tokens = 60;
    protocol->fixed_length = true;
    for (request->output_tokens = 59; request->output_tokens <= 62; request->output_tokens++) {
        static const char *const ids[] = {"length-not-fixed", "", "", "cap-ignored"};
        assert_string_equal(warning(), ids[request->output_tokens - 59]);
    }
}

TEST(a_cache_is_suspected_only_for_the_users_own_prompts) {
    tt_request *request = only(NULL);
    request->prompt_tokens = 8;
    request->cached_tokens = 7;
    protocol->prompt_count = 1;
    assert_string_equal(warning(), "");
    SET(protocol->prompts, "text");
    assert_string_equal(warning(), "cache-hit");
    request->cached_tokens = 3;
    assert_string_equal(warning(), "");
    add(0, 100, NULL);
    assert_string_equal(warning(), "prompts-repeat");
}

TEST(another_model_is_told_from_another_spelling) {
    tt_request *request = only(NULL);
    SET(protocol->model, "small");
    SET(request->served_model, "Small:latest");
    assert_string_equal(warning(), "");
    SET(request->served_model, "/models/a-path-too-long-to-st...");
    assert_string_equal(warning(), "");
    SET(request->served_model, "large");
    assert_string_equal(warning(), "other-model");
}

TEST(a_held_answer_a_failed_warm_up_and_an_early_end_are_told) {
    only(GAPS(9, 0.01));
    assert_string_equal(warning(), "all-at-once");
    tt_request *request = only(NULL);
    request->warmup = true;
    tt_request_fail(request, TT_FAIL_SERVER, "loading");
    assert_string_equal(warning(), "warmup-failed");
    static const char *const ids[] = {"no-end", "", "interrupted", "gave-up"};
    only(NULL);
    for (run.end.reason = TT_END_NONE; run.end.reason <= TT_END_GAVE_UP; run.end.reason++)
        assert_string_equal(warning(), ids[run.end.reason]);
}

/* Returns the number of lines. */
static size_t assert_fits_80_columns(const char *text) {
    size_t lines = 0;
    for (tt_span rest = tt_span_of(text); rest.len; lines++)
        assert_in_range(tt_utf8_count(tt_span_cut(&rest, '\n')), 1, 80);
    return lines;
}

TEST(a_full_summary_fits_one_screen) {
    new_run();
    run.header.machine = (tt_machine){"Example X9 8-Core Processor", .governor = "powersave", .cores = 16,
                                      .ram_bytes = INT64_C(32) << 30};
    run.end = (tt_end){TT_END_DONE, .cpu_us = 12, .measuring_us = 1000};
    protocol->server = (tt_server){"llama-server", .model = "demo-8b-instruct", .local = true};
    protocol->streams = 1;
    for (int i = 0; i <= 20; i++) {
        tt_request *request = add(3000 * i, 108, GAPS(50, 20, 5, 30, 3, 60, 1, 311));
        request->warmup = !i;
        request->tcp_us = i ? TT_UNKNOWN : 120;
        request->prompt_tokens = 45;
        request->output_tokens = 60;
        request->server_prefill_us = 100000;
        request->server_decode_us = 1640000;
        SET(request->finish, "length");
    }
    /* One line is left for the file's name. */
    assert_in_range(assert_fits_80_columns(as_text()), 20, 23);
    assert_true(
        tt_span_starts(tt_buf_span(&screen.text),
                       "The first token comes in 108 ms, then 36.0 tokens a second, but it stutters.\n"));
    assert_contains(screen.text.ptr, "loopback");
    protocol->server.local = false;
    assert_string_equal(json_at("machine.describes"), "\"client\"");
}

TEST(a_word_longer_than_a_line_is_broken_unless_it_is_for_pasting) {
    tt_request_fail(only(NULL), TT_FAIL_SERVER, "é%0200d", 0);
    assert_fits_80_columns(as_text());
    tt_buf_truncate(&screen.text, 0);
    tt_screen_row(&screen, TT_PLAIN, "file", "a b/%0100d", 0);
    assert_int_equal(strcspn(screen.text.ptr, "\n"), TT_LABEL_COLUMNS + 104);
}

TEST(colour_adds_nothing_but_colour) {
    only(GAPS(20, 20, 1, 400));
    tt_screen coloured = {.colour = true};
    tt_render_summary(summarise(), &coloured);
    assert_contains(coloured.text.ptr, "\033[1m");
    tt_buf plain = {0};
    for (tt_span rest = tt_buf_span(&coloured.text); rest.len; tt_span_cut(&rest, 'm'))
        tt_buf_add(&plain, tt_span_cut(&rest, '\033'));
    assert_string_equal(plain.ptr, as_text());
    tt_buf_free(&plain);
    tt_buf_free(&coloured.text);
}

RUN_TESTS(T(percentiles_are_those_of_numpy), T(a_percentile_is_marked_until_it_can_be_bounded),
          T(latencies_count_from_when_the_request_was_due),
          T(only_good_requests_of_the_protocol_enter_the_figures),
          T(tokens_are_the_servers_count_or_labelled_as_chunks),
          T(tpot_divides_by_the_tokens_streamed_after_the_first_chunk),
          T(the_first_chunks_tokens_are_estimated_unless_counted),
          T(streamed_reasoning_counts_and_a_summary_of_it_counts_as_its_length),
          T(the_servers_decode_time_spans_one_step_fewer_than_its_count),
          T(a_stall_is_over_five_medians_and_at_least_50_ms_over_one),
          T(stalls_are_listed_longest_first_with_their_token), T(a_tail_ratio_over_three_is_uneven),
          T(a_stall_in_every_500_gaps_stutters), T(a_tail_ratio_from_five_stutters_once_p99_is_50_ms),
          T(over_half_the_gaps_under_a_tenth_of_the_mean_is_bursty),
          T(stalls_of_a_bursty_stream_are_judged_between_clumps), T(the_histogram_holds_each_gap_once),
          T(our_own_absence_is_no_stall), T(a_silence_that_outlasts_our_lateness_is_a_stall),
          T(an_answer_that_we_read_late_is_not_said_to_come_at_once),
          T(trust_ends_above_one_percent_of_merged_chunks), T(a_clock_step_or_a_late_send_clears_trust),
          T(the_user_clock_is_trusted_only_while_the_client_has_time),
          T(an_absent_figure_is_null_and_never_zero), T(a_cut_prompt_is_told_by_any_of_its_signs),
          T(an_ignored_cap_or_length_is_told), T(a_cache_is_suspected_only_for_the_users_own_prompts),
          T(another_model_is_told_from_another_spelling),
          T(a_held_answer_a_failed_warm_up_and_an_early_end_are_told), T(a_full_summary_fits_one_screen),
          T(a_word_longer_than_a_line_is_broken_unless_it_is_for_pasting), T(colour_adds_nothing_but_colour))
