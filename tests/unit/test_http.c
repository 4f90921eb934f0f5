#include "unit.h"

#include "base/random.h"
#include "wire/http.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"
#define POST "POST /a HTTP/1.1\r\n"

/* Writes what the parser finds as "<head>body<end>". With `random`, the input comes in pieces. */
static void transcribe(bool is_request, tt_span input, tt_random *random, tt_buf *out) {
    tt_http_parser parser = {.is_request = is_request};
    const tt_http_head *head = &parser.head;
    tt_span piece = {0}, body = {0};
    tt_buf_truncate(out, 0);
    for (bool going = true; going;) {
        switch (tt_http_next(&parser, &piece, &body)) {
        case TT_HTTP_MORE:
            assert_int_equal(piece.len, 0);
            piece = tt_span_head(input, random ? 1 + tt_random_below(random, 6) : input.len);
            input = tt_span_skip(input, piece.len);
            going = piece.len > 0;
            break;
        case TT_HTTP_HEAD:
            if (is_request)
                tt_buf_printf(out, "<%.*s %.*s", TT_SPAN_ARGS(head->method), TT_SPAN_ARGS(head->target));
            if (!is_request) tt_buf_printf(out, "<%d", head->status);
            tt_buf_puts(out, head->keep_alive ? ">" : " close>");
            break;
        case TT_HTTP_BODY: tt_buf_add(out, body); break;
        case TT_HTTP_END:
            tt_buf_puts(out, "<end>");
            tt_http_reset(&parser);
            break;
        case TT_HTTP_ERROR:
            tt_buf_printf(out, "<error: %s>", parser.error);
            going = false;
            break;
        }
    }
    if (tt_http_ends_at_close(&parser)) tt_buf_puts(out, "<until close>");
    tt_http_free(&parser);
}

static void assert_reads(bool is_request, const char *input, const char *expected) {
    tt_buf got = {0};
    transcribe(is_request, tt_span_of(input), NULL, &got);
    assert_string_equal(tt_buf_text(&got), expected);
    transcribe(is_request, tt_span_of(input), &(tt_random){1}, &got);
    assert_string_equal(tt_buf_text(&got), expected);
    tt_buf_free(&got);
}

#define assert_response(input, expected) assert_reads(false, input, expected)
#define assert_request(input, expected) assert_reads(true, input, expected)

TEST(a_body_ends_by_length_by_chunks_or_at_the_close) {
    assert_response(OK "content-LENGTH:  2 \r\n\r\nhi", "<200>hi<end>");
    assert_response(CHUNKED "2\r\nhi\r\nA;x=y\r\n0123456789\r\n0\r\nT: v\r\n\r\n", "<200>hi0123456789<end>");
    assert_response(OK "\r\nhi", "<200 close>hi<until close>");
    assert_response("HTTP/1.1 200\nContent-Length: 1\n\nx", "<200>x<end>");
}

TEST(a_cut_body_has_no_end) {
    assert_response(OK "Content-Length: 3\r\n\r\nhi", "<200>hi");
    assert_response(CHUNKED "2\r\nhi\r\n0\r\n", "<200>hi");
}

TEST(some_messages_have_no_body) {
    assert_response("HTTP/1.1 204 No Content\r\n\r\n", "<204><end>");
    assert_response("HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", "<304><end>");
    assert_response("HTTP/1.1 100 Continue\r\n\r\n" OK "Content-Length: 0\r\n\r\n", "<200><end>");
    assert_request("GET /?a=b HTTP/1.1\r\n\r\n", "<GET /?a=b><end>");
}

TEST(the_version_and_connection_header_decide_reuse) {
    assert_request("GET / HTTP/1.0\r\n\r\n", "<GET / close><end>");
    assert_request("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", "<GET /><end>");
    assert_request("GET / HTTP/1.1\r\nConnection: TE, close\r\n\r\n", "<GET / close><end>");
    assert_request("GET / HTTP/1.1\r\nConnection: close\r\nConnection: keep-alive\r\n\r\n",
                   "<GET / close><end>");
}

TEST(messages_follow_each_other) {
    assert_request(POST "Content-Length: 1\r\n\r\nx\r\nGET /b HTTP/1.1\r\n\r\n",
                   "<POST /a>x<end><GET /b><end>");
}

