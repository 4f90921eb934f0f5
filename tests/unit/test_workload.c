#include "unit.h"

#include <stdlib.h>

#include "base/json_scan.h"
#include "base/units.h"
#include "stats/distribution.h"
#include "workload/arrivals.h"
#include "workload/visit.h"

static tt_spread counts(const char *text) {
    tt_spread spread;
    assert_true(tt_spread_parse(tt_span_of(text), tt_parse_count, 1, 1000000, &spread));
    return spread;
}

static tt_distribution draws_of(const char *text) {
    tt_spread spread = counts(text);
    tt_samples samples = {0};
    tt_random random = {1};
    for (int i = 0; i < 40000; i++) tt_samples_add(&samples, (double)tt_spread_draw(&spread, 0, &random));
    tt_distribution drawn = tt_distribution_take(&samples);
    assert_true(drawn.min >= 1 && drawn.max <= (double)tt_spread_most(&spread));
    return drawn;
}

TEST(each_spread_has_the_shape_that_it_names) {
    tt_distribution uniform = draws_of("200-800");
    assert_near(uniform.min, 200, 0);
    assert_near(uniform.max, 800, 0);
    assert_near(uniform.mean, 500, 3);
    assert_near(draws_of("normal:500:100").p95, 664.5, 4);
    assert_near(draws_of("lognormal:500:2000").p50, 500, 10);
    assert_near(draws_of("lognormal:500:2000").p95, 2000, 50);
    assert_near(draws_of("exp:500").mean, 500, 8);
    assert_near(draws_of("normal:5:100").min, 1, 0);
}

TEST(a_spread_has_one_spelling_and_bad_ones_are_refused) {
    static const char *const same[][2] = {{" 1,000 .. 2_000 ", "1000-2000"},
                                          {"Uniform:5:5", "5"},
                                          {"1 / 3–4 / EXP:7", "1/3-4/exp:7"},
                                          {"normal: 9 : 0", "normal:9:0"}};
    for (size_t i = 0; i < TT_COUNT(same); i++) {
        tt_spread spread = counts(same[i][0]);
        tt_buf text = {0};
        tt_spread_write(&spread, "", &text);
        assert_string_equal(text.ptr, same[i][1]);
        tt_buf_free(&text);
    }
    static const char *const bad[] = {"",        "0",      "-5",
                                      "5-",      "9-3",    "1/",
                                      "/1",      "1.5",    "normal:5",
                                      "exp:1:2", "zipf:2", "lognormal:9:3",
                                      "1000001", "1-2-3",  "1/1/1/1/1/1/1/1/1/1/1/1/1/1/1/1/1"};
    for (size_t i = 0; i < TT_COUNT(bad); i++)
        if (tt_spread_parse(tt_span_of(bad[i]), tt_parse_count, 1, 1000000, &(tt_spread){0}))
            fail_msg("took '%s'", bad[i]);
}

/* The gaps' mean in milliseconds, and their variance over the mean's square. */
static void assert_gaps(tt_arrivals arrivals, double mean_ms, double spread) {
    enum { COUNT = 100000 };
    tt_arrival_walk walk = {0};
    double squares = 0, at_ms = tt_ms(tt_arrival_us(&arrivals, &walk, 0));
    assert_near(at_ms, 0, 0);
    for (int64_t i = 1; i <= COUNT; i++) {
        double next_ms = tt_ms(tt_arrival_us(&arrivals, &walk, i));
        assert_true(next_ms >= at_ms);
        squares += pow(next_ms - at_ms - mean_ms, 2);
        at_ms = next_ms;
    }
    assert_near(at_ms / (double)COUNT, mean_ms, 0.02 * mean_ms);
    assert_near(squares / (double)COUNT / mean_ms / mean_ms, spread, 0.06 * spread + 1e-6);
    assert_near(tt_ms(tt_arrival_us(&arrivals, &(tt_arrival_walk){0}, COUNT)), at_ms, 0);
}

TEST(arrivals_keep_their_rate_and_differ_in_burstiness) {
    assert_gaps((tt_arrivals){TT_ARRIVE_CONSTANT, 50}, 20, 0);
    assert_gaps((tt_arrivals){TT_ARRIVE_POISSON, 50}, 20, 1);
    assert_gaps((tt_arrivals){TT_ARRIVE_BURSTY, 50, .burstiness = 0.25}, 20, 4);
    assert_gaps((tt_arrivals){TT_ARRIVE_BURSTY, 50, .burstiness = 5}, 20, 0.2);
}

