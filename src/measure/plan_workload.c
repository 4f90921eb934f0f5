#include "measure/plan_workload.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json_write.h"
#include "base/say.h"
#include "base/secrets.h"
#include "measure/answer_cap.h"
#include "measure/plan_replay.h"

typedef enum { ALWAYS, WITH_CANCEL, WITH_TURNS, WITH_STEPS } condition;

#define SPREAD(name, member, ...)                                                                            \
    { name, offsetof(tt_workload, member), __VA_ARGS__ }
static const struct spread_option {
    const char *name;
    size_t offset;
    const char *unit;
    condition condition;
    int64_t usual;
} spreads[] = {
    SPREAD("prompt-tokens", prompt_tokens, ""),
    SPREAD("prefix-tokens", prefix_tokens, ""),
    SPREAD("max-tokens", max_tokens, ""),
    SPREAD("cancel-after", cancel_after, "", WITH_CANCEL),
    SPREAD("turns", session.turns, ""),
    SPREAD("turn-tokens", session.turn_tokens, "", WITH_TURNS, 50),
    SPREAD("think-time", session.think_us, "us", WITH_TURNS),
    SPREAD("steps", session.steps, ""),
    SPREAD("fan-out", session.fan_out, "", WITH_STEPS),
    SPREAD("step-tokens", session.step_tokens, "", WITH_STEPS, 40),
    SPREAD("tool-time", session.tool_us, "us", WITH_STEPS),
    SPREAD("tool-tokens", session.tool_tokens, "", WITH_STEPS, 100),
};

bool tt_check_is_used(bool is_given, const char *option, bool is_used, const char *needed, tt_error *err) {
    char next_step[96];
    snprintf(next_step, sizeof next_step, "add %s, or leave it out", needed);
    return !is_given || is_used || tt_fail(err, next_step, "--%s does nothing without %s", option, needed);
}

static tt_spread *spread_of(tt_workload *workload, const struct spread_option *option) {
    void *member = (char *)workload + option->offset;
    return member;
}

static bool choose_shape(tt_workload *workload, const tt_load *load, tt_error *err) {
    static const char *const needs[] = {"", "--cancel", "--turns", "--steps"};
    const bool is_in_use[] = {true, !isnan(load->cancel_share), load->session.turns.count,
                              load->session.steps.count};
    workload->prompt_tokens = load->prompt_tokens;
    workload->prefix_tokens = load->prefix_tokens;
    workload->prefixes = TT_MAX(load->prefixes, 1);
    workload->max_tokens = load->max_tokens;
    workload->cancel_share = fmax(load->cancel_share, 0);
    workload->cancel_after = load->cancel_after;
    workload->session = load->session;
    workload->marks_cache = load->marks_cache;
    workload->weight_count = load->mix_count;
    for (size_t i = 0; i < load->mix_count; i++) workload->weights[i] = load->mix[i].weight;
    for (const struct spread_option *option = spreads; option < spreads + TT_COUNT(spreads); option++) {
        tt_spread *spread = spread_of(workload, option);
        bool is_used = is_in_use[option->condition];
        if (!tt_check_is_used(spread->count, option->name, is_used, needs[option->condition], err))
            return false;
        if (!spread->count && is_used && option->usual) *spread = tt_spread_fixed(option->usual);
    }
    return tt_check_is_used(load->session.calls_tools, "tool-calls", load->session.steps.count, "--steps",
                            err) &&
           tt_check_is_used(load->prefixes > 0, "prefixes", load->prefix_tokens.count, "--prefix-tokens",
                            err);
}

static bool load_prompts(tt_workload *workload, const tt_load *load, const char **kind, tt_error *err) {
    if (!!load->prompt + !!load->prompts_path + !!load->prompt_tokens.count + !!load->trace_path +
            !!load->replay_path >
        1)
        return tt_fail(err, "give one of them",
                       "--prompt, --prompts, --prompt-tokens, --trace and --replay exclude each other");
    if (load->prompt) {
        *kind = "text";
        return (workload->prompts = tt_prompts_single(load->prompt, err)) != NULL;
    }
    if (load->prompt_tokens.count) {
        *kind = "generated";
        workload->prompts =
            tt_prompts_generated(tt_spread_usual(&workload->prompt_tokens), workload->seed, workload->salt);
        return true;
    }
    *kind = load->prompts_path ? "file" : "builtin";
    if (load->prompts_path && !tt_workload_load(workload, load->prompts_path, load->encoding, err))
        return false;
    if (load->trace_path || load->replay_path) {
        if (!tt_plan_replay(workload, load, err)) return false;
        *kind = workload->recorded.count ? "replay" : "trace";
    }
    if (!workload->prompts) workload->prompts = tt_prompts_builtin(workload->salt);
    return true;
}

