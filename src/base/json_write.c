#include "base/json_write.h"

#include <math.h>

#include "base/text.h"

static void add_string(tt_buf *out, tt_span text) {
    tt_buf_putc(out, '"');
    while (text.len) {
        size_t plain = 0;
        for (; plain < text.len; plain++) {
            unsigned char byte = (unsigned char)text.ptr[plain];
            if (byte < 0x20 || byte >= 0x7F || byte == '"' || byte == '\\') break;
        }
        tt_buf_add(out, tt_span_head(text, plain));
        text = tt_span_skip(text, plain);
        if (!text.len) break;
        uint32_t c = TT_REPLACEMENT_CHARACTER;
        size_t len = tt_utf8_decode(text, &c);
        if (c == '"' || c == '\\' || c == '\n') {
            tt_buf_puts(out, c == '"' ? "\\\"" : c == '\\' ? "\\\\" : "\\n");
        } else if (c < 0xA0) {
            tt_buf_printf(out, "\\u%04x", (unsigned)c);
        } else {
            tt_utf8_add(out, c);
        }
        text = tt_span_skip(text, TT_MAX(len, 1));
    }
    tt_buf_putc(out, '"');
}

static void begin_value(tt_buf *out, const char *key) {
    if (out->len && !strchr("{[: \n", out->ptr[out->len - 1])) tt_buf_putc(out, ',');
    if (!key) return;
    add_string(out, tt_span_of(key));
    tt_buf_putc(out, ':');
}

void tt_json_open(tt_buf *out, const char *key, char bracket) {
    begin_value(out, key);
    tt_buf_putc(out, bracket);
}

void tt_json_close(tt_buf *out, char bracket) {
    tt_buf_putc(out, bracket);
}

void tt_json_reopen(tt_buf *out) {
    size_t len = out->len - 1;
    /* A copied value may have space before its bracket, which would be taken for a separator. */
    while (tt_is_space(out->ptr[len - 1])) len--;
    tt_buf_truncate(out, len);
}

void tt_json_put_raw(tt_buf *out, const char *key, tt_span json) {
    begin_value(out, key);
    tt_buf_add(out, tt_span_trim(json));
}

void tt_json_put_span(tt_buf *out, const char *key, tt_span text) {
    begin_value(out, key);
    add_string(out, text);
}

void tt_json_put_text(tt_buf *out, const char *key, const char *text) {
    if (text) {
        tt_json_put_span(out, key, tt_span_of(text));
    } else {
        tt_json_put_raw(out, key, TT_SPAN("null"));
    }
}

void tt_json_put_count(tt_buf *out, const char *key, int64_t count) {
    begin_value(out, key);
    if (count < 0) {
        tt_buf_puts(out, "null");
    } else {
        tt_buf_int(out, count);
    }
}

void tt_json_put_number(tt_buf *out, const char *key, double number) {
    begin_value(out, key);
    if (isfinite(number)) {
        tt_buf_printf(out, "%.15g", number);
    } else {
        tt_buf_puts(out, "null");
    }
}

void tt_json_put_bool(tt_buf *out, const char *key, bool value) {
    tt_json_put_raw(out, key, tt_span_of(value ? "true" : "false"));
}
