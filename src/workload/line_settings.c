#include "workload/line_settings.h"

#include <stdlib.h>

#include "base/json_scan.h"
#include "base/random.h"
#include "base/units.h"
#include "workload/prompt_messages.h"

enum { MAX_CAP = 10000000, MAX_MODEL_BYTES = 159 };

typedef struct tt_kept_line {
    size_t terms_at, terms_len, model;
    int64_t max_tokens;
} kept_line;

static const char *const CAP_KEYS[] = {"max_tokens", "max_completion_tokens", "max_output_tokens"};
static const char *const EXPECTED_KEYS[] = {"expected", "expected_answer"};

/* An empty cell of a table that was saved as JSON is null or "". */
static json_t *filled(json_t *item, const char *key) {
    json_t *value = tt_json_member(item, key);
    bool is_blank = json_is_null(value) || (json_is_array(value) && !json_array_size(value)) ||
                    (json_is_string(value) && !tt_span_trim(tt_span_of(json_string_value(value))).len);
    if (is_blank) json_object_del(item, key);
    return is_blank ? NULL : value;
}

/* Tables and data sets hold JSON inside a string. The result is a new reference. */
static json_t *unwrapped(json_t *value) {
    json_t *inner = json_is_string(value) ? json_loads(json_string_value(value), 0, NULL) : NULL;
    return inner ? inner : json_incref(value);
}

/* In the form of OpenAI's chat, from that or the flat one of Responses or Anthropic. NULL for a tool that is
 * no function, such as a web search. */
static json_t *function_of(json_t *tool) {
    if (json_is_string(json_object_get(json_object_get(tool, "function"), "name")))
        return json_pack("{sssO}", "type", "function", "function", json_object_get(tool, "function"));
    const char *type = json_string_value(json_object_get(tool, "type"));
    json_t *name = json_object_get(tool, "name"), *schema = json_object_get(tool, "input_schema");
    if (!json_is_string(name) || (type && strcmp(type, "function") != 0 && !schema)) return NULL;
    return json_pack("{sss{sOsO*sO*sO*}}", "type", "function", "function", "name", name, "description",
                     json_object_get(tool, "description"), "parameters",
                     schema ? schema : json_object_get(tool, "parameters"), "strict",
                     json_object_get(tool, "strict"));
}

static json_t *choice_of(json_t *choice) {
    json_t *name = json_object_get(
        json_is_object(json_object_get(choice, "function")) ? json_object_get(choice, "function") : choice,
        "name");
    if (json_is_string(name)) return json_pack("{sss{sO}}", "type", "function", "function", "name", name);
    tt_span word =
        tt_span_of(json_string_value(json_is_object(choice) ? json_object_get(choice, "type") : choice));
    static const char *const words[][2] = {
        {"auto", "auto"}, {"none", "none"}, {"required", "required"}, {"any", "required"}};
    for (size_t i = 0; i < TT_COUNT(words); i++)
        if (tt_span_is_nocase(word, words[i][0])) return json_string(words[i][1]);
    return NULL;
}

/* Tools of another kind stay in the item, and a note then says that they are not sent. */
static bool take_tools(json_t *item, json_t *terms, tt_error *err) {
    json_t *given = unwrapped(filled(item, "tools")), *tools = json_array();
    for (size_t i = 0; i < json_array_size(given); i++)
        json_array_append_new(tools, function_of(json_array_get(given, i)));
    bool are_functions = json_array_size(tools) && json_array_size(tools) == json_array_size(given);
    if (are_functions) json_object_set(terms, "tools", tools);
    json_decref(given);
    json_decref(tools);
    if (!are_functions) return true;
    json_object_del(item, "tools");
    json_t *choice = unwrapped(filled(item, "tool_choice"));
    bool ok = !choice || json_object_set_new(terms, "tool_choice", choice_of(choice)) == 0 ||
              tt_fail(err, "write auto, none, required, or {\"name\": \"TOOL\"}",
                      "tool_choice is none that is known");
    json_decref(choice);
    json_object_del(item, "tool_choice");
    return ok;
}

static bool take_format(json_t *item, json_t *terms, tt_error *err) {
    json_t *format = unwrapped(filled(item, "response_format"));
    tt_span type = tt_span_of(json_string_value(json_object_get(format, "type")));
    json_t *described = json_object_get(format, "json_schema");
    bool has_schema = tt_span_is(type, "json_schema") && json_is_object(json_object_get(described, "schema"));
    bool ok = !format || has_schema || tt_span_is(type, "json_object") || tt_span_is(type, "text") ||
              tt_fail(err,
                      "write {\"type\": \"json_schema\", \"json_schema\": {\"schema\": ...}}, or {\"type\": "
                      "\"json_object\"}",
                      "response_format is not in OpenAI's form");
    if (has_schema && !json_object_get(described, "name"))
        json_object_set_new(described, "name", json_string("answer"));
    if (ok && format) json_object_set(terms, "response_format", format);
    json_decref(format);
    json_object_del(item, "response_format");
    return ok;
}

