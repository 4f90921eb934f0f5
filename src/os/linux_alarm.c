#include "os/alarm.h"

#include <sys/timerfd.h>

#include "base/units.h"

int tt_alarm_open(void) {
    return timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
}

void tt_alarm_set(int fd, int64_t at_us) {
    struct itimerspec when = {
        .it_value = {(time_t)(at_us / TT_US_PER_S), (long)(at_us % TT_US_PER_S) * 1000}};
    timerfd_settime(fd, TFD_TIMER_ABSTIME, &when, NULL);
}
