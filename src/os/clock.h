/* The clocks. Every stored time is monotonic; the wall clock only anchors a run and converts stamps. */
#pragma once

#include <stdint.h>

int64_t tt_now_ns(void);
int64_t tt_now_us(void);
int64_t tt_wall_us(void);
/* Wall time less monotonic time, read so that a preemption cannot bend it. It moves only by a step. */
int64_t tt_wall_offset_ns(void);
/* The most by which the wall clock is off, by the time service's account; TT_UNKNOWN where none keeps it. */
int64_t tt_wall_error_us(void);
int64_t tt_thread_cpu_us(void);
int64_t tt_process_cpu_us(void);
void tt_sleep_us(int64_t us);
