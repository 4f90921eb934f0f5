#include "proxy/filler.h"

#include <time.h>

#include "base/json_write.h"

static bool is_sse(const tt_observed_ask *ask) {
    return ask->api->framing == TT_FRAMING_SSE;
}

/* Google's SDK takes any line that is not data for the start of an error. */
bool tt_takes_heartbeats(const tt_observed_ask *ask) {
    return ask->api && ask->streams && is_sse(ask) && !ask->api->refuses_comments;
}

tt_span tt_early_headers(const tt_observed_ask *ask) {
    return is_sse(ask) ? TT_SPAN("Content-Type: text/event-stream\r\nCache-Control: "
                                 "no-cache\r\nX-Accel-Buffering: no\r\n")
                       : TT_SPAN("Content-Type: application/x-ndjson\r\nX-Accel-Buffering: no\r\n");
}

void tt_word_opener(const tt_observed_ask *ask, tt_span text, tt_buf *out) {
    char model[160];
    tt_name_model(ask, model, sizeof model);
    tt_buf_puts(out, is_sse(ask) ? "data: {\"id\":\"tokentail-opener\",\"object\":\"chat.completion.chunk\""
                                 : "{\"done\":false");
    tt_json_put_text(out, "model", model);
    if (is_sse(ask)) tt_json_put_count(out, "created", time(NULL));
    tt_buf_puts(out, is_sse(ask) ? ",\"choices\":[{\"index\":0,\"finish_reason\":null,\"delta\":"
                                 : ",\"message\":");
    tt_buf_puts(out, "{\"role\":\"assistant\"");
    tt_json_put_span(out, "content", text);
    tt_buf_puts(out, is_sse(ask) ? "}}]}\n\n" : "}}\n");
}

void tt_word_error(const char *message, tt_buf *out) {
    tt_buf_puts(out, "{\"type\":\"error\",\"error\":{\"type\":\"proxy_error\"");
    tt_json_put_text(out, "message", message);
    tt_json_close(out, '}');
    tt_json_put_text(out, "message", message);
    tt_json_close(out, '}');
}

void tt_word_late_error(const tt_observed_ask *ask, const char *message, tt_buf *out) {
    if (is_sse(ask)) {
        tt_buf_puts(out, "event: error\ndata: ");
        tt_word_error(message, out);
    } else {
        tt_buf_putc(out, '{');
        tt_json_put_text(out, "error", message);
        tt_buf_putc(out, '}');
    }
    tt_buf_puts(out, is_sse(ask) ? "\n\n" : "\n");
}
