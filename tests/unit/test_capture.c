/* From frames to timed calls. */
#include "packets.h"

#define BODY "{\"model\":\"m\",\"stream\":true,\"messages\":[{\"role\":\"user\",\"content\":\"Hi\"}]}"
#define ASK_HEAD "POST /v1/chat/completions HTTP/1.1\r\nContent-Length: 71\r\n\r\n"
#define ASK ASK_HEAD BODY
#define HEAD "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
#define TOKEN "30\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n\r\n"
#define FINISH                                                                                               \
    "47\r\ndata: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n\r\n0\r\n\r\n"

static void begin_answer(line *talk, double at_ms) {
    say(talk, CLIENT, ASK, at_ms);
    say(talk, SERVER, HEAD, at_ms + 1);
    say(talk, SERVER, TOKEN, at_ms + 100);
}

static void whole_answer(line *talk, double at_ms) {
    begin_answer(talk, at_ms);
    say(talk, SERVER, TOKEN, at_ms + 120);
    say(talk, SERVER, FINISH, at_ms + 121);
}

static void assert_chunks_at(const tt_observed_call *call, const double *at_ms, size_t count) {
    assert_int_equal(call->request.outcome, TT_OUTCOME_OK);
    assert_int_equal(call->request.chunk_count, count);
    for (size_t i = 0; i < count; i++) assert_near(tt_ms(call->request.chunks[i].at_us), at_ms[i], 0);
}

TEST(a_kept_connection_gives_call_after_call) {
    line talk = line_from(1);
    whole_answer(&talk, 0);
    say(&talk, CLIENT, "GET /v1/models HTTP/1.1\r\n\r\n", 200);
    say(&talk, SERVER, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}", 201);
    whole_answer(&talk, 1000);
    assert_int_equal(call_count, 2);
    assert_string_equal(calls[1]->model, "m");
    assert_int_equal(calls[1]->request.due_us, 1000000);
    assert_chunks_at(calls[1], (double[]){1100, 1120}, 2);
}

TEST(bytes_behind_a_hole_come_when_it_is_filled_and_a_duplicate_changes_nothing) {
    line talk = line_from(1);
    begin_answer(&talk, 0);
    tt_segment lost = written(&talk, SERVER, TT_SPAN(TOKEN), 0),
               early = written(&talk, SERVER, TT_SPAN(TOKEN), 0);
    capture(early, 140), capture(early, 141), capture(lost, 350), capture(lost, 351), capture(early, 352);
    say(&talk, SERVER, FINISH, 360);
    assert_chunks_at(calls[0], (double[]){100, 350, 350}, 3);
    assert_int_equal(calls[0]->request.out_of_order, 1);
}

TEST(a_packet_that_only_the_capture_missed_marks_its_request_and_is_no_gap) {
    line talk = line_from(1);
    begin_answer(&talk, 0);
    written(&talk, SERVER, TT_SPAN(TOKEN), 0);
    acknowledge(&talk, CLIENT, 121);
    say(&talk, SERVER, TOKEN, 140);
    say(&talk, SERVER, FINISH, 160);
    whole_answer(&talk, 1000);
    assert_true(calls[0]->request.missed_packets);
    assert_int_equal(calls[0]->request.outcome, TT_OUTCOME_CANCELLED);
    assert_int_equal(calls[0]->request.chunk_count, 1);
    assert_int_equal(calls[0]->request.end_us, 160000);
    assert_chunks_at(calls[1], (double[]){1100, 1120}, 2);
}

TEST(an_acknowledgement_that_overtakes_its_data_is_no_loss) {
    line talk = line_from(1);
    begin_answer(&talk, 0);
    tt_segment token = written(&talk, SERVER, TT_SPAN(TOKEN), 0);
    acknowledge(&talk, CLIENT, 120);
    capture(token, 120);
    say(&talk, SERVER, FINISH, 130);
    assert_chunks_at(calls[0], (double[]){100, 120}, 2);
}

TEST(a_missed_end_or_a_missed_part_of_the_prompt_costs_one_request) {
    line talk = line_from(1);
    begin_answer(&talk, 0);
    written(&talk, SERVER, TT_SPAN(FINISH), 0);
    say(&talk, CLIENT, ASK_HEAD, 500);
    written(&talk, CLIENT, TT_SPAN(BODY), 0);
    say(&talk, SERVER, HEAD TOKEN FINISH, 600);
    whole_answer(&talk, 1000);
    assert_int_equal(call_count, 3);
    assert_true(calls[0]->request.missed_packets && calls[1]->request.missed_packets);
    assert_chunks_at(calls[2], (double[]){1100, 1120}, 2);
}

TEST(a_connection_joined_in_the_middle_is_followed_from_its_next_request) {
    line talk = line_from(1);
    say(&talk, SERVER, TOKEN, 0);
    say(&talk, SERVER, FINISH, 20);
    whole_answer(&talk, 1000);
    assert_int_equal(call_count, 1);
    assert_int_equal(tt_connections_state(table)->untimed.joined_late, 1);
    assert_chunks_at(calls[0], (double[]){1100, 1120}, 2);
}

