#include "proxy/guard.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/secrets.h"
#include "traffic/ask.h"

bool tt_is_for_the_proxy(tt_span target) {
    tt_span path = tt_span_cut(&target, '?');
    return tt_span_is(path, "/metrics") || tt_span_is(path, "/tokentail") ||
           tt_span_starts(path, "/tokentail/");
}

static bool is_visible(tt_span text) {
    for (size_t i = 0; i < text.len; i++)
        if ((unsigned char)text.ptr[i] <= ' ' || (unsigned char)text.ptr[i] >= 0x7F) return false;
    return true;
}

/* A lone CR or a NUL ends a line for some servers, which would read the rest as a header of its own. */
static bool has_clean_lines(tt_span headers) {
    for (size_t i = 0; i < headers.len; i++) {
        unsigned char c = (unsigned char)headers.ptr[i];
        bool ends_line = c == '\n' || (c == '\r' && i + 1 < headers.len && headers.ptr[i + 1] == '\n');
        if (c < ' ' && c != '\t' && !ends_line) return false;
    }
    return true;
}

/* "/v1/../admin" would leave the path that the upstream was given with. */
static bool climbs(tt_span target) {
    tt_span path = tt_span_cut(&target, '?');
    char *decoded = tt_alloc(path.len + 1, 1);
    tt_url_decode(path, decoded, path.len + 1);
    /* Nothing after a NUL would be looked at. */
    bool found = tt_span_has_nocase(path, "%00");
    for (const char *at = decoded; !found && (at = strstr(at, "..")); at++)
        found = at > decoded && strchr("/\\", at[-1]) && strchr("/\\;", at[2]);
    free(decoded);
    return found;
}

static size_t count_of(tt_span headers, const char *wanted) {
    size_t count = 0;
    for (tt_span name, value; tt_http_next_header(&headers, &name, &value);)
        count += tt_span_is_nocase(name, wanted);
    return count;
}

static tt_refusal check_form(const tt_http_head *head) {
    if (!is_visible(head->method) || !is_visible(head->target) || !has_clean_lines(head->headers) ||
        memchr(head->target.ptr, '#', head->target.len))
        return (tt_refusal){400, "the request's head holds a character that cannot stand there"};
    if (tt_span_is(head->method, "CONNECT") || !tt_span_starts(head->target, "/"))
        return (tt_refusal){
            400,
            "this proxy forwards only to its own upstreams; give its URL as the base URL, not as HTTP_PROXY"};
    size_t encodings = count_of(head->headers, "transfer-encoding");
    if (count_of(head->headers, "host") > 1 || encodings > 1 || (encodings && head->is_old))
        return (tt_refusal){400, "the request's framing or host is ambiguous"};
    if (climbs(head->target)) return (tt_refusal){400, "a path cannot hold .. or %00"};
    if (tt_span_has_nocase(tt_http_header(head->headers, "upgrade"), "websocket"))
        return (tt_refusal){501, "this proxy does not carry WebSockets; connect to the upstream itself"};
    return (tt_refusal){0};
}

/* Takes as long wherever they differ. */
static bool is_the_token(const char *token, tt_span shown) {
    size_t len = strlen(token), differs = len ^ shown.len;
    for (size_t i = 0; i < shown.len; i++) differs |= (unsigned char)(shown.ptr[i] ^ token[i % len]);
    return !differs;
}

/* A browser asks its user for a name and a password; the password is the token. */
static bool is_basic_with(const char *token, tt_span encoded) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    tt_buf plain = {0};
    unsigned bits = 0, bit_count = 0;
    for (const char *at = encoded.ptr, *digit = NULL;
         at < encoded.ptr + encoded.len && (digit = strchr(digits, *at)); at++) {
        bits = (bits << 6 | (unsigned)(digit - digits)) & 0xFFFF;
        bit_count += 6;
        if (bit_count >= 8) tt_buf_putc(&plain, (char)(bits >> (bit_count -= 8)));
    }
    tt_span password = tt_buf_span(&plain);
    tt_span_cut(&password, ':');
    bool matches = is_the_token(token, password);
    tt_buf_free(&plain);
    return matches;
}

