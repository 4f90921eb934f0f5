/* Ctrl-C and SIGTERM between measurements. While one runs, its engine hears them instead. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From now on the first only sets a flag, and a second ends the process. */
void tt_catch_interrupts(void);
bool tt_was_interrupted(void);
/* False if it was cut short. */
bool tt_sleep_unless_interrupted(int64_t us);