TEST(a_ramp_changes_its_rate_evenly_in_time) {
    tt_arrivals up = {TT_ARRIVE_CONSTANT, 0, 20, 10}, down = {TT_ARRIVE_CONSTANT, 20, 0, 10};
    assert_int_equal(tt_arrival_us(&up, &(tt_arrival_walk){0}, 25), 5 * TT_US_PER_S);
    assert_int_equal(tt_arrival_us(&up, &(tt_arrival_walk){0}, 120), 11 * TT_US_PER_S);
    assert_int_equal(tt_arrival_us(&down, &(tt_arrival_walk){0}, 75), 5 * TT_US_PER_S);
    assert_int_equal(tt_arrival_us(&down, &(tt_arrival_walk){0}, 100), 10 * TT_US_PER_S);
}

static tt_prompt prompt, scratch;
static tt_order order;

static const char *word(const tt_visit *visit, int64_t branch) {
    tt_visit_word(visit, branch, &order, &prompt, &scratch);
    tt_json messages;
    if (prompt.messages.len)
        assert_int_equal(tt_json_parse(tt_buf_span(&prompt.messages), &messages), TT_JSON_OK);
    return prompt.text.ptr;
}

static const char *opening(const tt_workload *workload, int64_t index) {
    tt_visit visit;
    tt_visit_begin(&visit, workload, index);
    word(&visit, 0);
    tt_visit_free(&visit);
    return prompt.text.ptr;
}

/* Each word and mark of generated text is one token. */
static int64_t tokens_in(const char *text) {
    int64_t count = 1;
    for (; *text; text++) count += *text == ' ' || *text == '.' || *text == ',';
    return count;
}

TEST(a_fit_makes_the_servers_count_the_one_asked_for) {
    tt_workload workload = {
        .prompt_tokens = counts("100-3000"), .max_tokens = counts("5"), .fit = {30, 1.25}};
    for (int64_t i = 0; i < 200; i++) {
        double counted = 30 + 1.25 * (double)tokens_in(opening(&workload, i));
        assert_near(counted, (double)order.prompt_tokens, 1);
    }
}

TEST(prefixes_are_shared_among_as_many_groups_as_asked_and_never_with_a_warm_up) {
    tt_workload workload = {.prompt_tokens = counts("50"),
                            .max_tokens = counts("5"),
                            .prefix_tokens = counts("100-200"),
                            .prefixes = 3};
    uint64_t seen[4] = {0};
    size_t groups = 0;
    for (int64_t i = -1; i < 60; i++) {
        tt_span text = tt_span_of(opening(&workload, i));
        uint64_t hash = tt_hash(0, tt_span_cut(&text, '\n'));
        size_t group = 0;
        while (group < groups && seen[group] != hash) group++;
        assert_true(group < TT_COUNT(seen) && (i < 0 || group > 0));
        seen[group] = hash;
        groups = TT_MAX(groups, group + 1);
        assert_true(tt_span_starts(tt_buf_span(&prompt.messages), "[{\"role\":\"system\""));
    }
    assert_int_equal(groups, 4);
}

TEST(a_traces_prompts_share_exactly_the_blocks_whose_ids_are_equal) {
    tt_workload workload = {0};
    const char *text =
        "{\"timestamp\":0,\"input_length\":1300,\"output_length\":7,\"hash_ids\":[1,2,3]}\n"
        "{\"timestamp\":1,\"input_length\":1030,\"output_length\":9,\"hash_ids\":[1.0,\"2\",4]}\n"
        "{\"timestamp\":2,\"input_length\":1100,\"output_length\":9,\"hash_ids\":[1,5,6]}\n";
    assert_true(tt_trace_parse("t", tt_span_of(text), &workload.trace, &(tt_error){0}));
    char *first = tt_span_dup(tt_span_of(opening(&workload, 0)));
    assert_int_equal(tokens_in(first), 1300);
    assert_int_equal(order.max_tokens, 7);
    const int64_t lengths[] = {1030, 1100}, shared_tokens[] = {1024, 512};
    for (int64_t i = 0; i < 2; i++) {
        assert_int_equal(tokens_in(opening(&workload, i + 1)), lengths[i]);
        size_t same = 0;
        while (first[same] && first[same] == prompt.text.ptr[same]) same++;
        tt_buf_truncate(&prompt.text, same);
        assert_near((double)tokens_in(prompt.text.ptr), (double)shared_tokens[i], 2);
    }
    free(first);
    tt_workload_free(&workload);
}

