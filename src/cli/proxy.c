#include "cli/commands.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/secrets.h"
#include "os/limits.h"
#include "proxy/server.h"

enum { DEFAULT_PORT = 8500, SPARE_FILES = 64, LEAST_TOKEN_BYTES = 16, MAX_CONNECTIONS = 1000000 };
/* Its loop, its helpers, a lookup and a connection more than its share for each upstream. */
enum { FILES_OF_A_THREAD = 40 };
#define USUAL_CONNECTIONS INT64_C(10000)

typedef struct {
    tt_words upstreams, metrics_urls;
    const char *token_env, *hedge, *hedge_cap, *opener_model, *log, *otlp_url, *ca_file;
    int64_t port;
    int64_t multiplex;
    bool race, insecure, no_log, watch;
    tt_proxy_config proxy;
    tt_record_thread_config records;

    char *copies[TT_MAX_UPSTREAMS + 1];
    tt_observed_server servers[TT_MAX_UPSTREAMS];
    tt_metrics_pages pages;
    tt_watch_plan watches[TT_MAX_UPSTREAMS];
    tt_scrape_plan scrapes[TT_MAX_METRICS_PAGES];
    tt_otlp_settings otlp;
} settings;

static bool read_secret(const char *variable, const char **secret, tt_error *err) {
    /* The name is not repeated: it is sometimes the key itself. */
    *secret = getenv(variable);
    tt_span text = tt_span_of(*secret);
    if (!text.len)
        return tt_fail(err, "export it, and give its name, not its value",
                       "a variable that should hold a key or a token is not set");
    for (size_t i = 0; i < text.len; i++)
        if ((unsigned char)text.ptr[i] <= ' ' || (unsigned char)text.ptr[i] >= 0x7F)
            return tt_fail(err, "set it to the key alone",
                           "%s holds a space, a line end or a letter that no key has", variable);
    tt_secret_add(text);
    return true;
}

/* URL[#model=NAME][#key-env=VARIABLE]. `copy` is cut into its parts. */
static bool parse_upstream(settings *chosen, char *copy, tt_upstream_config *upstream, tt_error *err) {
    upstream->route = (tt_route){.ca_file = chosen->ca_file,
                                 .insecure = chosen->insecure,
                                 .follows_name = true,
                                 .multiplex = chosen->multiplex};
    if (!tt_url_parse(strsep(&copy, "#"), &upstream->route.url, err)) return false;
    const tt_url *url = &upstream->route.url;
    if (url->is_tls && !tt_route_check_multiplex(&upstream->route, err)) return false;
    if (*url->user || *url->query)
        return tt_fail(err, "give a key by #key-env=VARIABLE",
                       "an upstream's URL can hold no password and no query");
    if (tt_match_route(tt_span_of(url->path)).api)
        return tt_fail(err, "give the base URL that the SDK had, such as https://api.openai.com/v1",
                       "an upstream cannot be one route");
    for (const char *part = NULL; (part = strsep(&copy, "#"));) {
        bool is_key = tt_span_starts(tt_span_of(part), "key-env=");
        if (is_key && !read_secret(strchr(part, '=') + 1, &upstream->key, err)) return false;
        if (!is_key)
            upstream->model = part + (tt_span_starts(tt_span_of(part), "model=") ? strlen("model=") : 0);
        if (!is_key && (!*upstream->model || strchr(upstream->model, '=')))
            return tt_fail(err, "write URL#model=NAME#key-env=VARIABLE",
                           "an upstream has a part after # that is neither");
    }
    chosen->proxy.holds_keys |= upstream->key != NULL;
    return true;
}

static bool choose_upstreams(settings *chosen, tt_error *err) {
    tt_proxy_config *proxy = &chosen->proxy;
    proxy->upstream_count = chosen->upstreams.count;
    if (!proxy->upstream_count || proxy->upstream_count > TT_MAX_UPSTREAMS)
        return tt_fail(err, "name it, as in --upstream http://localhost:8080",
                       "proxy needs from 1 to 8 upstreams");
    proxy->has_opener_model = chosen->opener_model != NULL;
    for (size_t i = 0; i < proxy->upstream_count + proxy->has_opener_model; i++) {
        bool is_opener = i == proxy->upstream_count;
        chosen->copies[i] =
            tt_span_dup(tt_span_of(is_opener ? chosen->opener_model : chosen->upstreams.items[i]));
        if (!parse_upstream(chosen, chosen->copies[i],
                            is_opener ? &proxy->opener_model : &proxy->upstreams[i], err))
            return false;
    }
    return true;
}

