#include "wire/http.h"

#include "base/units.h"

enum {
    IN_HEAD,
    IN_SIZED_BODY,
    IN_BODY_UNTIL_CLOSE,
    IN_CHUNK_SIZE,
    IN_CHUNK_EXTENSION,
    IN_CHUNK,
    AFTER_CHUNK,
    IN_TRAILER,
    ENDED
};

static tt_http_step fail(tt_http_parser *parser, const char *error) {
    parser->error = error;
    return TT_HTTP_ERROR;
}

bool tt_http_next_header(tt_span *headers, tt_span *name, tt_span *value) {
    tt_span line = {0};
    while (!line.len && headers->len) line = tt_span_trim(tt_span_cut(headers, '\n'));
    if (!line.len) return false;
    *name = tt_span_trim(tt_span_cut(&line, ':'));
    *value = tt_span_trim(line);
    return true;
}

tt_span tt_http_header(tt_span headers, const char *name) {
    for (tt_span found, value; tt_http_next_header(&headers, &found, &value);)
        if (tt_span_is_nocase(found, name)) return value;
    return TT_SPAN("");
}

static bool parse_first_line(tt_http_parser *parser, tt_span line) {
    tt_http_head *head = &parser->head;
    if (parser->is_request) {
        head->method = tt_span_cut(&line, ' ');
        head->target = tt_span_cut(&line, ' ');
    }
    tt_span version = tt_span_cut(&line, ' ');
    head->keep_alive = tt_span_is(version, "HTTP/1.1");
    head->is_old = tt_span_is(version, "HTTP/1.0");
    if (!head->keep_alive && !head->is_old) return false;
    if (parser->is_request) return head->method.len && head->target.len && !line.len;
    int64_t status = 0;
    if (!tt_parse_digits(tt_span_cut(&line, ' '), &status) || status < 100 || status > 999) return false;
    head->status = (int)status;
    return true;
}

/* Folded lines and a space before the colon are read differently by different servers. */
static bool has_plain_names(tt_span headers) {
    for (tt_span line = tt_span_cut(&headers, '\n'); headers.len; line = tt_span_cut(&headers, '\n')) {
        size_t len = 0;
        while (len < line.len && line.ptr[len] != ':' && !tt_is_space(line.ptr[len])) len++;
        if (!len || len == line.len || line.ptr[len] != ':') return false;
    }
    return true;
}

static tt_http_step choose_framing(tt_http_parser *parser) {
    tt_http_head *head = &parser->head;
    if (parser->is_request && !has_plain_names(head->headers)) return fail(parser, "a malformed header line");
    bool chunked = false, closes = false;
    int64_t length = TT_UNKNOWN;
    for (tt_span rest = head->headers, name, value; tt_http_next_header(&rest, &name, &value);) {
        if (tt_span_is_nocase(name, "content-length")) {
            int64_t earlier = length;
            if (!tt_parse_digits(value, &length) || (earlier >= 0 && earlier != length))
                return fail(parser, "a Content-Length that is not one number");
        } else if (tt_span_is_nocase(name, "transfer-encoding")) {
            chunked = tt_span_is_nocase(value, "chunked");
            if (!chunked) return fail(parser, "a Transfer-Encoding other than chunked");
        } else if (tt_span_is_nocase(name, "connection")) {
            if (tt_span_has_nocase(value, "keep-alive")) head->keep_alive = true;
            if (tt_span_has_nocase(value, "close")) closes = true;
        }
    }
    if (chunked && length >= 0 && parser->is_request)
        return fail(parser, "both a Content-Length and a Transfer-Encoding");
    if (parser->answers_a_head || head->status == 204 || head->status == 304 ||
        (parser->is_request && !chunked && length < 0)) {
        chunked = false;
        length = 0;
    }
    head->content_length = chunked ? TT_UNKNOWN : length;
    parser->left_bytes = (uint64_t)TT_MAX(head->content_length, 0);
    parser->state = chunked       ? IN_CHUNK_SIZE
                    : length > 0  ? IN_SIZED_BODY
                    : length == 0 ? ENDED
                                  : IN_BODY_UNTIL_CLOSE;
    if (closes || parser->state == IN_BODY_UNTIL_CLOSE) head->keep_alive = false;
    return TT_HTTP_HEAD;
}

