/* Keeps callers' whole request bodies, where the user asked for that, in a file that only its owner can read.
 * No header is kept, and keys in a body are masked. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "traffic/call.h"

typedef struct tt_body_file tt_body_file;

/* Returns NULL on failure. `notes` is told if a write fails. */
tt_body_file *tt_body_file_open(const char *path, bool overwrite, const tt_notes *notes, tt_error *err);
/* Writes one line for a call that got output and still has its body. */
void tt_body_file_add(tt_body_file *file, const tt_observed_call *call);
/* Takes NULL. */
void tt_body_file_close(tt_body_file *file);
