#include "net/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#include "base/base64.h"
#include "base/secrets.h"
#include "base/units.h"

static const char EXAMPLE[] = "give a URL such as http://localhost:8080";

void tt_url_decode(tt_span text, char *out, size_t size) {
    size_t len = 0;
    for (size_t i = 0; i < text.len && len + 1 < size; i++) {
        bool is_escape = text.ptr[i] == '%' && i + 2 < text.len && tt_hex_digit(text.ptr[i + 1]) >= 0 &&
                         tt_hex_digit(text.ptr[i + 2]) >= 0;
        out[len++] = is_escape ? (char)(tt_hex_digit(text.ptr[i + 1]) * 16 + tt_hex_digit(text.ptr[i + 2]))
                               : text.ptr[i];
        if (is_escape) i += 2;
    }
    out[len] = '\0';
}

static void hide_keys(const tt_url *url) {
    tt_span password = tt_span_of(url->user), name = tt_span_cut(&password, ':');
    tt_secret_add(password.len ? password : name);
    for (tt_span query = tt_span_skip(tt_span_of(url->query), 1); query.len;) {
        tt_span value = tt_span_cut(&query, '&');
        if (!tt_names_a_secret(tt_span_cut(&value, '='))) continue;
        char decoded[sizeof url->query];
        tt_url_decode(value, decoded, sizeof decoded);
        tt_secret_add(value);
        tt_secret_add(tt_span_of(decoded));
    }
}

static bool parse_authority(tt_span authority, tt_url *url, tt_error *err) {
    size_t user_len = authority.len;
    while (user_len && authority.ptr[user_len - 1] != '@') user_len--;
    if (user_len > sizeof url->user)
        return tt_fail(err, "pass the key by --key-env", "the URL's password is too long");
    if (user_len) tt_url_decode(tt_span_head(authority, user_len - 1), url->user, sizeof url->user);
    authority = tt_span_skip(authority, user_len);

    bool bracketed = tt_span_starts(authority, "[");
    tt_span port = tt_span_skip(authority, bracketed), host = tt_span_cut(&port, bracketed ? ']' : ':');
    bool brackets_fit = !bracketed || (memchr(authority.ptr, ']', authority.len) &&
                                       memchr(host.ptr, ':', host.len) && (!port.len || port.ptr[0] == ':'));
    if (bracketed) port = tt_span_skip(port, 1);
    bool host_fits =
        brackets_fit && host.len && host.len < sizeof url->host && authority.len < sizeof url->authority;
    for (size_t i = 0; host_fits && i < host.len; i++) {
        host_fits = isalnum((unsigned char)host.ptr[i]) || strchr(bracketed ? ".:%" : ".-_", host.ptr[i]);
        url->host[i] = (char)tolower((unsigned char)host.ptr[i]);
    }
    if (!host_fits)
        return tt_fail(err, EXAMPLE, "the URL names no valid host (an IPv6 address goes in brackets)");
    int64_t number = url->is_tls ? 443 : 80;
    if (port.len && (!tt_parse_digits(port, &number) || number < 1 || number > UINT16_MAX))
        return tt_fail(err, EXAMPLE, "the URL's port is not a number from 1 to 65535");
    url->port = (int)number;
    tt_span_copy(url->authority, sizeof url->authority, authority);
    return true;
}

/* "http:/localhost" and "http//localhost" would otherwise name a host called "http". */
static bool has_mistyped_scheme(tt_span text) {
    tt_span word = tt_span_cut(&text, '/');
    if (tt_span_ends(word, ":")) word.len--;
    return tt_span_is_nocase(word, "http") || tt_span_is_nocase(word, "https");
}

