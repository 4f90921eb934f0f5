#include "wire/body.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/secrets.h"
#include "wire/messages.h"

static const size_t DUMP_FLAGS = JSON_COMPACT | JSON_REAL_PRECISION(15);
static const char EXTRA_FORMS[] =
    "give a JSON object, such as '{\"top_p\":0.9}', or KEY=VALUE, such as options.num_ctx=8192";

/* "a.b=1" is {"a":{"b":1}}. A value that is not JSON is a string. */
static json_t *parse_assignment(tt_span text) {
    tt_span path = tt_span_trim(tt_span_cut(&text, '='));
    json_t *value = json_loadb(text.ptr, text.len, JSON_DECODE_ANY, NULL);
    if (!value) value = json_stringn(text.ptr, text.len);
    while (value && path.len) {
        size_t start = path.len;
        while (start && path.ptr[start - 1] != '.') start--;
        value = json_pack("{s%:o}", path.ptr + start, path.len - start, value);
        path.len = start ? start - 1 : 0;
    }
    return value;
}

static bool add_extra(json_t *extra, const char *argument, tt_error *err) {
    tt_span text = tt_span_trim(tt_span_of(argument));
    json_error_t fault = {0};
    bool is_json = tt_span_starts(text, "{");
    json_t *fields = is_json                 ? json_loadb(text.ptr, text.len, 0, &fault)
                     : strchr(argument, '=') ? parse_assignment(text)
                                             : NULL;
    tt_json checked;
    char *dump = json_is_object(fields) ? json_dumps(fields, DUMP_FLAGS) : NULL;
    /* Two levels are spare for the run file's line and the summary around these fields. */
    tt_buf wrapped = {0};
    tt_buf_printf(&wrapped, "[[[[%s]]]]", dump ? dump : "?");
    bool ok = tt_json_parse(tt_buf_span(&wrapped), &checked) == TT_JSON_OK &&
              json_object_update_recursive(extra, fields) == 0;
    tt_buf_free(&wrapped);
    free(dump);
    json_decref(fields);
    if (ok) return true;
    /* jansson's own words quote the text, which may hold a key. */
    if (is_json && !dump)
        return tt_fail(err, EXTRA_FORMS, "--extra is not valid JSON at character %d", fault.column);
    return tt_fail(err, EXTRA_FORMS, "--extra is not a set of fields of ordinary depth");
}

static void merge(json_t *into, json_t *fields) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(fields, key, value) {
        json_t *old = json_object_get(into, key);
        if (json_is_null(value)) {
            json_object_del(into, key);
        } else if (json_is_object(value) && json_is_object(old)) {
            merge(old, value);
        } else {
            json_object_set(into, key, value);
        }
    }
}

static void mask_keys(json_t *value, bool is_secret) {
    if (json_is_string(value)) {
        tt_span text = {json_string_value(value), json_string_length(value)};
        if (is_secret) tt_secret_add(text);
        tt_buf masked = {0};
        tt_secrets_mask(&masked, is_secret ? TT_SPAN(TT_SECRET_MASK) : text);
        json_string_set(value, tt_buf_text(&masked));
        tt_buf_free(&masked);
    }
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member)
        mask_keys(member, is_secret || tt_names_a_secret(tt_span_of(key)));
    for (size_t i = 0; i < json_array_size(value); i++) mask_keys(json_array_get(value, i), is_secret);
}

static bool check_extra(const tt_api *api, const json_t *extra, tt_error *err) {
    if (json_object_get(extra, api->prompt_key))
        return tt_fail(err, "use --prompt, or --prompts with a file of messages", "--extra cannot set \"%s\"",
                       api->prompt_key);
    if (json_object_get(extra, "model")) return tt_fail(err, "use --model", "--extra cannot set \"model\"");
    if (json_number_value(json_object_get(extra, "n")) > 1)
        return tt_fail(err, "use -c for several answers at once",
                       "--extra cannot set \"n\": the answers' tokens would mix in one stream");
    return true;
}

static void drop_nulls(json_t *object) {
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(object, next, key, value) {
        drop_nulls(value);
        if (json_is_null(value)) json_object_del(object, key);
    }
}

