#include "target/headers.h"

#include <ctype.h>
#include <stdio.h>

#include "base/json_write.h"
#include "base/secrets.h"
#include "target/services.h"
#include "target/variables.h"
#include "wire/http.h"

static const char OUR_VARIABLE[] = "TOKENTAIL_API_KEY", BEARER[] = "Authorization";

/* "Name: value", or "Name=value" as other tools take it. */
static tt_span split_header(const char *text, tt_span *value) {
    size_t name_len = strcspn(text, ":=");
    *value = tt_span_trim(tt_span_skip(tt_span_of(text), name_len + 1));
    return text[name_len] ? tt_span_trim((tt_span){text, name_len}) : TT_SPAN("");
}

static bool fits_a_header(tt_span value) {
    for (size_t i = 0; i < value.len; i++)
        if (iscntrl((unsigned char)value.ptr[i]) && value.ptr[i] != '\t') return false;
    return true;
}

/* No message repeats the header, which may hold a key. */
static bool add_user_header(const char *text, bool is_shared, tt_buf *out, tt_error *err) {
    tt_span value, name = split_header(text, &value);
    bool valid = name.len && fits_a_header(value);
    for (size_t i = 0; i < name.len; i++)
        valid &= isalnum((unsigned char)name.ptr[i]) || strchr("!#$%&'*+-.^_`|~", name.ptr[i]);
    if (!valid)
        return tt_fail(err, "write it as -H 'Name: value'",
                       "a --header is not a name and a value on one line");
    if (tt_span_is_nocase(name, "content-length") || tt_span_is_nocase(name, "transfer-encoding"))
        return tt_fail(err, "leave it out", "--header cannot set %.*s", TT_SPAN_ARGS(name));
    if (tt_names_a_secret(name)) {
        if (is_shared)
            return tt_fail(err, "give each target its own, as in URL#MODEL#key-env=VARIABLE",
                           "the key in --header %.*s would go to every target", TT_SPAN_ARGS(name));
        tt_span after_scheme = value;
        tt_span_cut(&after_scheme, ' ');
        tt_secret_add(value);
        tt_secret_add(after_scheme);
    }
    tt_buf_printf(out, "%.*s: %.*s\r\n", TT_SPAN_ARGS(name), TT_SPAN_ARGS(value));
    return true;
}

bool tt_is_this_machine(const tt_target_settings *settings, const tt_url *url) {
    return tt_url_is_loopback(url) && !tt_span_of(settings->proxy).len;
}

static bool is_set(const char *variable) {
    return tt_variable(variable).len > 0;
}

/* Azure's hosts belong to its customers, and a key is for the one that its variable names. */
static bool is_anothers_resource(const tt_target *target) {
    const tt_service *service = target->service;
    tt_span endpoint = tt_variable(service->url_variables[0]);
    if (target->service_was_named || !service->hosts_are_customers || !endpoint.len) return false;
    tt_url own;
    tt_error ignored;
    return !tt_url_parse(endpoint.ptr, &own, &ignored) || strcmp(own.host, target->route.url.host) != 0;
}

static tt_key_source key_of_service(const tt_target *target) {
    const tt_service *service = target->service;
    for (size_t i = 0; service && !is_anothers_resource(target) && i < TT_COUNT(service->keys); i++)
        if (is_set(service->keys[i].variable)) return service->keys[i];
    return (tt_key_source){0};
}

/* A usual key goes only to its service or to this machine. Any other host must be given its key by name. */
static tt_key_source find_usual_key(const tt_target *target) {
    /* While the API is unknown, only the keys of those that detection can find are tried. */
    static const tt_api *const detected[] = {&tt_api_openai, &tt_api_ollama, &tt_api_llamacpp};
    if (target->service) return key_of_service(target);
    if (target->is_paid) return (tt_key_source){tt_api_ollama.key_variable, BEARER};
    if (!tt_is_this_machine(target->settings, &target->route.url)) return (tt_key_source){0};
    const char *server_key_variable = tt_kind_of_server(&target->server)->key_variable;
    if (is_set(server_key_variable)) return (tt_key_source){server_key_variable, BEARER};
    for (size_t i = 0; !target->api && i < TT_COUNT(detected); i++)
        if (is_set(detected[i]->key_variable)) return (tt_key_source){detected[i]->key_variable};
    return (tt_key_source){target->api ? target->api->key_variable : NULL};
}

