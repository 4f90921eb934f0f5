/* What the proxy makes of a caller's request: the guard, what is asked, and what goes upstream. */
#include "unit.h"

#include "../fuzz/proxy_rules.h"
#include "base/random.h"
#include "proxy/key_mask.h"
#include "traffic/otlp.h"

#define CHAT "/v1/chat/completions"
#define TRACE "abababababababababababababababab"

static tt_http_head head_of(const char *target, const char *headers) {
    return (tt_http_head){TT_SPAN("POST"), tt_span_of(target), .headers = tt_span_of(headers)};
}

TEST(the_guard_lets_through_only_what_it_should) {
    static const tt_proxy_config plain = {0}, keyed = {.holds_keys = true}, wide = {.listens_wide = true},
                                 guarded = {.holds_keys = true, .token = CLIENT_TOKEN};
    static const struct {
        const tt_proxy_config *config;
        const char *target, *headers;
        int status;
    } cases[] = {
        {&plain, CHAT, "Host: LOCALHOST:8500\r\nOrigin: http://a\r\n", 0},
        {&plain, CHAT, "Host: [::1]:8500\r\n", 0},
        {&plain, CHAT, "Host: localhost.example\r\n", 403},
        {&plain, "/metrics", "Host: 127.0.0.1.example\r\n", 403},
        {&wide, CHAT, "Host: proxy.example\r\n", 0},
        {&plain, "/v1/a..b/..c?d=/../", "", 0},
        {&plain, "/v1/..", "", 400},
        {&plain, "/v1/.%2E;a/b", "", 400},
        {&plain, "/v1%5c..%5cb", "", 400},
        {&plain, "/v1/%00/../b", "", 400},
        {&keyed, CHAT, "Sec-Fetch-Mode: cors\r\n", 0},
        {&keyed, CHAT, "origin: null\r\n", 403},
        {&keyed, "/tokentail/", "Sec-Fetch-Site: none\r\n", 0},
        {&guarded, CHAT, "authorization: bearer " CLIENT_TOKEN "\r\n", 0},
        {&guarded, CHAT, "X-Tokentail-Token: " CLIENT_TOKEN "\r\nOrigin: http://a\r\n", 403},
        {&guarded, CHAT, "Api-Key: " CLIENT_TOKEN CLIENT_TOKEN "\r\n", 401},
        {&guarded, CHAT, "Api-Key: the-clients\r\nAuthorization: Basic\r\n", 401},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_http_head head = head_of(cases[i].target, cases[i].headers);
        int status = tt_guard(cases[i].config, &head).status;
        if (status != cases[i].status)
            fail_msg("%s with %s got %d", cases[i].target, cases[i].headers, status);
    }
}

