/* What an exchange sends to its caller. All of it passes the mask, so none of it holds a key of ours. */
#include "proxy/exchange_parts.h"

#include "proxy/filler.h"

void tt_relay_bytes(tt_exchange *exchange, tt_span bytes, int64_t now_us) {
    if (exchange->withholds) return;
    tt_client_writer_send(exchange->writer, tt_key_mask_next(&exchange->mask, bytes));
    exchange->last_sent_us = now_us;
    char *last = exchange->last_bytes;
    size_t size = sizeof exchange->last_bytes;
    for (size_t i = bytes.len - TT_MIN(bytes.len, size); i < bytes.len; i++) {
        memmove(last, last + 1, size - 1);
        last[size - 1] = bytes.ptr[i];
    }
    if (exchange->writer->is_gone) tt_exchange_wake(exchange);
}

void tt_exchange_fill(tt_exchange *exchange, tt_span bytes) {
    if (!exchange->has_begun) {
        tt_client_writer_begin(exchange->writer, 200, tt_early_headers(&exchange->ask), TT_UNKNOWN);
        exchange->has_begun = exchange->began_early = exchange->chooses = true;
    }
    tt_relay_bytes(exchange, bytes, tt_loop_now_us(&exchange->proxy->loop));
}

void tt_relay_failure(tt_exchange *exchange, int status, const char *reason) {
    tt_buf message = {0}, event = {0};
    tt_buf_printf(&message, "the upstream failed: %s", reason);
    tt_mask_keys(&exchange->proxy->shared->keys, &message);
    if (exchange->has_begun) {
        tt_word_late_error(&exchange->ask, message.ptr, &event);
        tt_exchange_fill(exchange, tt_buf_span(&event));
        tt_client_writer_end(exchange->writer, true);
    } else {
        tt_client_writer_refuse(exchange->writer, status, message.ptr);
    }
    tt_buf_free(&message);
    tt_buf_free(&event);
}

static bool could_hide_a_key(const tt_exchange *self, const tt_attempt *attempt) {
    bool is_compressed = false;
    for (tt_span rest = tt_buf_span(&attempt->held_headers), name, value;
         tt_http_next_header(&rest, &name, &value);)
        is_compressed |=
            tt_span_is_nocase(name, "content-encoding") && value.len && !tt_span_is_nocase(value, "identity");
    int64_t status = attempt->request.status;
    bool has_body =
        attempt->content_length && status != 204 && status != 304 && !self->writer->framing.is_for_a_head;
    return is_compressed && has_body && attempt->upstream->config->key && self->proxy->shared->keys.count;
}

void tt_relay_begin(tt_exchange *exchange) {
    tt_attempt *winner = exchange->winner;
    int status = (int)winner->request.status;
    if (could_hide_a_key(exchange, winner)) {
        tt_relay_failure(
            exchange, status >= 400 ? status : 502,
            "its reply was compressed though the proxy asked for none, so it could not be checked "
            "for the proxy's key; turn that compression off");
        exchange->withholds = true;
        tt_exchange_wake(exchange);
    } else if (!exchange->has_begun) {
        tt_mask_keys(&exchange->proxy->shared->keys, &winner->held_headers);
        tt_client_writer_begin(exchange->writer, status, tt_buf_span(&winner->held_headers),
                               winner->content_length);
    }
    exchange->has_begun = true;
    exchange->mask.is_hurried = status < 300;
    tt_relay_bytes(exchange, tt_buf_span(&winner->held_body), tt_loop_now_us(&exchange->proxy->loop));
    tt_buf_free(&winner->held_headers);
    tt_buf_free(&winner->held_body);
}

void tt_relay_end(tt_exchange *exchange) {
    if (exchange->withholds) return;
    bool is_whole = !exchange->winner->broke;
    /* What was kept back at a cut may be most of a key. */
    if (is_whole) tt_client_writer_send(exchange->writer, tt_key_mask_rest(&exchange->mask));
    tt_client_writer_end(exchange->writer, is_whole);
}
