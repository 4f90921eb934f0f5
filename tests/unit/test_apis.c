/* The APIs beyond OpenAI's chat: their bodies, their quirks, and each against the sim's side of it. */
#include "unit.h"

#include <stdlib.h>

#include "analysis/figures.h"
#include "base/random.h"
#include "sim/answer.h"
#include "wire/body.h"
#include "wire/event_stream.h"
#include "wire/reply.h"
#include "wire/route.h"

#define SSE(json) "data: " json "\n\n"

static tt_reply reply;
static tt_request request;
static tt_body body;
static tt_error err;

static void begin(const tt_api *api, int status) {
    tt_request_free(&request);
    request = tt_request_blank();
    request.due_us = 0;
    tt_reply_begin(&reply, api, &request, true);
    tt_reply_head(&reply, status, TT_SPAN(""), 1);
}

static void feed(int64_t at_us, tt_span bytes) {
    tt_reply_feed(&reply, bytes, &(tt_arrival){.at_us = at_us, .by_kernel = true});
}

static void end(tt_failure broke) {
    tt_reply_end(&reply, &(tt_arrival){.at_us = 9000000, .by_kernel = true}, broke, "it broke");
}

static void play_span(const tt_api *api, int status, tt_span bytes) {
    begin(api, status);
    feed(10, bytes);
    end(TT_FAIL_NONE);
}

static void play(const tt_api *api, const char *text) {
    play_span(api, 200, tt_span_of(text));
}

static void assert_failed(tt_failure kind, const char *words) {
    assert_string_equal(tt_failure_names[request.error], tt_failure_names[kind]);
    assert_contains(request.message, words);
}

static void init(const tt_api *api, tt_ask ask, const char *extra) {
    tt_body_free(&body);
    assert_true(tt_body_init(&body, api, &ask, &extra, extra ? 1 : 0, &err));
}

static const char *written(const char *messages, int64_t cap) {
    static tt_buf out;
    tt_json json;
    tt_buf_truncate(&out, 0);
    tt_body_write_capped(&body, TT_SPAN("Hi"), tt_span_of(messages), cap, &out);
    assert_int_equal(tt_json_parse(tt_buf_span(&out), &json), TT_JSON_OK);
    return out.ptr;
}

/* Sends `body` to the sim, on a clock that never waits, and decodes its reply in pieces of random size. */
static void converse(tt_sim_script script, const char *fault, int64_t cap, tt_random *random) {
    if (fault) assert_true(tt_fault_parse(tt_span_of(fault), &script.faults[script.fault_count++], &err));
    tt_sim_stage stage = {.script = &script, .model = "sim"};
    tt_sim_answer answer = {0};
    tt_sim_reply sent = {0};
    tt_buf path = {0};
    tt_add_route(&path, body.api, body.api->framing == TT_FRAMING_WHOLE, TT_SPAN("m"));
    tt_buf_puts(&path, "?alt=sse");
    tt_http_head head = {.method = TT_SPAN("POST"), .target = tt_buf_span(&path)};
    tt_sim_answer_begin(&answer, &stage, (tt_sim_request){&head, tt_span_of(written(NULL, cap))}, &sent);
    tt_http_parser parser = {0};
    tt_failure broke = TT_FAIL_CUT;
    for (int64_t now_us = 0;; tt_sim_answer_advance(&answer, &stage, now_us, &sent)) {
        for (tt_span rest = tt_buf_span(&sent.bytes); rest.len;) {
            tt_span piece = tt_span_head(rest, 1 + tt_random_next(random) % 90), content;
            rest = tt_span_skip(rest, piece.len);
            for (tt_http_step step;
                 broke && (step = tt_http_next(&parser, &piece, &content)) != TT_HTTP_MORE;) {
                assert_int_not_equal(step, TT_HTTP_ERROR);
                if (step == TT_HTTP_HEAD) begin(body.api, parser.head.status);
                if (step == TT_HTTP_BODY) feed(now_us, content);
                if (step == TT_HTTP_END) broke = TT_FAIL_NONE;
            }
        }
        tt_buf_truncate(&sent.bytes, 0);
        if (!answer.has_more) break;
        now_us = tt_sim_answer_due_us(&answer);
    }
    end(broke);
    tt_sim_answer_end(&answer, &stage, "", 0);
    tt_http_free(&parser);
    tt_buf_free(&path);
    tt_buf_free(&sent.bytes);
    tt_buf_free(&stage.scratch);
}

static const tt_sim_script SCRIPT = {.ttft_us = 100000, .gap_us = 10000, .natural_tokens = TT_UNKNOWN};

