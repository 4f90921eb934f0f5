/* The failed requests, kind by kind, and those whose clients gave up waiting. */
#include "page/parts.h"

static void put_failure(const tt_request *request, tt_buf *out) {
    tt_json_open(out, NULL, '{');
    tt_json_put_count(out, "id", request->id);
    tt_json_put_bool(out, "warmup", request->warmup);
    tt_page_put_rounded(out, "due_ms", tt_known_ms(request->due_us));
    tt_page_put_rounded(out, "after_ms", tt_known_ms(request->end_us) - tt_known_ms(request->due_us));
    tt_json_put_count(out, "chunks", TT_MAX(tt_streamed_chunks(request), (int64_t)request->chunk_count));
    tt_json_put_count(out, "status", request->status > 0 ? request->status : TT_UNKNOWN);
    tt_json_put_text(out, "message", request->message);
    tt_json_close(out, '}');
}

/* A run that is too large to hold has only the count. */
static void put_kind(const char *name, tt_failure kind, int64_t count, const tt_requests *failed, size_t room,
                     tt_buf *out) {
    tt_json_open(out, name, '{');
    if (!name) tt_json_put_text(out, "kind", tt_failure_names[kind]);
    tt_json_put_count(out, "count", TT_MAX(count, (int64_t)failed->count));
    tt_json_open(out, "requests", '[');
    for (size_t i = 0; i < TT_MIN(failed->count, room); i++) put_failure(failed->items[i], out);
    tt_json_close(out, ']');
    tt_json_close(out, '}');
}

void tt_page_put_failures(const tt_summary *summary, const tt_room *room, tt_buf *out) {
    tt_requests kinds[TT_FAILURE_KINDS] = {0}, given_up = {0};
    for (size_t i = 0; i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        if (request->outcome == TT_OUTCOME_FAILED) tt_requests_add(&kinds[request->error], request);
        if (!request->warmup && tt_was_given_up(summary, request)) tt_requests_add(&given_up, request);
    }
    if (summary->hung) put_kind("given_up", 0, summary->hung, &given_up, room->failures, out);
    tt_requests_free(&given_up);
    tt_json_open(out, "failures", '[');
    for (tt_failure kind = 0; kind < TT_FAILURE_KINDS; kind++) {
        if (kinds[kind].count || summary->errors[kind].count)
            put_kind(NULL, kind, summary->errors[kind].count, &kinds[kind], room->failures, out);
        tt_requests_free(&kinds[kind]);
    }
    tt_json_close(out, ']');
}
