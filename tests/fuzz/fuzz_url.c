/* A URL that is taken must be safe in a request's head, and name the same place when written out again. */
#include <stdlib.h>

#include "net/url.h"

static void check(const tt_url *url) {
    tt_buf text = {0};
    tt_url again;
    tt_error err = {0};
    tt_url_add_origin(url, &text);
    tt_buf_printf(&text, "%s%s", url->path, url->query);
    if (strpbrk(text.ptr, " \r\n#") || !tt_url_parse(text.ptr, &again, &err)) abort();
    if (again.port != url->port || again.is_tls != url->is_tls || *again.user ||
        strcmp(again.host, url->host) != 0 || strcmp(again.path, url->path) != 0 ||
        strcmp(again.query, url->query) != 0)
        abort();
    if (tt_url_is_localhost(url) && !tt_url_is_loopback(url)) abort();
    tt_url_add_safe_query(url, &text);
    tt_buf_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = tt_span_dup((tt_span){(const char *)data, size});
    tt_url url;
    tt_error err = {0};
    if (tt_url_parse(text, &url, &err)) {
        check(&url);
    } else if (!err.cause[0] || !err.next_step[0]) {
        abort();
    }
    free(text);
    return 0;
}
