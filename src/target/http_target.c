#include "target/http_target.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/secrets.h"
#include "base/spelling.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/socket.h"
#include "target/headers.h"
#include "target/operand.h"
#include "target/services.h"
#include "target/variables.h"
#include "wire/route.h"

enum { INQUIRY_TIMEOUT_US = 5000000, READY_POLL_US = 100000 };

static bool choose_api(tt_target *target, const char *name, tt_error *err) {
    target->api = name ? tt_api_named(name) : NULL;
    if (target->api || !name) return true;
    tt_buf names = {0};
    for (const tt_api *const *api = tt_apis; *api; api++)
        tt_buf_printf(&names, "%s%s", api == tt_apis ? "give " : api[1] ? ", " : " or ", (*api)->name);
    for (const tt_api *const *api = tt_pooling_apis; *api; api++)
        tt_buf_printf(&names, "%s%s",
                      api == tt_pooling_apis ? "; or "
                      : api[1]               ? ", "
                                             : " or ",
                      (*api)->name);
    tt_error_set(err, TT_EXIT_INPUT, tt_buf_text(&names), "there is no API '%s'", name);
    tt_buf_free(&names);
    return false;
}

static bool split_operand(tt_target *target, const char *operand, tt_error *err) {
    const tt_target_settings *settings = target->settings;
    const char *api = settings->api;
    target->model = settings->model;
    target->key_variable = settings->key_env;
    target->operand = tt_span_dup(tt_span_of(operand));
    for (char *mark = strchr(target->operand, '#'); mark; mark = strchr(mark, '#')) {
        *mark++ = '\0';
        if (tt_span_starts(tt_span_of(mark), "api=")) {
            api = mark + strlen("api=");
        } else if (tt_span_starts(tt_span_of(mark), "key-env=")) {
            target->key_variable = mark + strlen("key-env=");
        } else if (*mark && *mark != '#') {
            target->model = mark;
        }
    }
    if (settings->target_count > 1 && settings->key_env)
        return tt_fail(err, "give each target its own, as in URL#MODEL#key-env=VARIABLE",
                       "the key of --key-env would go to every target");
    if (settings->target_count > 1 && settings->base_url)
        return tt_fail(
            err, "give URLs as the targets, or set each service's own variable, such as OPENAI_BASE_URL",
            "--base-url would send every target, and its key, to one address");
    return choose_api(target, api, err);
}

static bool parse_place(tt_target *target, const char *place, tt_error *err) {
    const char *base_url = target->settings->base_url;
    target->named = tt_server_named(place);
    target->service = tt_service_named(tt_span_of(place));
    target->service_was_named = target->service != NULL;
    if (target->service) return tt_service_locate(target, err);
    if (target->named) return tt_url_parse(base_url ? base_url : target->named->url, &target->route.url, err);
    if (tt_is_address(place) && base_url)
        return tt_fail(err, "give one or the other", "--base-url is for a named target, not a URL");
    if (tt_is_address(place)) return tt_url_parse(place, &target->route.url, err);
    tt_guess guess = {.typed = tt_span_of(place)};
    for (const tt_server_kind *kind = tt_server_kinds; kind->name; kind++)
        if (kind->short_name) tt_guess_offer(&guess, kind->short_name);
    for (const tt_service *const *service = tt_services; *service; service++)
        tt_guess_offer(&guess, (*service)->name);
    tt_advice advice = tt_guess_advice(
        &guess, "",
        "give a URL such as http://localhost:8080, or a name such as ollama, llamacpp, vllm, mlx or openai");
    return tt_fail(err, advice.text, "'%.*s' is neither a URL with its scheme nor a target",
                   (int)strcspn(place, "?"), place);
}

static tt_route_match match_url(const tt_target *target) {
    return tt_match_route(tt_span_of(target->route.url.path));
}

/* The path is the server's root, ends in a version such as "/v1", or is the whole endpoint. */
static void split_path(tt_target *target) {
    tt_route_match found = match_url(target);
    if (!target->api) target->api = found.api;
    if (found.model.len && (!target->model || target->model == target->model_in_url)) {
        tt_url_decode(found.model, target->model_in_url, sizeof target->model_in_url);
        target->model = target->model_in_url;
    }
    tt_span root = found.base;
    const char *suffix = !found.api && target->api ? target->api->root_suffix : NULL;
    if (suffix && tt_span_ends(root, suffix)) root.len -= strlen(suffix);
    if (tt_span_ends(root, "/v1") || (target->api && tt_route_names_model(target->api)))
        root.len -= tt_last_version(root).len;
    tt_span_copy(target->root, sizeof target->root, root);
}

