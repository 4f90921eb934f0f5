#include "unit.h"

#include "base/json_write.h"
#include "base/random.h"
#include "wire/driver.h"
#include "wire/reply.h"

static tt_driver_event event_of(const char *text) {
    return tt_driver_parse(tt_span_of(text)).event;
}

TEST(a_line_that_lacks_what_its_event_needs_is_garbage) {
    static const char *const lines[] = {"loading",
                                        "[]",
                                        "{}",
                                        "{\"event\":1}",
                                        "{\"event\":\"failed\"}",
                                        "{\"event\":\"start\",\"id\":1}",
                                        "{\"event\":\"done\",\"id\":-1,\"at_us\":1}",
                                        "{\"event\":\"done\",\"id\":1,\"at_us\":1e300}",
                                        "{\"event\":\"token\",\"id\":1,\"at_us\":1}",
                                        "{\"event\":\"error\",\"id\":1,\"at_us\":1,\"message\":\"\"}"};
    for (size_t i = 0; i < TT_COUNT(lines); i++) assert_int_equal(event_of(lines[i]), TT_DRIVER_GARBAGE);
}

TEST(blank_lines_and_later_events_are_skipped) {
    assert_int_equal(event_of(" \r"), TT_DRIVER_UNKNOWN);
    assert_int_equal(event_of("{\"event\":\"progress\"}"), TT_DRIVER_UNKNOWN);
}

TEST(a_body_of_several_lines_is_sent_as_one) {
    tt_buf out = {0};
    tt_driver_write_generate(&out, 7, TT_SPAN("{\"a\":\r\n[\"x\\ny\"]\n}"));
    tt_driver_write_cancel(&out, 7);
    assert_string_equal(out.ptr, "{\"op\":\"generate\",\"id\":7,\"request\":{\"a\":  [\"x\\ny\"] }}\n"
                                 "{\"op\":\"cancel\",\"id\":7}\n");
    tt_buf_free(&out);
}

static void write_token(tt_buf *out, int64_t id, int64_t at_us, int64_t tokens, const char *text) {
    tt_buf_truncate(out, 0);
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "text", text);
    tt_json_put_count(out, "at_us", at_us);
    tt_json_put_count(out, "tokens", tokens);
    tt_json_put_count(out, "id", id);
    tt_buf_puts(out, ",\"event\":\"token\"}\n");
}

TEST(random_answers_keep_every_stamp_and_count_and_no_cut_line_passes) {
    static const char *const texts[] = {"", "a", "\n", "\"id\":9}", "\xC3\xA9", "\\"};
    tt_random random = {1};
    tt_buf line = {0};
    tt_reply reply = {0};
    for (int round = 0; round < 200; round++) {
        tt_request request = tt_request_blank();
        tt_reply_begin(&reply, &tt_api_driver, &request, false);
        int64_t id = (int64_t)(tt_random_next(&random) >> 12), at_us = id / 2, shown = 0;
        for (int64_t tokens = 1; tokens <= 20; tokens++) {
            const char *text = texts[tt_random_next(&random) % TT_COUNT(texts)];
            at_us += (int64_t)(tt_random_next(&random) % 1000);
            write_token(&line, id, at_us, tokens, text);
            tt_driver_line parsed = tt_driver_parse(tt_buf_span(&line));
            assert_true(parsed.event == TT_DRIVER_TOKEN && parsed.id == id && parsed.at_us == at_us);
            tt_span cut = {line.ptr, 1 + tt_random_next(&random) % (line.len - 2)};
            assert_int_equal(tt_driver_parse(cut).event, TT_DRIVER_GARBAGE);
            assert_true(tt_reply_feed(&reply, tt_buf_span(&line), &(tt_arrival){at_us, true}));
            assert_int_equal(request.output_tokens, tokens);
            if (!*text) continue;
            const tt_chunk *last = &request.chunks[request.chunk_count - 1];
            assert_true(last->at_us == at_us && last->tokens == tokens - shown);
            shown = tokens;
        }
        tt_request_free(&request);
    }
    tt_reply_free(&reply);
    tt_buf_free(&line);
}

RUN_TESTS(T(a_line_that_lacks_what_its_event_needs_is_garbage), T(blank_lines_and_later_events_are_skipped),
          T(a_body_of_several_lines_is_sent_as_one),
          T(random_answers_keep_every_stamp_and_count_and_no_cut_line_passes))