TEST(every_api_gives_the_sims_pace_whatever_the_cap_the_reasoning_and_the_splits) {
    tt_random random = {7};
    for (int round = 0; round < 20; round++)
        for (const tt_api *const *api = tt_apis; *api; api++) {
            int64_t cap = 12 + (int64_t)(tt_random_next(&random) % 40);
            bool thinks = round % 2, hides = *api == &tt_api_gemini || *api == &tt_api_responses;
            init(*api, (tt_ask){"m", 500}, *api == &tt_api_triton ? "return_num_output_tokens=true" : NULL);
            converse(SCRIPT, thinks ? "think=9" : NULL, cap, &random);
            assert_string_equal(request.message, "");
            assert_int_equal(request.output_tokens, cap);
            assert_int_equal(request.chunk_count, cap - (thinks && hides ? 9 : 0));
            assert_near(tt_first_visible_ms(&request), thinks ? 190 : 100, 0);
            assert_near(tt_tpot_ms(&request), 10, 1e-9);
        }
}

TEST(an_awaited_answer_is_one_chunk_at_its_last_byte) {
    for (const tt_api *const *api = tt_apis; *api; api++) {
        init(*api, (tt_ask){"m", 4, .awaited = true},
             *api == &tt_api_triton ? "return_num_output_tokens=true" : NULL);
        converse(SCRIPT, NULL, 0, &(tt_random){1});
        assert_string_equal(request.message, "");
        assert_string_equal(request.answer, "This answer comes from");
        assert_int_equal(request.output_tokens, 4);
        assert_int_equal(request.chunk_count, 1);
        assert_int_equal(request.chunks[0].at_us, 130000);
    }
}

TEST(an_awaited_reply_that_is_cut_or_streamed_fails) {
    begin(tt_api_openai.awaited, 200);
    feed(5, TT_SPAN("{\"choices\":[{\"message\":{\"content\":\"Hi"));
    end(TT_FAIL_CUT);
    assert_failed(TT_FAIL_CUT, "it broke");
    play(tt_api_openai.awaited, SSE("{}"));
    assert_failed(TT_FAIL_MALFORMED, "not one JSON object");
    play(tt_api_bedrock.awaited, "{}");
    assert_failed(TT_FAIL_UNFINISHED, "no finished answer");
}

TEST(on_every_api_a_failure_is_one_and_a_stop_sequence_ends_the_text) {
    const char *stop = "mes fr";
    for (const tt_api *const *api = tt_apis; *api; api++) {
        init(*api, (tt_ask){"m", 9}, NULL);
        converse(SCRIPT, "error,at=4", 0, &(tt_random){2});
        assert_failed(TT_FAIL_IN_STREAM, "the sim failed on purpose");
        converse(SCRIPT, "cut,at=4", 0, &(tt_random){3});
        assert_failed(TT_FAIL_CUT, "after 3 chunks");
        converse(SCRIPT, "429", 0, &(tt_random){4});
        assert_failed(TT_FAIL_RATE_LIMIT, "the sim refused on purpose");
        if (*api == &tt_api_responses) continue;
        init(*api, (tt_ask){"m", 9, .stops = &stop, .stop_count = 1}, NULL);
        converse(SCRIPT, NULL, 0, &(tt_random){5});
        assert_string_equal(request.message, "");
        assert_string_equal(request.answer, "This answer co");
    }
    tt_body_free(&body);
    assert_false(tt_body_init(&body, &tt_api_responses, &(tt_ask){"m", .stops = &stop, .stop_count = 1}, NULL,
                              0, &err));
    assert_contains(err.cause, "--stop");
}

TEST(a_tool_call_is_output_but_is_not_visible) {
    const struct {
        const tt_api *api;
        const char *tools;
    } cases[] = {
        {&tt_api_openai, "{\"tools\":[{\"function\":{\"name\":\"say\"}}]}"},
        {&tt_api_ollama, "{\"tools\":[{\"function\":{\"name\":\"say\"}}]}"},
        {&tt_api_responses, "{\"tools\":[{\"name\":\"say\"}]}"},
        {&tt_api_anthropic, "{\"tools\":[{\"name\":\"say\"}]}"},
        {&tt_api_gemini, "{\"tools\":[{\"functionDeclarations\":[{\"name\":\"say\"}]}]}"},
        {&tt_api_bedrock, "{\"toolConfig\":{\"tools\":[{\"toolSpec\":{\"name\":\"say\"}}]}}"},
    };
    for (size_t i = 0; i < 2 * TT_COUNT(cases); i++) {
        init(cases[i / 2].api, (tt_ask){"m", 3, .awaited = i % 2}, cases[i / 2].tools);
        converse(SCRIPT, NULL, 0, &(tt_random){i});
        assert_string_equal(request.message, "");
        assert_contains(request.answer, "{\"text\":\"This answer comes\"}");
        for (size_t j = 0; j < request.chunk_count; j++)
            assert_int_equal(request.chunks[j].kind, TT_CHUNK_TOOL);
    }
}