TEST(ambiguous_framing_is_refused) {
    const char *bad_length = "<error: a Content-Length that is not one number>";
    assert_request(POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", bad_length);
    assert_request(POST "Content-Length: -1\r\n\r\n", bad_length);
    assert_request(POST "Content-Length: 9223372036854775808\r\n\r\n", bad_length);
    assert_request(POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\nx", "<POST /a>x<end>");
    assert_request(POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
                   "<error: both a Content-Length and a Transfer-Encoding>");
    assert_request(POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
                   "<error: a Transfer-Encoding other than chunked>");
}

TEST(a_blank_looking_line_hides_no_header) {
    assert_response(OK "A: b\r\n \r\nContent-Length: 1\r\n\r\nx", "<200>x<end>");
}

TEST(a_request_header_must_start_with_its_name_and_a_colon) {
    const char *malformed = "<error: a malformed header line>";
    assert_request(POST "Content-Length : 1\r\n\r\nx", malformed);
    assert_request(POST "A: b\r\n Content-Length: 1\r\n\r\nx", malformed);
    assert_request(POST "no colon\r\n\r\n", malformed);
    assert_request(POST ": no name\r\n\r\n", malformed);
    assert_request(POST "A:\r\n\r\n", "<POST /a><end>");
}

TEST(other_protocols_are_named_as_such) {
    assert_response("SSH-2.0", "<error: something that is not HTTP>");
    assert_response("HTTP/2 200\r\n\r\n", "<error: a first line that is not HTTP/1.x>");
    assert_response("HTTP/1.1 99 Low\r\n\r\n", "<error: a first line that is not HTTP/1.x>");
    assert_request("PRI * HTTP/2.0\r\n\r\n", "<error: a first line that is not HTTP/1.x>");
    assert_request("GET / HTTP/1.1 more\r\n\r\n", "<error: a first line that is not HTTP/1.x>");
}

TEST(broken_chunks_are_refused) {
    const char *broken = "<200><error: broken chunked framing>";
    assert_response(CHUNKED "\r\n", broken);
    assert_response(CHUNKED "x\r\n", broken);
    assert_response(CHUNKED "0x2\r\n", broken);
    assert_response(CHUNKED "1\r2\r\n", broken);
    assert_response(CHUNKED "10000000000000000\r\n", broken);
    assert_response(CHUNKED "fffffffffffffff\r\nhi", "<200>hi");
    assert_response(CHUNKED "1\r\nab\r\n", "<200>a<error: broken chunked framing>");
}

static void assert_padded(const char *start, size_t padding, const char *end, const char *expected) {
    tt_buf input = {0};
    tt_buf_puts(&input, start);
    while (padding--) tt_buf_putc(&input, 'a');
    tt_buf_puts(&input, end);
    assert_response(input.ptr, expected);
    tt_buf_free(&input);
}

TEST(limits_hold_from_both_sides) {
    size_t room = TT_HTTP_MAX_HEAD_BYTES - strlen(OK "X: \r\n\r\n");
    assert_padded(OK "X: ", room, "\r\n\r\n", "<200 close><until close>");
    assert_padded(OK "X: ", room + 1, "\r\n\r\n", "<error: a head over the limit of 64 KiB>");
    room = TT_HTTP_MAX_HEAD_BYTES - strlen("1;");
    assert_padded(CHUNKED "1;", room, "\r\nx", "<200>x");
    assert_padded(CHUNKED "1;", room + 1, "\r\nx", "<200><error: broken chunked framing>");
}

TEST(headers_are_found_in_any_case) {
    tt_span headers = TT_SPAN("Host: a:80\r\nx-id:\t7 \r\nX-Id: 8\r\n\r\n");
    assert_true(tt_span_is(tt_http_header(headers, "host"), "a:80"));
    assert_true(tt_span_is(tt_http_header(headers, "X-ID"), "7"));
    assert_int_equal(tt_http_header(headers, "X").len, 0);
}

static void add_random_message(tt_random *random, tt_buf *wire, tt_buf *expected) {
    static const char letters[] = "\r\n0a;: ";
    bool chunked = tt_random_below(random, 2);
    tt_buf_puts(wire, chunked ? CHUNKED : OK);
    tt_buf_puts(expected, "<200>");
    for (size_t pieces = chunked ? tt_random_below(random, 5) : 1; pieces; pieces--) {
        size_t len = 1 + tt_random_below(random, 40);
        tt_buf_printf(wire, chunked ? "%zx\r\n" : "Content-Length: %zu\r\n\r\n", len);
        while (len--) {
            char c = letters[tt_random_below(random, sizeof letters - 1)];
            tt_buf_putc(wire, c);
            tt_buf_putc(expected, c);
        }
        if (chunked) tt_buf_puts(wire, "\r\n");
    }
    if (chunked) tt_buf_puts(wire, "0\r\n\r\n");
    tt_buf_puts(expected, "<end>");
}

TEST(a_split_at_any_byte_changes_nothing) {
    tt_random random = {3};
    tt_buf wire = {0}, expected = {0}, got = {0};
    for (int round = 0; round < 3000; round++) {
        tt_buf_truncate(&wire, 0);
        tt_buf_truncate(&expected, 0);
        for (int i = 0; i < 3; i++) add_random_message(&random, &wire, &expected);
        transcribe(false, tt_buf_span(&wire), &random, &got);
        assert_string_equal(got.ptr, expected.ptr);

        wire.ptr[tt_random_below(&random, wire.len)] = (char)(1 + tt_random_below(&random, 127));
        transcribe(false, tt_buf_span(&wire), NULL, &expected);
        transcribe(false, tt_buf_span(&wire), &random, &got);
        assert_string_equal(got.ptr, expected.ptr);
    }
    tt_buf_free(&wire);
    tt_buf_free(&expected);
    tt_buf_free(&got);
}

RUN_TESTS(T(a_body_ends_by_length_by_chunks_or_at_the_close), T(a_cut_body_has_no_end),
          T(some_messages_have_no_body), T(the_version_and_connection_header_decide_reuse),
          T(messages_follow_each_other), T(ambiguous_framing_is_refused),
          T(a_blank_looking_line_hides_no_header), T(a_request_header_must_start_with_its_name_and_a_colon),
          T(other_protocols_are_named_as_such), T(broken_chunks_are_refused), T(limits_hold_from_both_sides),
          T(headers_are_found_in_any_case), T(a_split_at_any_byte_changes_nothing))
