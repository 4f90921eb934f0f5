#include "proxy/forward.h"

#include <strings.h>

#include "base/json_write.h"
#include "base/secrets.h"
#include "proxy/guard.h"

static bool is_among(tt_span name, const char *const *names) {
    while (*names && !tt_span_is_nocase(name, *names)) names++;
    return *names != NULL;
}

static bool is_of_one_connection(tt_span name, tt_span connection) {
    static const char *const names[] = {"connection",
                                        "keep-alive",
                                        "proxy-connection",
                                        "proxy-authenticate",
                                        "proxy-authorization",
                                        "te",
                                        "trailer",
                                        "transfer-encoding",
                                        "upgrade",
                                        "content-length",
                                        NULL};
    while (connection.len) {
        tt_span listed = tt_span_trim(tt_span_cut(&connection, ','));
        if (listed.len == name.len && strncasecmp(listed.ptr, name.ptr, name.len) == 0) return true;
    }
    return is_among(name, names);
}

/* A list may be spread over several lines. */
static tt_buf connection_options(tt_span headers) {
    tt_buf options = {0};
    for (tt_span name, value; tt_http_next_header(&headers, &name, &value);)
        if (tt_span_is_nocase(name, "connection")) tt_buf_printf(&options, "%.*s,", TT_SPAN_ARGS(value));
    return options;
}

static void add_header(tt_buf *out, tt_span name, tt_span value) {
    tt_buf_add(out, name);
    tt_buf_puts(out, ": ");
    tt_buf_add(out, value);
    tt_buf_puts(out, "\r\n");
}

void tt_forward_reply_headers(tt_span headers, tt_buf *out) {
    tt_buf connection = connection_options(headers);
    for (tt_span name, value; tt_http_next_header(&headers, &name, &value);)
        if (!is_of_one_connection(name, tt_buf_span(&connection)) && !memchr(value.ptr, '\r', value.len))
            add_header(out, name, value);
    tt_buf_free(&connection);
}

/* Another upstream gets only what says how to answer: any other header might be a credential for the first.
 */
static bool is_for_any_upstream(tt_span name) {
    static const char *const names[] = {"content-type",   "accept",      "user-agent",  "anthropic-version",
                                        "anthropic-beta", "openai-beta", "traceparent", "tracestate",
                                        "x-request-id",   NULL};
    return is_among(name, names);
}

static void add_key(const tt_upstream_config *upstream, const tt_observed_ask *ask, tt_buf *out) {
    /* The header that the caller's SDK chose is the one that its service wants. */
    static const char *const usual[] = {"api-key", "x-api-key", "x-goog-api-key"};
    const char *name = ask->api ? ask->api->key_header : NULL;
    for (size_t i = 0; i < TT_COUNT(usual); i++)
        if (tt_http_header(ask->head->headers, usual[i]).len) name = usual[i];
    tt_buf_printf(out, "%s: %s%s\r\n", name ? name : "Authorization", name ? "" : "Bearer ", upstream->key);
}

static void word_headers(const tt_proxy_config *config, const tt_upstream_config *upstream,
                         const tt_observed_ask *ask, tt_buf *out) {
    static const char *const ours[] = {"host",          "expect",         "http2-settings",
                                       TT_TOKEN_HEADER, TT_OPENER_HEADER, NULL};
    static const char *const keys[] = {"authorization", "api-key", "x-api-key", "x-goog-api-key", NULL};
    /* In a compressed reply we could neither time the tokens nor find our key. */
    bool must_be_plain = ask->api || upstream->key;
    tt_span rest = ask->head->headers;
    tt_buf connection = connection_options(rest);
    for (tt_span name, value; tt_http_next_header(&rest, &name, &value);) {
        bool is_dropped = is_of_one_connection(name, tt_buf_span(&connection)) || is_among(name, ours) ||
                          (upstream->key && is_among(name, keys)) ||
                          (config->token && tt_shows_token(config->token, name, value)) ||
                          (upstream != config->upstreams && !is_for_any_upstream(name) &&
                           !tt_span_is_nocase(name, config->session_header)) ||
                          (must_be_plain && tt_span_is_nocase(name, "accept-encoding"));
        if (!is_dropped) add_header(out, name, value);
    }
    tt_buf_free(&connection);
    tt_buf_printf(out, "Via: %s tokentail\r\n", ask->head->is_old ? "1.0" : "1.1");
    if (must_be_plain) tt_buf_puts(out, "Accept-Encoding: identity\r\n");
    if (upstream->key) add_key(upstream, ask, out);
}

void tt_add_query_without_keys(tt_span query, tt_buf *out) {
    char mark = '?';
    for (tt_span rest = tt_span_skip(query, 1); rest.len;) {
        tt_span pair = tt_span_cut(&rest, '&'), value = pair;
        if (tt_names_a_secret(tt_span_cut(&value, '='))) continue;
        tt_buf_putc(out, mark);
        tt_buf_add(out, pair);
        mark = '&';
    }
}

/* An upstream may be given as a bare origin or, as to an SDK, as a base URL that ends in a version. */
static void word_target(const tt_proxy_config *config, const tt_upstream_config *upstream,
                        const tt_observed_ask *ask, tt_buf *out) {
    tt_span base = tt_span_of(upstream->route.url.path), path = ask->path;
    tt_span first = {path.ptr, 1};
    while (first.len < path.len && path.ptr[first.len] != '/') first.len++;
    bool base_is_versioned = tt_last_version(base).len || tt_span_ends(base, "beta/openai");
    if (base_is_versioned && tt_last_version(first).len) path = tt_span_skip(path, first.len);
    tt_buf_add(out, base);
    if (upstream->model && ask->model_is_in_path && ask->model.ptr > path.ptr) {
        size_t before = (size_t)(ask->model.ptr - path.ptr);
        tt_buf_add(out, tt_span_head(path, before));
        tt_url_encode(out, tt_span_of(upstream->model), "");
        path = tt_span_skip(path, before + ask->model.len);
    }
    tt_buf_add(out, path);
    if (upstream == config->upstreams && !upstream->key) {
        tt_buf_add(out, ask->query);
    } else {
        tt_add_query_without_keys(ask->query, out);
    }
}

void tt_forward(const tt_proxy_config *config, const tt_upstream_config *upstream, const tt_observed_ask *ask,
                tt_forwarded *out) {
    tt_buf_add(&out->method, ask->head->method);
    word_target(config, upstream, ask, &out->target);
    word_headers(config, upstream, ask, &out->headers);
    out->call = (tt_call){out->target.ptr, tt_buf_span(&out->headers), ask->body, out->method.ptr,
                          .lends_body = true};
    if (!upstream->model || !ask->api || ask->model_is_in_path || !ask->model.len) return;
    tt_json_put_text(&out->model, NULL, upstream->model);
    out->call.replaced = ask->model;
    out->call.replacement = tt_buf_span(&out->model);
}

void tt_forwarded_free(tt_forwarded *forwarded) {
    tt_buf *buffers[] = {&forwarded->method, &forwarded->target, &forwarded->headers, &forwarded->model};
    for (size_t i = 0; i < TT_COUNT(buffers); i++) tt_buf_free(buffers[i]);
}
