/* Checksums would turn away nearly all that a fuzzer makes, so the input is sealed into messages first: once
 * as payloads, for the decoder, and once as headers, for the parser. */
#include <stdlib.h>

#include "wire/event_stream.h"
#include "wire/reply.h"

static void decode(tt_span stream, size_t piece_bytes) {
    const tt_arrival arrival = {.at_us = 5, .by_kernel = true};
    tt_reply reply = {0};
    tt_request request = tt_request_blank();
    tt_reply_begin(&reply, &tt_api_bedrock, &request, true);
    tt_reply_head(&reply, 200, TT_SPAN(""), 1);
    while (stream.len && tt_reply_feed(&reply, tt_span_head(stream, piece_bytes), &arrival))
        stream = tt_span_skip(stream, piece_bytes);
    tt_reply_end(&reply, &arrival, TT_FAIL_NONE, "");
    if (request.outcome == TT_OUTCOME_OK ? request.error || !request.chunk_count : !request.error) abort();
    tt_request_free(&request);
    tt_reply_free(&reply);
}

static void seal_as_payloads(tt_span lines, tt_buf *stream) {
    static const char *const types[] = {"contentBlockDelta", "contentBlockStart", "messageStop", "metadata"};
    for (size_t i = 0; lines.len; i++) {
        tt_span payload = tt_span_cut(&lines, '\n');
        size_t start = tt_aws_message_open(stream, false, types[i % TT_COUNT(types)]);
        tt_buf_add(stream, payload);
        tt_aws_message_close(stream, start);
        tt_span message = tt_span_skip(tt_buf_span(stream), start);
        tt_aws_message read;
        if (tt_aws_message_length(message) != message.len || !tt_aws_message_read(message, &read) ||
            read.payload.len != payload.len)
            abort();
    }
}

static void seal_as_headers(tt_span headers, tt_buf *stream) {
    char prelude[TT_AWS_PRELUDE_BYTES] = {[6] = (char)(headers.len >> 8), [7] = (char)headers.len};
    tt_buf_add(stream, (tt_span){prelude, sizeof prelude});
    tt_buf_add(stream, headers);
    tt_aws_message_close(stream, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span input = {(const char *)data, size};
    tt_buf stream = {0};
    seal_as_payloads(input, &stream);
    decode(tt_buf_span(&stream), 1 + size % 50);
    tt_buf_truncate(&stream, 0);
    seal_as_headers(input, &stream);
    decode(tt_buf_span(&stream), 1 + size % 50);
    tt_buf_free(&stream);
    return 0;
}
