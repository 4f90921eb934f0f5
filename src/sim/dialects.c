#include <math.h>

#include "base/json_write.h"
#include "sim/dialect.h"
#include "sim/words.h"
#include "wire/route.h"

/* The last one takes every path that is left. */
static const tt_sim_dialect *const dialects[] = {
    &tt_sim_openai,  &tt_sim_completions, &tt_sim_responses, &tt_sim_anthropic, &tt_sim_gemini,
    &tt_sim_bedrock, &tt_sim_ollama,      &tt_sim_tgi,       &tt_sim_triton,    &tt_sim_llamacpp};

/* A route is served under any prefix, so that the sim can stand in for a gateway or a hosted service. */
tt_sim_route tt_sim_route_of(tt_span path) {
    if (tt_span_is(path, tt_api_tgi.awaited_path)) return (tt_sim_route){&tt_sim_tgi, true};
    tt_route_match found = tt_match_route(path);
    const tt_sim_dialect *pools = tt_sim_pooling_dialect(found.api);
    if (pools) return (tt_sim_route){pools, true};
    size_t i = 0;
    for (; i + 1 < TT_COUNT(dialects); i++)
        if (found.api ? dialects[i]->api == found.api
                      : dialects[i]->prefix && tt_span_starts(path, dialects[i]->prefix))
            break;
    return (tt_sim_route){dialects[i], found.api == dialects[i]->api, !found.awaited, found.model};
}

const tt_sim_page *tt_sim_page_of(const tt_sim_dialect *dialect, tt_span path) {
    for (const tt_sim_page *page = dialect->pages; page && page->path; page++)
        if (tt_span_is(path, page->path)) return page;
    return NULL;
}

static void add_escaped(tt_buf *out, tt_span json) {
    for (size_t i = 0; i < json.len; i++) {
        if (json.ptr[i] == '"' || json.ptr[i] == '\\') tt_buf_putc(out, '\\');
        tt_buf_putc(out, json.ptr[i]);
    }
}

/* Tokens past the reasoning, in their form if they have one. `add` writes the form's own text. */
static void add_answer(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last,
                       void (*add)(tt_buf *out, tt_span json)) {
    const tt_sim_plan *plan = &call->plan;
    const tt_sim_form *form = &call->form;
    int64_t thoughts = plan->reasoning_tokens;
    if (first > last) return;
    if (form->json.len && !form->words_at) {
        add(out, tt_sim_form_tokens(form, first - thoughts, last - thoughts, plan->tokens - thoughts));
        return;
    }
    if (first == thoughts + 1) add(out, tt_span_head(tt_buf_span(&form->json), form->words_at));
    tt_sim_add_tokens(out, plan, first, last);
    if (last == plan->tokens) add(out, tt_span_skip(tt_buf_span(&form->json), form->words_at));
}

void tt_sim_put_tokens(tt_buf *out, const char *key, const tt_sim_call *call, int64_t first, int64_t last) {
    int64_t last_thought = TT_MIN(last, call->plan.reasoning_tokens);
    tt_json_open(out, key, '"');
    tt_sim_add_tokens(out, &call->plan, first, last_thought);
    add_answer(out, call, TT_MAX(first, last_thought + 1), last, add_escaped);
    tt_json_close(out, '"');
}

void tt_sim_put_tagged(tt_buf *out, const char *key, const tt_sim_call *call, int64_t first, int64_t last) {
    int64_t last_thought = TT_MIN(last, call->plan.reasoning_tokens);
    tt_json_open(out, key, '"');
    if (first == 1 && last_thought > 0) tt_buf_puts(out, "<think>");
    tt_sim_add_tokens(out, &call->plan, first, last_thought);
    if (first <= last_thought && last_thought == call->plan.reasoning_tokens) tt_buf_puts(out, "</think>");
    add_answer(out, call, TT_MAX(first, last_thought + 1), last, add_escaped);
    tt_json_close(out, '"');
}