static bool choose_hedging(settings *chosen, tt_error *err) {
    tt_hedge_config *hedge = &chosen->proxy.hedge;
    tt_span when = tt_span_of(chosen->hedge);
    *hedge = (tt_hedge_config){chosen->hedge || chosen->race, .most_share = chosen->race ? 1 : 0.1};
    if (chosen->hedge && chosen->race)
        return tt_fail(err, "give one of them", "--hedge and --race exclude each other");
    bool is_percentile = when.len && strchr("pP", *when.ptr) &&
                         tt_parse_number(tt_span_skip(when, 1), &hedge->percentile) &&
                         hedge->percentile >= 50 && hedge->percentile < 100;
    hedge->percentile = is_percentile ? hedge->percentile / 100 : 0;
    if (chosen->hedge && !is_percentile && !tt_parse_duration(when, &hedge->after_us))
        return tt_fail(err, "give a delay such as 500ms, or a percentile from p50, such as p95",
                       "--hedge cannot be '%s'", chosen->hedge);
    if (chosen->hedge_cap &&
        !(hedge->is_on && tt_parse_share(tt_span_of(chosen->hedge_cap), &hedge->most_share)))
        return tt_fail(err, "give a share such as 10%, beside --hedge or --race",
                       "--hedge-cap cannot be '%s' here", chosen->hedge_cap);
    chosen->proxy.fails_over |= hedge->is_on;
    size_t count = chosen->proxy.upstream_count;
    if (count > 1 && !chosen->proxy.fails_over)
        return tt_fail(err, "add --failover, --hedge or --race",
                       "nothing would be sent to a second upstream");
    return count > 1 || hedge->is_on || !chosen->proxy.fails_over ||
           tt_fail(err, "name a second --upstream", "--failover has nowhere to go");
}

static bool choose_guard(settings *chosen, tt_error *err) {
    tt_proxy_config *proxy = &chosen->proxy;
    tt_url own = {0};
    tt_span host = tt_without_brackets(tt_span_of(proxy->host));
    tt_span_copy(own.host, sizeof own.host, host);
    proxy->listens_wide = !tt_url_is_loopback(&own) || tt_span_is(host, "0.0.0.0") || tt_span_is(host, "::");
    proxy->port = (uint16_t)chosen->port;
    for (size_t i = 0; i < proxy->upstream_count; i++)
        if (tt_url_is_loopback(&proxy->upstreams[i].route.url) &&
            proxy->upstreams[i].route.url.port == proxy->port)
            return tt_fail(err, "choose another --port", "the proxy would be its own upstream");
    if (chosen->token_env && !read_secret(chosen->token_env, &proxy->token, err)) return false;
    if (proxy->token && strlen(proxy->token) < LEAST_TOKEN_BYTES)
        return tt_fail(err, "make one with: openssl rand -hex 24", "the client token is under 16 characters");
    return proxy->token || !proxy->holds_keys || !proxy->listens_wide ||
           tt_fail(err, "add --token-env VARIABLE, or listen on loopback",
                   "anyone who can reach %s could spend the proxy's keys", proxy->host);
}

static bool choose_limits(tt_proxy_config *proxy, tt_error *err) {
    int64_t files = tt_raise_file_limit(),
            each = 1 + (int64_t)proxy->upstream_count + proxy->has_opener_model;
    int64_t spare = SPARE_FILES + (proxy->threads - 1) * FILES_OF_A_THREAD;
    int64_t fitting = files < 0 ? MAX_CONNECTIONS : TT_MAX((files - spare) / each, 1);
    if (!proxy->max_connections) proxy->max_connections = TT_MIN(USUAL_CONNECTIONS, fitting);
    tt_reserve_files(TT_MIN(proxy->max_connections * each + spare, files));
    return proxy->max_connections <= fitting ||
           tt_fail(err, "lower it, or raise the limit with ulimit -n",
                   "--max-connections needs more open files than the limit of %lld", (long long)files);
}

static bool choose_watches(settings *chosen, tt_error *err) {
    const tt_route *routes[TT_MAX_UPSTREAMS];
    size_t count = 0, upstream_count = chosen->proxy.upstream_count;
    for (size_t i = 0; i < upstream_count; i++) {
        routes[i] = &chosen->proxy.upstreams[i].route;
        size_t first = 0;
        while (!tt_is_same_server(routes[first], routes[i])) first++;
        if (chosen->watch && first == i && tt_url_is_loopback(&routes[i]->url))
            chosen->watches[count++] = (tt_watch_plan){(int64_t)i, TT_UNKNOWN, routes[i]->url.port};
    }
    if (chosen->watch && !count)
        return tt_fail(err, "run the proxy beside the server, or use --metrics",
                       "--watch needs an upstream on this machine");
    if (!tt_metrics_pages_parse(&chosen->pages, &chosen->metrics_urls, routes, upstream_count, true, err))
        return false;
    for (const tt_metrics_page *page = chosen->pages.items; page < chosen->pages.items + chosen->pages.count;
         page++)
        chosen->scrapes[chosen->records.scrape_count++] =
            (tt_scrape_plan){(int64_t)page->server, page, .scrape_when_idle = true};
    chosen->records.scrapes = chosen->scrapes;
    chosen->records.watches = chosen->watches;
    chosen->records.watch_count = count;
    return true;
}