TEST(no_temperature_is_no_field) {
    for (const tt_api *const *api = tt_apis; *api; api++) {
        init(*api, (tt_ask){"m", 4, NAN}, NULL);
        assert_null(strstr(written(NULL, 0), "temperature"));
        assert_true(isnan(body.temperature));
    }
}

#define TALK                                                                                                 \
    "[{\"role\":\"system\",\"content\":\"S\"},{\"role\":\"user\",\"content\":\"A\"},{\"role\":"              \
    "\"assistant\",\"content\":\"B\"},{\"role\":\"user\",\"content\":\"C\"}]"

static size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

TEST(cache_marks_follow_the_system_prompt_and_the_last_two_messages) {
    init(&tt_api_anthropic, (tt_ask){"m", 4, .marks_cache = true}, NULL);
    assert_int_equal(count_of(written(TALK, 0), "\",\"cache_control\":{\"type\":\"ephemeral\"}}"), 3);
    assert_contains(written(TALK, 0), "\"A\"}]");
    assert_contains(written("[{\"content\":[{\"type\":\"image\"\n }]}]", 0), "\"image\",\"cache_control\"");
    init(&tt_api_bedrock, (tt_ask){"m", 4, .marks_cache = true}, NULL);
    assert_int_equal(count_of(written(TALK, 0), "},{\"cachePoint\":{\"type\":\"default\"}}]"), 3);
    assert_int_equal(count_of(written(NULL, 0), "cachePoint"), 1);
    init(&tt_api_bedrock, (tt_ask){"m", 4}, NULL);
    assert_null(strstr(written(TALK, 0), "cachePoint"));
}

TEST(a_prompts_own_system_message_replaces_that_of_an_extra) {
    init(&tt_api_anthropic, (tt_ask){"m", 4}, "system=mine");
    assert_contains(written(NULL, 0), "\"system\":\"mine\"");
    assert_int_equal(count_of(written(TALK, 0), "\"system\""), 1);
    assert_null(strstr(written(TALK, 0), "mine"));
}

TEST(no_api_drops_a_part_that_is_not_text) {
    for (const tt_api *const *api = tt_apis; *api; api++) {
        init(*api, (tt_ask){"m", 4}, NULL);
        const char *sent =
            written("[{\"role\":\"user\",\"content\":[{\"text\":\"A\"},{\"type\":\"picture\"}]}]", 0);
        assert_contains(sent, (*api)->takes_messages ? "picture" : "\"Hi\"");
    }
}

static const char *adapt(int status, const char *refusal) {
    static char words[80];
    tt_body next;
    play_span(body.api, status, tt_span_of(refusal));
    if (!tt_body_adapt(&body, &request, &next, words, sizeof words)) return "no change";
    tt_body_free(&body);
    body = next;
    return words;
}

TEST(each_refused_parameter_changes_once) {
    const char *old_cap = "{\"error\":{\"message\":\"Unsupported parameter: 'max_tokens'. Use "
                          "'max_completion_tokens' instead.\"}}";
    init(&tt_api_openai, (tt_ask){"m", 4, .fixed_length = true}, NULL);
    assert_string_equal(adapt(500, old_cap), "no change");
    assert_string_equal(adapt(400, "'max_tokens' or 'max_completion_tokens' is too large"), "no change");
    assert_string_equal(adapt(400, old_cap), "sent max_completion_tokens for max_tokens");
    assert_string_equal(adapt(400, old_cap), "no change");
    assert_string_equal(adapt(400, "Only the default Temperature is supported"), "sent no temperature");
    assert_string_equal(adapt(400, "temperature"), "no change");
    assert_string_equal(adapt(422, "{\"detail\":[{\"loc\":[\"body\",\"stream_options\"],\"msg\":\"Extra "
                                   "inputs are not permitted\"}]}"),
                        "sent no stream_options");
    assert_contains(adapt(400, "Unrecognized request argument supplied: ignore_eos"), "sent no ignore_eos");
    assert_contains(written(NULL, 77),
                    "{\"model\":\"m\",\"stream\":true,\"max_completion_tokens\":77,\"messages\"");
    assert_true(body.max_tokens == 4 && isnan(body.temperature));

    init(&tt_api_openai, (tt_ask){"m", 4}, "{\"max_tokens\":null,\"max_completion_tokens\":9}");
    assert_string_equal(adapt(400, "unknown field max_completion_tokens"),
                        "sent max_tokens for max_completion_tokens");
    init(&tt_api_bedrock, (tt_ask){"m", 4}, NULL);
    assert_string_equal(adapt(400, "{\"message\":\"`temperature` is deprecated for this model.\"}"),
                        "sent no temperature");
    assert_string_equal(body.settings, "{\"inferenceConfig\":{\"maxTokens\":4}}");
}

