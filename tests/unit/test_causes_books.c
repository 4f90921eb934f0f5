/* Causes that show as a difference between the server's books and ours, and the ledger. */
#include "scenes.h"

#include "analysis/causes/arbiter.h"

TEST(other_clients_are_named_with_or_without_a_calm_stretch) {
    answers(4);
    gauge(TT_RUNNING, 1);
    assert_healthy();
    jump(TT_RUNNING, 0, 3);
    assert_causes("other-clients");
    assert_confidence(TT_MEDIUM);
    assert_true(tt_cost_is_rough(found->findings));
}

TEST(other_clients_cost_what_the_calm_stretch_shows) {
    answers(1);
    double calm_until_ms = end_ms();
    answers(4);
    gauge(TT_RUNNING, 1);
    jump(TT_RUNNING, calm_until_ms, 3);
    assert_causes("other-clients");
    assert_confidence(TT_HIGH);
    assert_about(found->findings[0].cost_ms, REQUESTS * (TOKENS - 1) * 3 * step);
    assert_about(found->ledger_ms[TT_BY_BATCH], REQUESTS * (TOKENS - 1) * 3 * step);
}

TEST(a_pace_below_the_servers_own_is_lost_in_between) {
    answers(2.5);
    for (size_t i = 0; i < run.request_count; i++) run.requests[i].server_decode_us = us((TOKENS - 1) * step);
    assert_causes("slow-gateway");
    assert_about(found->ledger_ms[TT_BY_GATEWAY], REQUESTS * (TOKENS - 1) * 1.5 * step);
    assert_near(found->findings[0].remedy.tpot, -0.6, 0.03);
}

TEST(every_second_request_is_slow_but_one_spell_is_no_replica) {
    for (int i = 0; i < REQUESTS; i++) answer(10 * step, TOKENS, step * (i % 2 ? 3 : 1));
    assert_causes("uneven-replicas");
    assert_contains(evidence(), "every second request");
    keep_as_baseline();
    tt_run_free(&earlier);
    for (int i = 0; i < REQUESTS; i++) answer(10 * step, TOKENS, step * (i > 3 && i < 7 ? 3 : 1));
    assert_healthy();
}

TEST(growth_in_short_answers_is_a_cause_and_mild_growth_a_tradeoff) {
    for (int i = 0; i < REQUESTS; i++) answer(10 * step, 30, step);
    for (int round = 0; round < 4; round++) {
        for (size_t r = 0; r < run.request_count; r++) {
            for (size_t i = 1; i < 30; i++) delay(&run.requests[r], i, step * (double)i / 28);
            run.requests[r].due_us += (int64_t)r * us(20 * step),
                run.requests[r].sent_us = run.requests[r].due_us;
            delay(&run.requests[r], 0, (double)r * 20 * step);
        }
        diagnose();
        assert_string_equal(listed_as(round ? TT_A_FAULT : TT_A_TRADEOFF), "kv-growth");
    }
}

TEST(a_stopped_server_is_blocked) {
    answers(1);
    double from_ms = at_ms(&run.requests[REQUESTS - 1], 20);
    delay(&run.requests[REQUESTS - 1], 21, long_ms());
    gauge(TT_SERVER_STOPPED, 0);
    assert_causes("unexplained");
    jump(TT_SERVER_STOPPED, from_ms + 100, 4);
    jump(TT_SERVER_STOPPED, from_ms + long_ms(), -4);
    assert_causes("server-blocked");
    assert_confidence(TT_HIGH);
    assert_about(found->ledger_ms[TT_BY_HOST], long_ms());
}

TEST(loads_soon_after_use_are_swaps) {
    for (int i = 0; i < REQUESTS; i++) {
        double load_ms = i % 3 == 1 ? 2000 : 10;
        tt_request *request = answer(10 * step + load_ms, TOKENS, step);
        request->server_load_us = us(load_ms), request->server_prefill_us = us(10 * step - 1);
    }
    assert_causes("model-swap");
}

