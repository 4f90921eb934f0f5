#include "cli/target.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/secrets.h"
#include "base/spelling.h"
#include "base/text.h"
#include "cli/headers.h"
#include "os/clock.h"
#include "os/socket.h"

enum { INQUIRY_TIMEOUT_US = 5000000, READY_POLL_US = 100000 };

typedef struct tt_named_target {
    const char *name, *server, *url, *other_url, *key_variable;
} named_target;

static const named_target named_targets[] = {
    {"ollama", "ollama", "http://localhost:11434"},
    /* Newer builds of llama-server listen on 9931. */
    {"llamacpp", "llama-server", "http://localhost:8080", "http://localhost:9931", "LLAMA_API_KEY"},
    {"vllm", "vllm", "http://localhost:8000", NULL, "VLLM_API_KEY"},
    {"sglang", "sglang", "http://localhost:30000"},
    {"mlx", "mlx", "http://localhost:8080"},
    {"lmstudio", "lmstudio", "http://localhost:1234"},
};

static const named_target *find_named(const char *operand) {
    for (const named_target *named = named_targets; named < named_targets + TT_COUNT(named_targets); named++)
        if (tt_span_is_nocase(tt_span_of(operand), named->name) ||
            tt_span_is_nocase(tt_span_of(operand), named->server))
            return named;
    return NULL;
}

/* A bare word is a mistyped target or a file, and must not be looked up as a host. */
static bool is_address(const char *operand) {
    struct in_addr address;
    return strchr(operand, ':') || tt_span_is_nocase(tt_span_of(operand), "localhost") ||
           inet_pton(AF_INET, operand, &address) == 1;
}

bool tt_names_a_target(const char *operand) {
    return find_named(operand) || (is_address(operand) && !tt_span_ends(tt_span_of(operand), ".jsonl"));
}

static bool parse_operand(tt_target *target, const char *operand, tt_error *err) {
    target->named = find_named(operand);
    if (target->named || is_address(operand))
        return tt_url_parse(target->named ? target->named->url : operand, &target->route.url, err);
    tt_guess guess = {.typed = tt_span_of(operand)};
    for (size_t i = 0; i < TT_COUNT(named_targets); i++) tt_guess_offer(&guess, named_targets[i].name);
    char next_step[160] =
        "give a URL such as http://localhost:8080, or ollama, llamacpp, vllm, sglang, mlx or lmstudio";
    if (guess.best) snprintf(next_step, sizeof next_step, "did you mean %s?", guess.best);
    return tt_fail(err, next_step, "'%.*s' is neither a URL with its scheme nor a target",
                   (int)strcspn(operand, "?"), operand);
}

/* The path is the server's root, ends in a version such as "/v1", or is the whole endpoint. */
static void split_path(tt_target *target) {
    tt_span path = tt_span_of(target->route.url.path);
    const tt_api *api = tt_api_at(path);
    target->url_is_endpoint = api != NULL;
    if (!target->api) target->api = api;
    const char *suffix = api ? api->path : "/v1";
    if (tt_span_starts(tt_span_of(suffix), "/v1/") && !tt_span_ends(path, suffix)) suffix += strlen("/v1");
    if (!api && tt_span_ends(path, "/api") && target->api == &tt_api_ollama) suffix = "/api";
    if (tt_span_ends(path, suffix)) path.len -= strlen(suffix);
    tt_span_copy(target->root, sizeof target->root, path);
}

static bool parse_route(tt_route *route, const tt_target_settings *settings, tt_error *err) {
    tt_span http = tt_span_of(settings->http);
    route->version = tt_span_is(http, "2")                              ? TT_HTTP_2
                     : tt_span_is(http, "1.1") || tt_span_is(http, "1") ? TT_HTTP_1
                                                                        : TT_HTTP_ANY;
    if (settings->http && route->version == TT_HTTP_ANY)
        return tt_fail(err, "give 1.1 or 2", "--http cannot be '%s'", settings->http);
    if (settings->ca_file && access(settings->ca_file, R_OK) != 0)
        return tt_fail(err, "check the path", "cannot read --cacert %s: %s", settings->ca_file,
                       strerror(errno));
    route->proxy = settings->proxy;
    route->ca_file = settings->ca_file;
    route->insecure = settings->insecure;
    route->by_libcurl = settings->by_libcurl;
    return true;
}

static bool make_headers(tt_target *target, tt_error *err) {
    const char *key_variable = NULL;
    for (size_t i = 0; i < TT_COUNT(named_targets); i++)
        if (strcmp(target->server.name, named_targets[i].server) == 0)
            key_variable = named_targets[i].key_variable;
    tt_buf_truncate(&target->headers, 0);
    return tt_make_headers(target->settings, &target->route.url, target->api, key_variable, &target->headers,
                           err);
}

bool tt_target_parse(tt_target *target, const char *operand, const tt_target_settings *settings,
                     tt_error *err) {
    *target = (tt_target){.settings = settings,
                          .server = tt_server_blank(),
                          .api = settings->api ? tt_api_named(settings->api) : NULL};
    if (tt_names_a_model(operand, &settings->driver)) return tt_driver_target_parse(target, operand, err);
    if (settings->api && !target->api)
        return tt_fail(err, "give openai, ollama or llamacpp", "there is no API '%s'", settings->api);
    if (!parse_operand(target, operand, err) || !parse_route(&target->route, settings, err)) return false;
    split_path(target);
    target->server.local = tt_is_this_machine(settings, &target->route.url);
    if (target->named) snprintf(target->server.name, sizeof target->server.name, "%s", target->named->server);
    return make_headers(target, err);
}

