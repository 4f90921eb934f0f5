/* The run file: JSON Lines, described in docs/run-file.md. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "record/run.h"

enum { TT_RUN_FORMAT = 1, TT_MAX_PROTOCOLS = 10000 };
#define TT_MAX_RUN_LINE_BYTES (512 * TT_MIB)

/* Each appends one whole line. */
void tt_encode_header(const tt_header *header, tt_buf *out);
void tt_encode_protocol(const tt_protocol *protocol, tt_buf *out);
void tt_encode_server(const tt_protocol *protocol, tt_buf *out);
void tt_encode_request(const tt_request *request, tt_buf *out);
void tt_encode_sample(const tt_sample *sample, tt_buf *out);
void tt_encode_watched(const tt_watched *watched, tt_buf *out);
void tt_encode_end(const tt_end *end, tt_buf *out);

/* Fills a blank run, which the caller frees whatever the result. A last line that was cut short is
 * left out; damage anywhere else is an error, since the figures would be wrong in silence. */
bool tt_run_read(FILE *file, const char *name, tt_run *run, tt_error *err);
bool tt_run_load(const char *path, tt_run *run, tt_error *err);
