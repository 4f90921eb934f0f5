/* Weka's agent traces: one object for each session, with its sub-agents inside. */
#include "workload/replay_file.h"

#include <math.h>

#include "base/random.h"
#include "workload/prompts.h"

enum { USUAL_BLOCK_TOKENS = 64 };
/* Starts are given in whole seconds, so a call can seem to begin before the one that it waited for has ended.
 */
static const double TIME_STEP_S = 1, MAX_SECONDS = 1e9;

typedef struct {
    tt_replay_reader *in;
    int64_t block_tokens;
    int32_t sub_agents;
} session;

static double number_at(tt_json object, const char *key) {
    return tt_json_number(tt_json_get(object, key));
}

static bool refuse(const session *self, const char *fault) {
    return tt_fail(self->in->err, "a Weka trace gives t, in, out and hash_ids for each of its requests",
                   "%s, in the session at line %zu: %s", self->in->name, self->in->line, fault);
}

/* Each block belongs to the first call that had it, after the same blocks. */
static void share_blocks(const session *self, tt_json ids, tt_call_facts *facts) {
    uint64_t hash = TT_HASH_START;
    int64_t tokens = 0;
    for (tt_json_walk walk = tt_json_enter(ids); tt_json_next(&walk) && tokens < facts->prompt_tokens;) {
        hash = tt_mix(tt_hash(hash, walk.value.raw), 0);
        tokens += self->block_tokens;
        int64_t owner = tt_id_map_get(&self->in->places, hash), own = (int64_t)self->in->calls->count;
        if (owner < 0) tt_id_map_put(&self->in->places, hash, own);
        if (owner >= 0 && owner != own) facts->base = owner, facts->shared_tokens = tokens;
    }
}

/* `next_s` is when the agent's next call starts, on the same clock; NAN for none. */
static bool add_call(const session *self, tt_json request, double origin_s, double next_s,
                     int32_t sub_agent) {
    enum { TIME, TOOK, IN, OUT, IDS, STOP, MODEL, KEYS };
    static const char *const keys[KEYS] = {"t", "api_time", "in", "out", "hash_ids", "stop", "model"};
    tt_json values[KEYS];
    tt_json_pick(request, keys, KEYS, values);
    double start_s = tt_json_number(values[TIME]), end_s = start_s + fmax(tt_json_number(values[TOOK]), 0);
    if (end_s > next_s && end_s < next_s + TIME_STEP_S) end_s = next_s;
    if (!(origin_s + start_s >= 0 && fabs(origin_s + end_s) < MAX_SECONDS &&
          origin_s + start_s < MAX_SECONDS))
        return refuse(self, "a request's time is missing or out of range");
    tt_call_facts facts = {.due_us = llround((origin_s + start_s) * 1e6),
                           .end_us = llround((origin_s + end_s) * 1e6),
                           .prompt_tokens = tt_json_count(values[IN]),
                           .answer_tokens = tt_json_count(values[OUT]),
                           .session = self->in->scope,
                           .sub_agent = sub_agent,
                           .publishes = !tt_json_equals(values[STOP], "tool_use"),
                           .base = TT_NO_CALL,
                           .shares_exactly = true};
    if (facts.prompt_tokens < 0 || facts.answer_tokens < 0)
        return refuse(self, "a request's token count is missing");
    if (tt_json_is_set(values[IDS]) && !tt_json_is_array(values[IDS]))
        return refuse(self, "hash_ids is not a list");
    /* A call that was broken off still filled the cache. */
    facts.answer_tokens = TT_MAX(facts.answer_tokens, 1);
    share_blocks(self, values[IDS], &facts);
    tt_replay_note_model(self->in, values[MODEL].raw);
    return tt_recorded_calls_add(self->in->calls, facts, self->in->name, self->in->err);
}

/* A sub-agent's requests count from the session's start, or from its own. In the second kind of file, its `t`
 * is mostly when it ended: `t` less its duration is then when the call that began it ended. */
static double origin_of_sub_agent(tt_json entry, double parent_end_s) {
    double at_s = number_at(entry, "t"), began_s = at_s - number_at(entry, "duration_ms") / 1e3;
    if (number_at(tt_json_first(tt_json_get(entry, "requests")), "t") >= at_s - TIME_STEP_S) return 0;
    return began_s >= parent_end_s - TIME_STEP_S ? fmax(began_s, parent_end_s) : at_s;
}

static bool add_agent(session *self, tt_json requests, double origin_s,
                      int32_t sub_agent) { // NOLINT(misc-no-recursion): the scanner bounds the depth
    double last_end_s = 0;
    tt_json_walk walk = tt_json_enter(requests);
    for (bool has_more = tt_json_next(&walk); has_more;) {
        tt_json entry = walk.value;
        has_more = tt_json_next(&walk);
        bool is_sub_agent = tt_json_equals(tt_json_get(entry, "type"), "subagent");
        if (is_sub_agent
                ? !add_agent(self, tt_json_get(entry, "requests"),
                             origin_s + origin_of_sub_agent(entry, last_end_s), ++self->sub_agents)
                : !add_call(self, entry, origin_s, has_more ? number_at(walk.value, "t") : NAN, sub_agent))
            return false;
        if (!is_sub_agent) last_end_s = number_at(entry, "t") + fmax(number_at(entry, "api_time"), 0);
    }
    return true;
}

bool tt_replay_read_weka(tt_replay_reader *in, tt_json trace) {
    enum { BLOCK_SIZE, REQUESTS, KEYS };
    static const char *const keys[KEYS] = {"block_size", "requests"};
    tt_json values[KEYS];
    tt_json_pick(trace, keys, KEYS, values);

    session self = {in, tt_json_is_set(values[BLOCK_SIZE]) ? tt_json_count(values[BLOCK_SIZE])
                                                           : USUAL_BLOCK_TOKENS};
    if (self.block_tokens < 1 || self.block_tokens > TT_MAX_PROMPT_TOKENS)
        return refuse(&self, "block_size is out of range");
    if (!tt_json_is_array(values[REQUESTS])) return refuse(&self, "requests is not a list");
    in->calls->lacks_arrivals = true;
    /* Ids hold within a session and its sub-agents. */
    tt_id_map_free(&in->places);
    return add_agent(&self, values[REQUESTS], 0, 0);
}
