#include "os/clock.h"

#include <sys/timex.h>
#include <time.h>

#include "base/units.h"

enum { NS_PER_US = 1000, TIGHT_BRACKET_NS = 2000, MAX_OFFSET_TRIES = 8 };

static int64_t read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * TT_US_PER_S * NS_PER_US + now.tv_nsec;
}

int64_t tt_now_ns(void) {
    return read_ns(CLOCK_MONOTONIC);
}

int64_t tt_now_us(void) {
    return tt_now_ns() / NS_PER_US;
}

int64_t tt_wall_us(void) {
    return read_ns(CLOCK_REALTIME) / NS_PER_US;
}

int64_t tt_wall_offset_ns(void) {
    int64_t offset_ns = 0, tightest_ns = INT64_MAX;
    for (int i = 0; i < MAX_OFFSET_TRIES && tightest_ns > TIGHT_BRACKET_NS; i++) {
        int64_t before_ns = tt_now_ns(), wall_ns = read_ns(CLOCK_REALTIME);
        int64_t bracket_ns = tt_now_ns() - before_ns;
        if (bracket_ns >= tightest_ns) continue;
        tightest_ns = bracket_ns;
        offset_ns = wall_ns - before_ns - bracket_ns / 2;
    }
    return offset_ns;
}

int64_t tt_thread_cpu_us(void) {
    return read_ns(CLOCK_THREAD_CPUTIME_ID) / NS_PER_US;
}

int64_t tt_process_cpu_us(void) {
    return read_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_US;
}

void tt_sleep_us(int64_t us) {
    struct timespec pause = {(time_t)(us / TT_US_PER_S), (long)(us % TT_US_PER_S * NS_PER_US)};
    nanosleep(&pause, NULL);
}

int64_t tt_wall_error_us(void) {
    struct timex status = {0};
    int state = ntp_adjtime(&status);
    return state < 0 || state == TIME_ERROR ? TT_UNKNOWN : status.maxerror;
}