TEST(an_agents_transcript_grows_by_each_answer_and_result) {
    tt_workload workload = {.prompt_tokens = counts("40"), .max_tokens = counts("99")};
    workload.session = (tt_session_shape){counts("2"),   counts("10"), counts("7000"),    counts("3"),
                                          counts("1/2"), counts("8"),  counts("100/500"), counts("20")};
    static const struct {
        int64_t turn, branches, cap, wait_us;
    } steps[] = {{0, 1, 8, 100}, {0, 2, 8, 500}, {0, 1, 99, 7000},
                 {1, 1, 8, 100}, {1, 2, 8, 500}, {1, 1, 99}};
    tt_visit visit;
    tt_buf before = {0};
    tt_visit_begin(&visit, &workload, 0);
    for (size_t i = 0; i < TT_COUNT(steps); i++) {
        assert_int_equal(visit.turn, steps[i].turn);
        assert_int_equal(visit.branches, steps[i].branches);
        assert_int_equal(visit.publishes, steps[i].cap == 99);
        if (visit.branches > 1) assert_contains(word(&visit, 1), "Take part 2.");
        assert_true(tt_span_starts(tt_span_of(word(&visit, 0)), tt_buf_text(&before)));
        assert_int_equal(order.max_tokens, steps[i].cap);
        tt_buf_truncate(&before, 0);
        tt_buf_puts(&before, prompt.text.ptr);
        for (int64_t branch = 0; branch < visit.branches; branch++) {
            tt_visit_add_answer(&visit, branch, TT_SPAN("said \"so\""));
            tt_buf_puts(&before, "\n\nsaid \"so\"");
        }
        assert_int_equal(tt_visit_goes_on(&visit), steps[i].wait_us > 0);
        if (steps[i].wait_us) assert_int_equal(tt_visit_advance(&visit, &scratch), steps[i].wait_us);
    }
    tt_usage usage = {0};
    tt_add_most_usage(&workload, 0, &usage);
    assert_near(usage.requests, 8, 0);
    assert_near(usage.output_tokens, 6 * 8 + 2 * 99, 0);
    assert_near(usage.prompt_tokens, 40 + 2 * 68 + 124 + 233 + 2 * 261 + 317, 0);
    tt_visit_free(&visit);
    tt_buf_free(&before);
}

TEST(a_mix_and_cancels_take_their_shares) {
    tt_workload workload = {.prompt_tokens = counts("9"),
                            .max_tokens = counts("20"),
                            .cancel_share = 0.1,
                            .weights = {6, 3, 1},
                            .weight_count = 3};
    double picked[3] = {0}, cancelled = 0;
    for (int64_t i = 0; i < 10000; i++) {
        picked[tt_workload_pick(&workload, i)]++;
        opening(&workload, i);
        cancelled += order.cancel_after > 0;
        assert_true(order.cancel_after <= 10);
    }
    for (size_t i = 0; i < 3; i++) assert_near(picked[i], 1000 * workload.weights[i], 150);
    assert_near(cancelled, 1000, 100);
}

RUN_TESTS(T(each_spread_has_the_shape_that_it_names), T(a_spread_has_one_spelling_and_bad_ones_are_refused),
          T(arrivals_keep_their_rate_and_differ_in_burstiness), T(a_ramp_changes_its_rate_evenly_in_time),
          T(a_fit_makes_the_servers_count_the_one_asked_for),
          T(prefixes_are_shared_among_as_many_groups_as_asked_and_never_with_a_warm_up),
          T(a_traces_prompts_share_exactly_the_blocks_whose_ids_are_equal),
          T(an_agents_transcript_grows_by_each_answer_and_result), T(a_mix_and_cancels_take_their_shares))
