#include "net/curl_options.h"

#include "wire/http.h"

static long version_option(const tt_route *route) {
    if (route->version == TT_HTTP_1) return CURL_HTTP_VERSION_1_1;
    return route->version == TT_HTTP_2 && !route->url.is_tls ? CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE
                                                             : CURL_HTTP_VERSION_2TLS;
}

void tt_curl_set_route(CURL *easy, const tt_route *route) {
    tt_curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    tt_curl.easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    tt_curl.easy_setopt(easy, CURLOPT_HTTP_VERSION, version_option(route));
    tt_curl.easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (route->proxy || tt_url_is_loopback(&route->url)) {
        tt_curl.easy_setopt(easy, CURLOPT_PROXY, route->proxy ? route->proxy : "");
        tt_curl.easy_setopt(easy, CURLOPT_NOPROXY, "");
    }
    if (route->ca_file) tt_curl.easy_setopt(easy, CURLOPT_CAINFO, route->ca_file);
    if (route->curves) tt_curl.easy_setopt(easy, CURLOPT_SSL_EC_CURVES, route->curves);
    if (route->insecure) {
        tt_curl.easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        tt_curl.easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    /* With no folder of certificates libcurl may keep the parsed bundle, and not parse it for each
     * connection. */
    if (route->ca_file || route->insecure) tt_curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

struct curl_slist *tt_curl_pin_address(CURL *easy, const tt_route *route) {
    if (!*route->address) return NULL;
    tt_buf rule = {0};
    tt_buf_puts(&rule, "::");
    tt_add_host_and_port(&rule, tt_span_of(route->address), route->url.port);
    struct curl_slist *rules = tt_curl.slist_append(NULL, rule.ptr);
    tt_curl.easy_setopt(easy, CURLOPT_CONNECT_TO, rules);
    tt_buf_free(&rule);
    return rules;
}

struct curl_slist *tt_curl_set_call(CURL *easy, const tt_route *route, const tt_call *call) {
    tt_buf text = {0};
    tt_url_add_origin(&route->url, &text);
    tt_buf_puts(&text, call->target);
    tt_curl.easy_setopt(easy, CURLOPT_URL, text.ptr);
    /* libcurl 7.88 garbles the second request on a connection that began as HTTP/2 without TLS. */
    bool garbles = version_option(route) == CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE &&
                   strstr(tt_curl.version(), "libcurl/7.88.");
    tt_curl.easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)garbles);

    /* Left alone, libcurl holds a large body back for a "100 Continue". */
    struct curl_slist *headers = tt_curl.slist_append(NULL, "Expect:");
    /* Nor may it make up what a proxied request lacks. */
    if (call->method && !tt_http_header(call->headers, "content-type").len)
        headers = tt_curl.slist_append(headers, "Content-Type:");
    if (call->method && !tt_http_header(call->headers, "accept").len)
        headers = tt_curl.slist_append(headers, "Accept:");
    for (tt_span rest = call->headers, name, value; tt_http_next_header(&rest, &name, &value);) {
        tt_buf_truncate(&text, 0);
        tt_buf_printf(&text, "%.*s%s%.*s", TT_SPAN_ARGS(name), value.len ? ": " : ";", TT_SPAN_ARGS(value));
        headers = tt_curl.slist_append(headers, text.ptr);
    }
    tt_curl.easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    bool is_head = tt_span_is(tt_span_of(call->method), "HEAD");
    tt_curl.easy_setopt(easy, CURLOPT_NOBODY, 0L);
    tt_curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)tt_call_body_bytes(call));
    /* A body in pieces goes through the read function. */
    tt_curl.easy_setopt(easy, CURLOPT_POSTFIELDS, call->replaced.len ? NULL : call->body.ptr);
    if (!tt_call_has_body(call)) tt_curl.easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    if (is_head) tt_curl.easy_setopt(easy, CURLOPT_NOBODY, 1L);
    tt_curl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, is_head ? NULL : call->method);
    tt_buf_free(&text);
    return headers;
}
