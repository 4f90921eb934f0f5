/* A timer as a file, where the event loop's own timers have only millisecond steps. */
#pragma once

#include <stdint.h>

/* Returns a file that turns readable at the time last set, or -1 where the loop's timers are exact. */
int tt_alarm_open(void);
/* `at_us` is monotonic. Setting it, to 0 for never, also clears a ring. */
void tt_alarm_set(int fd, int64_t at_us);
