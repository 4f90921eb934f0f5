/* The file that holds a report page. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* Refuses the input's own name, and without `force` any file that exists but an earlier report. */
bool tt_may_write_page(const char *input, const char *path, bool force, tt_error *err);
bool tt_write_page(tt_span page, const char *path, bool force, tt_error *err);