TEST(who_closes_first_decides_between_cancelled_and_failed) {
    for (side by = CLIENT; by <= SERVER; by++) {
        line talk = line_from((uint16_t)(1 + by));
        begin_answer(&talk, 0);
        talk.received[by] = talk.sent[!by];
        capture(written(&talk, by, TT_SPAN(""), TT_TCP_FIN), 150);
    }
    assert_int_equal(calls[0]->request.outcome, TT_OUTCOME_CANCELLED);
    assert_int_equal(calls[1]->request.error, TT_FAIL_CUT);
}

TEST(a_request_that_crosses_the_close_of_a_kept_connection_is_no_call) {
    line talk = line_from(1);
    whole_answer(&talk, 0);
    say(&talk, CLIENT, ASK, 122);
    capture(written(&talk, SERVER, TT_SPAN(""), TT_TCP_RST), 123);
    assert_int_equal(call_count, 1);
    assert_int_equal(tt_connections_state(table)->untimed.crossed_a_close, 1);
    line older_than_the_capture = line_from(2);
    say(&older_than_the_capture, CLIENT, ASK, 122);
    capture(written(&older_than_the_capture, SERVER, TT_SPAN(""), TT_TCP_RST), 123);
    assert_int_equal(call_count, 1);
}

TEST(a_servers_complaint_is_not_kept_and_tls_is_told) {
    line talk = line_from(1), secret = line_from(2);
    say(&talk, CLIENT, ASK, 0);
    say(&talk, SERVER, "HTTP/1.1 400 Bad\r\nContent-Length: 18\r\n\r\n{\"error\":\"secret\"}", 1);
    assert_int_equal(calls[0]->request.status, 400);
    assert_null(strstr(calls[0]->request.message, "secret"));
    say(&secret, CLIENT, "\x16\x03\x01\x02", 0);
    assert_int_equal(tt_connections_state(table)->untimed.encrypted, 1);
}

TEST(memory_is_bounded_whatever_arrives) {
    static char filler[60000];
    memset(filler, 'x', sizeof filler);
    for (uint16_t port = 1; port <= 80; port++) {
        line talk = line_from(port);
        begin_answer(&talk, 0);
        written(&talk, SERVER, TT_SPAN(TOKEN), 0);
        for (int i = 0; i < 68; i++)
            capture(written(&talk, SERVER, (tt_span){filler, sizeof filler}, 0), 200);
        assert_true(tt_connections_bytes(table) <= TT_MAX_CAPTURE_BYTES);
    }
    assert_true(tt_connections_state(table)->untimed.refused > 0 && calls[0]->request.missed_packets);
    for (int port = 10000; port < 10000 + TT_MAX_CAPTURED_CONNECTIONS + 50; port++) {
        line talk = line_from((uint16_t)port);
        say(&talk, CLIENT, "GET /", 300);
    }
    assert_int_equal(tt_connections_count(table), TT_MAX_CAPTURED_CONNECTIONS);
}

static void append_bytes(void *context, tt_span bytes, bool starts_segment) {
    (void)starts_segment;
    tt_buf_add(context, bytes);
}

static void append_gap(void *context) {
    tt_buf_puts(context, "<gap>");
}

static void append_end(void *context) {
    tt_buf_puts(context, "<end>");
}

/* After each segment, exactly the bytes before the first that has not come must be out. */
TEST(any_order_overlap_and_repetition_of_segments_gives_the_bytes_as_soon_as_they_are_whole) {
    enum { SIZE = 400 };
    for (uint64_t seed = 0; seed < 500; seed++) {
        tt_random random = {seed};
        char sent[SIZE];
        bool has_come[SIZE + 1] = {0};
        for (size_t i = 0; i < SIZE; i++) sent[i] = (char)('a' + tt_random_below(&random, 26));
        uint32_t first = seed % 2 ? (uint32_t)tt_random_next(&random) : UINT32_MAX - (uint32_t)seed;
        tt_buf got = {0};
        tt_byte_stream stream = {0};
        const tt_byte_sink sink = {append_bytes, append_gap, append_end, &got};
        tt_reassemble(&stream,
                      &(tt_segment){.sequence = first - 1, .flags = TT_TCP_SYN, .payload = TT_SPAN("")},
                      &sink);
        for (size_t whole = 0; whole < SIZE;) {
            size_t from = tt_random_below(&random, 4) ? tt_random_below(&random, SIZE) : whole,
                   size = 1 + tt_random_below(&random, 40);
            size = TT_MIN(size, SIZE - from);
            tt_reassemble(&stream,
                          &(tt_segment){.sequence = first + (uint32_t)from,
                                        .flags = from + size == SIZE ? TT_TCP_FIN : 0,
                                        .payload = {sent + from, size},
                                        .size = size},
                          &sink);
            memset(has_come + from, true, size);
            while (has_come[whole]) whole++;
            assert_int_equal(got.len, whole + (whole == SIZE ? strlen("<end>") : 0));
        }
        assert_memory_equal(got.ptr, sent, SIZE);
        tt_byte_stream_free(&stream);
        tt_buf_free(&got);
    }
}

