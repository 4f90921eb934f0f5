/* Which reads count as late, on a real loopback connection. Only least waits matter, so noise cannot fail
 * these. */
#include "unit.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "net/peek.h"
#include "os/clock.h"

enum { PAUSE_US = 5000 };

static tt_loop loop;
static tt_read_history history;
static int client, server;

static int connect_pair(void **state) {
    (void)state;
    tt_error err;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    client = socket(AF_INET, SOCK_STREAM, 0);
    tt_socket_ask_stamps(client);
    if (listener < 0 || client < 0 || !tt_loop_init(&loop, tt_now_us(), &err) ||
        bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &size) ||
        connect(client, (struct sockaddr *)&address, size))
        return -1;
    server = accept(listener, NULL, NULL);
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    history = (tt_read_history){0};
    tt_loop_begin_reads(&history, client);
    /* Stamping starts a little after it is asked for. */
    tt_sleep_us(20 * PAUSE_US);
    return close(listener);
}

static int close_pair(void **state) {
    (void)state;
    tt_loop_free(&loop);
    return close(client) | close(server);
}

static void send_segments(int count) {
    for (int i = 0; i < count; i++) {
        assert_int_equal(write(server, "x", 1), 1);
        tt_sleep_us(PAUSE_US);
    }
}

static int64_t receive_stamp(void) {
    char bytes[16];
    int64_t wall_ns = 0;
    assert_true(tt_socket_receive(client, bytes, sizeof bytes, &wall_ns) > 0);
    if (wall_ns < 0) skip();
    return wall_ns;
}

static int64_t window_us(int64_t wall_ns) {
    return tt_loop_arrival(&loop, &history, client, wall_ns, false).window_us;
}

TEST(a_late_read_of_one_segment_keeps_its_stamp) {
    send_segments(1);
    assert_int_equal(window_us(receive_stamp()), 0);
}

TEST(a_late_read_of_several_segments_is_in_doubt) {
    send_segments(3);
    assert_true(window_us(receive_stamp()) >= 2 * PAUSE_US);
}

TEST(segments_that_pile_up_just_after_a_read_are_in_doubt_too) {
    send_segments(1);
    int64_t first_ns = receive_stamp();
    send_segments(3);
    window_us(first_ns);
    assert_true(window_us(receive_stamp()) >= 2 * PAUSE_US);
}

/* A library's read, with so many segments before our peek, and so many between the peek and the read. */
static tt_arrival read_after_a_peek(int before, int between, int64_t *peeked_us) {
    tt_peek peek = tt_peek_begin(&loop, &history);
    send_segments(before);
    int64_t acting_since_us = tt_loop_now_us(&loop);
    tt_peek_at(&peek, client, tt_socket_read_stats(client));
    *peeked_us = peek.arrival.at_us;
    tt_sleep_us(PAUSE_US);
    send_segments(between);
    receive_stamp();
    return *tt_peek_arrival(&peek, acting_since_us);
}

TEST(a_peek_outlasts_a_freeze_in_which_nothing_came) {
    int64_t peeked_us = 0;
    tt_arrival arrival = read_after_a_peek(1, 0, &peeked_us);
    assert_true(arrival.by_kernel);
    assert_int_equal(arrival.at_us, peeked_us);
    assert_int_equal(arrival.window_us, 0);
}

TEST(what_came_between_a_peek_and_its_read_is_in_doubt) {
    int64_t peeked_us = 0;
    tt_arrival arrival = read_after_a_peek(1, 1, &peeked_us);
    assert_false(arrival.by_kernel);
    assert_true(arrival.window_us >= 2 * PAUSE_US);
}

TEST(an_overtaken_peek_keeps_the_doubt_of_what_had_piled_up) {
    int64_t peeked_us = 0;
    tt_arrival arrival = read_after_a_peek(3, 1, &peeked_us);
    assert_false(arrival.by_kernel);
    assert_true(arrival.at_us - arrival.window_us <= peeked_us - 2 * (int64_t)PAUSE_US);
}

TEST(a_read_with_no_peek_is_in_doubt_since_the_last_poll) {
    tt_peek peek = tt_peek_begin(&loop, &history);
    int64_t polled_us = tt_loop_now_us(&loop);
    send_segments(1);
    receive_stamp();
    assert_true(tt_peek_arrival(&peek, polled_us)->window_us >= PAUSE_US);
}

#define ON_A_PAIR(name) cmocka_unit_test_setup_teardown(name, connect_pair, close_pair)
RUN_TESTS(ON_A_PAIR(a_late_read_of_one_segment_keeps_its_stamp),
          ON_A_PAIR(a_late_read_of_several_segments_is_in_doubt),
          ON_A_PAIR(segments_that_pile_up_just_after_a_read_are_in_doubt_too),
          ON_A_PAIR(a_peek_outlasts_a_freeze_in_which_nothing_came),
          ON_A_PAIR(what_came_between_a_peek_and_its_read_is_in_doubt),
          ON_A_PAIR(an_overtaken_peek_keeps_the_doubt_of_what_had_piled_up),
          ON_A_PAIR(a_read_with_no_peek_is_in_doubt_since_the_last_poll))