void tt_sim_put_arguments(tt_buf *out, const char *key, const tt_sim_call *call) {
    tt_buf arguments = {0};
    add_answer(&arguments, call, call->plan.reasoning_tokens + 1, call->plan.tokens, tt_buf_add);
    tt_json_put_raw(out, key, tt_buf_span(&arguments));
    tt_buf_free(&arguments);
}

void tt_sim_put_id(tt_buf *out, const char *key, const char *prefix, const tt_sim_call *call) {
    tt_json_open(out, key, '"');
    tt_buf_puts(out, prefix);
    tt_buf_int(out, call->plan.request);
    tt_json_close(out, '"');
}

const char *tt_sim_ending(const tt_sim_call *call, const char *own, const char *cap, const char *stop,
                          const char *tool) {
    const tt_sim_plan *plan = &call->plan;
    return plan->calls_tool ? tool : plan->hits_stop ? stop : plan->hits_cap ? cap : own;
}

void tt_sim_open_typed(tt_buf *out, const char *type) {
    tt_buf_puts(out, "event: ");
    tt_buf_puts(out, type);
    tt_buf_puts(out, "\ndata: {");
    tt_json_put_text(out, "type", type);
}

void tt_sim_ask_for_json(tt_sim_call *call, tt_json schema) {
    if (call->wish.is_json) return;
    tt_sim_form_make(&call->form, schema);
    call->wish.is_json = true;
    call->wish.most_json_tokens = call->form.words_at ? 0 : tt_sim_form_most_tokens(&call->form);
}

bool tt_sim_is_json_format(tt_json format) {
    tt_json type = tt_json_get(format, "type");
    return tt_json_equals(type, "json_schema") || tt_json_equals(type, "json_object");
}

static tt_json find_tool(const tt_sim_tools *tools) {
    tt_buf chosen = {0};
    tt_json_text(tools->chosen_name, &chosen);
    tt_json found = {0};
    for (tt_json_walk walk = tt_json_enter(tools->list); !found.raw.len && tt_json_next(&walk);) {
        tt_json name = tt_json_get(walk.value, tools->name_path);
        if (chosen.len ? tt_json_equals(name, chosen.ptr) : tt_json_has_text(name)) found = walk.value;
    }
    tt_buf_free(&chosen);
    return found;
}

void tt_sim_offer_tools(tt_sim_call *call, tt_sim_tools tools) {
    bool is_demanded = tools.is_demanded || tt_json_has_text(tools.chosen_name);
    if (tools.is_forbidden || (tools.follows_a_result && !is_demanded)) return;
    tt_json tool = find_tool(&tools), schema = {0};
    if (!tool.raw.len) return;
    for (size_t i = 0; i < TT_COUNT(tools.schema_paths) && tools.schema_paths[i] && !tt_json_is_set(schema);
         i++)
        schema = tt_json_get(tool, tools.schema_paths[i]);
    call->tool = tt_json_get(tool, tools.name_path);
    call->wish.calls_tool = true;
    tt_sim_ask_for_json(call, schema);
}

void tt_sim_read_stops(tt_sim_call *call, tt_json stops) {
    call->stop = tt_sim_find_stop(stops, &call->wish);
}

const char *tt_sim_read_cap(tt_sim_call *call, tt_json cap) {
    bool fits = tt_sim_read_integer(cap, &call->wish.cap_tokens) &&
                (!tt_json_is_set(cap) || call->wish.cap_tokens > 0);
    return fits ? NULL : "the cap on output tokens must be a whole number from 1";
}

tt_json tt_sim_last(tt_json array) {
    tt_json last = {0};
    for (tt_json_walk walk = tt_json_enter(array); tt_json_next(&walk);) last = walk.value;
    return last;
}

bool tt_sim_read_integer(tt_json value, int64_t *out) {
    if (!tt_json_is_set(value)) return true;
    double number = tt_json_number(value);
    if (number != floor(number)) return false;
    *out = (int64_t)fmax(fmin(number, 0x1p53), -0x1p53);
    return true;
}