#define SAYS_HI                                                                                              \
    SSE("{\"choices\":[{\"text\":\"Hi\",\"delta\":{\"content\":\"Hi\"},\"finish_reason\":\"stop\"}]}")

TEST(hosted_services_report_usage_and_times_in_their_own_places) {
    play(&tt_api_openai, SAYS_HI SSE("{\"x_groq\":{\"usage\":{\"queue_time\":0.02,\"prompt_time\":0.003,"
                                     "\"completion_time\":0.5,\"completion_tokens\":7}}}"));
    assert_string_equal(request.answer, "Hi");
    assert_true(request.server_queue_us == 20000 && request.server_prefill_us == 3000 &&
                request.server_decode_us == 500000 && request.output_tokens == 7);
    play(&tt_api_openai, SAYS_HI SSE("{\"time_info\":{\"queue_time\":0.001,\"total_time\":0.25}}"));
    assert_true(request.server_queue_us == 1000 && request.server_total_us == 250000);
    play(&tt_api_openai, SAYS_HI SSE("{\"usage\":{\"prompt_cache_hit_tokens\":64,\"prompt_tokens_details\":{"
                                     "\"cache_write_tokens\":5}}}"));
    assert_true(request.cached_tokens == 64 && request.cache_write_tokens == 5);
    play(&tt_api_openai,
         SAYS_HI SSE("{\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":1,\"total_tokens\":40,"
                     "\"completion_tokens_details\":{\"reasoning_tokens\":30}}}"));
    assert_int_equal(request.output_tokens, 31);
    play(&tt_api_openai, SAYS_HI SSE("{\"x_groq\":{\"error\":\"over_capacity\"}}"));
    assert_failed(TT_FAIL_IN_STREAM, "over_capacity");
}

#define CLAUDE_STARTS                                                                                        \
    SSE("{\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":9,\"cache_read_input_"         \
        "tokens\":2000,\"cache_creation_input_tokens\":100,\"output_tokens\":1}}}")
#define CLAUDE_SAYS                                                                                          \
    SSE("{\"type\":\"content_block_delta\",\"delta\":{\"type\":\"text_delta\",\"text\":\"word\"}}")
#define CLAUDE_HIDES                                                                                         \
    SSE("{\"type\":\"content_block_start\",\"content_block\":{\"type\":\"redacted_thinking\"}}")
#define CLAUDE_STOPS                                                                                         \
    SSE("{\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"},\"usage\":{\"input_tokens\":"  \
        "0,\"output_tokens\":300}}")                                                                         \
    SSE("{\"type\":\"message_stop\"}")

TEST(anthropics_prompt_is_the_sum_of_its_three_counts) {
    play(&tt_api_anthropic, CLAUDE_STARTS CLAUDE_SAYS CLAUDE_STOPS);
    assert_true(request.prompt_tokens == 2109 && request.cached_tokens == 2000 &&
                request.cache_write_tokens == 100);
    assert_string_equal(request.finish, "end_turn");
}

TEST(reasoning_that_is_neither_shown_nor_counted_does_not_raise_the_rate) {
    begin(&tt_api_anthropic, 200);
    feed(1000, TT_SPAN(CLAUDE_STARTS CLAUDE_HIDES CLAUDE_SAYS));
    feed(21000, TT_SPAN(CLAUDE_SAYS CLAUDE_STOPS));
    end(TT_FAIL_NONE);
    assert_int_equal(request.outcome, TT_OUTCOME_OK);
    assert_false(tt_tpot_ms(&request) < 20);
}

