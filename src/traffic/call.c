#include "traffic/call.h"

#include <stdio.h>
#include <stdlib.h>

void tt_observed_call_free(tt_observed_call *call) {
    tt_request_free(&call->request);
    tt_buf_free(&call->body);
    free(call);
}

/* Ollama and Gemini call a stream JSON too. */
bool tt_came_whole(const tt_api *api, int status, tt_span headers) {
    return status == 200 && api->awaited && api->framing != TT_FRAMING_NDJSON && !api->stream_query &&
           tt_span_has_nocase(tt_http_header(headers, "content-type"), "application/json");
}

bool tt_could_not_be_followed(const tt_request *request) {
    tt_failure error = request->error;
    return error == TT_FAIL_MALFORMED || error == TT_FAIL_TOO_LARGE || error == TT_FAIL_HTML ||
           error == TT_FAIL_NOT_STREAMED;
}

void tt_drop_the_servers_words(tt_request *request) {
    snprintf(request->message, sizeof request->message,
             "HTTP %lld, after %zu chunk%s; the upstream's words are not kept", (long long)request->status,
             request->chunk_count, tt_plural((int64_t)request->chunk_count));
}
