/* Any bytes, as a request and as a response, must read alike whole and one byte at a time. */
#include <stdlib.h>

#include "base/random.h"
#include "wire/http.h"

static uint64_t digest(bool is_request, tt_span input, size_t piece_bytes) {
    tt_http_parser parser = {.is_request = is_request};
    uint64_t hash = TT_HASH_START;
    tt_span piece = {0}, body = {0};
    for (tt_http_step step; (step = tt_http_next(&parser, &piece, &body)) != TT_HTTP_ERROR;) {
        if (step == TT_HTTP_HEAD) {
            hash = tt_hash(tt_hash(hash, parser.head.target), tt_http_header(parser.head.headers, "host"));
            hash += (uint64_t)parser.head.status + parser.head.keep_alive;
        } else if (step == TT_HTTP_BODY) {
            hash = tt_hash(hash, body);
        } else if (step == TT_HTTP_END) {
            hash = tt_hash(hash, TT_SPAN("end"));
            tt_http_reset(&parser);
        } else {
            if (piece.len) abort();
            if (!input.len) break;
            piece = tt_span_head(input, piece_bytes);
            input = tt_span_skip(input, piece_bytes);
        }
    }
    hash += parser.error != NULL;
    tt_http_free(&parser);
    return hash;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span input = {(const char *)data, size};
    if (digest(true, input, size) != digest(true, input, 1)) abort();
    if (digest(false, input, size) != digest(false, input, 1)) abort();
    return 0;
}
