/* kqueue waits to the nanosecond, so the loop's own timers do. */
#include "os/alarm.h"

int tt_alarm_open(void) {
    return -1;
}

void tt_alarm_set(int fd, int64_t at_us) {
    (void)fd, (void)at_us;
}
