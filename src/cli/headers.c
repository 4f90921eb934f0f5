#include "cli/headers.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/secrets.h"
#include "wire/http.h"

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
static bool add_user_header(const char *text, tt_buf *out, tt_error *err) {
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
        tt_span after_scheme = value;
        tt_span_cut(&after_scheme, ' ');
        tt_secret_add(value);
        tt_secret_add(after_scheme);
    }
    tt_buf_printf(out, "%.*s: %.*s\r\n", TT_SPAN_ARGS(name), TT_SPAN_ARGS(value));
    return true;
}

static void add_basic_auth(tt_span user, tt_buf *out) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    tt_buf plain = {0}, coded = {0};
    tt_buf_printf(&plain, "%.*s%s", TT_SPAN_ARGS(user), tt_span_has_nocase(user, ":") ? "" : ":");
    for (size_t i = 0; i < plain.len; i += 3) {
        uint32_t group = 0;
        for (size_t j = i; j < i + 3; j++)
            group = group << 8 | (j < plain.len ? (unsigned char)plain.ptr[j] : 0U);
        for (size_t j = 0; j < 4; j++)
            tt_buf_putc(&coded, i + j <= plain.len ? digits[group >> (18 - 6 * j) & 63] : '=');
    }
    tt_secret_add(tt_buf_span(&coded));
    tt_buf_printf(out, "Authorization: Basic %s\r\n", tt_buf_text(&coded));
    tt_buf_free(&plain);
    tt_buf_free(&coded);
}

static tt_span key_in(const char *variable) {
    return tt_span_trim(tt_span_of(variable ? getenv(variable) : NULL));
}

bool tt_is_this_machine(const tt_target_settings *settings, const tt_url *url) {
    return tt_url_is_loopback(url) && !tt_span_of(settings->proxy).len;
}

/* A service's usual key goes only to that service or to this machine. Any other host must be given its key by
 * name. */
static const char *find_key_variable(const tt_url *url, bool local, const tt_api *api,
                                     const char *server_key_variable) {
    if (key_in("TOKENTAIL_API_KEY").len) return "TOKENTAIL_API_KEY";
    if (local && key_in(server_key_variable).len) return server_key_variable;
    for (const tt_api *const *each = tt_apis; *each; each++) {
        bool is_its_host = (*each)->key_host && url->is_tls && strcmp(url->host, (*each)->key_host) == 0;
        if ((is_its_host || (local && (!api || api == *each))) && key_in((*each)->key_variable).len)
            return (*each)->key_variable;
    }
    return NULL;
}

static bool add_key(const tt_target_settings *settings, const char *variable, tt_buf *out, tt_error *err) {
    tt_span key = key_in(variable);
    /* The name is not repeated: people pass the key itself here by mistake. */
    if (settings->key_env && !key.len)
        return tt_fail(err, "export the key in a variable, and give that variable's name",
                       "the variable that --key-env names is not set");
    if (!fits_a_header(key))
        return tt_fail(err, "set it to the key alone", "%s holds a line break or a control character",
                       variable);
    tt_secret_add(key);
    if (key.len) tt_buf_printf(out, "Authorization: Bearer %.*s\r\n", TT_SPAN_ARGS(key));
    return true;
}

bool tt_make_headers(const tt_target_settings *settings, const tt_url *url, const tt_api *api,
                     const char *server_key_variable, tt_buf *out, tt_error *err) {
    /* A compressor would hold tokens back. */
    static const char *const ours[][2] = {{"User-Agent", "tokentail/" TT_VERSION},
                                          {"Content-Type", "application/json"},
                                          {"Accept", "*/*"},
                                          {"Accept-Encoding", "identity"}};
    for (size_t i = 0; i < settings->headers.count; i++)
        if (!add_user_header(settings->headers.items[i], out, err)) return false;
    for (size_t i = 0; i < TT_COUNT(ours); i++)
        if (!tt_http_header(tt_buf_span(out), ours[i][0]).len)
            tt_buf_printf(out, "%s: %s\r\n", ours[i][0], ours[i][1]);
    if (tt_http_header(tt_buf_span(out), "authorization").len) return true;
    if (!*url->user)
        return add_key(settings,
                       settings->key_env ? settings->key_env
                                         : find_key_variable(url, tt_is_this_machine(settings, url), api,
                                                             server_key_variable),
                       out, err);
    add_basic_auth(tt_span_of(url->user), out);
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
