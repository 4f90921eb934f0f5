/* What must hold of any request that the proxy's guard lets through. */
#pragma once

#include "base/json_scan.h"
#include "base/secrets.h"
#include "proxy/forward.h"
#include "proxy/guard.h"

#define CLIENT_TOKEN "the-clients-own-token"

/* Reads one request from the start of `input`, and leaves what follows it there. */
static bool read_request(tt_span *input, tt_http_parser *parser, tt_buf *body) {
    *parser = (tt_http_parser){.is_request = true};
    for (tt_span piece = {0};;) {
        tt_http_step step = tt_http_next(parser, input, &piece);
        if (step == TT_HTTP_BODY) tt_buf_add(body, piece);
        if (step != TT_HTTP_BODY && step != TT_HTTP_HEAD) return step == TT_HTTP_END;
    }
}

static const char *fault_in_headers(const tt_upstream_config *upstream, bool is_first, tt_span headers) {
    for (tt_span name, value; tt_http_next_header(&headers, &name, &value);) {
        if (tt_shows_token(CLIENT_TOKEN, name, value)) return "the client token went upstream";
        if (tt_span_is_nocase(name, "host")) return "the caller chose the host";
        bool is_ours = upstream->key && tt_span_ends(value, upstream->key);
        if (!is_first && tt_names_a_secret(name) && !is_ours)
            return "a caller's key went to a later upstream";
    }
    return NULL;
}

/* An upstream must read it as one request, under its own path, with the body that we meant. */
static const char *fault_as_sent(const tt_proxy_config *config, size_t index, const tt_observed_ask *ask) {
    const tt_upstream_config *upstream = &config->upstreams[index];
    tt_forwarded sent = {0};
    tt_forward(config, upstream, ask, &sent);
    tt_buf text = {0}, body = {0};
    size_t body_bytes = tt_call_body_bytes(&sent.call);
    tt_buf_printf(&text, "%s %s HTTP/1.1\r\nContent-Length: %zu\r\n%.*s\r\n", sent.call.method,
                  sent.call.target, body_bytes, TT_SPAN_ARGS(sent.call.headers));
    for (size_t head_bytes = text.len; text.len - head_bytes < body_bytes;)
        tt_buf_add(&text, tt_call_body_from(&sent.call, text.len - head_bytes));
    tt_span rest = tt_buf_span(&text);
    tt_http_parser parser;
    tt_json json;
    const char *fault = NULL;
    if (!read_request(&rest, &parser, &body) || rest.len || body.len != body_bytes) {
        fault = "it is not one request";
    } else if (!tt_span_starts(parser.head.target, upstream->route.url.path)) {
        fault = "it left the upstream's path";
    } else if (!upstream->model &&
               (body.len != ask->body.len || memcmp(tt_buf_text(&body), ask->body.ptr, body.len) != 0)) {
        fault = "its body changed";
    } else if (ask->api && tt_json_parse(tt_buf_span(&body), &json) != TT_JSON_OK) {
        fault = "a new model's name broke its JSON";
    } else {
        fault = fault_in_headers(upstream, index == 0, parser.head.headers);
    }
    tt_http_free(&parser);
    tt_forwarded_free(&sent);
    tt_buf_free(&text);
    tt_buf_free(&body);
    return fault;
}

/* Returns the rule that was broken, or NULL. */
static const char *fault_in_passing(tt_span input, bool *was_let_through) {
    static const tt_proxy_config config = {
        .upstreams = {{.route.url.path = "/first/v1"},
                      {.route.url.path = "/second", .key = "second-key", .model = "a\"b/c d"}},
        .upstream_count = 2,
        .holds_keys = true,
        .token = CLIENT_TOKEN,
        .session_header = "x-session-id",
        .max_body_bytes = 1 << 20};
    tt_http_parser parser;
    tt_buf body = {0}, prompt = {0};
    const char *fault = NULL;
    *was_let_through = read_request(&input, &parser, &body) && !tt_guard(&config, &parser.head).status;
    if (*was_let_through) {
        tt_observed_ask ask = tt_read_ask(&parser.head, tt_buf_span(&body), config.session_header);
        char model[40];
        tt_name_model(&ask, model, sizeof model);
        tt_prompt_parts parts = tt_read_prompt(ask.body, &prompt);
        if (parts.tools_bytes + parts.system_bytes > prompt.len)
            fault = "a prompt's parts are over its length";
        for (size_t i = 0; !fault && i < config.upstream_count; i++) fault = fault_as_sent(&config, i, &ask);
    }
    tt_http_free(&parser);
    tt_buf_free(&body);
    tt_buf_free(&prompt);
    return fault;
}