TEST(a_request_says_its_api_and_what_may_be_done_with_it) {
    static const struct {
        const char *target, *body;
        const tt_api *api;
        bool streams, is_portable, may_have_opener;
    } cases[] = {
        {CHAT, "{\"stream\":true,\"tools\":[],\"response_format\":null}", &tt_api_openai, true, true, true},
        {CHAT, "{\"stream\":true,\"tools\":[{}]}", &tt_api_openai, true, true, false},
        {CHAT, "{\"stream\":true,\"response_format\":{\"type\":\"json_object\"}}", &tt_api_openai, true,
         true},
        {CHAT,
         "{\"stream\":true,\"messages\":[{\"role\":\"user\"},{\"role\":\"assistant\",\"content\":\"{\"}]}",
         &tt_api_openai, true, true, false},
        {CHAT, "{}", &tt_api_openai, false, true, false},
        {CHAT, "{\"stream\":true,\"n\":2}"},
        {CHAT, "{\"stream\":true"},
        {"/api/chat", "{}", &tt_api_ollama, true, true, true},
        {"/api/chat", "{\"format\":\"json\"}", &tt_api_ollama, true, true, false},
        {"/v1/responses", "{\"stream\":true,\"previous_response_id\":\"r\"}", &tt_api_responses, true},
        {"/v1beta/models/m:generateContent", "{}", &tt_api_gemini, false, true},
        {"/v1beta/models/m:streamGenerateContent", "{\"generationConfig\":{\"candidateCount\":2}}"},
        {"/v1/completions", "{\"stream\":true,\"prompt\":[\"a\",\"b\"]}"},
        {"/v1/completions", "{\"stream\":true,\"prompt\":[1,2]}", &tt_api_completions, true, true},
        {"/v1/moderations", "{}"},
        {"/v1/responses", "{\"background\":true}"},
        {"/v1beta/interactions", "{\"stream\":true,\"previous_interaction_id\":\"i\"}", &tt_api_interactions,
         true},
        {"/api/generate", "{\"prompt\":\"a\"}", &tt_api_ollama_generate, true, true},
        {"/api/generate", "{\"model\":\"m\",\"keep_alive\":0}"},
        {"/model/m/invoke-with-response-stream", "{\"stream\":false}", &tt_api_bedrock_invoke, true, true},
        {"/v1/publishers/anthropic/models/m:rawPredict", "{}", &tt_api_vertex_claude, false, true},
        {"/v1/publishers/anthropic/models/count-tokens:rawPredict", "{}"},
        {"/v1/publishers/mistralai/models/m:streamRawPredict", "{}"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_http_head head = head_of(cases[i].target, "X-Tokentail-Opener: Yes\r\n");
        tt_observed_ask ask = tt_read_ask(&head, tt_span_of(cases[i].body), "x-session-id");
        if (ask.api != cases[i].api || ask.streams != cases[i].streams ||
            ask.is_portable != cases[i].is_portable || ask.may_have_opener != cases[i].may_have_opener)
            fail_msg("%s with %s was misread", cases[i].target, cases[i].body);
    }
}

static tt_observed_ask ask_with(const char *headers) {
    tt_http_head head = head_of(CHAT, headers);
    tt_observed_ask ask = tt_read_ask(&head, TT_SPAN("{}"), "x-session-id");
    ask.head = NULL;
    return ask;
}

TEST(only_a_sound_traceparent_is_joined) {
    tt_trace_parent trace = ask_with("Traceparent: 01-" TRACE "-cdcdcdcdcdcdcdcd-03-more\r\n").trace;
    assert_true(trace.is_set && trace.is_sampled);
    assert_string_equal(trace.trace_id, TRACE);
    static const char *const bad[] = {"traceparent: ff-" TRACE "-cdcdcdcdcdcdcdcd-01\r\n",
                                      "traceparent: 00-" TRACE "-0000000000000000-01\r\n",
                                      "traceparent: 00-" TRACE "a-cdcdcdcdcdcdcdcd-01\r\n",
                                      "traceparent: 00-" TRACE "-cdcdcdcdcdcdcdcd\r\n"};
    for (size_t i = 0; i < TT_COUNT(bad); i++) assert_false(ask_with(bad[i]).turn_key);
    assert_true(ask_with("X-SESSION-ID: a\r\n").turn_key == ask_with("x-session-id: a\r\n").turn_key);
    assert_true(ask_with("x-session-id: b\r\n").turn_key != ask_with("x-session-id: a\r\n").turn_key);
}

TEST(a_prompt_is_read_in_the_order_in_which_it_is_cached) {
    tt_buf text = {0};
    tt_prompt_parts parts = tt_read_prompt(
        TT_SPAN("{\"messages\":[{\"role\":\"developer\",\"content\":\"b\\u00e9\"},{\"role\":\"user\","
                "\"content\":[{\"type\":\"text\",\"text\":\"c\"}]},{\"role\":\"system\",\"content\":"
                "\"d\"}],\"system\":\"a\",\"tools\":[1]}"),
        &text);
    assert_string_equal(text.ptr, "[1]a\nb\u00e9\nc\nd\n");
    assert_true(parts.tools_bytes == 3 && parts.system_bytes == 6);
    tt_buf_free(&text);
}

TEST(a_base_url_means_what_it_meant_to_the_sdk) {
    static const char *const cases[][4] = {
        {"", NULL, CHAT "?a=1&key=k", CHAT "?a=1&key=k"},
        {"/v1", NULL, CHAT, CHAT},
        {"/v1", NULL, "/chat/completions", CHAT},
        {"/openai/v1", NULL, CHAT, "/openai" CHAT},
        {"/v1beta/openai", NULL, CHAT, "/v1beta/openai/chat/completions"},
        {"/anthropic", NULL, "/v1/messages", "/anthropic/v1/messages"},
        {"/v1beta", "a b", "/v1beta/models/m:generateContent", "/v1beta/models/a%20b:generateContent"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_proxy_config config = {.upstreams = {{.model = cases[i][1]}}, .session_header = "s"};
        tt_span_copy(config.upstreams->route.url.path, 100, tt_span_of(cases[i][0]));
        tt_http_head head = head_of(cases[i][2], "");
        tt_observed_ask ask = tt_read_ask(&head, TT_SPAN("{}"), "s");
        tt_forwarded sent = {0};
        tt_forward(&config, config.upstreams, &ask, &sent);
        assert_string_equal(sent.call.target, cases[i][3]);
        tt_forwarded_free(&sent);
    }
}

TEST(a_held_key_is_masked_however_it_is_spelt_and_split) {
    static const char *const cases[][2] = {
        {"a sk-ab/cd+ef.", "a ***********."},
        {"sk-ab\\/cd\\u002Bef", "*****************"},
        {"=sk-ab%2Fcd%2bef&", "=***************&"},
        {"sk-ab&#x2F;cd&#43;ef", "********************"},
        {"ssk-ab/cd+efsk-ab/cd+ef", "s**********************"},
        {"sk-ab/cd+eg \\n 100% sk-a", "sk-ab/cd+eg \\n 100% sk-a"},
    };
    tt_held_keys held = {0};
    tt_held_keys_add(&held, "sk-ab/cd+ef");
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        for (size_t step = 1; step <= strlen(cases[i][0]); step++) {
            tt_key_mask mask = {&held};
            tt_buf out = {0};
            for (tt_span rest = tt_span_of(cases[i][0]); rest.len;
                 rest = tt_span_skip(rest, TT_MIN(step, rest.len)))
                tt_buf_add(&out, tt_key_mask_next(&mask, tt_span_head(rest, step)));
            tt_buf_add(&out, tt_key_mask_rest(&mask));
            assert_string_equal(out.ptr, cases[i][1]);
            tt_key_mask_free(&mask);
            tt_buf_free(&out);
        }
    }
}

TEST(a_span_names_the_provider_by_its_host_and_else_by_its_api) {
    static const struct {
        const char *host;
        const tt_api *api;
        const char *provider;
    } cases[] = {
        {"us-east5-aiplatform.googleapis.com", &tt_api_gemini, "gcp.vertex_ai"},
        {"aiplatform.eu.rep.googleapis.com", &tt_api_openai, "gcp.vertex_ai"},
        {"generativelanguage.googleapis.com", &tt_api_openai, "gcp.gemini"},
        {"shop.openai.azure.com", &tt_api_responses, "azure.ai.openai"},
        {"shop.services.ai.azure.com", &tt_api_openai, "azure.ai.inference"},
        {"bedrock-runtime.us-east-1.amazonaws.com", &tt_api_openai, "aws.bedrock"},
        {"api.groq.com", &tt_api_openai, "groq"},
        {"api.deepseek.com", &tt_api_anthropic, "deepseek"},
        {"api.minimax.ai", &tt_api_openai, "openai"},
        {"localhost", &tt_api_vertex_claude, "gcp.vertex_ai"},
        {"localhost", &tt_api_ollama_generate, "ollama"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_url url = {0};
        tt_span_copy(url.host, sizeof url.host, tt_span_of(cases[i].host));
        tt_observed_call call = {.request = tt_request_blank(), .api = cases[i].api};
        tt_buf span = {0}, wanted = {0};
        tt_word_span(&call, &url, 0, &(tt_random){1}, &span);
        tt_put_otlp_text(&wanted, "gen_ai.provider.name", cases[i].provider);
        if (!strstr(span.ptr, wanted.ptr)) fail_msg("%s is not %s", cases[i].host, cases[i].provider);
        tt_buf_free(&span);
        tt_buf_free(&wanted);
    }
}

#define PICK(list) (list)[tt_random_below(&random, TT_COUNT(list))]

TEST(whatever_is_let_through_goes_on_as_one_request) {
    static const char *const targets[] = {CHAT, "/v1/messages?key=k&a", "/model/m/converse-stream",
                                          "/v1beta/models/m:streamGenerateContent", "/"};
    static const char *const headers[] = {
        "Authorization: Bearer own", "Cookie: a",      "Connection: api-key, x",
        "Transfer-Encoding: gzip",   "X-Api-Key: own", "Host: a",
        "Expect: 100-continue",      "Accept: */*",    " folded"};
    static const char *const bodies[] = {"{\"model\":\"m\",\"stream\":true}",
                                         "{\"a\":{\"model\":1},\"model\":\"\\\"\"}", "{\"model\":null}", "[]",
                                         ""};
    static const char noise[] = "\r\n\t :\"\\%/.\0\x7f";
    tt_random random = {8};
    int let_through = 0;
    for (int i = 0; i < 20000; i++) {
        tt_buf text = {0};
        const char *body = PICK(bodies);
        tt_buf_printf(&text, "POST %s HTTP/1.1\r\nApi-Key: " CLIENT_TOKEN "\r\n", PICK(targets));
        for (size_t n = tt_random_below(&random, 4); n > 0; n--)
            tt_buf_printf(&text, "%s\r\n", PICK(headers));
        tt_buf_printf(&text, "Content-Length: %zu\r\n\r\n%s", strlen(body), body);
        for (size_t n = tt_random_below(&random, 3); n > 0; n--) {
            char wrong = PICK(noise);
            text.ptr[tt_random_below(&random, text.len)] = wrong;
        }
        bool passed = false;
        const char *fault = fault_in_passing(tt_buf_span(&text), &passed);
        if (fault) fail_msg("%s: %s", fault, text.ptr);
        let_through += passed;
        tt_buf_free(&text);
    }
    assert_in_range(let_through, 4000, 16000);
}

RUN_TESTS(T(the_guard_lets_through_only_what_it_should),
          T(a_request_says_its_api_and_what_may_be_done_with_it), T(only_a_sound_traceparent_is_joined),
          T(a_prompt_is_read_in_the_order_in_which_it_is_cached),
          T(a_base_url_means_what_it_meant_to_the_sdk), T(a_held_key_is_masked_however_it_is_spelt_and_split),
          T(a_span_names_the_provider_by_its_host_and_else_by_its_api),
          T(whatever_is_let_through_goes_on_as_one_request))