static bool choose_records(settings *chosen, tt_error *err) {
    tt_record_thread_config *records = &chosen->records;
    for (size_t i = 0; i < chosen->proxy.upstream_count; i++)
        chosen->servers[i] = tt_observed_server_at(&chosen->proxy.upstreams[i].route.url);
    records->kind = TT_SEEN_BY_PROXY;
    records->servers = chosen->servers, records->server_count = chosen->proxy.upstream_count;
    records->turn_gap_us = chosen->proxy.turn_gap_us;
    records->has_log = !chosen->no_log;
    records->log_path = chosen->log && strcmp(chosen->log, "-") != 0 ? chosen->log : NULL;
    chosen->otlp.route = (tt_route){.ca_file = chosen->ca_file, .insecure = chosen->insecure};
    if (chosen->otlp_url) {
        if (!tt_otlp_settings_read(&chosen->otlp, chosen->otlp_url, err)) return false;
        records->otlp = &chosen->otlp;
    }
    return !records->recording.path ||
           tt_may_create_file(records->recording.path, records->recording.overwrite, err);
}

static tt_exit proxy(int argc, char **argv, tt_error *err) {
    settings *chosen = tt_alloc(1, sizeof *chosen);
    chosen->port = DEFAULT_PORT;
    chosen->proxy = (tt_proxy_config){.host = "127.0.0.1",
                                      .session_header = TT_USUAL_SESSION_HEADER,
                                      .turn_gap_us = TT_USUAL_TURN_GAP_US,
                                      .threads = 1,
                                      .max_body_bytes = 32 * TT_MIB,
                                      .idle_us = 75 * TT_US_PER_S,
                                      .timeout_us = 600 * TT_US_PER_S,
                                      .drain_us = 60 * TT_US_PER_S,
                                      .opener_after_us = TT_US_PER_S};
    chosen->records.recording = (tt_recorder_settings){.is_endless = true, .rotation.max_bytes = 100000000};
    tt_words operands = {0};
    if (tt_options_parse(&tt_command_proxy, argc, argv, chosen, &operands, err) &&
        choose_upstreams(chosen, err) && choose_hedging(chosen, err) && choose_guard(chosen, err) &&
        choose_limits(&chosen->proxy, err) && choose_watches(chosen, err) && choose_records(chosen, err))
        tt_proxy_serve(&chosen->proxy, &chosen->records, err);
    for (size_t i = 0; i < TT_COUNT(chosen->copies); i++) free(chosen->copies[i]);
    tt_metrics_pages_free(&chosen->pages);
    tt_otlp_settings_free(&chosen->otlp);
    tt_options_free(&tt_command_proxy, chosen, &operands);
    free(chosen);
    return TT_EXIT_OK;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"upstream", 0, TT_OPT_WORDS, AT(upstreams), "URL", "where requests go; repeat it for a second"},
    {"port", 0, TT_OPT_COUNT, AT(port), "N", "listen here (8500); 0 picks a free port", 0, UINT16_MAX},
    {"host", 0, TT_OPT_TEXT, AT(proxy.host), "ADDRESS", "listen on this address (127.0.0.1)"},
    {"token-env", 0, TT_OPT_TEXT, AT(token_env), "VARIABLE", "holds the token that clients must show"},
    {"output", 'o', TT_OPT_TEXT, AT(records.recording.path), "RUN",
     "the run file (tokentail-DATE-TIME.jsonl)", .heading = "Recording"},
    {"force", 0, TT_OPT_FLAG, AT(records.recording.overwrite), NULL, "overwrite the run file"},
    {"rotate-size", 0, TT_OPT_SIZE, AT(records.recording.rotation.max_bytes), "SIZE",
     "set it aside at this size (100MB); 0 for never"},
    {"rotate-age", 0, TT_OPT_DURATION, AT(records.recording.rotation.max_age_us), "D", "or at this age"},
    {"keep", 0, TT_OPT_COUNT, AT(records.recording.rotation.keep), "N",
     "remove all but the last N set aside (keep all)", 1, INT32_MAX},
    {"log", 0, TT_OPT_TEXT, AT(log), "FILE", "append the log here (standard output)"},
    {"no-log", 0, TT_OPT_FLAG, AT(no_log), NULL, "write no log"},
    {"bodies", 0, TT_OPT_TEXT, AT(records.bodies_path), "FILE",
     "keep whole requests, prompts too, to send again"},
    {"otlp", 0, TT_OPT_TEXT, AT(otlp_url), "URL", "send spans and metrics to this OTLP/HTTP collector"},
    {"session-header", 0, TT_OPT_TEXT, AT(proxy.session_header), "NAME",
     "joins calls into a turn (X-Session-Id)"},
    {"turn-gap", 0, TT_OPT_DURATION, AT(proxy.turn_gap_us), "D",
     "the pause after an answer that ends a turn (2s)"},
    {"watch", 0, TT_OPT_FLAG, AT(watch), NULL, "record local upstreams' counters, for why"},
    {"metrics", 0, TT_OPT_WORDS, AT(metrics_urls), "URL", "record an upstream's Prometheus page; repeatable"},
    {"hedge", 0, TT_OPT_TEXT, AT(hedge), "D|pNN", "ask again if the first token is later than this",
     .heading = "Cutting the wait"},
    {"race", 0, TT_OPT_FLAG, AT(race), NULL, "ask two upstreams at once"},
    {"hedge-cap", 0, TT_OPT_TEXT, AT(hedge_cap), "SHARE", "of requests, at most (10%; 100% for a race)"},
    {"failover", 0, TT_OPT_FLAG, AT(proxy.fails_over), NULL,
     "try the next upstream if one fails before output"},
    {"keep-warm", 0, TT_OPT_DURATION, AT(proxy.keep_warm_us), "D", "ask for one token after so long idle",
     100000},
    {"opener", 0, TT_OPT_TEXT, AT(proxy.opener_text), "TEXT", "begin a late answer so, where a request asks"},
    {"opener-model", 0, TT_OPT_TEXT, AT(opener_model), "URL", "or with this upstream's first words"},
    {"opener-after", 0, TT_OPT_DURATION, AT(proxy.opener_after_us), "D", "how late that is (1s)"},
    {"heartbeat", 0, TT_OPT_DURATION, AT(proxy.heartbeat_us), "D", "send a comment after so long a silence",
     1},
    {"max-connections", 0, TT_OPT_COUNT, AT(proxy.max_connections), "N",
     "of clients (10,000, or what the files allow)", 1, MAX_CONNECTIONS, .heading = "Limits and TLS"},
    {"threads", 0, TT_OPT_COUNT, AT(proxy.threads), "N", "that carry tokens, each on a core (1)", 1,
     TT_MAX_PROXY_THREADS},
    {"max-body", 0, TT_OPT_SIZE, AT(proxy.max_body_bytes), "SIZE", "of a request (32MiB)", 1},
    {"idle-timeout", 0, TT_OPT_DURATION, AT(proxy.idle_us), "D",
     "for a client that neither sends nor reads (75s)", 1},
    {"timeout", 0, TT_OPT_DURATION, AT(proxy.timeout_us), "D", "for an upstream that is silent (10m)", 1},
    {"drain", 0, TT_OPT_DURATION, AT(proxy.drain_us), "D", "for open streams after SIGTERM (60s)"},
    {"cacert", 0, TT_OPT_TEXT, AT(ca_file), "FILE", "trust this private certificate authority"},
    {"multiplex", 0, TT_OPT_COUNT, AT(multiplex), "N", "HTTP/2 streams that share a connection (1)", 1,
     100000},
    {"insecure", 'k', TT_OPT_FLAG, AT(insecure), NULL, "accept any certificate"},
    {0},
};

const tt_command tt_command_proxy = {
    .name = "proxy",
    .operands = "",
    .summary = "Measure real traffic as a reverse proxy, and hedge slow calls.",
    .examples = "  tokentail proxy --upstream https://api.openai.com/v1 -o calls.jsonl\n"
                "  OPENAI_BASE_URL=http://127.0.0.1:8500/v1 python app.py\n"
                "  tokentail proxy --upstream http://a:8000 --upstream http://b:8000 --hedge p95\n",
    .details = "An upstream may go on with #model=NAME and #key-env=VARIABLE, which replace the\n"
               "caller's. The caller's own key goes to the first upstream alone.\n"
               "A collector's key goes in OTEL_EXPORTER_OTLP_HEADERS.\n"
               "SIGHUP reopens the --log file. SIGTERM lets open streams finish, then stops.\n",
    .options = options,
    .main = proxy,
};