/* A hosted service is asked nothing, so all that it needs must have been given. */
static bool complete_service(tt_target *target, tt_error *err) {
    const tt_service *service = target->service;
    tt_span path = tt_span_of(target->route.url.path);
    target->api = tt_service_api(target);
    if (!target->model && match_url(target).api && tt_span_has_nocase(path, "/deployments/"))
        target->model = "";
    if (!target->model) {
        char next_step[96];
        snprintf(next_step, sizeof next_step, "add --model NAME, or write %s#NAME",
                 target->service_was_named ? service->name : "URL");
        return tt_fail(err, next_step, "%s needs the name of a %s", service->name,
                       service->word_for_model ? service->word_for_model : "model");
    }
    snprintf(target->server.name, sizeof target->server.name, "%s", service->name);
    return match_url(target).api || tt_service_complete_path(target, err);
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
    route->curves = settings->curves;
    route->multiplex = settings->multiplex;
    return tt_route_check_multiplex(route, err);
}

static bool parse(tt_target *target, const char *operand, tt_error *err) {
    const tt_target_settings *settings = target->settings;
    if (!split_operand(target, operand, err) || !parse_place(target, target->operand, err) ||
        !parse_route(&target->route, settings, err))
        return false;
    const tt_url *url = &target->route.url;
    if (!target->service) target->service = tt_service_at(url);
    target->is_paid = target->service || (url->is_tls && strcmp(url->host, "ollama.com") == 0);
    split_path(target);
    target->server.local = tt_is_this_machine(settings, url);
    if (target->named) snprintf(target->server.name, sizeof target->server.name, "%s", target->named->name);
    return (!target->service || complete_service(target, err)) && tt_make_headers(target, err);
}

static bool open_inquiry(tt_target *target, tt_error *err) {
    tt_fetcher_close(&target->fetcher);
    target->inquiry = (tt_inquiry){&target->fetcher, target->root, target->route.url.query,
                                   TT_MIN(target->settings->timeout_us, INQUIRY_TIMEOUT_US)};
    return tt_fetcher_open(&target->fetcher, &target->route, tt_buf_span(&target->headers), err);
}

/* Settles on the first of a named target's ports that is ready, or else on the first. */
static bool find_ready(tt_target *target, bool *ready, tt_error *err) {
    const tt_server_kind *named = target->named;
    *ready = tt_server_is_ready(&target->inquiry);
    if (*ready || target->fetcher.status || !named || !named->other_url || target->settings->base_url)
        return true;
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
            tt_note(target->settings->notes, "waiting up to %s for the server",
                    tt_format_ms(tt_ms(wait_us)).text);
        if (tries) tt_sleep_us(READY_POLL_US);
        if (!find_ready(target, &ready, err)) return false;
    }
    if (!ready && wait_us)
        tt_note(target->settings->notes, "the server was not ready after %s",
                tt_format_ms(tt_ms(wait_us)).text);
    return true;
}

static void add_model(const tt_target *target, tt_buf *out) {
    tt_span model = tt_span_of(target->model);
    const char *prefix = target->api->model_prefix;
    if (prefix && tt_span_starts(model, prefix)) model = tt_span_skip(model, strlen(prefix));
    tt_url_encode(out, model, target->api->model_keeps ? target->api->model_keeps : "");
}

/* Whether the query has a value of its own for `assignment`'s name. */
static bool has_parameter(const char *query, const char *assignment) {
    for (tt_span rest = tt_span_skip(tt_span_of(query), 1); rest.len;) {
        tt_span given = tt_span_cut(&rest, '&');
        if (strncmp(given.ptr, assignment, strcspn(assignment, "=") + 1) == 0) return true;
    }
    return false;
}

