#include "wire/calls.h"

#include <stdlib.h>

#include "base/json_write.h"

typedef struct tt_heard_call {
    int64_t index;
    tt_buf id, name, arguments, signature;
} heard_call;

/* Some servers give every call the index 0, and only its id tells it from the one before. */
static heard_call *call_of(const tt_calls *calls, int64_t index, tt_tool_call piece) {
    if (index < 0)
        return calls->count && !tt_json_has_text(piece.name) ? &calls->items[calls->count - 1] : NULL;
    for (size_t i = calls->count; i--;) {
        heard_call *call = &calls->items[i];
        if (call->index != index) continue;
        bool is_another = tt_json_has_text(piece.name) && tt_json_has_text(piece.id) && call->id.len &&
                          !tt_json_equals(piece.id, call->id.ptr);
        return is_another ? NULL : call;
    }
    return call_of(calls, -1, piece);
}

static bool has_members(tt_json object) {
    tt_json_walk walk = tt_json_enter(object);
    return walk.in_object && tt_json_next(&walk);
}

void tt_hear_call(tt_calls *calls, tt_json index, tt_tool_call piece) {
    if (!calls) return;
    heard_call *call = call_of(calls, tt_json_count(index), piece);
    if (!call && calls->count == TT_MAX_CALLS) calls->bytes = SIZE_MAX / 2;
    if (!call && (calls->count == TT_MAX_CALLS || !tt_json_has_text(piece.name))) return;
    if (!call) {
        calls->items = tt_grow(calls->items, &calls->capacity, calls->count + 1, sizeof *calls->items);
        call = &calls->items[calls->count++];
        *call = (heard_call){.index = tt_json_count(index)};
    }
    calls->bytes += piece.arguments.raw.len + piece.name.raw.len;
    if (!call->id.len) tt_json_text(piece.id, &call->id);
    if (!call->signature.len) tt_json_text(piece.signature, &call->signature);
    /* A name may be repeated in each piece, or be cut up itself. */
    if (!tt_json_equals(piece.name, tt_buf_text(&call->name))) tt_json_text(piece.name, &call->name);
    tt_json_text(piece.arguments, &call->arguments);
    if (has_members(piece.arguments)) tt_buf_add(&call->arguments, piece.arguments.raw);
}

void tt_calls_write(const tt_calls *calls, tt_buf *out) {
    if (!calls->count) return;
    tt_json_open(out, NULL, '[');
    for (const heard_call *call = calls->items; call < calls->items + calls->count; call++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_span(out, "id", tt_buf_span(&call->id));
        tt_json_open(out, "function", '{');
        tt_json_put_span(out, "name", tt_buf_span(&call->name));
        tt_json_put_span(out, "arguments",
                         call->arguments.len ? tt_buf_span(&call->arguments) : TT_SPAN("{}"));
        tt_json_close(out, '}');
        if (call->signature.len) {
            tt_json_put_raw(out, "extra_content", TT_SPAN("{\"google\":{"));
            tt_json_put_span(out, "thought_signature", tt_buf_span(&call->signature));
            tt_buf_puts(out, "}}");
        }
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

void tt_calls_free(tt_calls *calls) {
    for (size_t i = 0; i < calls->count; i++) {
        heard_call *call = &calls->items[i];
        tt_buf *const texts[] = {&call->id, &call->name, &call->arguments, &call->signature};
        for (size_t j = 0; j < TT_COUNT(texts); j++) tt_buf_free(texts[j]);
    }
    free(calls->items);
    *calls = (tt_calls){0};
}