static void settle(tt_body *body, const json_t *fields) {
    tt_json settings;
    body->settings = json_dumps(fields, DUMP_FLAGS);
    tt_json_parse(tt_span_of(body->settings), &settings);
    const char *temperature_path = body->api->temperature_path;
    body->temperature =
        tt_json_number(temperature_path ? tt_json_get(settings, temperature_path) : (tt_json){0});
    body->forces_length = tt_json_is_true(tt_json_get(settings, "ignore_eos")) ||
                          tt_json_count(tt_json_get(settings, "min_tokens")) > 1;
    body->max_tokens = TT_UNKNOWN;
    for (size_t i = 0; i < TT_COUNT(body->api->cap_paths) && body->api->cap_paths[i] && body->max_tokens < 0;
         i++) {
        tt_json cap = tt_json_get(settings, body->api->cap_paths[i]);
        body->max_tokens = tt_json_count(cap);
        if (cap.raw.len) body->cap = cap.raw, body->cap_path = body->api->cap_paths[i];
    }
}

static bool check_ask(const tt_api *api, const tt_ask *ask, tt_error *err) {
    const char *limit = api->cannot ? api->cannot(ask) : NULL;
    if (ask->awaited && !api->awaited) limit = "cannot answer without a stream (--no-stream)";
    return !limit ||
           tt_fail(err, "leave that option out, or choose another --api", "the %s API %s", api->name, limit);
}

bool tt_body_init(tt_body *body, const tt_api *api, const tt_ask *ask, const char *const *extras,
                  size_t extra_count, tt_error *err) {
    *body =
        (tt_body){.api = ask->awaited && api->awaited ? api->awaited : api, .marks_cache = ask->marks_cache};
    json_t *extra = json_object();
    bool ok = check_ask(api, ask, err);
    for (size_t i = 0; ok && i < extra_count; i++) ok = add_extra(extra, extras[i], err);
    if (ok && check_extra(api, extra, err)) {
        tt_buf text = {0};
        tt_json_open(&text, NULL, '{');
        api->write_settings(ask, &text);
        tt_json_close(&text, '}');
        json_t *settings = json_loads(tt_buf_text(&text), 0, NULL);
        drop_nulls(settings);
        merge(settings, extra);
        if (api->system_key) {
            body->system =
                json_dumps(json_object_get(settings, api->system_key), DUMP_FLAGS | JSON_ENCODE_ANY);
            json_object_del(settings, api->system_key);
        }
        settle(body, settings);
        mask_keys(extra, false);
        if (extra_count) body->extra_to_keep = json_dumps(extra, DUMP_FLAGS);
        json_decref(settings);
        tt_buf_free(&text);
    }
    json_decref(extra);
    return body->settings != NULL;
}

void tt_body_free(tt_body *body) {
    free(body->settings);
    free(body->system);
    free(body->extra_to_keep);
    *body = (tt_body){0};
}

static void put_as_message(tt_buf *out, const char *key, tt_span text) {
    tt_json_open(out, key, '[');
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "role", "user");
    tt_json_put_span(out, "content", text);
    tt_buf_puts(out, "}]");
}

static void put_converted(const tt_body *body, tt_span text, tt_span messages, tt_buf *out) {
    tt_buf plain = {0};
    if (!messages.len) put_as_message(&plain, NULL, text);
    tt_conversation conversation = {.marks_cache = body->marks_cache, .signs_calls = body->signs_calls};
    tt_json_parse(messages.len ? messages : tt_buf_span(&plain), &conversation.messages);
    if (body->system && !tt_has_system_message(conversation.messages))
        tt_json_put_raw(out, body->api->system_key, tt_span_of(body->system));
    body->api->write_prompt(&conversation, out);
    tt_buf_free(&plain);
}

/* It leaves the object open. */
static void write_settings_capped(const tt_body *body, int64_t max_tokens, tt_buf *out) {
    tt_span settings = {body->settings, strlen(body->settings) - strlen("}")};
    if (max_tokens > 0 && body->cap.len) {
        size_t cap_at = (size_t)(body->cap.ptr - settings.ptr);
        tt_buf_add(out, tt_span_head(settings, cap_at));
        tt_buf_int(out, max_tokens);
        settings = tt_span_skip(settings, cap_at + body->cap.len);
    }
    tt_buf_add(out, settings);
}

