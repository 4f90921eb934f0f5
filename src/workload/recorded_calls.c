#include "workload/recorded_calls.h"

#include <stdlib.h>

#include "base/say.h"
#include "base/units.h"
#include "workload/lineage.h"
#include "workload/prompts.h"

/* A prompt that another goes on from is shared up to its end, but for the last steps, whose hashes a busy
 * recorder may have forgotten; or, by a cache's count, but for its last block. */
enum { END_SLACK_BYTES = 3 * TT_LINEAGE_STEP_BYTES, END_SLACK_TOKENS = 16, CALLS_SEARCHED = 256 };

/* Tokens are taken to be spread evenly over the bytes that each call added. */
static void share_bytes(const tt_recorded_calls *calls, tt_call_facts *facts) {
    const tt_recorded_call *base = &calls->items[facts->base];
    while (base->base >= 0 && facts->shared_bytes <= base->shared_bytes) base = &calls->items[base->base];
    facts->base = base - calls->items;
    facts->shared_bytes = TT_MIN(facts->shared_bytes, base->prompt_bytes);
    if (base->prompt_bytes - facts->shared_bytes <
        TT_MIN(END_SLACK_BYTES + base->prompt_bytes / 256, facts->shared_bytes / 2))
        facts->shared_bytes = base->prompt_bytes;
    facts->shared_tokens = base->shared_tokens + (facts->shared_bytes - base->shared_bytes) *
                                                     (base->prompt_tokens - base->shared_tokens) /
                                                     TT_MAX(base->prompt_bytes - base->shared_bytes, 1);
}

static void guess_base(tt_recorded_calls *calls, tt_call_facts *facts, int64_t latest_of_session) {
    facts->base = latest_of_session;
    facts->shares_exactly = latest_of_session < 0;
    for (size_t back = 1; facts->base < 0 && back <= TT_MIN(calls->count, CALLS_SEARCHED); back++) {
        const tt_recorded_call *call = &calls->items[calls->count - back];
        if (call->prompt_tokens + call->answer_tokens >= facts->shared_tokens)
            facts->base = call - calls->items;
    }
    if (facts->base < 0) return;
    calls->guessed++;
    int64_t whole = calls->items[facts->base].prompt_tokens;
    if (!facts->shares_exactly && facts->shared_tokens + END_SLACK_TOKENS > whole)
        facts->shared_tokens = whole;
}

static void take_start(const tt_recorded_calls *calls, const tt_call_facts *facts, tt_recorded_call *call) {
    const tt_recorded_call *base = &calls->items[facts->base];
    int64_t shared = TT_MIN(facts->shared_tokens, TT_MIN(base->prompt_tokens, call->prompt_tokens));
    /* An answer is shared whole or not at all. */
    while (base->base >= 0 && (shared <= base->shared_tokens + base->echoed_tokens / 2 ||
                               call->prompt_tokens <= base->shared_tokens + base->echoed_tokens)) {
        shared = TT_MIN(shared, base->shared_tokens);
        base = &calls->items[base->base];
    }
    call->base = (int32_t)(base - calls->items);
    call->shared_tokens = (int32_t)TT_MAX(shared, base->shared_tokens + base->echoed_tokens);
    call->shared_bytes = (int32_t)TT_MAX(facts->shared_bytes, 0);
    /* A prompt that holds all of an ended call's, and has grown by about its answer, goes on from that call.
     */
    int32_t room = call->prompt_tokens - base->prompt_tokens - TT_EXCHANGE_TEMPLATE_TOKENS / 2;
    if (!facts->shares_exactly && shared == base->prompt_tokens && base->end_us <= call->due_us &&
        room > base->visible_tokens / 2)
        call->echoed_tokens = TT_MIN(base->visible_tokens, room);
}

/* A conversation is one visit, though its turns were recorded as sessions of their own, or as none. */
static void choose_visit(tt_recorded_calls *calls, tt_recorded_call *call, int64_t latest_of_session) {
    tt_recorded_call *continued = call->echoed_tokens ? &calls->items[call->base] : NULL;
    call->visit = latest_of_session >= 0               ? calls->items[latest_of_session].visit
                  : continued && !continued->is_echoed ? continued->visit
                                                       : (int32_t)calls->visit_count++;
    if (continued) continued->is_echoed = true;
    if (call->base < 0 || calls->items[call->base].visit == call->visit) return;
    call->is_borrowed = true;
    for (int32_t at = call->base; at >= 0 && !calls->items[at].is_borrowed; at = calls->items[at].base)
        calls->items[at].is_borrowed = true;
}

bool tt_recorded_calls_add(tt_recorded_calls *calls, tt_call_facts facts, const char *name, tt_error *err) {
    if (!tt_can_be_sent(&facts)) {
        calls->skipped++;
        return true;
    }
    if (calls->count == TT_MAX_RECORDED_CALLS)
        return tt_fail(err, "use a part of it", "%s is over the limit of %s calls", name,
                       COUNT(TT_MAX_RECORDED_CALLS));
    if (TT_MAX(facts.prompt_tokens, facts.answer_tokens) > TT_MAX_PROMPT_TOKENS ||
        facts.prompt_bytes > INT32_MAX)
        return tt_fail(err, "remove that call from a copy of it",
                       "%s has a prompt or an answer over the limit of %s tokens", name,
                       COUNT(TT_MAX_PROMPT_TOKENS));
    tt_recorded_call call = {.due_us = facts.due_us,
                             .end_us = TT_MAX(facts.end_us, facts.due_us),
                             .prompt_tokens = (int32_t)facts.prompt_tokens,
                             .answer_tokens = (int32_t)facts.answer_tokens,
                             .visible_tokens =
                                 (int32_t)TT_MAX(facts.answer_tokens - TT_MAX(facts.reasoning_tokens, 0), 1),
                             .base = TT_NO_CALL,
                             .prompt_bytes = (int32_t)TT_MAX(facts.prompt_bytes, 0),
                             .sub_agent = facts.sub_agent,
                             .publishes = facts.publishes && !facts.sub_agent};
    int64_t latest = facts.session ? tt_id_map_get(&calls->latest_of_session, facts.session) : TT_NO_CALL;
    if (facts.base >= 0 && facts.shared_bytes > 0) share_bytes(calls, &facts);
    if (facts.base < 0 && facts.shared_tokens > 0) guess_base(calls, &facts, latest);
    if (facts.base >= 0 && facts.shared_tokens > 0) take_start(calls, &facts, &call);
    choose_visit(calls, &call, latest);
    if (facts.session) tt_id_map_put(&calls->latest_of_session, facts.session, (int64_t)calls->count);
    calls->items = tt_grow(calls->items, &calls->capacity, calls->count + 1, sizeof call);
    calls->items[calls->count++] = call;
    calls->shares_prefixes |= call.base >= 0;
    calls->most_answer_tokens = TT_MAX(calls->most_answer_tokens, call.answer_tokens);
    return true;
}

void tt_recorded_calls_free(tt_recorded_calls *calls) {
    free(calls->items);
    free(calls->order);
    free(calls->visit_starts);
    free(calls->awaited);
    tt_buf_free(&calls->notes);
    tt_id_map_free(&calls->latest_of_session);
    *calls = (tt_recorded_calls){0};
}
