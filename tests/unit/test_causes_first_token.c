#include "scenes.h"

static void warm_up(double ttft_ms) {
    tt_request *request = answer(ttft_ms, TOKENS, step);
    request->warmup = true;
    request->server_prefill_us = us(10 * step);
}

TEST(a_first_request_many_times_slower_is_a_cold_start) {
    warm_up(3000 + 200 * step);
    answers(1);
    assert_causes("cold-start");
    assert_about(found->findings[0].cost_ms, 3000 + 190 * step);
}

TEST(a_first_request_somewhat_slower_is_healthy) {
    warm_up(15 * step);
    answers(1);
    assert_healthy();
}

TEST(a_reported_load_is_a_cold_start_only_when_it_stands_out) {
    warm_up(10 * step);
    answers(1);
    for (size_t i = 0; i < run.request_count; i++) run.requests[i].server_load_us = us(step / 4);
    assert_healthy();
    run.requests[0].server_load_us = us(5000);
    assert_causes("cold-start");
    assert_confidence(TT_HIGH);
}

static void six_streams_on_one_slot(bool timed) {
    run.protocols->load.streams = 6;
    for (int i = 0; i < 6; i++)
        answer_at(0, end_ms() + 10 * step, TOKENS, step)->server_prefill_us =
            timed ? us(10 * step - 1) : TT_UNKNOWN;
}

TEST(more_streams_than_slots_is_queueing) {
    six_streams_on_one_slot(true);
    assert_causes("queueing");
    assert_about(found->spent_ms[TT_SPENT_QUEUE], 15 * 69 * step);
    assert_about(found->spent_ms[TT_SPENT_PREFILL], 6 * 10 * step);
}

TEST(a_queue_shows_without_the_servers_timings) {
    six_streams_on_one_slot(false);
    assert_causes("queueing");
}

TEST(streams_that_all_start_at_once_did_not_queue) {
    run.protocols->load.streams = 6;
    for (int i = 0; i < 6; i++) answer_at(0, 10 * step, TOKENS, step);
    assert_healthy();
}

TEST(a_steady_wait_is_other_clients_only_if_the_metrics_show_them) {
    for (int i = 0; i < REQUESTS; i++) delay(healthy(), 0, 1000 + 100 * step);
    assert_causes("slow-gateway");
    assert_confidence(TT_LOW);
    assert_int_equal(found->findings[0].phase, TT_PHASE_TTFT);
    gauge(TT_WAITING, 5);
    assert_causes("other-clients");
}

static void long_prompts(double ttft_ms, int64_t prefix_bytes, int64_t repeated_bytes, int64_t cached) {
    for (int i = 0; i < REQUESTS; i++) {
        tt_request *request = with_prompt(answer(ttft_ms, TOKENS, step), 4000);
        request->prefix_bytes = prefix_bytes;
        request->repeated_bytes = repeated_bytes;
        request->cached_tokens = cached;
    }
}

TEST(new_text_that_takes_long_to_prefill_is_a_long_prompt) {
    long_prompts(400 * step, 0, 0, 0);
    assert_causes("long-prompt");
}

TEST(old_text_behind_a_changing_start_is_a_cache_miss) {
    long_prompts(400 * step, 20, 15800, 8);
    assert_causes("prefix-cache-miss");
    assert_contains(lever_of(0), "to the end of the prompt");
}

TEST(a_shared_start_that_is_computed_again_is_the_servers_cache) {
    strcpy(run.protocols->server.name, "vllm");
    long_prompts(400 * step, 15800, 15800, 0);
    assert_causes("prefix-cache-miss");
    assert_contains(lever_of(0), "--no-enable-prefix-caching");
}

TEST(a_long_prompt_that_is_cached_is_healthy) {
    long_prompts(12 * step, 15800, 15800, 3950);
    assert_healthy();
}

TEST(our_own_salt_is_no_cache_miss) {
    strcpy(run.protocols->load.prompts, "generated");
    long_prompts(400 * step, 0, 15800, 0);
    assert_causes("long-prompt");
}

TEST(set_up_is_a_cause_only_when_connections_are_not_reused) {
    answers(1);
    run.requests[0].tcp_us = run.requests[0].tls_us = us(50 + 10 * step);
    assert_healthy();
    for (int i = 0; i < REQUESTS; i++) run.requests[i].tcp_us = run.requests[i].tls_us = us(50 + 10 * step);
    assert_causes("connection-setup");
    assert_about(found->spent_ms[TT_SPENT_CONNECTION], REQUESTS * (100 + 20 * step));
}

TEST(a_long_round_trip_is_distance) {
    for (int i = 0; i < REQUESTS; i++) delay(healthy(), 0, 100 + 20 * step)->rtt_us = us(100 + 20 * step);
    assert_causes("network-distance");
}

TEST(a_round_trip_that_is_small_beside_the_wait_is_healthy) {
    for (int i = 0; i < REQUESTS; i++) delay(healthy(), 0, step / 4)->rtt_us = us(step / 4);
    assert_healthy();
}

TEST(refusals_with_429_are_a_rate_limit) {
    answers(1);
    failure(TT_FAIL_RATE_LIMIT)->retry_after_us = us(1000);
    assert_causes("rate-limit");
    assert_contains(evidence(), "1 of 11");
}

TEST(a_limit_that_is_used_up_but_delays_nothing_is_healthy) {
    answers(1);
    run.requests[REQUESTS - 1].requests_left = 0;
    assert_healthy();
}

