#include "net/loop.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/alarm.h"
#include "os/clock.h"
#include "os/limits.h"

enum {
    NS_PER_US = 1000,
    TICK_US = 20000,
    /* Two ticks and some slack: under the 50 ms of the least stall, so no absence can fake one unseen. */
    AWAY_US = 45000,
    /* Reads sooner than this are prompt: what they hold was sent together. */
    LATE_US = 500,
    CLOCK_STEP_NS = 100000,

};

int64_t tt_loop_now_us(const tt_loop *loop) {
    return tt_now_us() - loop->origin_us;
}

struct timeval tt_timeval_of(int64_t us) {
    return (struct timeval){(time_t)(us / TT_US_PER_S), (suseconds_t)(us % TT_US_PER_S)};
}

static void open_alarm(tt_loop *loop, tt_loop_alarm *alarm, event_callback_fn ring) {
    alarm->fd = tt_alarm_open();
    alarm->event = event_new(loop->base, alarm->fd, alarm->fd < 0 ? 0 : EV_READ | EV_PERSIST, ring, loop);
    if (alarm->fd >= 0) event_add(alarm->event, NULL);
}

static void set_alarm(const tt_loop *loop, tt_loop_alarm *alarm, int64_t at_us) {
    alarm->at_us = at_us;
    if (alarm->fd >= 0) {
        tt_alarm_set(alarm->fd, loop->origin_us + at_us);
        return;
    }
    struct timeval wait = tt_timeval_of(TT_MAX(at_us - tt_loop_now_us(loop), 0));
    event_base_update_cache_time(loop->base);
    event_add(alarm->event, &wait);
}

static void close_alarm(const tt_loop_alarm *alarm) {
    if (!alarm->event) return;
    event_free(alarm->event);
    if (alarm->fd >= 0) close(alarm->fd);
}

static void sample_wall_offset(tt_loop *loop) {
    int64_t offset_ns = tt_wall_offset_ns();
    if (llabs(offset_ns - loop->wall_offset_ns) > CLOCK_STEP_NS) loop->clock_steps++;
    loop->wall_offset_ns = offset_ns;
}

int64_t tt_loop_absent_us(const tt_loop *loop, int64_t now_us) {
    return loop->absent_us + TT_MAX(now_us - loop->last_tick_us - AWAY_US, 0);
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    tt_loop *loop = context;
    sample_wall_offset(loop);
    int64_t now_us = tt_loop_now_us(loop);
    loop->absent_us = tt_loop_absent_us(loop, now_us);
    loop->earlier_tick_us = loop->last_tick_us;
    loop->last_tick_us = now_us;
    set_alarm(loop, &loop->tick, loop->last_tick_us + TICK_US);
    bool was_away = loop->last_tick_us - loop->earlier_tick_us > AWAY_US;
    /* A loop that is always behind must still time out, so only a lone absence is waited out. */
    bool skip = was_away && !loop->skipped_tick;
    loop->skipped_tick = skip;
    if (!skip && loop->on_tick) loop->on_tick(loop->tick_context);
}

static void on_soon(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    tt_loop *loop = context;
    loop->on_wake(loop->tick_context);
}

static void on_alarm(evutil_socket_t fd, short what, void *context) {
    tt_loop *loop = context;
    loop->alarm.at_us = 0;
    on_soon(fd, what, loop);
    if (fd >= 0 && !loop->alarm.at_us) tt_alarm_set(fd, 0);
}

void tt_loop_wake_soon(const tt_loop *loop) {
    event_add(loop->soon, &(struct timeval){0});
}

void tt_loop_wake_at(tt_loop *loop, int64_t at_us) {
    if (!loop->alarm.event) open_alarm(loop, &loop->alarm, on_alarm);
    if (at_us != loop->alarm.at_us) set_alarm(loop, &loop->alarm, at_us);
}

static void *take_memory(size_t size) {
    return tt_alloc(1, size);
}

static void *take_more_memory(void *memory, size_t size) {
    return tt_grow(memory, &(size_t){0}, size, 1);
}

static void keep_quiet(int severity, const char *message) {
    (void)severity, (void)message;
}

/* So that libevent runs out of memory as we do, and never hands back a NULL event. */
static void adopt_libevent(void) {
    event_set_mem_functions(take_memory, take_more_memory, free);
    event_set_log_callback(keep_quiet);
}

struct event_base *tt_event_base_new(int flags, tt_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, adopt_libevent);
    struct event_config *config = event_config_new();
    event_config_set_flag(config, flags);
    /* Short of files, libevent would exit with 1, which is our code for a missed budget. */
    struct event_base *base = tt_has_spare_files() ? event_base_new_with_config(config) : NULL;
    if (!base) tt_fail(err, TT_RAISE_FILE_LIMIT, "cannot start an event loop: %s", strerror(errno));
    event_config_free(config);
    return base;
}

bool tt_loop_init(tt_loop *loop, int64_t origin_us, tt_error *err) {
    *loop = (tt_loop){.origin_us = origin_us, .wall_offset_ns = tt_wall_offset_ns()};
    /* Linux turns stamping on for the whole machine a little after the first socket asks, and off
     * after the last one closes. This socket never connects; it keeps stamping on. */
    loop->stamping_fd = socket(AF_INET, SOCK_STREAM, 0);
    tt_socket_ask_stamps(loop->stamping_fd);
    evutil_make_socket_closeonexec(loop->stamping_fd);
    loop->base = tt_event_base_new(0, err);
    if (!loop->base) return false;
    loop->last_tick_us = loop->earlier_tick_us = tt_loop_now_us(loop);
    /* Not a timer of the loop's own, for which the kernel would set and clear one at every poll. */
    open_alarm(loop, &loop->tick, on_tick);
    set_alarm(loop, &loop->tick, loop->last_tick_us + TICK_US);
    loop->soon = evtimer_new(loop->base, on_soon, loop);
    return true;
}

