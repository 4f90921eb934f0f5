#include "scenes.h"

/* The gaps, in steps, of a long prompt and of a short one that comes after it. */
static void experiments(double deep, double later) {
    strcpy(run.protocols->probe, TT_PROBE_PLAIN);
    answers(1);
    add_protocol(TT_PROBE_MEDIUM_PROMPT);
    with_prompt(answer(35 * step, 2, step), 250);
    add_protocol(TT_PROBE_LONG_PROMPT);
    for (int i = 0; i < 2; i++) with_prompt(answer(110 * step, 32, deep * step), 1000);
    add_protocol(TT_PROBE_CONCURRENT);
    answer(10 * step, 32, later * step)->warmup = true;
    answer(10 * step, 32, later * step);
}

static tt_experiment result(const char *id) {
    for (size_t i = 0; i < found->experiments.count; i++)
        if (strcmp(found->experiments.items[i].id, id) == 0) return found->experiments.items[i];
    return (tt_experiment){.sign.expected = NAN, .sign.observed = NAN, .ms_per_1000_tokens = NAN};
}

TEST(the_cost_of_a_thousand_tokens_leaves_out_the_fixed_wait) {
    experiments(1, 1);
    assert_healthy();
    assert_string_equal(listed_as(TT_A_WEAKNESS), "long-prompt");
    assert_near(result("prompt-length").ms_per_1000_tokens, 100 * step, 0.01);
}

TEST(a_gap_that_is_long_only_after_a_long_prompt_is_the_kv_cache) {
    experiments(3, 1);
    assert_healthy();
    assert_string_equal(listed_as(TT_A_WEAKNESS), "long-prompt kv-growth");
    assert_string_equal(found->findings[0].probe, TT_PROBE_LONG_PROMPT);
}

TEST(a_gap_that_stays_long_afterwards_is_not_the_kv_cache) {
    experiments(3, 3);
    diagnose();
    assert_null(strstr(listed_as(TT_A_WEAKNESS), "kv-growth"));
}

TEST(a_long_prompt_that_failed_beside_a_stream_gives_no_figure) {
    experiments(1, 1);
    add_protocol(TT_PROBE_BESIDE);
    healthy();
    failure(TT_FAIL_REFUSED);
    diagnose();
    tt_experiment beside = result("long-prompt-beside");
    assert_true(isnan(beside.sign.observed));
    assert_int_equal(beside.sign.kind, TT_SIGN_one_unfinished);
}

TEST(the_experiments_do_not_advise_running_the_experiments) {
    strcpy(run.protocols->probe, TT_PROBE_PLAIN);
    delay(healthy(), 30, long_ms());
    assert_causes("unexplained");
    assert_null(strstr(lever_of(0), "why URL"));
}

TEST(the_field_whose_absence_makes_it_quick_is_named) {
    strcpy(run.protocols->probe, TT_PROBE_PLAIN);
    answers(3);
    add_protocol(TT_PROBE_WITHOUT "top_k");
    answers(3);
    assert_healthy();
    /* The server's decode clock leaves out what the field costs, as it would a gateway's time. */
    for (size_t i = 0; i < REQUESTS; i++) run.requests[i].server_decode_us = us((double)TOKENS * step);
    assert_causes("slow-gateway");
    forget();
    add_protocol(TT_PROBE_WITHOUT "grammar");
    answers(1);
    assert_causes("costly-request");
    assert_contains(evidence(), "with grammar");
    assert_near(found->findings[0].remedy.ttlt, -0.6, 0.1);
}

RUN_TESTS(BOTH(the_cost_of_a_thousand_tokens_leaves_out_the_fixed_wait),
          BOTH(a_gap_that_is_long_only_after_a_long_prompt_is_the_kv_cache),
          BOTH(a_gap_that_stays_long_afterwards_is_not_the_kv_cache),
          BOTH(a_long_prompt_that_failed_beside_a_stream_gives_no_figure),
          BOTH(the_experiments_do_not_advise_running_the_experiments),
          BOTH(the_field_whose_absence_makes_it_quick_is_named))