TEST(streamed_reasoning_delays_the_first_visible_text) {
    for (int i = 0; i < REQUESTS; i++) {
        tt_request *request = healthy();
        for (int chunk = 0; chunk < 40; chunk++) request->chunks[chunk].kind = TT_CHUNK_REASONING;
    }
    assert_causes("hidden-reasoning");
    assert_about(found->findings[0].cost_ms, REQUESTS * 40 * step);
    assert_about(found->spent_ms[TT_SPENT_DECODE], REQUESTS * 19 * step);
}

TEST(reasoning_that_was_only_counted_is_no_long_prompt) {
    for (int i = 0; i < REQUESTS; i++) {
        tt_request *request = answer(510 * step, TOKENS, step);
        request->server_prefill_us = TT_UNKNOWN;
        request->reasoning_tokens = 500;
        request->output_tokens += 500;
    }
    assert_causes("hidden-reasoning");
    assert_about(found->spent_ms[TT_SPENT_REASONING], REQUESTS * 500 * step);
}

TEST(filling_the_cache_once_is_no_long_prompt) {
    with_prompt(answer(2000 + 300 * step, TOKENS, step), 4000);
    for (int i = 0; i < 3; i++) {
        tt_request *request = with_prompt(healthy(), 4000);
        request->cached_tokens = 3980;
        request->prefix_bytes = request->repeated_bytes = 4 * request->cached_tokens;
    }
    assert_causes("");
}

TEST(a_repeated_prompt_that_costs_no_more_than_a_short_one_is_no_cache_miss) {
    answer(400, TOKENS, step)->warmup = true;
    for (int i = 0; i < REQUESTS; i++) with_prompt(answer(400, 2, step), 1000)->repeated_bytes = i ? 3900 : 0;
    assert_causes("");
}

TEST(one_lost_handshake_is_no_fault_of_the_set_up) {
    for (int i = 0; i < 4; i++) healthy()->tcp_us = i ? 100 : us(1000 + 100 * step);
    assert_causes("");
}

/* Every second request loses its unchanged start. The others are hits that had waited so long and so far. */
static const char *kind_of_loss(double age_s, int64_t distance, double hit_age_s, int64_t hit_distance) {
    for (int i = 0; i < REQUESTS; i++) {
        bool is_hit = i % 2;
        tt_request *request = with_prompt(answer((is_hit ? 12 : 400) * step, TOKENS, step), 4000);
        request->prefix_bytes = request->repeated_bytes = 15800;
        request->cached_tokens = is_hit ? 3950 : 0;
        request->prefix_age_us = us(1000 * (is_hit ? hit_age_s : age_s));
        request->prefix_distance_bytes = is_hit ? hit_distance : distance;
    }
    assert_causes("prefix-cache-miss");
    return tt_miss_kind_names[tt_main_miss_kind(&found->cache_misses)];
}

TEST(a_loss_that_only_its_age_sets_apart_has_expired) {
    assert_string_equal(kind_of_loss(400, 50000, 100, 60000), "expired");
}

TEST(a_loss_that_only_the_text_between_sets_apart_was_evicted) {
    assert_string_equal(kind_of_loss(20, 900000, 0.1, 60000), "evicted");
}

TEST(a_loss_that_is_both_old_and_far_is_either) {
    assert_string_equal(kind_of_loss(400, 900000, 100, 60000), "expired-or-evicted");
    assert_contains(lever_of(0), "with nothing between");
}

TEST(a_loss_that_is_like_the_hits_gets_no_kind) {
    assert_string_equal(kind_of_loss(90, 50000, 100, 60000), "not-held");
}

RUN_TESTS(BOTH(a_loss_that_only_its_age_sets_apart_has_expired),
          BOTH(a_loss_that_only_the_text_between_sets_apart_was_evicted),
          BOTH(a_loss_that_is_both_old_and_far_is_either), BOTH(a_loss_that_is_like_the_hits_gets_no_kind),
          BOTH(one_lost_handshake_is_no_fault_of_the_set_up),
          BOTH(a_repeated_prompt_that_costs_no_more_than_a_short_one_is_no_cache_miss),
          BOTH(filling_the_cache_once_is_no_long_prompt),
          BOTH(a_first_request_many_times_slower_is_a_cold_start),
          BOTH(a_first_request_somewhat_slower_is_healthy),
          BOTH(a_reported_load_is_a_cold_start_only_when_it_stands_out),
          BOTH(more_streams_than_slots_is_queueing), BOTH(a_queue_shows_without_the_servers_timings),
          BOTH(streams_that_all_start_at_once_did_not_queue),
          BOTH(a_steady_wait_is_other_clients_only_if_the_metrics_show_them),
          BOTH(new_text_that_takes_long_to_prefill_is_a_long_prompt),
          BOTH(old_text_behind_a_changing_start_is_a_cache_miss),
          BOTH(a_shared_start_that_is_computed_again_is_the_servers_cache),
          BOTH(a_long_prompt_that_is_cached_is_healthy), BOTH(our_own_salt_is_no_cache_miss),
          BOTH(set_up_is_a_cause_only_when_connections_are_not_reused), BOTH(a_long_round_trip_is_distance),
          BOTH(a_round_trip_that_is_small_beside_the_wait_is_healthy),
          BOTH(refusals_with_429_are_a_rate_limit),
          BOTH(a_limit_that_is_used_up_but_delays_nothing_is_healthy),
          BOTH(streamed_reasoning_delays_the_first_visible_text),
          BOTH(reasoning_that_was_only_counted_is_no_long_prompt))
