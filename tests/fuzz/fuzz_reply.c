/* Any body, on each API, must decode alike whole and in pieces, to a record that is sound. */
#include <stdlib.h>

#include "record/run_file.h"
#include "wire/reply.h"

static void check(const tt_request *request) {
    bool ok = request->outcome == TT_OUTCOME_OK;
    if (ok ? request->error || !request->chunk_count : !request->error) abort();
    for (const char *c = request->message; *c; c++)
        if ((unsigned char)*c < ' ') abort();
}

static tt_buf decode(const tt_api *api, int status, tt_span body, size_t piece_bytes) {
    const tt_arrival arrival = {.at_us = 5, .by_kernel = true};
    tt_reply reply = {0};
    tt_request request = tt_request_blank();
    request.due_us = 0;
    tt_reply_begin(&reply, api, &request, true);
    tt_reply_head(&reply, status, TT_SPAN(""), 1);
    while (body.len && tt_reply_feed(&reply, tt_span_head(body, piece_bytes), &arrival))
        body = tt_span_skip(body, piece_bytes);
    tt_reply_end(&reply, &arrival, TT_FAIL_NONE, "");
    check(&request);
    tt_buf line = {0};
    tt_json json;
    tt_encode_request(&request, &line);
    if (tt_json_parse(tt_buf_span(&line), &json) != TT_JSON_OK) abort();
    tt_request_free(&request);
    tt_reply_free(&reply);
    return line;
}

static void compare(const tt_api *api, int status, tt_span body) {
    tt_buf whole = decode(api, status, body, body.len), split = decode(api, status, body, 1 + body.len % 5);
    if (!tt_span_is(tt_buf_span(&whole), tt_buf_text(&split))) abort();
    tt_buf_free(&whole);
    tt_buf_free(&split);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span body = {(const char *)data, size};
    for (const tt_api *const *api = tt_apis; *api; api++) {
        compare(*api, 200, body);
        compare((*api)->awaited, 200, body);
    }
    compare(&tt_api_embeddings, 200, body);
    compare(&tt_api_rerank, 200, body);
    compare(&tt_api_openai, 404, body);
    return 0;
}
