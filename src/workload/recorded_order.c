/* Sorts recorded calls into visits, and works out from their times which call waited for which. */
#include "workload/recorded_calls.h"

#include <stdlib.h>

#include "base/agenda.h"
#include "base/random.h"
#include "base/units.h"

typedef struct {
    int64_t visit_us, due_us;
    int32_t visit, call;
} sort_key;

static int by_visit_and_time(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    if (a->visit_us != b->visit_us) return a->visit_us < b->visit_us ? -1 : 1;
    if (a->visit != b->visit) return a->visit - b->visit;
    if (a->due_us != b->due_us) return a->due_us < b->due_us ? -1 : 1;
    return a->call - b->call;
}

static void sort_into_visits(tt_recorded_calls *calls) {
    int64_t *starts_us = tt_alloc(calls->visit_count, sizeof *starts_us);
    for (size_t i = 0; i < calls->visit_count; i++) starts_us[i] = calls->lacks_arrivals ? 0 : INT64_MAX;
    for (const tt_recorded_call *call = calls->items; call < calls->items + calls->count; call++)
        starts_us[call->visit] = TT_MIN(starts_us[call->visit], call->due_us);
    sort_key *keys = tt_alloc(calls->count, sizeof *keys);
    for (size_t i = 0; i < calls->count; i++) {
        const tt_recorded_call *call = &calls->items[i];
        keys[i] = (sort_key){starts_us[call->visit], call->due_us, call->visit, (int32_t)i};
    }
    qsort(keys, calls->count, sizeof *keys, by_visit_and_time);
    calls->order = tt_alloc(calls->count, sizeof *calls->order);
    calls->visit_starts = tt_alloc(calls->visit_count + 1, sizeof *calls->visit_starts);
    for (int32_t i = 0, visit = 0; i < (int32_t)calls->count; i++) {
        if (i && keys[i].visit != keys[i - 1].visit) calls->visit_starts[++visit] = i;
        tt_recorded_call *call = &calls->items[keys[i].call];
        calls->order[i] = keys[i].call;
        call->visit = visit;
        call->place = i - calls->visit_starts[visit];
        call->due_us -= keys->visit_us;
        call->end_us -= keys->visit_us;
    }
    calls->visit_starts[calls->visit_count] = (int32_t)calls->count;
    free(keys);
    free(starts_us);
}

/* One visit, as its recording is walked through in time. */
typedef struct {
    tt_recorded_calls *calls;
    const int32_t *order;
    tt_agenda running;
    tt_id_map last_ended; /* by sub-agent */
    tt_id_map last_begun; /* by sub-agent, over the whole visit */
    tt_agenda loose;      /* ended calls that nothing goes on from, and nothing has yet waited for */
} walk;

static tt_recorded_call *call_at(const walk *self, int64_t place) {
    return &self->calls->items[self->order[place]];
}

/* Returns whether any call ended. */
static bool move_to(walk *self, int64_t now_us) {
    size_t before = self->running.count;
    while (self->running.count && self->running.items->at_us <= now_us) {
        tt_recorded_call *ended = tt_agenda_take(&self->running).what;
        tt_id_map_put(&self->last_ended, (uint64_t)ended->sub_agent, ended->place);
        bool is_loose = ended->sub_agent
                            ? tt_id_map_get(&self->last_begun, (uint64_t)ended->sub_agent) == ended->place
                            : !ended->is_echoed;
        if (is_loose) tt_agenda_add(&self->loose, ended->end_us, ended);
    }
    return self->running.count < before;
}

static void await(const walk *self, tt_recorded_call *call, int64_t place) {
    tt_recorded_calls *calls = self->calls;
    if (place < 0 || place >= call->place) return;
    calls->awaited =
        tt_grow(calls->awaited, &calls->awaited_capacity, calls->awaited_count + 1, sizeof(int32_t));
    calls->awaited[calls->awaited_count++] = (int32_t)place;
    call->awaited_count++;
}

/* A call waits for the one that it goes on from. The session's own agent also waits for the branches and the
 * sub-agents that had ended. */
static void choose_awaited(walk *self, tt_recorded_call *call, const tt_recorded_call *previous) {
    bool any_ended = move_to(self, call->due_us);
    const tt_recorded_call *base = call->echoed_tokens ? &self->calls->items[call->base] : NULL;
    if (previous && !any_ended && !call->sub_agent && !previous->sub_agent &&
        (!base || previous->base == call->base)) {
        call->first_awaited = previous->first_awaited, call->awaited_count = previous->awaited_count;
        return;
    }
    call->first_awaited = (int32_t)self->calls->awaited_count;
    int64_t before = base && base->visit == call->visit
                         ? base->place
                         : tt_id_map_get(&self->last_ended, (uint64_t)call->sub_agent);
    await(self, call, before < 0 ? tt_id_map_get(&self->last_ended, 0) : before);
    while (!call->sub_agent && self->loose.count) {
        const tt_recorded_call *loose = tt_agenda_take(&self->loose).what;
        if (loose->place != before) await(self, call, loose->place);
    }
}

static void choose_pause_and_step(const walk *self, tt_recorded_call *call, tt_recorded_call *previous) {
    int64_t free_us = call_at(self, 0)->due_us;
    call->step = previous ? previous->step : 0;
    for (int32_t i = 0; i < call->awaited_count; i++) {
        const tt_recorded_call *awaited = call_at(self, self->calls->awaited[call->first_awaited + i]);
        free_us = TT_MAX(free_us, awaited->end_us);
        call->step = TT_MAX(call->step, awaited->step + 1);
    }
    call->pause_us = TT_MAX(call->due_us - free_us, 0);
    if (!previous) return;
    bool is_sibling = call->step == previous->step;
    call->turn = previous->turn + (!is_sibling && previous->publishes);
    if (!is_sibling) return;
    call->branch = previous->branch + 1;
    call->has_siblings = previous->has_siblings = true;
}

static void link_visit(tt_recorded_calls *calls, size_t visit) {
    walk self = {calls, calls->order + calls->visit_starts[visit]};
    int64_t count = (int64_t)tt_visit_call_count(calls, visit);
    for (int64_t place = 0; place < count; place++)
        tt_id_map_put(&self.last_begun, (uint64_t)call_at(&self, place)->sub_agent, place);
    for (int64_t place = 0; place < count; place++) {
        tt_recorded_call *call = call_at(&self, place), *previous = place ? call_at(&self, place - 1) : NULL;
        choose_awaited(&self, call, previous);
        choose_pause_and_step(&self, call, previous);
        tt_agenda_add(&self.running, call->end_us, call);
    }
    tt_agenda_free(&self.running);
    tt_agenda_free(&self.loose);
    tt_id_map_free(&self.last_ended);
    tt_id_map_free(&self.last_begun);
}

void tt_recorded_calls_finish(tt_recorded_calls *calls) {
    calls->has_sessions = calls->visit_count < calls->count || calls->latest_of_session.count;
    tt_id_map_free(&calls->latest_of_session);
    sort_into_visits(calls);
    for (size_t visit = 0; visit < calls->visit_count; visit++) link_visit(calls, visit);
    for (const tt_recorded_call *call = calls->items; call < calls->items + calls->count; call++) {
        const int64_t parts[] = {call->due_us, call->pause_us,      call->prompt_tokens, call->answer_tokens,
                                 call->base,   call->shared_tokens, call->visit};
        for (size_t i = 0; i < TT_COUNT(parts); i++) calls->hash = tt_mix(calls->hash, parts[i]);
        calls->longest_pause_us = TT_MAX(calls->longest_pause_us, call->pause_us);
    }
}