TEST(timeouts_behind_answers_are_queueing_and_failures_go_by_the_commonest) {
    answers(1);
    for (int i = 0; i < 5; i++)
        failure(TT_FAIL_TIMEOUT)->sent_us = 1, run.requests[run.request_count - 1].due_us = 1;
    gauge(TT_WAITING, 5);
    assert_first("queueing");
    assert_about(found->ledger_ms[TT_BY_QUEUE], 5 * end_ms());
    failure(TT_FAIL_SERVER);
    for (int i = 0; i < 3; i++) failure(TT_FAIL_MALFORMED);
    diagnose();
    assert_contains(evidence_of(found->finding_count - 1), "3 of 19 requests failed (malformed)");
}

TEST(what_was_not_seen_is_listed) {
    answers(1);
    assert_healthy();
    assert_true(found->unseen[TT_UNSEEN_PROCESS] && found->unseen[TT_UNSEEN_CLIENTS]);
    gauge(TT_RUNNING, 1);
    cpu(0.01, 0, 0);
    assert_healthy();
    assert_true(found->unseen[TT_UNSEEN_BEHIND_GATEWAY] && !found->unseen[TT_UNSEEN_CLIENTS]);
}

TEST(every_sign_has_words_with_no_field_left_open) {
    tt_request request = {0};
    for (tt_sign_kind kind = 0; kind < TT_SIGN_KINDS; kind++) {
        tt_buf words = {0};
        tt_word_sign(&(tt_sign){kind, 1, 2, 3, {4, 5, 6, 7}, .request = &request, .text = "text"}, &words);
        assert_true(words.len > 0);
        assert_null(strpbrk(tt_buf_text(&words), "{}[]"));
        tt_buf_free(&words);
    }
}

TEST(high_confidence_takes_two_witnesses_or_the_cause_itself) {
    static const struct {
        tt_sign_kind first, second;
        tt_confidence confidence;
    } rows[] = {{TT_SIGN_gpu_shared, TT_SIGN_gpu_in_stall, TT_MEDIUM},
                {TT_SIGN_gpu_shared, TT_SIGN_counted_under, TT_MEDIUM},
                {TT_SIGN_gpu_shared, TT_SIGN_calm_pace, TT_HIGH},
                {TT_SIGN_refused, TT_SIGN_counted_under, TT_HIGH}};
    for (size_t i = 0; i < TT_COUNT(rows); i++) {
        tt_sign signs[] = {{rows[i].first}, {rows[i].second}};
        tt_finding finding = {&tt_cause_gpu_contention, .confidence = TT_HIGH, .signs = {signs, 2},
                              .probe = ""};
        tt_rank_findings(&finding, 1, false);
        assert_int_equal(finding.confidence, rows[i].confidence);
    }
}

static void slower_than_the_servers_clock(void) {
    for (int i = 0; i < REQUESTS; i++)
        answer(10 * step, TOKENS, 4 * step)->server_decode_us = us((double)TOKENS * step);
}

TEST(a_server_that_computes_on_after_its_decode_clock_is_no_gateway) {
    slower_than_the_servers_clock();
    cpu(1.9, 0.05, 0.02);
    assert_causes("costly-request");
}

RUN_TESTS(BOTH(other_clients_are_named_with_or_without_a_calm_stretch),
          BOTH(other_clients_cost_what_the_calm_stretch_shows),
          BOTH(a_pace_below_the_servers_own_is_lost_in_between),
          BOTH(every_second_request_is_slow_but_one_spell_is_no_replica),
          BOTH(growth_in_short_answers_is_a_cause_and_mild_growth_a_tradeoff),
          BOTH(a_stopped_server_is_blocked), BOTH(loads_soon_after_use_are_swaps),
          BOTH(timeouts_behind_answers_are_queueing_and_failures_go_by_the_commonest),
          BOTH(what_was_not_seen_is_listed), T(every_sign_has_words_with_no_field_left_open),
          T(high_confidence_takes_two_witnesses_or_the_cause_itself),
          BOTH(a_server_that_computes_on_after_its_decode_clock_is_no_gateway))
