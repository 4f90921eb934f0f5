#include "wire/framer.h"

#include "wire/event_stream.h"

void tt_framer_reset(tt_framer *framer, tt_framing framing) {
    *framer = (tt_framer){.framing = framing,
                          .line = framer->line,
                          .data = framer->data,
                          .line_is_spent = true,
                          .data_is_spent = true};
}

void tt_framer_free(tt_framer *framer) {
    tt_buf_free(&framer->line);
    tt_buf_free(&framer->data);
}

static void drop_spent(tt_framer *framer) {
    if (framer->line_is_spent) tt_buf_truncate(&framer->line, 0);
    if (framer->data_is_spent) tt_buf_truncate(&framer->data, 0);
    framer->line_is_spent = framer->data_is_spent = false;
}

static tt_frame take_sse_line(tt_framer *framer, tt_span line, tt_span *out) {
    if (!line.len) {
        tt_frame frame = framer->is_error ? TT_FRAME_ERROR : TT_FRAME_EVENT;
        if (framer->is_ping) frame = TT_FRAME_MORE;
        framer->is_error = framer->is_ping = false;
        framer->data_is_spent = true;
        *out = tt_span_trim(tt_buf_span(&framer->data));
        return out->len ? frame : TT_FRAME_MORE;
    }
    tt_span value = line, field = tt_span_cut(&value, ':');
    if (tt_span_starts(value, " ")) value = tt_span_skip(value, 1);
    /* Old llama-server builds name the field "error". */
    bool is_error_field = tt_span_is(field, "error");
    if (tt_span_is(field, "data") || is_error_field) {
        if (framer->data.len) tt_buf_putc(&framer->data, '\n');
        tt_buf_add(&framer->data, value);
        framer->is_error |= is_error_field;
    } else if (tt_span_is(field, "event")) {
        framer->is_error |= tt_span_is(value, "error");
        /* A ping's data need not be JSON: some servers put the time of day there. */
        framer->is_ping = tt_span_is(value, "ping") || tt_span_is(value, "heartbeat") ||
                          tt_span_is(value, "keepalive") || tt_span_is(value, "keep-alive");
    } else if (field.len && !tt_span_is(field, "id") && !tt_span_is(field, "retry")) {
        *out = line;
        return TT_FRAME_STRAY;
    }
    return TT_FRAME_MORE;
}

static tt_frame take_line(tt_framer *framer, tt_span line, tt_span *out) {
    framer->line_is_spent = true;
    if (!framer->past_first_line && tt_span_starts(line, "\xEF\xBB\xBF")) line = tt_span_skip(line, 3);
    framer->past_first_line = true;
    if (framer->framing == TT_FRAMING_SSE) return take_sse_line(framer, line, out);
    *out = tt_span_trim(line);
    if (!out->len) return TT_FRAME_MORE;
    return out->ptr[0] == '{' && out->len > 1 ? TT_FRAME_EVENT : TT_FRAME_STRAY;
}

/* Looks a bounded way ahead, so that a stream with only one kind of line end stays linear. */
static size_t line_length(tt_span input) {
    enum { STRIDE_BYTES = 512 };
    size_t len = 0;
    while (len < input.len) {
        tt_span stride = tt_span_head(tt_span_skip(input, len), STRIDE_BYTES);
        const char *lf = memchr(stride.ptr, '\n', stride.len);
        const char *cr = memchr(stride.ptr, '\r', lf ? (size_t)(lf - stride.ptr) : stride.len);
        if (cr || lf) return (size_t)((cr ? cr : lf) - input.ptr);
        len += stride.len;
    }
    return len;
}

/* The usual event, one line that came whole with its blank line, needs no copy. */
static bool take_whole_event(tt_framer *framer, tt_span *input, tt_span *out) {
    if (framer->framing != TT_FRAMING_SSE || framer->line.len || framer->data.len || framer->is_error ||
        framer->is_ping || !tt_span_starts(*input, "data: {"))
        return false;
    size_t len = line_length(*input);
    if (len > TT_MAX_EVENT_BYTES || !tt_span_starts(tt_span_skip(*input, len), "\n\n")) return false;
    *out = tt_span_trim(tt_span_skip(tt_span_head(*input, len), strlen("data: ")));
    *input = tt_span_skip(*input, len + strlen("\n\n"));
    framer->past_first_line = true;
    framer->after_cr = false;
    return true;
}

