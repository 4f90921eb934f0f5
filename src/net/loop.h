/* The event loop and its clock. It turns kernel stamps into run time, and knows when it ran late. */
#pragma once

#include <event2/event.h>
#include <pthread.h>

#include "base/error.h"
#include "os/run_queue.h"
#include "os/socket.h"
#include "wire/reply.h"

/* Rings once, to the microsecond. */
typedef struct {
    struct event *event;
    int fd;
    int64_t at_us; /* 0 where it is not set */
} tt_loop_alarm;

typedef struct {
    struct event_base *base;
    int64_t origin_us; /* the monotonic time that is 0 on the run's clock */
    int64_t clock_steps;
    /* Called every 20 ms, except just after an absence, when unread bytes may still be waiting. */
    void (*on_tick)(void *context);
    void (*on_wake)(void *context);
    void *tick_context; /* of both */

    struct event *soon;
    tt_loop_alarm tick, alarm;
    int64_t wall_offset_ns, last_tick_us, earlier_tick_us, behind_until_us, absent_us;
    int64_t awake_us; /* at the last look for a delay */
    int64_t last_read_us;
    tt_run_queue queued;       /* at the last pause in reading */
    int64_t kept_off_until_us; /* when that pause ended, if it was no sleep */
    int run_queue_fd;
    pthread_t reader;
    bool skipped_tick;
    int stamping_fd;
} tt_loop;

/* Free it whatever the result. It must not move afterwards. */
bool tt_loop_init(tt_loop *loop, int64_t origin_us, tt_error *err);
void tt_loop_free(tt_loop *loop);
int64_t tt_loop_now_us(const tt_loop *loop);
/* For how long, in all, the loop was frozen or starved. Some of each absence is not counted, so that even a
 * loop that is always behind sees time pass. */
int64_t tt_loop_absent_us(const tt_loop *loop, int64_t now_us);
/* A clock for timeouts, which stands still in those absences. */
static inline int64_t tt_loop_attended_us(const tt_loop *loop, int64_t now_us) {
    return now_us - tt_loop_absent_us(loop, now_us);
}
/* Calls `on_wake` after the next poll. */
void tt_loop_wake_soon(const tt_loop *loop);
/* Calls it at this time of the run's clock, to the microsecond, instead of at the time last given. */
void tt_loop_wake_at(tt_loop *loop, int64_t at_us);
/* A bare loop with these EVENT_BASE_FLAGs, or NULL. */
struct event_base *tt_event_base_new(int flags, tt_error *err);
struct timeval tt_timeval_of(int64_t us);

/* One connection's reads, from {0} when it opens. */
typedef struct {
    int64_t floor_us;        /* nothing to come can be older: the last send or arrival */
    tt_socket_stats counted; /* at the last count */
    int64_t reads_since_count;
} tt_read_history;

/* Call it for each read of a socket that streams share. Its newest segment is nearly always fresh, so its
 * stamp cannot show that we came late; the time for which the thread has run or waited for a core since can.
 */
void tt_loop_look_for_delay(tt_loop *loop);
/* Call before a request's first byte is written. */
void tt_loop_begin_reads(tt_read_history *history, int fd);
/* The arrival of one read from `fd`, whose stamp is `wall_ns` or TT_UNKNOWN. Bytes that are known to have
 * come in one piece have their own stamp, however late we are. */
tt_arrival tt_loop_arrival(tt_loop *loop, tt_read_history *history, int fd, int64_t wall_ns,
                           bool is_one_piece);