static tt_http_step read_head(tt_http_parser *parser, tt_span *input) {
    tt_buf *text = &parser->head_text;
    while (input->len) {
        if (!text->len && tt_is_space(input->ptr[0])) {
            *input = tt_span_skip(*input, 1);
            continue;
        }
        const char *newline = memchr(input->ptr, '\n', input->len);
        size_t len = newline ? (size_t)(newline - input->ptr) + 1 : input->len;
        if (text->len + len > TT_HTTP_MAX_HEAD_BYTES) return fail(parser, "a head over the limit of 64 KiB");
        tt_buf_add(text, tt_span_head(*input, len));
        *input = tt_span_skip(*input, len);

        tt_span rest = tt_buf_span(text);
        /* Said at once: a service that is not HTTP may never send a blank line. */
        if (!parser->is_request && memcmp(rest.ptr, "HTTP/", TT_MIN(rest.len, strlen("HTTP/"))) != 0)
            return fail(parser, "something that is not HTTP");
        if (!tt_span_ends(rest, "\n\r\n") && !tt_span_ends(rest, "\n\n")) continue;
        if (!parse_first_line(parser, tt_span_trim(tt_span_cut(&rest, '\n'))))
            return fail(parser, "a first line that is not HTTP/1.x");
        parser->head.headers = rest;
        if (parser->is_request || parser->head.status >= 200) return choose_framing(parser);
        tt_buf_truncate(text, 0);
    }
    return TT_HTTP_MORE;
}

/* One byte of what stands between the chunks. Returns false where it cannot stand. */
static bool read_chunk_framing(tt_http_parser *parser, char c) {
    if (parser->after_cr && c != '\n') return false;
    parser->after_cr = c == '\r';
    if (parser->after_cr) return true;
    if (c == '\n') {
        bool blank = parser->line_bytes == 0;
        parser->line_bytes = 0;
        if (parser->state == IN_TRAILER) {
            parser->state = blank ? ENDED : IN_TRAILER;
        } else if (parser->state == AFTER_CHUNK) {
            parser->state = IN_CHUNK_SIZE;
        } else {
            parser->state = parser->left_bytes ? IN_CHUNK : IN_TRAILER;
            return !blank;
        }
        return true;
    }
    if (parser->state == AFTER_CHUNK || ++parser->line_bytes > TT_HTTP_MAX_HEAD_BYTES) return false;
    if (parser->state != IN_CHUNK_SIZE) return true;
    int digit = tt_hex_digit(c);
    if (digit < 0) {
        parser->state = IN_CHUNK_EXTENSION;
        return parser->line_bytes > 1 && (c == ';' || c == ' ' || c == '\t');
    }
    if (parser->left_bytes >> 56) return false;
    parser->left_bytes = parser->left_bytes * 16 + (uint64_t)digit;
    return true;
}

tt_http_step tt_http_next(tt_http_parser *parser, tt_span *input, tt_span *body) {
    if (parser->error) return TT_HTTP_ERROR;
    if (parser->state == IN_HEAD) return read_head(parser, input);
    for (; parser->state != ENDED; *input = tt_span_skip(*input, 1)) {
        if (!input->len) return TT_HTTP_MORE;
        if (parser->state == IN_BODY_UNTIL_CLOSE) {
            *body = *input;
            *input = TT_SPAN("");
            return TT_HTTP_BODY;
        }
        if (parser->state == IN_CHUNK || parser->state == IN_SIZED_BODY) {
            *body = tt_span_head(*input, (size_t)TT_MIN(parser->left_bytes, input->len));
            *input = tt_span_skip(*input, body->len);
            parser->left_bytes -= body->len;
            if (!parser->left_bytes) parser->state = parser->state == IN_CHUNK ? AFTER_CHUNK : ENDED;
            return TT_HTTP_BODY;
        }
        if (!read_chunk_framing(parser, input->ptr[0])) return fail(parser, "broken chunked framing");
    }
    return TT_HTTP_END;
}

bool tt_http_is_one_chunk(const tt_http_parser *parser, tt_span input) {
    enum { MAX_DIGITS = 6 };
    if (parser->state != IN_CHUNK_SIZE || parser->line_bytes || parser->after_cr) return false;
    size_t size = 0, digits = 0;
    for (; digits < TT_MIN(input.len, MAX_DIGITS) && tt_hex_digit(input.ptr[digits]) >= 0; digits++)
        size = size * 16 + (size_t)tt_hex_digit(input.ptr[digits]);
    return size && input.len == digits + size + 2 * strlen("\r\n");
}

bool tt_http_ends_at_close(const tt_http_parser *parser) {
    return parser->state == IN_BODY_UNTIL_CLOSE;
}

void tt_http_reset(tt_http_parser *parser) {
    tt_buf_truncate(&parser->head_text, 0);
    *parser = (tt_http_parser){.is_request = parser->is_request, .head_text = parser->head_text};
}

void tt_http_free(tt_http_parser *parser) {
    tt_buf_free(&parser->head_text);
    tt_http_reset(parser);
}
