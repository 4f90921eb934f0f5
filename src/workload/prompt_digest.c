#include "workload/prompt_digest.h"

#include "base/json_scan.h"
#include "base/random.h"

/* A sum, so that the order of items and keys does not count. */
static uint64_t unordered_hash(tt_json value) { // NOLINT(misc-no-recursion): the scanner bounds the depth
    if (!tt_json_is_object(value) && !tt_json_is_array(value)) return tt_hash(TT_HASH_START, value.raw);
    uint64_t sum = 0;
    for (tt_json_walk walk = tt_json_enter(value); tt_json_next(&walk);)
        sum += tt_mix(tt_hash(TT_HASH_START, walk.key.raw), (int64_t)(unordered_hash(walk.value) >> 1));
    return sum;
}

/* How much of its text is the system messages that it opens with; TT_UNKNOWN for a plain prompt. */
static int64_t system_bytes_of(const tt_prompt *prompt) {
    tt_buf system = {0};
    for (tt_json_walk walk = tt_json_enter((tt_json){tt_buf_span(&prompt->messages)}); tt_json_next(&walk);) {
        tt_json role = tt_json_get(walk.value, "role"), content = tt_json_get(walk.value, "content");
        if (!tt_json_equals(role, "system") && !tt_json_equals(role, "developer")) break;
        if (system.len) tt_buf_puts(&system, "\n\n");
        tt_json_text(content, &system);
        for (tt_json_walk part = tt_json_enter(content); tt_json_next(&part);)
            tt_json_text(tt_json_get(part.value, "text"), &system);
    }
    bool is_known = prompt->messages.len && tt_span_starts(tt_buf_span(&prompt->text), tt_buf_text(&system));
    int64_t bytes = is_known ? (int64_t)system.len : TT_UNKNOWN;
    tt_buf_free(&system);
    return bytes;
}

void tt_leave_prompt_to_digest(const tt_prompt *prompt, tt_request *request) {
    tt_json tools = tt_json_get((tt_json){tt_buf_span(&prompt->terms)}, "tools");
    tt_buf whole = {0};
    if (tt_json_is_array(tools)) tt_buf_add(&whole, tools.raw);
    if (whole.len) request->tools_bytes = (int64_t)whole.len;
    request->system_bytes = system_bytes_of(prompt);
    if (whole.len && !prompt->messages.len) request->system_bytes = 0;
    tt_buf_add(&whole, tt_buf_span(&prompt->text));
    request->prompt_bytes = (int64_t)whole.len;
    request->prompt = whole.ptr;
}

void tt_digest_prompt(tt_prompt_digest *digest, const tt_request *request, tt_span prompt) {
    tt_span tools = tt_span_head(prompt, (size_t)TT_MAX(request->tools_bytes, 0)),
            system = tt_span_head(tt_span_skip(prompt, tools.len), (size_t)TT_MAX(request->system_bytes, 0));
    tt_json parsed;
    digest->bytes = (int64_t)prompt.len;
    digest->tokens = request->prompt_tokens;
    digest->end_us = request->end_us;
    digest->replica = request->source;
    digest->tools = tt_hash(TT_HASH_START, tools);
    digest->unordered_tools =
        tt_json_parse(tools, &parsed) == TT_JSON_OK ? unordered_hash(parsed) : digest->tools;
    digest->system = tt_hash(TT_HASH_START, system);
}

tt_miss_kind tt_head_change(const tt_prompt_digest *before, const tt_prompt_digest *after) {
    if (before->tools != after->tools)
        return before->unordered_tools == after->unordered_tools ? TT_MISS_TOOL_ORDER : TT_MISS_TOOLS;
    return before->system != after->system ? TT_MISS_SYSTEM : TT_MISS_OTHER_CHANGE;
}
