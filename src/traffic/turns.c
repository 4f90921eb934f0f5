#include "traffic/turns.h"

#include <stdlib.h>

enum { SETS = 2048, WAYS = 8, SLOTS = SETS * WAYS, MARK_CALL_BITS = 20, KEPT_STARTS = 8 };

typedef struct tt_open_turn {
    uint64_t key;
    int64_t session, step, branch, open, last_us, calls;
    bool has_published;
    int64_t starts_us[KEPT_STARTS]; /* of the newest calls, by their number; 0 once a call has been moved */
    int64_t ended_us;               /* the latest end of a call */
    int64_t moved_branches;         /* by how much those last moved to a step of their own were renumbered */
} open_turn;

static bool is_stiller(const open_turn *turn, const open_turn *other) {
    return !turn->open != !other->open ? !turn->open : turn->last_us < other->last_us;
}

/* The key's own slot, or else the one that has been still the longest. A call in flight is not still. */
static open_turn *slot_for(tt_turns *turns, uint64_t key) {
    if (!turns->slots) {
        turns->slots = tt_alloc(SLOTS, sizeof *turns->slots);
        turns->newest = tt_alloc(SLOTS, sizeof *turns->newest);
    }
    open_turn *set = &turns->slots[(key >> 1) % SETS * WAYS], *stillest = set;
    for (open_turn *turn = set; turn < set + WAYS; turn++) {
        if (turn->key == key) return turn;
        if (is_stiller(turn, stillest)) stillest = turn;
    }
    return stillest;
}

tt_turn_mark tt_turns_begin(tt_turns *turns, uint64_t key, bool is_trace, tt_request *request) {
    open_turn *turn = slot_for(turns, key);
    bool is_over =
        !is_trace && !turn->open && turn->has_published && request->due_us - turn->last_us >= turns->gap_us;
    if (turn->key != key || is_over) {
        *turn = (open_turn){key, turns->count++};
    } else if (turn->open) {
        request->branch = ++turn->branch;
    } else {
        turn->step++;
        turn->branch = 0;
    }
    turn->open++;
    turn->starts_us[turn->calls % KEPT_STARTS] = request->due_us;
    turn->last_us = request->due_us;
    request->session = turn->session;
    request->turn = 0;
    request->step = turn->step;
    tt_turn_mark mark = {&turns->newest[turn->session % SLOTS],
                         turn->session << MARK_CALL_BITS | turn->calls++ % (1 << MARK_CALL_BITS)};
    *mark.newest = mark.own;
    return mark;
}

bool tt_turn_went_on(tt_turn_mark mark) {
    int64_t newest = *mark.newest;
    return newest != mark.own && newest >> MARK_CALL_BITS == mark.own >> MARK_CALL_BITS;
}

static bool calls_a_tool(const tt_request *request) {
    for (size_t i = 0; i < request->chunk_count; i++)
        if (request->chunks[i].kind == TT_CHUNK_TOOL) return true;
    return tt_span_has_nocase(tt_span_of(request->finish), "tool");
}

/* Where all open calls began after all others had ended, they only passed for branches. */
static void move_later_calls_on(open_turn *turn) {
    if (!turn->open || turn->open > KEPT_STARTS) return;
    for (int64_t call = turn->calls - turn->open; call < turn->calls; call++)
        if (turn->starts_us[call % KEPT_STARTS] <= turn->ended_us) return;
    memset(turn->starts_us, 0, sizeof turn->starts_us);
    turn->step++;
    turn->moved_branches = turn->branch + 1 - turn->open;
    turn->branch = turn->open - 1;
}

void tt_turns_end(tt_turns *turns, uint64_t key, tt_request *request) {
    request->publishes = !calls_a_tool(request);
    open_turn *turn = slot_for(turns, key);
    if (turn->key != key || turn->session != request->session) return;
    if (request->step != turn->step) request->branch -= turn->moved_branches;
    if (request->branch <= 0) request->branch = TT_UNKNOWN; /* a step's first call has none */
    request->step = turn->step;
    turn->open--;
    turn->ended_us = TT_MAX(turn->ended_us, request->end_us);
    move_later_calls_on(turn);
    turn->last_us = request->end_us;
    turn->has_published = request->publishes;
}

void tt_turns_correct(tt_turns *turns, uint64_t key, tt_request *request) {
    request->publishes = !calls_a_tool(request);
    open_turn *turn = slot_for(turns, key);
    if (turn->key == key && turn->session == request->session && turn->last_us == request->end_us)
        turn->has_published = request->publishes;
}

void tt_turns_free(tt_turns *turns) {
    free(turns->slots);
    free(turns->newest);
    turns->slots = NULL;
}
