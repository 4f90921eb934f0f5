/* Prints a run's summary or its causes. Colour only on a terminal, and not against NO_COLOR. */
#pragma once

#include "analysis/long_run.h"
#include "base/words.h"
#include "render/screen.h"

tt_screen tt_stdout_screen(void);
/* Writes it to standard output, and frees it. */
void tt_screen_print(tt_screen *screen);

/* The exit code that a run's requests call for, whatever the verdict. */
tt_exit tt_requests_exit(const tt_run *run, const tt_summary *summaries, int64_t max_errors);
/* A sweep or a tuning, whose summary is its result, and needs every request at hand. */
bool tt_run_is_experiment(const tt_run *run);
/* Returns the exit code that the run's requests call for, when `max_errors` may fail. `path` may be NULL. */
tt_exit tt_print_summary(const tt_run *run, const tt_summary *folded, const char *path, bool as_json,
                         int64_t max_errors);
/* Of experiments, whose run file was just written. */
void tt_print_why(const tt_diagnosis *diagnosis, const char *path, bool as_json);
/* The diagnosis is of the long run's held run. */
void tt_print_long_why(const tt_long_run *run, const tt_diagnosis *diagnosis, const tt_words *operands,
                       bool as_json);
