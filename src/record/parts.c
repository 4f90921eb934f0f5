#include "record/parts.h"

#include <stdlib.h>

#include "base/file.h"

/* The proxy numbers its calls as they end, and may file them a little out of that order. */
enum { MOST_FIRST_ID = 16 };

tt_part tt_part_at(const char *path) {
    tt_part part = {path, tt_is_regular_file(path), .first_id = TT_UNKNOWN, .first_due_us = TT_UNKNOWN};
    tt_run run = tt_run_blank();
    tt_run_reader *reader = part.is_file ? tt_run_reader_open(path, &(tt_error){0}) : NULL;
    if (reader) tt_run_reader_divert_samples(reader, NULL, NULL);
    bool has_request = reader && tt_run_reader_next(reader, &run, &(tt_error){0});
    part.is_unused = reader && tt_run_reader_found_no_protocol(reader);
    tt_run_reader_close(reader);
    part.started_unix_us = run.header.started_unix_us;
    part.started_monotonic_us = run.header.started_monotonic_us;
    part.has_protocols = run.protocol_count > 0;
    part.is_traffic = part.has_protocols && tt_protocol_is_observed(run.protocols);
    part.may_be_rotated = part.is_traffic && run.protocols->kind != TT_SEEN_BY_LIBRARY;
    part.opened_us = has_request ? run.requests->end_us : run.end.at_us >= 0 ? run.end.at_us : INT64_MAX;
    if (has_request) part.first_id = run.requests->id, part.first_due_us = run.requests->due_us;
    tt_run_free(&run);
    return part;
}

bool tt_are_of_one_recording(const tt_part *a, const tt_part *b) {
    return a->may_be_rotated && b->may_be_rotated && a->started_unix_us > 0 &&
           a->started_unix_us == b->started_unix_us && a->started_monotonic_us == b->started_monotonic_us;
}

bool tt_parts_overlap(const tt_part *a, const tt_part *b) {
    return a->started_unix_us == b->started_unix_us && a->started_monotonic_us == b->started_monotonic_us &&
           a->first_id >= 0 && a->first_id == b->first_id;
}

tt_parts tt_parts_blank(void) {
    return (tt_parts){.from_us = INT64_MIN, .to_us = INT64_MAX, .longest_us = TT_UNKNOWN};
}

static bool is_older(const tt_part *a, const tt_part *b) {
    if (a->started_unix_us != b->started_unix_us) return a->started_unix_us < b->started_unix_us;
    return a->opened_us < b->opened_us;
}

void tt_parts_add(tt_parts *parts, tt_part part) {
    size_t at = parts->count++;
    parts->items = tt_grow(parts->items, &parts->capacity, parts->count, sizeof part);
    for (; at && is_older(&part, &parts->items[at - 1]); at--) parts->items[at] = parts->items[at - 1];
    parts->items[at] = part;
}

void tt_parts_free(tt_parts *parts) {
    free(parts->items);
    *parts = tt_parts_blank();
}

int64_t tt_part_shift_us(const tt_parts *parts, const tt_part *part) {
    return part->started_unix_us - parts->items->started_unix_us;
}

int64_t tt_parts_start_us(const tt_parts *parts) {
    const tt_part *first = parts->items;
    return first->may_be_rotated && first->first_id > MOST_FIRST_ID ? TT_MAX(first->first_due_us, 0) : 0;
}