static bool add_key(tt_target *target, tt_key_source source, tt_error *err) {
    tt_span key = tt_variable(source.variable);
    /* The name is not repeated: people pass the key itself here by mistake. */
    if (!key.len)
        return tt_fail(err, "export the key in a variable, and give that variable's name",
                       "the variable that --key-env names is not set");
    if (!fits_a_header(key))
        return tt_fail(err, "set it to the key alone", "%s holds a line break or a control character",
                       source.variable);
    tt_secret_add(key);
    const char *header = source.header                            ? source.header
                         : target->api && target->api->key_header ? target->api->key_header
                                                                  : BEARER;
    tt_buf_printf(&target->headers, "%s: %s%.*s\r\n", header, strcmp(header, BEARER) == 0 ? "Bearer " : "",
                  TT_SPAN_ARGS(key));
    return true;
}

static bool lacks_a_key(const tt_target *target, tt_error *err) {
    const tt_service *service = target->service;
    char next_step[200];
    snprintf(next_step, sizeof next_step, "set %s%s, or name another variable with --key-env",
             service->keys[0].variable,
             service->sign ? " or both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" : "");
    return tt_fail(err, next_step, "there is no key for %s", service->name);
}

static bool choose_key(tt_target *target, tt_error *err) {
    tt_key_source usual = find_usual_key(target);
    tt_key_source given = {target->key_variable, target->service ? target->service->keys[0].header : NULL};
    if (given.variable) return add_key(target, given, err);
    /* Ours names no host. So it yields to a named service's own key, and is not shared among several targets.
     */
    given.variable = OUR_VARIABLE;
    bool has_ours = is_set(OUR_VARIABLE) && target->settings->target_count <= 1;
    if (has_ours && !target->service_was_named) return add_key(target, given, err);
    if (is_set(usual.variable)) return add_key(target, usual, err);
    if (target->service && target->service->sign && !target->service->sign(target, err)) return false;
    if (target->route.signer) return true;
    if (has_ours) return add_key(target, given, err);
    bool is_at_home = target->service_was_named && tt_service_at(&target->route.url);
    return !is_at_home || lacks_a_key(target, err);
}

static bool user_gave_a_key(const tt_target *target) {

    tt_span headers = tt_buf_span(&target->headers);
    const char *own = target->api ? target->api->key_header : NULL;
    return tt_http_header(headers, BEARER).len || (own && tt_http_header(headers, own).len) ||
           (target->service && tt_http_header(headers, "api-key").len);
}

bool tt_make_headers(tt_target *target, tt_error *err) {
    const tt_target_settings *settings = target->settings;
    const tt_api *api = target->api;
    /* A compressor would hold tokens back. */
    const char *const ours[][2] = {
        {"User-Agent", "tokentail/" TT_VERSION},
        {"Content-Type", "application/json"},
        {"Accept", "*/*"},
        {"Accept-Encoding", "identity"},
        {api ? api->version_header[0] : NULL, api ? api->version_header[1] : NULL}};
    tt_buf *out = &target->headers;
    tt_buf_truncate(out, 0);
    for (size_t i = 0; i < settings->headers.count; i++)
        if (!add_user_header(settings->headers.items[i], settings->target_count > 1, out, err)) return false;
    for (size_t i = 0; i < TT_COUNT(ours); i++)
        if (ours[i][0] && !tt_http_header(tt_buf_span(out), ours[i][0]).len)
            tt_buf_printf(out, "%s: %s\r\n", ours[i][0], ours[i][1]);
    if (user_gave_a_key(target)) return true;
    if (!*target->route.url.user) return choose_key(target, err);
    tt_url_add_basic_auth(&target->route.url, out);
    return true;
}

char *tt_header_names(const tt_words *headers) {
    if (!headers->count) return NULL;
    tt_buf names = {0};
    tt_json_open(&names, NULL, '[');
    tt_span value;
    for (size_t i = 0; i < headers->count; i++)
        tt_json_put_span(&names, NULL, split_header(headers->items[i], &value));
    tt_json_close(&names, ']');
    return tt_buf_take(&names);
}