/* A key may stand anywhere in a URL that does not parse, so no message here repeats it. */
bool tt_url_parse(const char *text, tt_url *url, tt_error *err) {
    *url = (tt_url){0};
    tt_span rest = tt_span_trim(tt_span_of(text));
    for (size_t i = 0; i < rest.len; i++)
        if ((unsigned char)rest.ptr[i] <= ' ' || (unsigned char)rest.ptr[i] > '~')
            return tt_fail(err, "write such characters as %XX",
                           "the URL holds a space, or a character that is not plain ASCII");
    rest = tt_span_cut(&rest, '#');
    tt_span after_scheme = rest, scheme = tt_span_cut(&after_scheme, ':');
    /* A "://" in the path or the query ends no scheme. */
    bool in_authority = !tt_span_has_nocase(scheme, "/") && !tt_span_has_nocase(scheme, "?");
    if (in_authority && tt_span_starts(after_scheme, "//")) {
        url->is_tls = tt_span_is_nocase(scheme, "https");
        if (!url->is_tls && !tt_span_is_nocase(scheme, "http"))
            return tt_fail(err, EXAMPLE, "the URL's scheme is neither http nor https");
        rest = tt_span_skip(after_scheme, 2);
    } else if (has_mistyped_scheme(rest)) {
        return tt_fail(err, EXAMPLE, "the URL's scheme is not followed by ://");
    }
    tt_span query = rest, path = tt_span_cut(&query, '?'), authority = tt_span_cut(&path, '/');
    while (tt_span_ends(path, "/")) path.len--;
    if (path.len + 2 > sizeof url->path || query.len + 2 > sizeof url->query)
        return tt_fail(err, "shorten it",
                       "the URL is over the limit of 1,022 bytes of path or 2,046 of query");
    if (path.len) snprintf(url->path, sizeof url->path, "/%.*s", TT_SPAN_ARGS(path));
    if (query.len) snprintf(url->query, sizeof url->query, "?%.*s", TT_SPAN_ARGS(query));
    if (!parse_authority(authority, url, err)) return false;
    hide_keys(url);
    return true;
}

bool tt_url_is_localhost(const tt_url *url) {
    return strcmp(url->host, "localhost") == 0 || tt_span_ends(tt_span_of(url->host), ".localhost");
}

bool tt_url_is_loopback(const tt_url *url) {
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, url->host, &v4) == 1) return ntohl(v4.s_addr) >> 24 == 127 || v4.s_addr == 0;
    if (inet_pton(AF_INET6, url->host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
    return tt_url_is_localhost(url);
}

void tt_url_add_origin(const tt_url *url, tt_buf *out) {
    tt_buf_printf(out, "%s://%s", url->is_tls ? "https" : "http", url->authority);
}

void tt_url_add_basic_auth(const tt_url *url, tt_buf *out) {
    tt_span user = tt_span_of(url->user);
    tt_buf plain = {0}, coded = {0};
    tt_buf_printf(&plain, "%.*s%s", TT_SPAN_ARGS(user), tt_span_has_nocase(user, ":") ? "" : ":");
    tt_base64_encode(&coded, tt_buf_span(&plain));
    tt_secret_add(tt_buf_span(&coded));
    tt_buf_printf(out, "Authorization: Basic %s\r\n", tt_buf_text(&coded));
    tt_buf_free(&plain);
    tt_buf_free(&coded);
}

void tt_add_host_and_port(tt_buf *out, tt_span host, int port) {
    bool is_v6 = tt_span_has_nocase(host, ":");
    tt_buf_printf(out, "%s%.*s%s:%d", is_v6 ? "[" : "", TT_SPAN_ARGS(host), is_v6 ? "]" : "", port);
}

void tt_url_add_safe_query(const tt_url *url, tt_buf *out) {
    char separator = '?';
    for (tt_span query = tt_span_skip(tt_span_of(url->query), 1); query.len; separator = '&') {
        tt_span pair = tt_span_cut(&query, '&'), value = pair, name = tt_span_cut(&value, '=');
        bool is_key = tt_names_a_secret(name);
        tt_buf_putc(out, separator);
        tt_buf_add(out, is_key ? name : pair);
        if (is_key) tt_buf_puts(out, "=" TT_SECRET_MASK);
    }
}

void tt_url_encode(tt_buf *out, tt_span text, const char *kept) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (isalnum((unsigned char)c) || (c && (strchr("-._~", c) || strchr(kept, c)))) {
            tt_buf_putc(out, c);
        } else {
            tt_buf_printf(out, "%%%02X", (unsigned char)c);
        }
    }
}

tt_span tt_without_brackets(tt_span host) {
    return tt_span_starts(host, "[") && tt_span_ends(host, "]") ? (tt_span){host.ptr + 1, host.len - 2}
                                                                : host;
}