TEST(gemini_fails_where_a_filter_or_its_thoughts_leave_no_answer) {
    play(&tt_api_gemini, SSE("{\"candidates\":[{\"content\":{\"parts\":[{\"text\":\"a\"}]},\"finishReason\":"
                             "\"RECITATION\"}]}"));
    assert_failed(TT_FAIL_BLOCKED, "RECITATION");
    play(&tt_api_gemini, SSE("{\"promptFeedback\":{\"blockReason\":\"SAFETY\"}}"));
    assert_failed(TT_FAIL_BLOCKED, "blocked the prompt");
    play(&tt_api_gemini, SSE("{\"candidates\":[{\"finishReason\":\"MAX_TOKENS\"}],\"usageMetadata\":{"
                             "\"thoughtsTokenCount\":59}}"));
    assert_failed(TT_FAIL_NO_OUTPUT, "counted 59 tokens");
}

TEST(triton_is_unfinished_where_the_body_ends_inside_an_event) {
    play(&tt_api_triton, SSE("{\"text_output\":[\"a\",\"b\"]}"));
    assert_string_equal(request.message, "");
    assert_string_equal(request.answer, "ab");
    play(&tt_api_triton, SSE("{\"text_output\":\"a\"}") "data: {\"text_out");
    assert_failed(TT_FAIL_UNFINISHED, "after 1 chunk");
}

static void add_message(tt_buf *out, const char *type, const char *payload) {
    size_t start = tt_aws_message_open(out, false, type);
    tt_buf_puts(out, payload);
    tt_aws_message_close(out, start);
}

TEST(no_flipped_bit_or_cut_in_an_event_stream_passes) {
    tt_buf stream = {0};
    add_message(&stream, "contentBlockDelta", "{\"delta\":{\"text\":\"Hi\"}}");
    add_message(&stream, "messageStop", "{\"stopReason\":\"end_turn\"}");
    play_span(&tt_api_bedrock, 200, tt_buf_span(&stream));
    assert_int_equal(request.outcome, TT_OUTCOME_OK);
    for (size_t bit = 0; bit < 8 * stream.len; bit++) {
        unsigned char *byte = (unsigned char *)stream.ptr + bit / 8, sound = *byte;
        *byte ^= (unsigned char)(1U << bit % 8);
        play_span(&tt_api_bedrock, 200, tt_buf_span(&stream));
        assert_int_equal(request.outcome, TT_OUTCOME_FAILED);
        *byte = sound;
        play_span(&tt_api_bedrock, 200, tt_span_head(tt_buf_span(&stream), bit / 8));
        assert_failed(TT_FAIL_UNFINISHED, "before the server said");
    }
    tt_buf_free(&stream);
}

/* Made with Python's struct and zlib: a header of each type, then an error that has no payload. */
TEST(headers_of_every_type_are_passed_over_and_an_error_keeps_its_words) {
    play_span(
        &tt_api_bedrock, 200,
        TT_SPAN("\000\000\000\220\000\000\000\200Y\234{Y\001x\000\001x\001\001x\0021\001x\00312\001x\00412"
                "34\001x\00512345678\001x\006\000\002ab\001x\007\000\001a\001x\010123"
                "45678\001x\0110123456789abcdef\015:messag"
                "e-type\007\000\005error\016:error-message\007\000\014"
                "it fell over\343\030a\377"));
    assert_failed(TT_FAIL_IN_STREAM, "it fell over");
    play(&tt_api_bedrock, "<html><title>Sign in</title></html>");
    assert_failed(TT_FAIL_HTML, "Sign in");
}

RUN_TESTS(T(every_api_gives_the_sims_pace_whatever_the_cap_the_reasoning_and_the_splits),
          T(an_awaited_answer_is_one_chunk_at_its_last_byte),
          T(an_awaited_reply_that_is_cut_or_streamed_fails),
          T(on_every_api_a_failure_is_one_and_a_stop_sequence_ends_the_text),
          T(a_tool_call_is_output_but_is_not_visible), T(no_temperature_is_no_field),
          T(cache_marks_follow_the_system_prompt_and_the_last_two_messages),
          T(a_prompts_own_system_message_replaces_that_of_an_extra), T(no_api_drops_a_part_that_is_not_text),
          T(each_refused_parameter_changes_once),
          T(hosted_services_report_usage_and_times_in_their_own_places),
          T(anthropics_prompt_is_the_sum_of_its_three_counts),
          T(reasoning_that_is_neither_shown_nor_counted_does_not_raise_the_rate),
          T(gemini_fails_where_a_filter_or_its_thoughts_leave_no_answer),
          T(triton_is_unfinished_where_the_body_ends_inside_an_event),
          T(no_flipped_bit_or_cut_in_an_event_stream_passes),
          T(headers_of_every_type_are_passed_over_and_an_error_keeps_its_words))
