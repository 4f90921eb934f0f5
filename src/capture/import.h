/* Turns a file of packets into a run. */
#pragma once

#include <stdio.h>

#include "interop/import.h"

enum { TT_MAX_CAPTURED_SERVERS = 256 };

/* Leaves the file at its start. */
bool tt_file_is_a_capture(FILE *file);
/* `port` is that of the only servers to follow, or 0 for all. Closes the file. */
bool tt_import_capture(tt_import *import, FILE *file, int port, tt_error *err);