static bool take_cap(json_t *item, int64_t *cap, tt_error *err) {
    for (size_t i = 0; i < TT_COUNT(CAP_KEYS); i++) {
        json_t *value = filled(item, CAP_KEYS[i]);
        /* Some servers take 0 or -1 for no cap. It stays in the item, so a note says that it is not sent. */
        if (!value || (json_is_number(value) && json_number_value(value) <= 0)) continue;
        double number = json_number_value(value);
        if (json_is_string(value))
            tt_parse_number(tt_span_trim(tt_span_of(json_string_value(value))), &number);
        if (!(number >= 1 && number <= (double)MAX_CAP) || number != (double)(int64_t)number)
            return tt_fail(err, "give a whole number from 1 to 10 million, or remove it",
                           "%s is no count of tokens", CAP_KEYS[i]);
        *cap = (int64_t)number;
        json_object_del(item, CAP_KEYS[i]);
    }
    return true;
}

static bool take_model(tt_line_settings *settings, json_t *item, size_t *place, tt_error *err) {
    tt_span name = tt_span_trim(tt_span_of(json_string_value(filled(item, "model"))));
    if (!name.len) return true;
    if (name.len > MAX_MODEL_BYTES)
        return tt_fail(err, "correct it", "the model's name is over the limit of %d bytes", MAX_MODEL_BYTES);
    size_t at = 0;
    while (at < settings->model_count && !tt_span_is(name, settings->models[at])) at++;
    if (at == TT_MAX_LINE_MODELS)
        return tt_fail(err, "split the file, or rename the key if it is not the model to ask",
                       "the lines name over %d models", TT_MAX_LINE_MODELS);
    if (at == settings->model_count) settings->models[settings->model_count++] = tt_span_dup(name);
    *place = at + 1;
    json_object_del(item, "model");
    return true;
}

static int append_dump(const char *bytes, size_t len, void *out) {
    tt_buf_add(out, (tt_span){bytes, len});
    return 0;
}

/* A schema's members keep their order, since a model writes them in it. */
static bool keep_terms(tt_line_settings *settings, const json_t *terms, kept_line *line, tt_error *err) {
    if (!json_object_size(terms)) return true;
    line->terms_at = settings->terms.len;
    json_dump_callback(terms, append_dump, &settings->terms, JSON_COMPACT | JSON_REAL_PRECISION(15));
    line->terms_len = settings->terms.len - line->terms_at;
    settings->has_tools |= json_object_get(terms, "tools") != NULL;
    settings->has_formats |= json_object_get(terms, "response_format") != NULL;
    tt_json checked;
    return tt_json_parse(tt_span_skip(tt_buf_span(&settings->terms), line->terms_at), &checked) ==
               TT_JSON_OK ||
           tt_fail(err, "flatten it with $ref", "a schema nests deeper than the limit of %d levels",
                   TT_JSON_MAX_DEPTH);
}

bool tt_take_line_settings(tt_line_settings *settings, size_t line, json_t *item, bool takes_model,
                           tt_error *err) {
    if (!json_object_size(item)) return true;
    kept_line kept = {0};
    json_t *terms = json_object();
    for (size_t i = 0; i < TT_COUNT(EXPECTED_KEYS); i++) {
        json_object_set(terms, "expected", filled(item, EXPECTED_KEYS[i]));
        json_object_del(item, EXPECTED_KEYS[i]);
    }
    bool ok = take_tools(item, terms, err) && take_format(item, terms, err) &&
              take_cap(item, &kept.max_tokens, err) &&
              (!takes_model || take_model(settings, item, &kept.model, err)) &&
              keep_terms(settings, terms, &kept, err);
    json_decref(terms);
    if (!ok || !(kept.terms_len || kept.max_tokens || kept.model)) return ok;
    settings->lines = tt_grow(settings->lines, &settings->capacity, line + 1, sizeof *settings->lines);
    while (settings->count < line) settings->lines[settings->count++] = (kept_line){0};
    settings->lines[settings->count++] = kept;
    settings->most_tokens = TT_MAX(settings->most_tokens, kept.max_tokens);
    return true;
}

const char *tt_line_setting_of_column(tt_span name) {
    static const char *const keys[] = {"expected", "expected_answer", "max_tokens",     "model",
                                       "tools",    "tool_choice",     "response_format"};
    for (size_t i = 0; i < TT_COUNT(keys); i++)
        if (tt_is_spelling_of(name, keys[i])) return keys[i];
    return NULL;
}

tt_line_setting tt_line_setting_at(const tt_line_settings *settings, size_t line) {
    if (line >= settings->count) return (tt_line_setting){0};
    const kept_line *kept = &settings->lines[line];
    return (tt_line_setting){
        {tt_buf_text(&settings->terms) + kept->terms_at, kept->terms_len}, kept->max_tokens, kept->model};
}

/* Models stay out of it, as they do for a run's own: two of them are compared on the same prompts. */
uint64_t tt_line_settings_hash(const tt_line_settings *settings, uint64_t hash) {
    for (size_t i = 0; i < settings->count; i++) {
        tt_line_setting line = tt_line_setting_at(settings, i);
        if (line.terms.len || line.max_tokens)
            hash = tt_mix(tt_mix(tt_hash(hash, line.terms), line.max_tokens), (int64_t)i);
    }
    return hash;
}

void tt_line_settings_free(tt_line_settings *settings) {
    for (size_t i = 0; i < settings->model_count; i++) free(settings->models[i]);
    free(settings->lines);
    tt_buf_free(&settings->terms);
}