void tt_body_write_capped(const tt_body *body, tt_span text, tt_span messages, int64_t max_tokens,
                          tt_buf *out) {
    const tt_api *api = body->api;
    write_settings_capped(body, max_tokens, out);
    if (api->write_prompt) {
        put_converted(body, text, messages, out);
    } else if (!api->takes_messages) {
        tt_json_put_span(out, api->prompt_key, text);
    } else if (messages.len) {
        tt_json_put_raw(out, api->prompt_key, messages);
    } else {
        put_as_message(out, api->prompt_key, text);
    }
    tt_json_close(out, '}');
}

void tt_body_write(const tt_body *body, tt_span text, tt_span messages, tt_buf *out) {
    tt_body_write_capped(body, text, messages, 0, out);
}

static tt_json member_named(tt_json object, tt_json key) {
    for (tt_json_walk walk = tt_json_enter(object); tt_json_next(&walk);)
        if (walk.key.raw.len == key.raw.len && memcmp(walk.key.raw.ptr, key.raw.ptr, key.raw.len) == 0)
            return walk.value;
    return (tt_json){0};
}

/* In place, without jansson, since a prompt may be long and this runs on the measuring thread. */
static void write_overlaid(tt_json under, tt_json over, tt_buf *out) {
    static const char *const shared[] = {"generationConfig", "parameters", "output_config", "outputConfig"};
    tt_buf_putc(out, '{');
    for (tt_json_walk walk = tt_json_enter(under); tt_json_next(&walk);) {
        if (member_named(over, walk.key).raw.len) continue;
        tt_json_put_raw(out, NULL,
                        (tt_span){walk.key.raw.ptr,
                                  (size_t)(walk.value.raw.ptr - walk.key.raw.ptr) + walk.value.raw.len});
    }
    for (tt_json_walk walk = tt_json_enter(over); tt_json_next(&walk);) {
        bool is_shared = false;
        for (size_t i = 0; i < TT_COUNT(shared); i++) is_shared |= tt_json_equals(walk.key, shared[i]);
        tt_json_put_raw(out, NULL, walk.key.raw);
        tt_buf_putc(out, ':');
        if (is_shared) {
            write_overlaid(member_named(under, walk.key), walk.value, out);
        } else {
            tt_buf_add(out, walk.value.raw);
        }
    }
    tt_buf_putc(out, '}');
}

void tt_body_add_terms(const tt_body *body, tt_span terms, tt_buf *out) {
    if (!terms.len || !body->api->write_terms) return;
    tt_terms parsed = tt_terms_of(terms);
    tt_buf worded = {0}, plain = *out;
    tt_json_open(&worded, NULL, '{');
    body->api->write_terms(&parsed, &worded);
    tt_json_close(&worded, '}');
    *out = (tt_buf){0};
    tt_buf_reserve(out, plain.len + worded.len);
    write_overlaid((tt_json){tt_buf_span(&plain)}, (tt_json){tt_buf_span(&worded)}, out);
    tt_buf_free(&worded);
    tt_buf_free(&plain);
}

void tt_body_all_terms(const tt_body *body, tt_span terms, tt_buf *out) {
    if (body->extra_to_keep) {
        write_overlaid((tt_json){tt_span_of(body->settings)}, (tt_json){terms}, out);
    } else if (terms.len) {
        tt_buf_add(out, terms);
    }
}

/* A cap that is only too large must stay: under its other name a server might not see it at all. */
static bool calls_a_field_unknown(tt_span message) {
    static const char *const signs[] = {"unsupported",  "t support",      "not permitted", "not allowed",
                                        "unrecognized", "unknown",        "unexpected",    "deprecated",
                                        "instead",      "extra_forbidden"};
    for (size_t i = 0; i < TT_COUNT(signs); i++)
        if (tt_span_has_nocase(message, signs[i])) return true;
    return false;
}

