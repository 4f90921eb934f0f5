/* Temporary files in TMPDIR. They have no name, so nothing is left behind however the program ends. */
#pragma once

#include "base/error.h"

/* Returns -1, with errno set, on failure. */
int tt_open_temporary(void);
/* Fails, with the reason that errno gives. */
bool tt_fail_to_keep_temporary(tt_error *err);
