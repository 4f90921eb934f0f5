/* Prints a run's summary or its causes. Colour only on a terminal, and not against NO_COLOR. */
#pragma once

#include "analysis/diagnosis.h"
#include "render/screen.h"

tt_screen tt_stdout_screen(void);
/* Writes it to standard output, and frees it. */
void tt_screen_print(tt_screen *screen);

/* The exit code that a run's requests call for, whatever the verdict. */
tt_exit tt_requests_exit(const tt_run *run, const tt_summary *summaries, int64_t max_errors);
/* A sweep or a tuning, whose summary is its result, and needs every request at hand. */
bool tt_run_is_experiment(const tt_run *run);
/* Returns the exit code that the run's requests call for, when `max_errors` may fail. */
tt_exit tt_print_summary(const tt_run *run, const tt_summary *folded, const char *path, bool as_json,
                         int64_t max_errors);
/* `is_new` where the command has just written the run file. */
void tt_print_why(const tt_diagnosis *diagnosis, const char *path, bool is_new, bool as_json);
