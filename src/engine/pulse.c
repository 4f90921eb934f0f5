#include "engine/pulse.h"

#include <stdio.h>

#include "analysis/figures.h"
#include "base/say.h"

static void raise_to(atomic_llong *most, int64_t value) {
    for (long long seen = *most; value > seen && !atomic_compare_exchange_weak(most, &seen, value);) continue;
}

static void add_event(tt_pulse *pulse, const tt_live_event *event) {
    if (atomic_exchange(&pulse->is_busy, true)) return;
    if (pulse->event_count == TT_LIVE_EVENTS)
        memmove(pulse->events, pulse->events + 1, --pulse->event_count * sizeof *event);
    pulse->events[pulse->event_count++] = *event;
    pulse->is_busy = false;
}

static void add_stall(tt_pulse *pulse, const tt_request *request, size_t index) {
    tt_live_event event = {request->chunks[index].at_us};
    snprintf(event.text, sizeof event.text, "%s before chunk %zu of request %lld",
             MS(tt_gap_ms(request, index)), index + 1, (long long)request->id);
    add_event(pulse, &event);
}

void tt_pulse_add_chunks(tt_pulse *pulse, const tt_request *request, size_t *told, int64_t now_us) {
    size_t count = request->chunk_count, worst = 0;
    if (request->warmup || !count) return;
    if (!*told) pulse->first_tokens[tt_bucket_of(request->chunks->at_us - request->due_us)]++;
    int64_t stall_from_us = pulse->stall_from_us, worst_us = 0;
    for (size_t i = TT_MAX(*told, 1); i < count; i++) {
        int64_t gap_us = tt_gap_us(request, i);
        if (gap_us < 0) continue;
        atomic_fetch_add_explicit(&pulse->gaps[tt_bucket_of(gap_us)], 1, memory_order_relaxed);
        if (stall_from_us && gap_us >= stall_from_us) pulse->stalls++;
        if (gap_us > worst_us) worst_us = gap_us, worst = i;
    }
    *told = count;
    /* When every stream stalls at once, only a few of them are worth the words. */
    if (stall_from_us && worst_us >= stall_from_us && worst_us > pulse->worst_gap_us)
        add_stall(pulse, request, worst);
    raise_to(&pulse->worst_gap_us, worst_us);
    if (now_us >= 0) raise_to(&pulse->silence_us, now_us - request->chunks[count - 1].at_us);
}

void tt_pulse_add_failure(tt_pulse *pulse, const tt_request *request) {
    tt_live_event event = {request->end_us, .is_error = true};
    int named = snprintf(event.text, sizeof event.text, "%s: ", tt_failure_names[request->error]);
    tt_span_copy(event.text + named, sizeof event.text - (size_t)named, tt_span_of(request->message));
    add_event(pulse, &event);
}

void tt_pulse_read_events(tt_pulse *pulse, tt_live *live) {
    if (atomic_exchange(&pulse->is_busy, true)) return;
    memcpy(live->events, pulse->events, sizeof live->events);
    live->event_count = pulse->event_count;
    pulse->is_busy = false;
}
