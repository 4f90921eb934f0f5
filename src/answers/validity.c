#include "answers/validity.h"

#include <stdlib.h>

#include "answers/expected.h"
#include "answers/looping.h"
#include "answers/schema.h"
#include "base/random.h"
#include "record/finish.h"
#include "wire/messages.h"

/* JSON's numbers are exact up to 2^53. */
static const uint64_t HASH_MASK = (UINT64_C(1) << 48) - 1;

static json_t *load(tt_span text) {
    return text.len ? json_loadb(text.ptr, text.len,
                                 JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL)
                    : NULL;
}

/* A chat template may open the reasoning itself, so only its end is sure to be there. */
static tt_span past_reasoning(tt_span text) {
    tt_span end = TT_SPAN("</think>");
    const char *at = memmem(text.ptr, text.len, end.ptr, end.len);
    if (at) return tt_span_trim(tt_span_skip(text, (size_t)(at - text.ptr) + end.len));
    text = tt_span_trim(text);
    return tt_span_starts(text, "<think>") ? TT_SPAN("") : text;
}

/* Without their ids, which differ each time. Arguments that are not JSON are left out. */
static json_t *load_calls(tt_span text) {
    json_t *calls = json_array();
    tt_json list;
    tt_json_parse(text, &list);
    tt_buf arguments = {0};
    for (tt_json_walk walk = tt_json_enter(list); tt_json_next(&walk);) {
        tt_tool_call call = tt_tool_call_of(walk.value);
        tt_buf_truncate(&arguments, 0);
        tt_json_text(call.arguments, &arguments);
        json_array_append_new(calls, json_pack("{so?so*}", "name", load(call.name.raw), "arguments",
                                               load(tt_buf_span(&arguments))));
    }
    tt_buf_free(&arguments);
    return calls;
}

static bool fits(const json_t *value, tt_json schema_text) {
    json_t *schema = load(schema_text.raw);
    bool ok = tt_fits_schema(value, schema);
    json_decref(schema);
    return ok;
}

static bool is_good_call(const json_t *call, const tt_terms *terms) {
    const char *name = json_string_value(json_object_get(call, "name"));
    const json_t *arguments = json_object_get(call, "arguments");
    if (!name || !json_is_object(arguments)) return false;
    if (terms->choice == TT_CHOICE_NAMED && !tt_json_equals(terms->chosen_name, name)) return false;
    for (tt_json_walk tools = tt_json_enter(terms->tools); tt_json_next(&tools);) {
        tt_tool tool = tt_tool_of(tools.value);
        if (tt_json_equals(tool.name, name)) return fits(arguments, tool.parameters);
    }
    /* Tools that were offered in another form than OpenAI's are not known here. */
    return !tt_json_has_text(tt_tool_of(tt_json_first(terms->tools)).name);
}

static tt_validity judge_form(const tt_terms *terms, const json_t *json, const json_t *calls) {
    for (size_t i = 0; i < json_array_size(calls); i++)
        if (!is_good_call(json_array_get(calls, i), terms)) return TT_ANSWER_BAD_CALL;
    if (json_array_size(calls)) return TT_ANSWER_VALID;
    if (terms->choice >= TT_CHOICE_ANY) return TT_ANSWER_NO_CALL;
    if (terms->wants_json && !json) return TT_ANSWER_NOT_JSON;
    if (terms->wants_json && !tt_json_is_set(terms->schema) && !json_is_object(json))
        return TT_ANSWER_NOT_JSON;
    return !terms->wants_json || fits(json, terms->schema) ? TT_ANSWER_VALID : TT_ANSWER_OFF_SCHEMA;
}

static tt_validity judge(const tt_answer *answer, tt_span text, const json_t *calls, bool was_capped,
                         bool still_reasons) {
    tt_terms terms = tt_terms_of(answer->terms);
    bool expects = tt_json_is_set(terms.expected), has_calls = json_array_size(calls) > 0;
    bool demands = expects || terms.wants_json || terms.choice >= TT_CHOICE_ANY;
    /* A timing run may well end its answers while they still reason. */
    if (!text.len && !has_calls && was_capped && still_reasons)
        return demands ? TT_ANSWER_CUT_OFF : TT_ANSWER_UNCHECKED;
    if (!text.len && !has_calls) return TT_ANSWER_EMPTY;
    json_t *json = demands ? load(text) : NULL, *expected = load(terms.expected.raw);
    tt_validity validity = judge_form(&terms, json, calls);
    /* JSON of the right form may repeat itself for good reason. */
    bool is_well_formed_json = terms.wants_json && validity == TT_ANSWER_VALID;
    if (validity == TT_ANSWER_VALID && expects && !tt_is_as_expected(expected, text, json, calls))
        validity = TT_ANSWER_UNEXPECTED;
    if (validity != TT_ANSWER_VALID && validity != TT_ANSWER_UNEXPECTED && was_capped)
        validity = TT_ANSWER_CUT_OFF;
    if (!answer->is_forced && !is_well_formed_json && tt_is_looping(text)) validity = TT_ANSWER_LOOPING;
    json_decref(json);
    json_decref(expected);
    return validity;
}

static int add_to_hash(const char *bytes, size_t len, void *hash) {
    *(uint64_t *)hash = tt_hash(*(uint64_t *)hash, (tt_span){bytes, len});
    return 0;
}

void tt_check_answer(tt_request *request) {
    tt_answer *answer = request->unchecked;
    if (!answer) return;
    tt_span text = past_reasoning(answer->text);
    json_t *calls = answer->calls.len ? load_calls(answer->calls) : NULL;
    bool reasoned =
        request->chunk_count && request->chunks[request->chunk_count - 1].kind == TT_CHUNK_REASONING;
    request->validity = judge(answer, text, calls, tt_finish_of(request) == TT_FINISH_CAP, reasoned);
    uint64_t hash = tt_hash(TT_HASH_START, text);
    if (calls) json_dump_callback(calls, add_to_hash, &hash, JSON_COMPACT | JSON_SORT_KEYS);
    if (request->validity) request->answer_hash = (int64_t)(tt_mix(hash, 0) & HASH_MASK);
    json_decref(calls);
    free(answer);
    request->unchecked = NULL;
}
