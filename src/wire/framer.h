/* Cuts a body into events, wherever its bytes were split. */
#pragma once

#include "base/buf.h"
#include "base/units.h"
#include "wire/skimmer.h"

#define TT_MAX_EVENT_BYTES (32 * TT_MIB)

typedef enum {
    TT_FRAMING_SSE,
    TT_FRAMING_NDJSON,
    TT_FRAMING_AWS,
    TT_FRAMING_WHOLE,   /* the body is one event, which only the flush gives */
    TT_FRAMING_SKIMMED, /* the same, with its lists cut down to their counts */
} tt_framing;

static inline bool tt_framing_is_whole(tt_framing framing) {
    return framing == TT_FRAMING_WHOLE || framing == TT_FRAMING_SKIMMED;
}

typedef enum {
    TT_FRAME_MORE,      /* the input is used up */
    TT_FRAME_EVENT,     /* an event's data */
    TT_FRAME_ERROR,     /* the data of an event that its framing calls an error */
    TT_FRAME_STRAY,     /* a line that is no part of an event, such as bare JSON or HTML */
    TT_FRAME_TOO_LARGE, /* over TT_MAX_EVENT_BYTES */
    TT_FRAME_DAMAGED,   /* a binary message that fails its checks */
} tt_frame;

/* Start from {0}, then reset. Its buffers are reused, so a steady stream allocates nothing. */
typedef struct {
    tt_framing framing;
    tt_buf line, data;
    tt_skimmer skimmer;
    tt_span type;         /* of the last binary message */
    size_t message_bytes; /* of the one at hand, once its prelude is whole */
    bool past_first_line, after_cr, is_error, is_ping;
    bool line_is_spent, data_is_spent;
} tt_framer;

void tt_framer_reset(tt_framer *framer, tt_framing framing);
void tt_framer_free(tt_framer *framer);
/* Consumes from `input` up to the next frame. `out` is valid until the next call. */
tt_frame tt_framer_next(tt_framer *framer, tt_span *input, tt_span *out);
/* At the body's end: what a last line without its line end holds. A cut-off SSE event is none. */
tt_frame tt_framer_flush(tt_framer *framer, tt_span *out);
/* After the flush: whether the body stopped inside a Server-Sent event. */
bool tt_framer_is_cut(const tt_framer *framer);
