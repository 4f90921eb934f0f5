#include "analysis/briefs.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/reading.h"

enum { MOST_NUMBER_BYTES = 10, MORE = 0x80 };

struct tt_arrival {
    const tt_request *request;
    uint32_t place;
};

/* An answer that ends while it still reasons never showed its reader anything. */
static double visible_ms(const tt_request *request) {
    double ms = tt_first_visible_ms(request);
    bool only_reasoned = isnan(ms) && request->chunk_count &&
                         request->chunks[request->chunk_count - 1].kind == TT_CHUNK_REASONING;
    return only_reasoned ? INFINITY : ms;
}

tt_brief tt_brief_of(const tt_request *request) {
    return (tt_brief){.round = request->round,
                      .session = request->session,
                      .index = request->index,
                      .due_us = request->due_us,
                      .end_us = request->end_us,
                      .prompt_tokens = request->prompt_tokens,
                      .output_tokens = tt_output_tokens(request),
                      .answer_hash = request->answer_hash,
                      .ttft_ms = tt_ttft_ms(request),
                      .tpot_ms = tt_tpot_ms(request),
                      .ttlt_ms = tt_ttlt_ms(request),
                      .visible_ms = visible_ms(request),
                      .silence_ms = tt_last_silence_ms(request),
                      .outcome = (uint8_t)request->outcome,
                      .validity = (uint8_t)request->validity,
                      .opens_session = request->step <= 0 && request->branch <= 0,
                      .was_cut_off = request->slow_client_us >= 0 || request->missed_packets};
}

/* Seven bits a byte, the lowest first. */
static char *put_number(char *at, uint64_t value) {
    for (; value >= MORE; value >>= 7) *at++ = (char)(value | MORE);
    *at++ = (char)value;
    return at;
}

static uint64_t take_number(const unsigned char **at) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned byte = *(*at)++;
        value |= (uint64_t)(byte % MORE) << shift;
        if (byte < MORE) return value;
    }
}

/* A record is the request's place, then one more than each gap in microseconds, then 0. */
static uint32_t store_gaps(tt_briefs *briefs, const tt_request *request, uint32_t place) {
    tt_buf_reserve(&briefs->scratch, (request->chunk_count + 2) * MOST_NUMBER_BYTES);
    char *start = briefs->scratch.ptr, *at = put_number(start, place);
    uint32_t count = 0;
    for (size_t i = 1; i < request->chunk_count; i++) {
        int64_t us = tt_gap_us(request, i);
        if (us >= 0) at = put_number(at, (uint64_t)us + 1), count++;
    }
    if (count) tt_tape_add(&briefs->gaps, (tt_span){start, (size_t)(put_number(at, 0) - start)});
    return count;
}

static void store_row(tt_briefs *briefs, const tt_brief *brief) {
    tt_tape_add(&briefs->rows, (tt_span){(const char *)brief, sizeof *brief});
}

tt_briefs *tt_briefs_begin(tt_tape_file *file, tt_deadlines deadlines) {
    tt_briefs *briefs = tt_alloc(1, sizeof *briefs);
    briefs->rows.file = briefs->gaps.file = file;
    briefs->deadlines = deadlines;
    return briefs;
}

void tt_briefs_add(tt_briefs *briefs, const tt_request *request) {
    if (request->warmup) return;
    tt_brief brief = tt_brief_of(request);
    brief.place = (uint32_t)briefs->count++;
    if (request->outcome == TT_OUTCOME_OK) brief.gaps = store_gaps(briefs, request, brief.place);
    store_row(briefs, &brief);
    if (request->outcome != TT_OUTCOME_OK || !(briefs->deadlines.pace_ms > 0)) return;
    briefs->fluidity += tt_fluidity(request, briefs->deadlines.first_ms, briefs->deadlines.pace_ms);
    tt_samples_add(&briefs->buffers_ms, tt_buffer_ms(request));
}

#define ORDER_BY(member)                                                                                     \
    if (a->member != b->member) return a->member < b->member ? -1 : 1

static int briefs_by_arrival(const void *left, const void *right) {
    const tt_brief *a = left, *b = right;
    ORDER_BY(round);
    ORDER_BY(session);
    ORDER_BY(due_us);
    ORDER_BY(place);
    return 0;
}