void tt_loop_free(tt_loop *loop) {
    close_alarm(&loop->tick);
    close_alarm(&loop->alarm);
    if (loop->soon) event_free(loop->soon);
    if (loop->base) event_base_free(loop->base);
    if (loop->run_queue_fd > 0) close(loop->run_queue_fd);
    if (loop->stamping_fd > 0) close(loop->stamping_fd);
    *loop = (tt_loop){0};
}

/* The file is of the thread that opens it, which need not be the one that made the loop. */
static tt_run_queue read_queue(tt_loop *loop) {
    pthread_t reader = pthread_self();
    if (!loop->run_queue_fd || !pthread_equal(loop->reader, reader)) {
        if (loop->run_queue_fd > 0) close(loop->run_queue_fd);
        loop->run_queue_fd = tt_run_queue_open();
        loop->reader = reader;
        loop->queued = tt_run_queue_read(loop->run_queue_fd);
    }
    return tt_run_queue_read(loop->run_queue_fd);
}

/* Where chunks come every few milliseconds, each socket may have a fresh one on top of those that piled up
 * while we had no core. No stamp then shows that we are late, but the scheduler's own count does. */
static bool was_kept_from(tt_loop *loop, const tt_read_history *history, int64_t now_us) {
    if (now_us - loop->last_read_us > LATE_US) {
        tt_run_queue queued = read_queue(loop);
        /* A pause within one turn on a core was no sleep: we were busy, or a hypervisor took the core. */
        bool never_slept = queued.turns > 0 && queued.turns == loop->queued.turns;
        loop->kept_off_until_us = never_slept || queued.wait_us - loop->queued.wait_us > LATE_US ? now_us : 0;
        loop->queued = queued;
    }
    loop->last_read_us = now_us;
    return history->floor_us < loop->kept_off_until_us && now_us - loop->kept_off_until_us < AWAY_US;
}

void tt_loop_look_for_delay(tt_loop *loop) {
    int64_t awake_us = tt_thread_cpu_us() + read_queue(loop).wait_us;
    if (awake_us - loop->awake_us > LATE_US) loop->behind_until_us = tt_loop_now_us(loop) + LATE_US;
    loop->awake_us = awake_us;
}

void tt_loop_begin_reads(tt_read_history *history, int fd) {
    history->counted = tt_socket_read_stats(fd);
    history->reads_since_count = 0;
}

/* A read that looks late may not be: the kernel's counters tell. */
static void judge_late_read(tt_arrival *arrival, tt_read_history *history, int fd, int64_t now_us,
                            int64_t unwatched_since_us) {
    tt_read_history before = *history;
    tt_loop_begin_reads(history, fd);
    tt_socket_stats counted = history->counted;
    /* The kernel counts segments as they come, not as they are read. While some wait, the old count stands.
     */
    int unread_bytes = 0;
    if (ioctl(fd, FIONREAD, &unread_bytes) == 0 && unread_bytes > 0) {
        history->counted.data_segments = before.counted.data_segments;
        history->reads_since_count = before.reads_since_count;
    }
    if (arrival->by_kernel && !arrival->was_away && counted.out_of_order > before.counted.out_of_order) {
        /* These bytes waited behind a lost segment. Their stamp is older than the moment that a reader could
         * have them. */
        arrival->at_us = now_us;
        return;
    }
    bool one_segment_a_read =
        counted.data_segments >= 0 &&
        counted.data_segments - before.counted.data_segments <= before.reads_since_count;
    if (!arrival->by_kernel || !one_segment_a_read)
        arrival->window_us = TT_MAX(arrival->at_us - unwatched_since_us, 1);
}

tt_arrival tt_loop_arrival(tt_loop *loop, tt_read_history *history, int fd, int64_t wall_ns,
                           bool is_one_piece) {
    int64_t now_us = tt_loop_now_us(loop);
    tt_arrival arrival = {.at_us = now_us, .by_kernel = wall_ns >= 0};
    if (arrival.by_kernel) {
        int64_t stamp_us = (wall_ns - loop->wall_offset_ns) / NS_PER_US - loop->origin_us;
        arrival.at_us = TT_MIN(TT_MAX(stamp_us, history->floor_us), now_us);
    }
    /* Whatever waited at the tick before last was read by the poll that followed it. */
    int64_t unwatched_since_us = TT_MAX(loop->earlier_tick_us, history->floor_us);
    arrival.was_away = now_us - unwatched_since_us > AWAY_US;
    history->reads_since_count++;
    /* A fresh newest segment can hide an old one before it, so lateness on one socket casts doubt on the
     * next. */
    if (now_us - arrival.at_us > LATE_US) loop->behind_until_us = now_us + LATE_US;
    bool may_be_late = (arrival.by_kernel && was_kept_from(loop, history, now_us)) || arrival.was_away ||
                       now_us < loop->behind_until_us;
    if (may_be_late && !(is_one_piece && arrival.by_kernel))
        judge_late_read(&arrival, history, fd, now_us, unwatched_since_us);
    history->floor_us = arrival.at_us;
    return arrival;
}