TEST(whichever_segment_the_capture_misses_no_time_is_wrong) {
    const char *const parts[] = {ASK_HEAD, BODY, HEAD, TOKEN, TOKEN, TOKEN, FINISH};
    for (size_t missed = 0; missed < TT_COUNT(parts); missed++) {
        line talk = line_from((uint16_t)(1 + missed));
        size_t before = call_count;
        for (size_t i = 0; i < 2 * TT_COUNT(parts); i++) {
            side by = i % TT_COUNT(parts) < 2 ? CLIENT : SERVER;
            talk.received[by] = talk.sent[!by];
            tt_segment segment = written(&talk, by, tt_span_of(parts[i % TT_COUNT(parts)]), 0);
            if (i != missed) capture(segment, 10 * (double)i);
            acknowledge(&talk, by == CLIENT ? SERVER : CLIENT, 10 * (double)i);
        }
        assert_int_equal(call_count - before, missed ? 2 : 1);
        assert_true(!missed || calls[before]->request.missed_packets);
        assert_chunks_at(calls[call_count - 1], (double[]){100, 110, 120}, 3);
    }
}

#define TCP_HEAD                                                                                             \
    "\x1F\x40\x00\x07"                                                                                       \
    "\0\0\0\x09"                                                                                             \
    "\0\0\0\x05"                                                                                             \
    "\x50\x18\0\0\0\0\0\0"
#define IPV4(flags)                                                                                          \
    "\x45\0\0\x2A\0\0" flags "\x40\x06\0\0"                                                                  \
    "\x0A\0\0\x01"                                                                                           \
    "\x0A\0\0\x02" TCP_HEAD "hi"
#define ADDRESS6 "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01"
#define MACS "123456123456"

TEST(every_link_gives_the_same_segment) {
    const struct {
        int link;
        tt_span frame;
    } frames[] = {
        {1, TT_SPAN(MACS "\x08\0" IPV4("\x40\0") "pad!")},
        {1, TT_SPAN(MACS "\x81\0\0\x01\x08\0" IPV4("\0\0"))},
        {0, TT_SPAN("\x02\0\0\0" IPV4("\0\0"))},
        {113, TT_SPAN("12345678901234\x08\0" IPV4("\0\0"))},
        {276, TT_SPAN("\x08\0"
                      "123456789012345678" IPV4("\0\0"))},
        {12, TT_SPAN("\x60\0\0\0\0\x1E\0\x40" ADDRESS6 ADDRESS6 "\x06\0\0\0\0\0\0\0" TCP_HEAD "hi")},
    };
    tt_segment segment;
    for (size_t i = 0; i < TT_COUNT(frames); i++) {
        assert_true(tt_read_packet(frames[i].link, frames[i].frame, frames[i].frame.len, &segment));
        assert_true(segment.from.port == SERVER_PORT && segment.sequence == 9 && segment.acknowledged == 5);
        assert_true(tt_span_is(segment.payload, "hi") && segment.size == 2);
    }
    tt_span cut = TT_SPAN(IPV4("\0\0")), fragment = TT_SPAN(IPV4("\x20\0"));
    assert_true(tt_read_packet(12, tt_span_head(cut, cut.len - 1), cut.len, &segment));
    assert_true(segment.payload.len == 1 && segment.size == 2);
    assert_false(tt_read_packet(12, fragment, fragment.len, &segment));
}

RUN_TESTS(WITH_TABLE(a_kept_connection_gives_call_after_call),
          WITH_TABLE(bytes_behind_a_hole_come_when_it_is_filled_and_a_duplicate_changes_nothing),
          WITH_TABLE(a_packet_that_only_the_capture_missed_marks_its_request_and_is_no_gap),
          WITH_TABLE(an_acknowledgement_that_overtakes_its_data_is_no_loss),
          WITH_TABLE(a_missed_end_or_a_missed_part_of_the_prompt_costs_one_request),
          WITH_TABLE(a_connection_joined_in_the_middle_is_followed_from_its_next_request),
          WITH_TABLE(who_closes_first_decides_between_cancelled_and_failed),
          WITH_TABLE(a_request_that_crosses_the_close_of_a_kept_connection_is_no_call),
          WITH_TABLE(a_servers_complaint_is_not_kept_and_tls_is_told),
          WITH_TABLE(memory_is_bounded_whatever_arrives),
          WITH_TABLE(any_order_overlap_and_repetition_of_segments_gives_the_bytes_as_soon_as_they_are_whole),
          WITH_TABLE(whichever_segment_the_capture_misses_no_time_is_wrong),
          WITH_TABLE(every_link_gives_the_same_segment))
