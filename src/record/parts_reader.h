/* Reads the parts of a recording, and those after each restart, as one run on one clock. */
#pragma once

#include "record/parts.h"

typedef enum { TT_ALL_SAMPLES, TT_THINNED_SAMPLES, TT_NO_SAMPLES } tt_kept_samples;

typedef struct {
    tt_kept_samples samples;
    /* Requests that were open in the wanted stretch come too, though they fell due before it. */
    bool takes_earlier;
} tt_parts_rules;

typedef struct tt_parts_reader tt_parts_reader;

/* `run` is blank, and the caller frees it whatever the result. */
tt_parts_reader *tt_parts_reader_open(const tt_parts *parts, tt_parts_rules rules, tt_run *run);
/* Reads on until it has added a request to the run. False at the end, or on a fault. */
bool tt_parts_reader_next(tt_parts_reader *reader, tt_error *err);
/* From now on. TT_NO_SAMPLES also drops those that the run holds. */
void tt_parts_reader_keep(tt_parts_reader *reader, tt_kept_samples samples);
/* Whether it met no fault. */
bool tt_parts_reader_close(tt_parts_reader *reader);

/* With every request and sample of the wanted stretch. */
bool tt_parts_load(const tt_parts *parts, tt_run *run, tt_error *err);
