#include "replies.h"

#include "base/json_write.h"
#include "base/random.h"
#include "wire/route.h"

static void play_for(const tt_api *api, int64_t inputs, const char *headers, const char *body) {
    begin_with(api, 200, headers);
    request.inputs = inputs;
    feed(10, body);
    end(TT_FAIL_NONE);
}

TEST(each_route_names_its_api) {
    for (const tt_api *const *api = tt_pooling_apis; *api; api++) {
        tt_buf path = {0};
        tt_buf_printf(&path, "/gateway%s", (*api)->path);
        assert_ptr_equal(tt_match_route(tt_buf_span(&path)).api, *api);
        assert_ptr_equal(tt_api_named((*api)->name), *api);
        tt_buf_free(&path);
    }
}

TEST(every_form_of_reply_gives_its_inputs_and_tokens) {
    static const char *const replies[][2] = {
        {"", "{\"data\":[{\"embedding\":[1,2]},{\"embedding\":\"AA]A\"}],\"usage\":{\"prompt_tokens\":7}}"},
        {"", "{\"embeddings\":[[1,2,3],[4,5,6]],\"prompt_eval_count\":7}"},
        {"", "{\"texts\":[\"a,\\\"]\"],\"embeddings\":{\"int8\":null,\"float\":[[1],[2]]},\"meta\":{\"billed_"
             "units\":{\"input_tokens\":7}}}"},
        {"", "{\"results\":[{\"index\":1},{\"index\":0}],\"usage\":{\"total_tokens\":7}}"},
        {"X-Compute-Tokens: 7\r\n", " [ [0.5, 1e-3],\n [0, 0] ]\n"}};
    for (size_t i = 0; i < TT_COUNT(replies); i++) {
        play_for(&tt_api_embeddings, TT_UNKNOWN, replies[i][0], replies[i][1]);
        assert_good("t");
        assert_int_equal(request.inputs, 2);
        assert_int_equal(request.prompt_tokens, 7);
        assert_int_equal(request.output_tokens, 0);
        assert_int_equal(request.chunks[0].at_us, 10);
    }
}

TEST(a_reply_that_lacks_results_is_no_success) {
    play_for(&tt_api_embeddings, 3, "", "{\"data\":[{},{}]}");
    assert_failed(TT_FAIL_UNFINISHED, "fewer than its inputs");
    play_for(&tt_api_rerank, 3, "", "{\"results\":[ ]}");
    assert_failed(TT_FAIL_UNFINISHED, "0 results");
    play_for(&tt_api_embeddings, 1, "", "{\"status\":\"ok\"}");
    assert_failed(TT_FAIL_MALFORMED, "no list");
    play_for(&tt_api_tei_embed, 1, "", "[[0.1,0.2");
    assert_failed(TT_FAIL_MALFORMED, "not one JSON");
    play_for(&tt_api_embeddings, 1, "", "{\"error\":{\"message\":\"too long\"}}");
    assert_contains(request.message, "too long");
}

TEST(a_ranking_may_hold_only_the_best) {
    play_for(&tt_api_rerank, 10, "", "{\"results\":[{\"index\":4}]}");
    assert_good("t");
    assert_int_equal(request.inputs, 10);
}

TEST(a_reply_over_the_limit_of_an_event_is_not_held) {
    tt_buf vector = {0};
    tt_buf_puts(&vector, ",[0");
    for (int i = 0; i < 4096; i++) tt_buf_puts(&vector, ",-0.012345678");
    tt_buf_putc(&vector, ']');
    begin(&tt_api_ollama_embed);
    feed(1, "{\"embeddings\":[[0]");
    int64_t count = 1;
    for (; (size_t)count * vector.len < TT_MAX_EVENT_BYTES + TT_MIB; count++) feed(2, vector.ptr);
    feed(3, "]}");
    assert_true(reply.framer.data.len < 64);
    end(TT_FAIL_NONE);
    assert_good("t");
    assert_int_equal(request.inputs, count);
    tt_buf_free(&vector);
}

static void put_any(tt_buf *out, const char *key, tt_random *random, int depth) { // NOLINT(misc-no-recursion)
    static const char *const strings[] = {"", "]", "\\", "\"[,", "{\\\"", "a,b"};
    size_t kind = tt_random_below(random, depth ? 4 : 2);
    if (kind == 0) tt_json_put_number(out, key, tt_random_normal(random));
    if (kind == 1) tt_json_put_text(out, key, strings[tt_random_below(random, TT_COUNT(strings))]);
    if (kind < 2) return;
    tt_json_open(out, key, kind == 2 ? '[' : '{');
    for (size_t left = tt_random_below(random, 4); left; left--)
        put_any(out, kind == 2 ? NULL : "k]", random, depth - 1);
    tt_json_close(out, kind == 2 ? ']' : '}');
}

TEST(any_list_is_counted_wherever_it_is_split) {
    tt_random random = {1};
    for (int round = 0; round < 2000; round++) {
        tt_buf json = {0}, skimmed = {0}, expected = {0};
        size_t count = tt_random_below(&random, 6);
        tt_buf_puts(&json, "{\"[\\\"\":[ ");
        for (size_t i = 0; i < count; i++) put_any(&json, NULL, &random, 3);
        tt_buf_puts(&json, "],\"n\":1}");
        tt_skimmer skimmer = {0};
        for (tt_span rest = tt_buf_span(&json); rest.len;) {
            size_t len = 1 + tt_random_below(&random, 9);
            tt_skim(&skimmer, tt_span_head(rest, len), &skimmed);
            rest = tt_span_skip(rest, len);
        }
        tt_buf_printf(&expected, "{\"[\\\"\":[%zu],\"n\":1}", count);
        assert_string_equal(skimmed.ptr, expected.ptr);
        tt_buf_free(&json), tt_buf_free(&skimmed), tt_buf_free(&expected);
    }
}

RUN_TESTS(T(each_route_names_its_api), T(every_form_of_reply_gives_its_inputs_and_tokens),
          T(a_reply_that_lacks_results_is_no_success), T(a_ranking_may_hold_only_the_best),
          T(a_reply_over_the_limit_of_an_event_is_not_held), T(any_list_is_counted_wherever_it_is_split))
