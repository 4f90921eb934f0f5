/* URLs as people type them: with or without a scheme, a port, a path or a query. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

typedef struct {
    bool is_tls;
    char host[256]; /* an IPv6 address stands without its brackets */
    int port;
    char authority[272]; /* as the Host header wants it */
    char user[512];      /* "name:password", decoded; or empty */
    char path[1024];     /* with no slash at its end, so the root is empty */
    char query[2048];    /* with its '?'; or empty */
} tt_url;

/* Also adds the URL's password and keys to the secrets. */
bool tt_url_parse(const char *text, tt_url *url, tt_error *err);
/* "[::1]" becomes "::1". */
tt_span tt_without_brackets(tt_span host);
bool tt_url_is_localhost(const tt_url *url);
bool tt_url_is_loopback(const tt_url *url);
/* Appends "scheme://authority". */
void tt_url_add_origin(const tt_url *url, tt_buf *out);
/* Appends the header that carries its name and password, and adds that to the secrets. */
void tt_url_add_basic_auth(const tt_url *url, tt_buf *out);
/* Appends "host:port", with an IPv6 address in brackets. */
void tt_add_host_and_port(tt_buf *out, tt_span host, int port);
/* Appends the query with its keys masked. */
void tt_url_add_safe_query(const tt_url *url, tt_buf *out);
/* Appends `text` percent-encoded, but for letters, digits, "-._~" and the characters of `kept`. */
void tt_url_encode(tt_buf *out, tt_span text, const char *kept);
/* Copies what fits, with its escapes resolved. */
void tt_url_decode(tt_span text, char *out, size_t size);