/* Returns whether `data` now holds that many. */
static bool gather(tt_framer *framer, tt_span *input, size_t bytes) {
    tt_span piece = tt_span_head(*input, bytes - framer->data.len);
    tt_buf_add(&framer->data, piece);
    *input = tt_span_skip(*input, piece.len);
    return framer->data.len == bytes;
}

static tt_frame next_message(tt_framer *framer, tt_span *input, tt_span *out) {
    drop_spent(framer);
    if (!framer->message_bytes) {
        if (!gather(framer, input, TT_AWS_PRELUDE_BYTES)) return TT_FRAME_MORE;
        size_t length = tt_aws_message_length(tt_buf_span(&framer->data));
        if (!length || length > TT_MAX_EVENT_BYTES) return length ? TT_FRAME_TOO_LARGE : TT_FRAME_DAMAGED;
        framer->message_bytes = length;
    }
    if (!gather(framer, input, framer->message_bytes)) return TT_FRAME_MORE;
    framer->message_bytes = 0;
    framer->data_is_spent = true;
    tt_aws_message message;
    if (!tt_aws_message_read(tt_buf_span(&framer->data), &message)) return TT_FRAME_DAMAGED;
    framer->type = message.type;
    *out = message.payload.len ? message.payload : message.is_error ? message.type : TT_SPAN("{}");
    return message.is_error ? TT_FRAME_ERROR : TT_FRAME_EVENT;
}

tt_frame tt_framer_next(tt_framer *framer, tt_span *input, tt_span *out) {
    if (framer->framing == TT_FRAMING_WHOLE) {
        drop_spent(framer);
        return gather(framer, input, TT_MAX_EVENT_BYTES + 1) ? TT_FRAME_TOO_LARGE : TT_FRAME_MORE;
    }
    if (framer->framing == TT_FRAMING_SKIMMED) {
        drop_spent(framer);
        tt_skim(&framer->skimmer, *input, &framer->data);
        *input = tt_span_skip(*input, input->len);
        return framer->data.len > TT_MAX_EVENT_BYTES ? TT_FRAME_TOO_LARGE : TT_FRAME_MORE;
    }
    if (framer->framing == TT_FRAMING_AWS && input->len) {
        /* No message within the limit starts as text does. A page or an error is read by lines, for its
         * words. */
        if (framer->past_first_line || (unsigned char)input->ptr[0] < '\t') {
            framer->past_first_line = true;
            return next_message(framer, input, out);
        }
        framer->framing = TT_FRAMING_SSE;
    }
    while (input->len) {
        drop_spent(framer);
        if (take_whole_event(framer, input, out)) return TT_FRAME_EVENT;
        if (framer->after_cr && input->ptr[0] == '\n') *input = tt_span_skip(*input, 1);
        tt_span line = tt_span_head(*input, line_length(*input));
        bool ends = line.len < input->len;
        framer->after_cr = ends && input->ptr[line.len] == '\r';
        *input = tt_span_skip(*input, line.len + 1);
        if (framer->line.len + line.len + framer->data.len > TT_MAX_EVENT_BYTES) return TT_FRAME_TOO_LARGE;
        if (!ends || framer->line.len) {
            tt_buf_add(&framer->line, line);
            line = tt_buf_span(&framer->line);
        }
        tt_frame frame = ends ? take_line(framer, line, out) : TT_FRAME_MORE;
        if (frame != TT_FRAME_MORE) return frame;
    }
    return TT_FRAME_MORE;
}

tt_frame tt_framer_flush(tt_framer *framer, tt_span *out) {
    drop_spent(framer);
    if (framer->framing == TT_FRAMING_AWS) return TT_FRAME_MORE;
    if (tt_framing_is_whole(framer->framing)) {
        *out = tt_buf_span(&framer->data);
        *out = tt_span_trim(tt_span_skip(*out, tt_span_starts(*out, "\xEF\xBB\xBF") ? 3 : 0));
        return out->len ? TT_FRAME_EVENT : TT_FRAME_MORE;
    }
    /* The first bytes of an event are the sign of a cut, not of another format. */
    tt_span opening = framer->framing == TT_FRAMING_SSE ? TT_SPAN("data") : TT_SPAN("{");
    tt_span line = tt_buf_span(&framer->line);
    if (line.len <= opening.len && memcmp(line.ptr, opening.ptr, line.len) == 0) return TT_FRAME_MORE;
    return take_line(framer, line, out);
}

bool tt_framer_is_cut(const tt_framer *framer) {
    return framer->framing == TT_FRAMING_SSE &&
           ((framer->data.len && !framer->data_is_spent) || (framer->line.len && !framer->line_is_spent));
}
