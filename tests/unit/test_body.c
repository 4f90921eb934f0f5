#include "unit.h"

#include "wire/body.h"

#define USER_SAYS_HI "\"messages\":[{\"role\":\"user\",\"content\":\"Hi\"}]}"

static const tt_ask ASK = {.model = "m", .max_tokens = 60};
static tt_body body;
static tt_error err;

static bool init(const tt_api *api, tt_ask ask, const char *first, const char *second) {
    const char *extras[] = {first, second};
    tt_body_free(&body);
    return tt_body_init(&body, api, &ask, extras, second ? 2 : first ? 1 : 0, &err);
}

static const char *written(const char *text, const char *messages) {
    static tt_buf out;
    tt_buf_truncate(&out, 0);
    tt_body_write(&body, tt_span_of(text), tt_span_of(messages), &out);
    return out.ptr;
}

TEST(each_api_has_its_own_words) {
    assert_true(init(&tt_api_openai, ASK, NULL, NULL));
    assert_string_equal(written("Hi", NULL),
                        "{\"model\":\"m\",\"stream\":true,\"stream_options\":{\"include_usage\":true},"
                        "\"max_tokens\":60,\"temperature\":0," USER_SAYS_HI);
    assert_null(body.extra_to_keep);
    assert_true(init(&tt_api_ollama, ASK, NULL, NULL));
    assert_string_equal(written("Hi", NULL),
                        "{\"model\":\"m\",\"stream\":true,"
                        "\"options\":{\"num_predict\":60,\"temperature\":0}," USER_SAYS_HI);
    assert_true(init(&tt_api_llamacpp, (tt_ask){"", 8, 0.7, .fixed_length = true}, NULL, NULL));
    assert_string_equal(
        written("Hi", NULL),
        "{\"stream\":true,\"n_predict\":8,\"temperature\":0.7,\"ignore_eos\":true,\"prompt\":\"Hi\"}");
}

TEST(a_prompt_is_escaped_and_messages_go_as_they_are) {
    assert_true(init(&tt_api_openai, ASK, NULL, NULL));
    assert_contains(written("\"a\"\n\\", NULL), "\"content\":\"\\\"a\\\"\\n\\\\\"}]}");
    assert_contains(written("ignored", "[{\"role\": \"system\"}]"),
                    ",\"messages\":[{\"role\": \"system\"}]}");
}

TEST(extras_merge_in_depth_and_the_last_stands) {
    assert_true(
        init(&tt_api_ollama, ASK, "{\"options\":{\"num_ctx\":1,\"top_k\":2}}", "options.num_ctx=8192"));
    assert_contains(body.settings, "{\"num_predict\":60,\"temperature\":0,\"num_ctx\":8192,\"top_k\":2}");
}

TEST(a_value_that_is_not_json_is_a_string) {
    assert_true(init(&tt_api_ollama, ASK, "keep_alive=5m", "think=false"));
    assert_contains(body.settings, "\"keep_alive\":\"5m\",\"think\":false");
}

TEST(the_cap_and_temperature_are_those_really_sent) {
    assert_true(init(&tt_api_ollama, ASK, "options.num_predict=9", "options.temperature=0.25"));
    assert_int_equal(body.max_tokens, 9);
    assert_near(body.temperature, 0.25, 0);
    assert_true(init(&tt_api_openai, ASK, "max_tokens=null", "max_completion_tokens=500"));
    assert_int_equal(body.max_tokens, 500);
    assert_null(strstr(body.settings, "max_tokens"));
    assert_true(init(&tt_api_openai, ASK, "max_tokens=null", "temperature=null"));
    assert_int_equal(body.max_tokens, TT_UNKNOWN);
    assert_true(isnan(body.temperature));
}

TEST(a_body_with_every_setting_removed_is_still_json) {
    assert_true(init(&tt_api_ollama, ASK, "{\"stream\":null,\"options\":null}", NULL));
    assert_string_equal(written("Hi", NULL), "{\"model\":\"m\"," USER_SAYS_HI);
}

TEST(a_key_is_sent_but_not_kept) {
    assert_true(init(&tt_api_openai, ASK, "{\"auth\":{\"list\":[\"made-up-value\"]},\"top_k\":3}", NULL));
    assert_contains(body.settings, "made-up-value");
    assert_string_equal(body.extra_to_keep, "{\"auth\":{\"list\":[\"[hidden]\"]},\"top_k\":3}");
}

TEST(a_bad_extra_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"{\"a\":}", "at character 6"},  {"top_p", "not a set of fields"}, {"=5", "not a set of fields"},
        {"messages=[]", "\"messages\""}, {"model=other", "\"model\""},     {"n=2", "would mix"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        assert_false(init(&tt_api_openai, ASK, cases[i][0], NULL));
        assert_contains(err.cause, cases[i][1]);
    }
    assert_true(init(&tt_api_openai, ASK, "n=1", NULL));
}

TEST(an_extra_nests_no_deeper_than_a_summary_can_hold) {
    for (int depth = 124; depth <= 125; depth++) {
        tt_buf extra = {0};
        for (int i = 1; i < depth; i++) tt_buf_puts(&extra, "a.");
        tt_buf_puts(&extra, "a=1");
        assert_int_equal(init(&tt_api_openai, ASK, extra.ptr, NULL), depth == 124);
        tt_buf_free(&extra);
    }
}

RUN_TESTS(T(each_api_has_its_own_words), T(a_prompt_is_escaped_and_messages_go_as_they_are),
          T(extras_merge_in_depth_and_the_last_stands), T(a_value_that_is_not_json_is_a_string),
          T(the_cap_and_temperature_are_those_really_sent),
          T(a_body_with_every_setting_removed_is_still_json), T(a_key_is_sent_but_not_kept),
          T(a_bad_extra_is_refused_with_its_cause), T(an_extra_nests_no_deeper_than_a_summary_can_hold))
