/* Whatever a driver writes, a line that passes is sound, and so is the record that such lines make. */
#include <stdlib.h>

#include "wire/driver.h"
#include "wire/reply.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_reply reply = {0};
    tt_request request = tt_request_blank();
    tt_arrival arrival = {.by_kernel = true};
    bool saw_done = false;
    tt_reply_begin(&reply, &tt_api_driver, &request, true);
    tt_reply_head(&reply, 200, TT_SPAN(""), 0);
    for (tt_span rest = {(const char *)data, size}; rest.len;) {
        tt_span text = tt_span_cut(&rest, '\n');
        tt_driver_line line = tt_driver_parse(text);
        if (line.event < TT_DRIVER_START) continue;
        if (line.id < 0 || line.at_us < 0 || !tt_json_is_object(line.json)) abort();
        /* The transport's framer would have cut the line there. */
        if (memchr(text.ptr, '\r', text.len)) continue;
        saw_done |= line.event == TT_DRIVER_DONE;
        arrival.at_us = TT_MAX(arrival.at_us, line.at_us);
        tt_reply_feed(&reply, text, &arrival);
        tt_reply_feed(&reply, TT_SPAN("\n"), &arrival);
        if (line.event == TT_DRIVER_ERROR && !request.error) abort();
    }
    tt_reply_end(&reply, &arrival, TT_FAIL_NONE, "");
    if (request.outcome == TT_OUTCOME_OK ? !saw_done || !request.chunk_count : !request.error) abort();
    tt_request_free(&request);
    tt_reply_free(&reply);
    return 0;
}
