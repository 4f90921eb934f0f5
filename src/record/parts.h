/* The files that are read as one run, and the stretch of them that is wanted. */
#pragma once

#include "record/run_file.h"

/* What the start of a run file says. */
typedef struct {
    const char *path; /* borrowed */
    bool is_file;     /* and no pipe, so it can be read again */
    bool has_protocols;
    bool is_unused;  /* it is sound, and ends before any protocol */
    bool is_traffic; /* that a proxy, a capture or the library saw */
    bool may_be_rotated;
    int64_t started_unix_us, started_monotonic_us; /* equal in the parts of one recording */
    int64_t first_id, first_due_us;                /* of its first request, or TT_UNKNOWN */
    int64_t opened_us;                             /* about when it was begun */
} tt_part;

typedef struct {
    tt_part *items; /* the oldest first */
    size_t count, capacity;
    /* The requests that fell due from the first to before the second, on the clock of the oldest part. */
    int64_t from_us, to_us;
    int64_t
        longest_us; /* of any request, or TT_UNKNOWN; with it, the reading may stop short of the end line */
} tt_parts;

/* It reads nothing of a pipe, and leaves any fault to the reader. */
tt_part tt_part_at(const char *path);
bool tt_are_of_one_recording(const tt_part *a, const tt_part *b);
/* Whether they are two copies of one stretch of a recording. */
bool tt_parts_overlap(const tt_part *a, const tt_part *b);

/* All of no part. */
tt_parts tt_parts_blank(void);
void tt_parts_add(tt_parts *parts, tt_part part);
void tt_parts_free(tt_parts *parts);
/* How far the part's clock is ahead of the oldest's. */
int64_t tt_part_shift_us(const tt_parts *parts, const tt_part *part);
/* 0, unless the oldest parts of the recording are gone. */
int64_t tt_parts_start_us(const tt_parts *parts);

static inline bool tt_parts_are_cut(const tt_parts *parts) {
    return parts->from_us > INT64_MIN || parts->to_us < INT64_MAX;
}
