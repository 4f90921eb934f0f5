/* Why a request failed. One list gives each kind its constant, its stored name and its next step. */
#pragma once

// clang-format off
#define TT_FAILURES(X) \
    X(OTHER, "other", "read the server's log") \
    X(UNREACHABLE, "unreachable", "check the URL and that the server is up; --wait 60s waits for it") \
    X(TLS, "tls", "check http:// against https://; for a private CA add --cacert FILE or --insecure") \
    X(TIMEOUT, "timeout", "raise --timeout, or lower -c if requests are queueing") \
    X(AUTH, "auth", "put the key in TOKENTAIL_API_KEY, or name its variable with --key-env") \
    X(MODEL, "model", "name a model that the server has with --model; behind a router, one that its workers serve") \
    X(NOT_FOUND, "not-found", "check the URL's path and --api") \
    X(REDIRECT, "redirect", "redirects are not followed; if you trust that address, name it as the URL") \
    X(RATE_LIMIT, "rate-limit", "lower -c, wait, or raise the account's limit") \
    X(REFUSED, "bad-request", "change what the server names; --extra '{\"FIELD\":null}' drops a field") \
    X(SERVER, "server-error", "read the server's log; if it is still loading, add --wait 60s") \
    X(IN_STREAM, "in-stream", "read the server's log") \
    X(CUT, "connection-cut", "look for a crash in the server's log, or a timeout in a proxy; if no request gets through, try https://") \
    X(UNFINISHED, "unfinished", "read the server's log, and check that --api fits this route") \
    X(NO_OUTPUT, "no-output", "raise --max-tokens if the model reasons first, or try another prompt") \
    X(HTML, "html", "this is a web page or a login; check the URL and the key") \
    X(NOT_STREAMED, "not-streamed", "turn streaming on in the server or its proxy, and check --api") \
    X(MALFORMED, "malformed", "check that --api, the port and the scheme fit this server") \
    X(TOO_LARGE, "too-large", "the limits are in docs/limits.md; check what answers at this URL") \
    X(DRIVER, "driver", "read the runtime's words; if memory ran out, lower --context or -c") \
    X(CLIENT, "client", "lower -c or --rate; or raise ulimit -n, or net.ipv4.ip_local_port_range for ports") \
    X(BLOCKED, "blocked", "try another prompt, or change the service's filters with --extra") \
    X(RUNAWAY, "runaway", "put the cap in the field that this server reads, with --extra; or raise --max-tokens")
// clang-format on

typedef enum {
    TT_FAIL_NONE,
#define X(id, name, next_step) TT_FAIL_##id,
    TT_FAILURES(X)
#undef X
        TT_FAILURE_KINDS
} tt_failure;

/* By kind, then NULL. */
extern const char *const tt_failure_names[];
const char *tt_failure_next_step(tt_failure kind);
