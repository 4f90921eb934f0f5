/* Any bytes, as a caller's request, are refused or go upstream as one request with no key astray. */
#include <stdlib.h>

#include "proxy_rules.h"

static void check(tt_span request) {
    bool was_let_through = false;
    if (fault_in_passing(request, &was_let_through)) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span input = {(const char *)data, size};
    check(input);
    /* And as the body of a good head, since chance seldom keeps a length right. */
    tt_buf request = {0};
    tt_buf_printf(&request,
                  "POST /v1/chat/completions HTTP/1.1\r\nX-Tokentail-Opener: yes\r\nApi-Key: " CLIENT_TOKEN
                  "\r\nContent-Length: %zu\r\n\r\n",
                  size);
    tt_buf_add(&request, input);
    check(tt_buf_span(&request));
    tt_buf_free(&request);
    return 0;
}