static bool remove_at(json_t *object, const char *dotted) {
    tt_span rest = tt_span_of(dotted);
    char key[64];
    for (;;) {
        tt_span_copy(key, sizeof key, tt_span_cut(&rest, '.'));
        if (!rest.len) return json_object_del(object, key) == 0;
        object = json_object_get(object, key);
    }
}

static bool change_a_field(tt_body *body, json_t *settings, tt_span message, char *words, size_t size) {
    enum { TEMPERATURE = 1, CAP = 2, STREAM_OPTIONS = 4, IGNORE_EOS = 8, STOP = 16, INPUT_TYPE = 32 };
    const tt_api *api = body->api;
    const struct {
        unsigned bit;
        const char *sign, *path, *new_name, *words;
    } changes[] = {
        {CAP, "max_tokens", "max_tokens", "max_completion_tokens",
         "sent max_completion_tokens for max_tokens"},
        {CAP, "max_completion_tokens", "max_completion_tokens", "max_tokens",
         "sent max_tokens for max_completion_tokens"},
        {TEMPERATURE, "temperature", api->temperature_path, NULL, "sent no temperature"},
        {STREAM_OPTIONS, "stream_options", "stream_options", NULL, "sent no stream_options"},
        {STREAM_OPTIONS, "include_usage", "stream_options", NULL, "sent no stream_options"},
        {IGNORE_EOS, "ignore_eos", "ignore_eos", NULL, "sent no ignore_eos, so lengths may vary"},
        {INPUT_TYPE, "input_type", "input_type", NULL, "sent no input_type"},
        {STOP, "stop", api->stop_path, NULL, "sent no stop sequences, so answers may be longer"},
    };
    if (!body->signs_calls && (tt_span_has_nocase(message, "thought_signature") ||
                               tt_span_has_nocase(message, "thoughtSignature"))) {
        snprintf(words, size, "gave each tool call a stand-in for its thought signature");
        return body->signs_calls = true;
    }
    for (size_t i = 0; i < TT_COUNT(changes); i++) {
        if ((body->adapted & changes[i].bit) || !tt_span_has_nocase(message, changes[i].sign)) continue;
        if (changes[i].bit == STOP && !calls_a_field_unknown(message)) continue;
        if (changes[i].new_name) {
            json_t *cap = json_object_get(settings, changes[i].path);
            if (!cap || !api->cap_paths[1] || !calls_a_field_unknown(message)) continue;
            if (!json_object_get(settings, changes[i].new_name))
                json_object_set(settings, changes[i].new_name, cap);
        }
        if (!changes[i].path || !remove_at(settings, changes[i].path)) continue;
        body->adapted |= changes[i].bit;
        snprintf(words, size, "%s", changes[i].words);
        return true;
    }
    return false;
}

static char *copy_of(const char *text) {
    return text ? tt_span_dup(tt_span_of(text)) : NULL;
}

/* All but its settings. */
static tt_body twin_of(const tt_body *from) {
    return (tt_body){from->api,
                     NULL,
                     copy_of(from->system),
                     copy_of(from->extra_to_keep),
                     .marks_cache = from->marks_cache,
                     .signs_calls = from->signs_calls,
                     .adapted = from->adapted};
}

bool tt_body_adapt(const tt_body *from, const tt_request *refused, tt_body *to, char *words, size_t size) {
    if (refused->status != 400 && refused->status != 422) return false;
    *to = twin_of(from);
    json_t *settings = json_loads(from->settings, 0, NULL);
    bool changed = change_a_field(to, settings, tt_span_of(refused->message), words, size);
    if (changed) settle(to, settings);
    if (!changed) tt_body_free(to);
    json_decref(settings);
    return changed;
}

void tt_body_recap(const tt_body *from, int64_t max_tokens, tt_body *to) {
    tt_buf text = {0};
    write_settings_capped(from, max_tokens, &text);
    tt_json_close(&text, '}');
    json_t *settings = json_loads(text.ptr, 0, NULL);
    *to = twin_of(from);
    settle(to, settings);
    json_decref(settings);
    tt_buf_free(&text);
}