bool tt_shows_token(const char *token, tt_span name, tt_span value) {
    if (!tt_span_is_nocase(name, "authorization"))
        return tt_names_a_secret(name) && is_the_token(token, value);
    tt_span scheme = tt_span_cut(&value, ' ');
    return (tt_span_is_nocase(scheme, "basic") ? is_basic_with : is_the_token)(token, tt_span_trim(value));
}

static bool has_token(const char *token, tt_span headers) {
    for (tt_span name, value; tt_http_next_header(&headers, &name, &value);)
        if (tt_shows_token(token, name, value)) return true;
    return false;
}

/* A name that someone else controls can be pointed at 127.0.0.1, and their page is then of the same origin.
 */
static bool names_this_machine(tt_span host) {
    if (tt_span_starts(host, "[")) return true;
    char name[64];
    struct in_addr address;
    tt_span bare = tt_span_cut(&host, ':');
    tt_span_copy(name, sizeof name, bare);
    return !bare.len || tt_span_is_nocase(bare, "localhost") || tt_span_ends(bare, ".localhost") ||
           (bare.len < sizeof name && inet_pton(AF_INET, name, &address) == 1);
}

/* The characters of RFC 3986's host and port. */
static bool is_a_host(tt_span text) {
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((unsigned char)text.ptr[i]) &&
            (!text.ptr[i] || !strchr("-._~%!$&'()*+,;=:[]", text.ptr[i])))
            return false;
    return true;
}

/* Node's fetch sends Sec-Fetch-Mode too, but only a browser sends these. */
static bool is_from_a_browser(tt_span headers) {
    return count_of(headers, "origin") || count_of(headers, "sec-fetch-site");
}

void tt_take_own_origin(const tt_proxy_config *config, int own_port, tt_http_head *head) {
    static const char scheme[] = "http://";
    if (!tt_span_is_nocase(tt_span_head(head->target, strlen(scheme)), scheme)) return;
    tt_span rest = tt_span_skip(head->target, strlen(scheme)), path = rest,
            authority = tt_span_cut(&path, '/');
    size_t host_len = authority.len;
    while (host_len && tt_is_digit(authority.ptr[host_len - 1])) host_len--;
    int64_t port = own_port;
    bool has_port = host_len && authority.ptr[host_len - 1] == ':' &&
                    tt_parse_digits(tt_span_skip(authority, host_len), &port);
    tt_url url = {0};
    tt_span_copy(url.host, sizeof url.host,
                 tt_without_brackets(tt_span_head(authority, has_port ? host_len - 1 : authority.len)));
    bool is_ours = port == own_port && (tt_url_is_loopback(&url) || (config->listens_wide && has_port));
    if (!is_ours || !is_a_host(authority)) return;
    head->authority = authority;
    head->target = rest.len > authority.len ? tt_span_skip(rest, authority.len) : TT_SPAN("/");
}

tt_refusal tt_check_host(const tt_http_head *head) {
    if (!head->is_old && !count_of(head->headers, "host"))
        return (tt_refusal){400, "an HTTP/1.1 request needs a Host header"};
    if (!is_a_host(tt_http_header(head->headers, "host")))
        return (tt_refusal){400, "the request's Host header is not a host and a port"};
    return (tt_refusal){0};
}

tt_refusal tt_guard(const tt_proxy_config *config, const tt_http_head *head) {
    tt_refusal refusal = check_form(head);
    if (refusal.status) return refusal;
    if (config->token && !has_token(config->token, head->headers))
        return (tt_refusal){401, "this proxy wants its client token, as the API key or in X-Tokentail-Token"};
    tt_span host = head->authority.len ? head->authority : tt_http_header(head->headers, "host");
    if (!config->token && !config->listens_wide && !names_this_machine(host))
        return (tt_refusal){403,
                            "reach this proxy as localhost or by its address, or start it with --token-env"};
    /* Even with the token: a browser that once had it as a password adds it to any page's requests. */
    if (config->holds_keys && !tt_is_for_the_proxy(head->target) && is_from_a_browser(head->headers))
        return (tt_refusal){403, "this proxy holds keys, so it takes no request from a web page"};
    if (head->content_length > config->max_body_bytes)
        return (tt_refusal){413, "the request's body is over the proxy's --max-body"};
    return refusal;
}
