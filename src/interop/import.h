/* Turns the result file of another benchmark into a run. What that tool did not record stays absent. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "record/run.h"

enum { TT_MAX_IMPORT_MIB = 512, TT_MAX_IMPORTED_REQUESTS = 2000000 };

typedef struct {
    const char *name; /* of the file, for messages */
    const char *tool; /* that wrote it, once that is known */
    tt_run run;
    tt_buf notes; /* what the file cannot tell, a line each */
} tt_import;

tt_import tt_import_blank(const char *name);
void tt_import_free(tt_import *import);
/* `companion` is AIPerf's summary, which holds the settings of its records; or empty. */
bool tt_import_parse(tt_import *import, tt_span bytes, tt_span companion, tt_error *err);
/* The file that holds the requests, given a result file, or AIPerf's folder or either of its two files. It
 * may stand in `beside`. Returns NULL on failure. */
const char *tt_import_source(const char *path, tt_buf *beside, tt_error *err);
/* `file` is that source, open. */
bool tt_import_read(tt_import *import, FILE *file, const char *source, tt_error *err);
