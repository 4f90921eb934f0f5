/* Printing a run: the same for `run` and `show`. */
#pragma once

#include "base/error.h"
#include "record/run.h"
#include "render/screen.h"

/* Colour only on a terminal, and not against NO_COLOR. */
tt_screen tt_stdout_screen(void);
/* Writes it to standard output, and frees it. */
void tt_screen_print(tt_screen *screen);

/* Returns the exit code that the run's requests call for, when `max_errors` may fail. */
tt_exit tt_print_summary(const tt_run *run, const char *path, bool as_json, int64_t max_errors);
