/* Turns a file of packets into a run. */
#pragma once

#include "interop/import.h"

enum { TT_MAX_CAPTURED_SERVERS = 256 };

bool tt_file_is_a_capture(const char *path);
/* `port` is that of the only servers to follow, or 0 for all. */
bool tt_import_capture(tt_import *import, const char *path, int port, tt_error *err);