static int requests_by_arrival(const void *left, const void *right) {
    const struct tt_arrival *a = left, *b = right;
    ORDER_BY(request->round);
    ORDER_BY(request->session);
    ORDER_BY(request->due_us);
    ORDER_BY(place);
    return 0;
}

void tt_briefs_finish(tt_briefs *briefs) {
    briefs->buffer_ms = tt_distribution_take(&briefs->buffers_ms);
    tt_brief *rows = tt_alloc(briefs->count, sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; tt_tape_read(&briefs->rows, i, &briefs->scratch); i++) {
        memcpy(rows + count, briefs->scratch.ptr, briefs->scratch.len);
        count += briefs->scratch.len / sizeof *rows;
    }
    qsort(rows, count, sizeof *rows, briefs_by_arrival);
    tt_tape_free(&briefs->rows);
    for (size_t i = 0; i < count; i++) store_row(briefs, &rows[i]);
    free(rows);
    tt_buf_free(&briefs->scratch);
}

void tt_briefs_free(tt_briefs *briefs) {
    if (!briefs) return;
    tt_tape_free(&briefs->rows);
    tt_tape_free(&briefs->gaps);
    tt_time_tally_free(&briefs->gap_times);
    free(briefs);
}

tt_brief_walk tt_walk_briefs(const tt_summary *summary) {
    if (summary->briefs) return (tt_brief_walk){summary, .count = summary->briefs->count};
    tt_brief_walk walk = {summary, .order = tt_alloc(summary->all.count, sizeof *walk.order)};
    for (size_t i = 0; i < summary->all.count; i++) {
        if (summary->all.items[i]->warmup) continue;
        walk.order[walk.count] = (struct tt_arrival){summary->all.items[i], (uint32_t)walk.count};
        walk.count++;
    }
    qsort(walk.order, walk.count, sizeof *walk.order, requests_by_arrival);
    return walk;
}

static bool take_stored(tt_brief_walk *walk) {
    if (walk->offset == walk->block.len) {
        walk->offset = 0;
        if (!tt_tape_read(&walk->summary->briefs->rows, walk->next_block++, &walk->block)) return false;
    }
    memcpy(&walk->brief, walk->block.ptr + walk->offset, sizeof walk->brief);
    walk->offset += sizeof walk->brief;
    return true;
}

bool tt_next_brief(tt_brief_walk *walk) {
    if (walk->taken == walk->count || (!walk->order && !take_stored(walk))) {
        free(walk->order);
        tt_buf_free(&walk->block);
        return false;
    }
    if (walk->order) {
        walk->request = walk->order[walk->taken].request;
        walk->brief = tt_brief_of(walk->request);
        walk->brief.place = walk->order[walk->taken].place;
    }
    walk->taken++;
    return true;
}

static void visit_stored(const tt_briefs *briefs, tt_values_visitor *visitor, void *context) {
    tt_buf block = {0};
    tt_samples ms = {0};
    for (size_t i = 0; tt_tape_read(&briefs->gaps, i, &block); i++) {
        ms.values = tt_grow(ms.values, &ms.capacity, block.len, sizeof *ms.values);
        for (const unsigned char *at = (unsigned char *)block.ptr, *end = at + block.len; at < end;) {
            size_t place = take_number(&at), count = 0;
            for (uint64_t stored = 0; (stored = take_number(&at));)
                ms.values[count++] = tt_ms((int64_t)stored - 1);
            visitor(context, place, ms.values, count);
        }
    }
    tt_samples_free(&ms);
    tt_buf_free(&block);
}

void tt_visit_gaps(const tt_summary *summary, tt_values_visitor *visitor, void *context) {
    if (summary->briefs) visit_stored(summary->briefs, visitor, context);
    tt_samples ms = {0};
    for (size_t i = 0, place = 0; i < summary->all.count; place += !summary->all.items[i++]->warmup) {
        const tt_request *request = summary->all.items[i];
        ms.count = 0;
        for (size_t at = 1; tt_request_is_measured(request) && at < request->chunk_count; at++)
            tt_samples_add(&ms, tt_gap_ms(request, at));
        if (ms.count) visitor(context, place, ms.values, ms.count);
    }
    tt_samples_free(&ms);
}