static bool open_inquiry(tt_target *target, tt_error *err) {
    tt_fetcher_close(&target->fetcher);
    target->inquiry = (tt_inquiry){&target->fetcher, target->root, target->route.url.query,
                                   TT_MIN(target->settings->timeout_us, INQUIRY_TIMEOUT_US)};
    return tt_fetcher_open(&target->fetcher, &target->route, tt_buf_span(&target->headers), err);
}

/* Settles on the first of a named target's ports that is ready, or else on the first. */
static bool find_ready(tt_target *target, bool *ready, tt_error *err) {
    const named_target *named = target->named;
    *ready = tt_server_is_ready(&target->inquiry);
    if (*ready || target->fetcher.status || !named || !named->other_url) return true;
    if (!tt_url_parse(named->other_url, &target->route.url, err) || !open_inquiry(target, err)) return false;
    *ready = tt_server_is_ready(&target->inquiry);
    return target->fetcher.status ||
           (tt_url_parse(named->url, &target->route.url, err) && open_inquiry(target, err));
}

static bool wait_until_ready(tt_target *target, tt_error *err) {
    int64_t wait_us = target->settings->wait_us, deadline_us = tt_now_us() + wait_us;
    bool ready = !wait_us && !(target->named && target->named->other_url);
    for (int tries = 0; !ready && (!tries || tt_now_us() < deadline_us); tries++) {
        if (tries == 1)
            fprintf(stderr, "waiting up to %s for the server\n", tt_format_ms(tt_ms(wait_us)).text);
        if (tries) tt_sleep_us(READY_POLL_US);
        if (!find_ready(target, &ready, err)) return false;
    }
    if (!ready && wait_us)
        fprintf(stderr, "the server was not ready after %s\n", tt_format_ms(tt_ms(wait_us)).text);
    return true;
}

static bool ends_in_a_version(tt_span path) {
    tt_span last = path;
    while (path.len) last = tt_span_cut(&path, '/');
    return last.len > 1 && last.ptr[0] == 'v' && tt_is_digit(last.ptr[1]);
}

static void choose_path(tt_target *target) {
    const tt_url *url = &target->route.url;
    tt_span route = tt_span_of(target->api->path);
    /* As OpenAI's SDKs take a base URL: "/v4" or "/v1beta/openai" stands where "/v1" would. */
    bool is_base = tt_span_starts(route, "/v1/") && (ends_in_a_version(tt_span_of(url->path)) ||
                                                     tt_span_ends(tt_span_of(url->path), "beta/openai"));
    if (target->url_is_endpoint) {
        tt_buf_puts(&target->path, url->path);
    } else {
        tt_buf_printf(&target->path, "%s%s", is_base ? url->path : target->root,
                      route.ptr + (is_base ? strlen("/v1") : 0));
    }
    tt_buf_puts(&target->path, url->query);
}

bool tt_target_identify(tt_target *target, tt_error *err) {
    const tt_target_settings *settings = target->settings;
    if (target->route.driver) return tt_driver_target_identify(target, err);
    if (!open_inquiry(target, err) || !wait_until_ready(target, err)) return false;
    tt_buf others = {0};
    tt_identify_server(&target->inquiry, settings->model ? settings->model : "", &target->server, &others);
    target->model = settings->model ? settings->model : target->server.model;
    if (!settings->model && others.len)
        fprintf(stderr, "measuring %s; --model can name another: %s\n", target->model, others.ptr);
    tt_buf_free(&others);

    bool is_ollama = strcmp(target->server.name, "ollama") == 0;
    if (!target->api)
        target->api = is_ollama && !tt_span_ends(tt_span_of(target->route.url.path), "/v1") ? &tt_api_ollama
                                                                                            : &tt_api_openai;
    if (is_ollama && *target->server.version && !*target->model) {
        tt_error_set(err, TT_EXIT_TARGET, "fetch one, as in: ollama pull smollm2",
                     "Ollama has no model that can chat");
        return false;
    }
    split_path(target);
    choose_path(target);
    /* Now that the server is known, its usual key may apply. */
    tt_fetcher_close(&target->fetcher);
    if (!make_headers(target, err) ||
        !tt_fetcher_open(&target->fetcher, &target->route, tt_buf_span(&target->headers), err))
        return false;
    target->endpoint = (tt_endpoint){.route = &target->route,
                                     .target = target->path.ptr,
                                     .headers = tt_buf_span(&target->headers),
                                     .timeout_us = settings->timeout_us};
    return true;
}

void tt_target_describe(const tt_target *target, tt_protocol *protocol) {
    if (target->route.driver) {
        tt_driver_target_describe(target, protocol);
        return;
    }
    tt_buf url = {0};
    tt_span path = tt_buf_span(&target->path);
    tt_url_add_origin(&target->route.url, &url);
    tt_buf_add(&url, tt_span_cut(&path, '?'));
    tt_url_add_safe_query(&target->route.url, &url);
    tt_text_clean(protocol->url, sizeof protocol->url, tt_buf_span(&url));
    tt_buf_free(&url);
    tt_text_clean(protocol->model, sizeof protocol->model, tt_span_of(target->model));
    snprintf(protocol->api, sizeof protocol->api, "%s", target->api->name);
    snprintf(protocol->transport, sizeof protocol->transport, "%s", tt_route_transport(&target->route));
    snprintf(protocol->clock, sizeof protocol->clock, "%s", tt_socket_clock);
    protocol->timeout_us = target->settings->timeout_us;
    protocol->header_names = tt_header_names(&target->settings->headers);
    protocol->server = target->server;
}

void tt_target_free(tt_target *target) {
    if (target->route.driver) tt_driver_target_free(target);
    tt_fetcher_close(&target->fetcher);
    tt_buf_free(&target->headers);
    tt_buf_free(&target->path);
}
