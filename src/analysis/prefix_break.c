#include "analysis/prefix_break.h"

#include "base/say.h"

/* About 256 tokens: less is prefilled too quickly to matter. */
enum { LEAST_LOST_BYTES = 1024 };

const char *const tt_miss_kind_names[TT_MISS_KINDS] = {
    "tools",        "tool-order",    "time",    "id",      "system-prompt",      "history",
    "other-change", "other-replica", "expired", "evicted", "expired-or-evicted", "not-held"};

tt_miss_kind tt_change_in(const tt_request *request) {
    tt_miss_kind kind = 0;
    while (kind < TT_MISS_OTHER_CHANGE && strcmp(request->prefix_break, tt_miss_kind_names[kind]) != 0)
        kind++;
    return kind;
}

bool tt_breaks_a_prefix(const tt_request *request) {
    return request->prefix_bytes >= 0 && request->repeated_bytes - request->prefix_bytes >= LEAST_LOST_BYTES;
}

void tt_say_where_it_differs(const tt_request *request, tt_buf *out) {
    int64_t at = TT_MAX(request->prefix_bytes, 0), tools = TT_MAX(request->tools_bytes, 0),
            system = request->system_bytes;
    if (system < 0) {
        tt_buf_printf(out, "about %s bytes in", COUNT(at));
    } else if (at < tools) {
        tt_buf_printf(out, "about %s bytes into the tools' definitions", COUNT(at));
    } else {
        bool is_in_system = at - tools < system;
        tt_buf_printf(out, "about %s bytes into the %s", COUNT(at - tools - (is_in_system ? 0 : system)),
                      is_in_system ? "system prompt" : "messages");
    }
}
