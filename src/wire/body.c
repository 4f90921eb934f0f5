#include "wire/body.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/secrets.h"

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

static void read_back(tt_body *body) {
    tt_json settings;
    tt_json_parse(tt_span_of(body->settings), &settings);
    body->temperature = tt_json_number(tt_json_get(settings, body->api->temperature_path));
    body->max_tokens = TT_UNKNOWN;
    for (size_t i = 0; i < TT_COUNT(body->api->cap_paths) && body->api->cap_paths[i] && body->max_tokens < 0;
         i++)
        body->max_tokens = tt_json_count(tt_json_get(settings, body->api->cap_paths[i]));
}

bool tt_body_init(tt_body *body, const tt_api *api, const tt_ask *ask, const char *const *extras,
                  size_t extra_count, tt_error *err) {
    *body = (tt_body){.api = api};
    json_t *extra = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < extra_count; i++) ok = add_extra(extra, extras[i], err);
    if (ok && check_extra(api, extra, err)) {
        tt_buf text = {0};
        tt_json_open(&text, NULL, '{');
        api->write_settings(ask, &text);
        tt_json_close(&text, '}');
        json_t *settings = json_loads(tt_buf_text(&text), 0, NULL);
        merge(settings, extra);
        body->settings = json_dumps(settings, DUMP_FLAGS);
        read_back(body);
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
    free(body->extra_to_keep);
    *body = (tt_body){0};
}

void tt_body_write(const tt_body *body, tt_span text, tt_span messages, tt_buf *out) {
    const tt_api *api = body->api;
    tt_buf_add(out, (tt_span){body->settings, strlen(body->settings) - strlen("}")});
    if (!api->takes_messages) {
        tt_json_put_span(out, api->prompt_key, text);
    } else if (messages.len) {
        tt_json_put_raw(out, api->prompt_key, messages);
    } else {
        tt_json_open(out, api->prompt_key, '[');
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "role", "user");
        tt_json_put_span(out, "content", text);
        tt_buf_puts(out, "}]");
    }
    tt_json_close(out, '}');
}