void tt_note_workload_file(const tt_workload *workload, const tt_load *load, const tt_notes *notes) {
    const char *path = load->prompts_path  ? load->prompts_path
                       : load->replay_path ? load->replay_path
                                           : load->trace_path;
    tt_buf lines = {0};
    if (path) tt_workload_describe_file(workload, path, &lines);
    for (tt_span rest = tt_buf_span(&lines); rest.len;) {
        tt_span line = tt_span_cut(&rest, '\n');
        tt_note(notes, "%.*s", TT_SPAN_ARGS(line));
    }
    tt_buf_free(&lines);
    tt_note_replay(workload, load, notes);
    if (workload->trace.skipped)
        tt_note(notes, "leaving out %s of the trace's rows, which have no prompt or no answer",
                COUNT(workload->trace.skipped));
    if (workload->dialogues.skipped)
        tt_note(notes, "leaving out %s conversations, whose first turn is missing, very short or very long",
                COUNT(workload->dialogues.skipped));
}

/* A fixed prompt length or cap has a field of its own in the protocol. */
static void describe_spreads(tt_workload *workload, tt_buf *json) {
    for (const struct spread_option *option = spreads; option < spreads + TT_COUNT(spreads); option++) {
        const tt_spread *spread = spread_of(workload, option);
        bool has_a_field = spread == &workload->prompt_tokens ||
                           (spread == &workload->max_tokens && !tt_workload_has_sessions(workload));
        if (!spread->count || (has_a_field && !tt_spread_varies(spread))) continue;
        tt_buf text = {0};
        tt_spread_write(spread, option->unit, &text);
        tt_json_put_text(json, option->name, text.ptr);
        tt_buf_free(&text);
    }
}

static char *describe_shape(tt_workload *workload, const tt_load *load) {
    tt_buf json = {0}, masked = {0};
    tt_json_open(&json, NULL, '{');
    describe_spreads(workload, &json);
    if (workload->prefix_tokens.count) tt_json_put_count(&json, "prefixes", workload->prefixes);
    if (workload->cancel_share > 0) tt_json_put_number(&json, "cancel", workload->cancel_share);
    if (load->session.calls_tools) tt_json_put_bool(&json, "tool-calls", true);
    if (load->marks_cache) tt_json_put_bool(&json, "cache-marks", true);
    if (load->session_header) tt_json_put_text(&json, "session-header", load->session_header);
    tt_put_stops(&json, "stop", &(tt_ask){.stops = load->stops.items, .stop_count = load->stops.count});
    tt_json_close(&json, '}');
    if (json.len > strlen("{}")) tt_secrets_mask(&masked, tt_buf_span(&json));
    tt_buf_free(&json);
    return masked.ptr;
}

bool tt_plan_workload(tt_workload *workload, const tt_load *load, tt_protocol_load *described,
                      tt_error *err) {
    const char *kind = NULL;
    if (!choose_shape(workload, load, err) || !load_prompts(workload, load, &kind, err)) return false;
    tt_cap_workload(workload);
    snprintf(described->prompts, sizeof described->prompts, "%s", kind);
    snprintf(described->prompts_hash, sizeof described->prompts_hash, "%016" PRIx64,
             tt_workload_hash(workload));
    described->prompt_count = workload->trace.was_cut ? TT_UNKNOWN : tt_workload_count(workload);
    if (load->prompt_tokens.count) described->prompt_tokens = tt_spread_usual(&workload->prompt_tokens);
    described->has_sessions = tt_workload_has_sessions(workload);
    described->shares_prefixes = tt_workload_shares_prefixes(workload);
    /* Generated text does not ask for the answer that was recorded. */
    described->fixed_length =
        load->fixed_length || (workload->recorded.count && !workload->recorded.has_own_prompts);
    described->workload = describe_shape(workload, load);
    return true;
}
