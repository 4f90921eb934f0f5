/* The run file: JSON Lines, described in docs/run-file.md. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "record/run.h"

enum { TT_RUN_FORMAT = 1, TT_MAX_PROTOCOLS = 10000, TT_MAX_SOURCES = 10000 };
#define TT_MAX_RUN_LINE_BYTES (512 * TT_MIB)
/* Of requests, in memory. A larger run is summarised from its file, line by line. */
#define TT_MAX_KEPT_BYTES (16 * TT_MIB)

/* Each appends one whole line. */
void tt_encode_header(const tt_header *header, tt_buf *out);
void tt_encode_protocol(const tt_protocol *protocol, tt_buf *out);
/* All of a protocol again, where the run has since changed or learnt a part of it. */
void tt_encode_amendment(const tt_protocol *protocol, tt_buf *out);
void tt_encode_server(const tt_protocol *protocol, tt_buf *out);
void tt_encode_request(const tt_request *request, tt_buf *out);
void tt_encode_source(const tt_source *source, tt_buf *out);
void tt_encode_sample(int64_t source, const tt_sample *sample, tt_buf *out);
void tt_encode_watched(int64_t source, const tt_watched *watched, tt_buf *out);
void tt_encode_end(const tt_end *end, tt_buf *out);

/* Fills a blank run, which the caller frees whatever the result. A last line that was cut short is
 * left out; damage anywhere else is an error, since the figures would be wrong in silence. */
bool tt_run_read(FILE *file, const char *name, tt_run *run, tt_error *err);
bool tt_run_load(const char *path, tt_run *run, tt_error *err);

/* The same, a request at a time, for a caller that drops them as it goes. */
typedef struct tt_run_reader tt_run_reader;
/* Returns NULL on failure. */
tt_run_reader *tt_run_reader_open(const char *path, tt_error *err);
/* Reads on until it has added a request to the run. False at the file's end, or on a fault. */
bool tt_run_reader_next(tt_run_reader *reader, tt_run *run, tt_error *err);
/* Lets it pass, unread, over requests that were not open in that stretch, and samples far from it. It may
 * stop at one that fell due after `last_us`. */
void tt_run_reader_narrow(tt_run_reader *reader, int64_t from_us, int64_t to_us, int64_t last_us);
/* Samples then go to `take`, and not to their sources. A NULL `take` passes over them. */
typedef void tt_sample_taker(void *context, const tt_source *source, const tt_sample *sample);
void tt_run_reader_divert_samples(tt_run_reader *reader, tt_sample_taker *take, void *context);
/* Whether its only fault is that the file, which has a header, ends before any protocol. */
bool tt_run_reader_found_no_protocol(const tt_run_reader *reader);
/* Whether it met no fault. Takes NULL, which is one. */
bool tt_run_reader_close(tt_run_reader *reader);