static void choose_path(tt_target *target) {
    const tt_url *url = &target->route.url;
    const tt_api *api = target->api;
    tt_route_match found = match_url(target);
    tt_buf *path = &target->path, model = {0};
    /* As the SDKs take a base URL: "/v4" or "/v1beta/openai" stands where "/v1" would. */
    bool is_base = found.api || target->service ||
                   (tt_route_version(api).len &&
                    (tt_last_version(found.base).len || tt_span_ends(found.base, "beta/openai") ||
                     tt_span_ends(found.base, "/publishers/google")));
    if (target->model == target->model_in_url) {
        tt_buf_add(&model, found.model);
    } else {
        add_model(target, &model);
    }
    if (found.api && found.api != api) {
        tt_buf_puts(path, url->path);
    } else {
        tt_buf_add(path, is_base ? found.base : tt_span_of(target->root));
        if (!is_base) tt_buf_add(path, tt_route_version(api));
        tt_add_route(path, api, target->settings->awaited, tt_buf_span(&model));
    }
    tt_buf_puts(path, url->query);
    if (api->stream_query && !target->settings->awaited && !has_parameter(url->query, api->stream_query))
        tt_buf_printf(path, "%c%s", *url->query ? '&' : '?', api->stream_query);
    tt_buf_free(&model);
}

static bool detect(tt_target *target, tt_error *err) {
    if (!wait_until_ready(target, err)) return false;
    tt_buf others = {0};
    target->inquiry.wants_pooling = target->api && target->api->pooling;
    tt_identify_server(&target->inquiry, target->model ? target->model : "", &target->server, &others);
    if (!target->model && others.len && *target->server.model)
        tt_note(target->settings->notes, "measuring %s; --model can name another: %s", target->server.model,
                others.ptr);
    if (!target->model && others.len && !*target->server.model)
        tt_note(target->settings->notes, "the server has: %s", others.ptr);
    if (!target->model) target->model = target->server.model;
    tt_buf_free(&others);

    const tt_server_kind *kind = tt_kind_of_server(&target->server);
    bool asks_for_openai =
        kind->also_speaks_openai && tt_span_ends(tt_span_of(target->route.url.path), "/v1");
    if (!target->api) target->api = kind->api && !asks_for_openai ? kind->api : &tt_api_openai;
    if (kind->how_to_get_a_model && *target->server.version && !*target->model) {
        bool pools = target->api->pooling;
        tt_error_set(err, TT_EXIT_TARGET,
                     pools ? "load one, or name one with --model" : kind->how_to_get_a_model,
                     "%s has no model that %s", kind->name, pools ? "is known to embed" : "can chat");
        return false;
    }
    if (!*target->model && tt_route_names_model(target->api))
        return tt_fail(err, "add --model NAME", "the %s API needs the name of a model", target->api->name);
    split_path(target);
    return true;
}

static void say_where_keys_go(const tt_target *target) {
    if (target->moved_by)
        tt_note(target->settings->notes, "%s is at %s, as %s says", target->service->name,
                target->route.url.authority, target->moved_by);
    if (target->settings->target_count > 1 && !target->service && !target->key_variable &&
        tt_variable("TOKENTAIL_API_KEY").len)
        tt_note(target->settings->notes,
                "with several targets TOKENTAIL_API_KEY goes to none; to send it to %s, add "
                "#key-env=TOKENTAIL_API_KEY",
                target->route.url.authority);
}

static bool identify(tt_target *target, tt_error *err) {
    const tt_target_settings *settings = target->settings;
    say_where_keys_go(target);
    if (!open_inquiry(target, err) || (!target->service && !detect(target, err))) return false;
    choose_path(target);
    /* Now that the server is known, its usual key may apply. */
    tt_fetcher_close(&target->fetcher);
    if (!tt_make_headers(target, err) ||
        !tt_fetcher_open(&target->fetcher, &target->route, tt_buf_span(&target->headers), err))
        return false;
    target->endpoint = (tt_endpoint){.route = &target->route,
                                     .target = target->path.ptr,
                                     .headers = tt_buf_span(&target->headers),
                                     .timeout_us = settings->timeout_us};
    return true;
}

static void describe(const tt_target *target, tt_protocol *protocol) {
    tt_buf url = {0};
    tt_span path = tt_buf_span(&target->path);
    tt_url_add_origin(&target->route.url, &url);
    tt_buf_add(&url, tt_span_cut(&path, '?'));
    tt_url_add_safe_query(&target->route.url, &url);
    tt_text_clean(protocol->target.url, sizeof protocol->target.url, tt_buf_span(&url));
    tt_buf_free(&url);
    protocol->kind = TT_LOAD_ON_SERVER;
    snprintf(protocol->target.clock, sizeof protocol->target.clock, "%s", tt_socket_clock);
    protocol->target.header_names = tt_header_names(&target->settings->headers);
}

static void release(tt_target *target) {
    tt_fetcher_close(&target->fetcher);
    tt_buf_free(&target->headers);
    tt_buf_free(&target->path);
}

const tt_target_kind tt_http_target = {parse, identify, describe, release};
