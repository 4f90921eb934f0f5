/* One direction of a TCP connection, put back in order. Bytes come out when their receiver could first have
 * read them: behind a hole, that is when the hole is filled. No I/O and no clock. */
#pragma once

#include "capture/packet.h"

/* Past either, the hole before them is taken for the capture's. */
enum { TT_MAX_HELD_BYTES = 4 << 20, TT_MAX_HELD_SEGMENTS = 4096 };

typedef struct {
    /* `starts_segment` where the sender's write most likely began here. */
    void (*on_bytes)(void *context, tt_span bytes, bool starts_segment);
    void (*on_gap)(void *context); /* the receiver got bytes that the capture lacks */
    void (*on_end)(void *context);
    void *context;
} tt_byte_sink;

/* Start from {0}. */
typedef struct {
    bool has_begun, has_ended;
    uint32_t next, acknowledged;
    struct tt_held_segment *first, *last;
    size_t held_bytes, held_count;
    int64_t out_of_order; /* segments that came before their turn, where the hole was then filled */
} tt_byte_stream;

void tt_reassemble(tt_byte_stream *stream, const tt_segment *segment, const tt_byte_sink *sink);
/* Takes a segment of the other direction, for what it acknowledges. */
void tt_acknowledge(tt_byte_stream *stream, const tt_segment *segment, const tt_byte_sink *sink);
void tt_byte_stream_free(tt_byte_stream *stream);
