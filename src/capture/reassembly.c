#include "capture/reassembly.h"

#include <stdlib.h>

typedef struct {
    uint32_t sequence, size;
    tt_span payload;
    bool ends;
} piece;

typedef struct tt_held_segment {
    struct tt_held_segment *next;
    piece piece;
    char bytes[];
} held;

/* Sequence numbers wrap around. */
static bool is_before(uint32_t a, uint32_t b) {
    return a - b > INT32_MAX;
}

/* It must not begin after the next byte. */
static void deliver(tt_byte_stream *stream, piece part, const tt_byte_sink *sink) {
    uint32_t old = stream->next - part.sequence;
    if (old > part.size || stream->has_ended) return;
    stream->next = part.sequence + part.size;
    tt_span fresh = tt_span_skip(part.payload, old);
    if (fresh.len) sink->on_bytes(sink->context, fresh, !old);
    if (old + fresh.len < part.size) sink->on_gap(sink->context);
    if (!part.ends) return;
    stream->has_ended = true;
    sink->on_end(sink->context);
}

static held *take_first(tt_byte_stream *stream) {
    held *first = stream->first;
    stream->first = first->next;
    stream->held_bytes -= sizeof *first + first->piece.payload.len;
    stream->held_count--;
    return first;
}

static void skip_to(tt_byte_stream *stream, uint32_t sequence, const tt_byte_sink *sink) {
    if (!is_before(stream->next, sequence) || stream->has_ended) return;
    stream->next = sequence;
    sink->on_gap(sink->context);
}

static void release(tt_byte_stream *stream, const tt_byte_sink *sink) {
    for (bool was_filled = true; stream->first;) {
        uint32_t sequence = stream->first->piece.sequence;
        if (is_before(stream->next, sequence)) {
            bool is_full =
                stream->held_bytes > TT_MAX_HELD_BYTES || stream->held_count > TT_MAX_HELD_SEGMENTS;
            if (is_before(stream->acknowledged, sequence) && !is_full) return;
            skip_to(stream, sequence, sink);
            was_filled = false;
        }
        held *first = take_first(stream);
        stream->out_of_order += was_filled && is_before(stream->next, sequence + first->piece.size);
        deliver(stream, first->piece, sink);
        free(first);
    }
}

static void hold(tt_byte_stream *stream, piece part) {
    held **place = stream->first && is_before(stream->last->piece.sequence, part.sequence)
                       ? &stream->last->next
                       : &stream->first;
    while (*place && is_before((*place)->piece.sequence, part.sequence)) place = &(*place)->next;
    const piece *same = *place ? &(*place)->piece : NULL;
    if (same && same->sequence == part.sequence && same->size >= part.size && same->ends >= part.ends) return;
    held *item = tt_alloc(1, sizeof *item + part.payload.len);
    item->next = *place, item->piece = part;
    item->piece.payload.ptr = memcpy(item->bytes, part.payload.ptr, part.payload.len);
    *place = item;
    if (!item->next) stream->last = item;
    stream->held_bytes += sizeof *item + part.payload.len;
    stream->held_count++;
}

void tt_reassemble(tt_byte_stream *stream, const tt_segment *segment, const tt_byte_sink *sink) {
    enum { LARGEST_WINDOW = 1 << 30 };
    bool opens = segment->flags & TT_TCP_SYN;
    piece part = {segment->sequence + opens, (uint32_t)segment->size, segment->payload,
                  segment->flags & TT_TCP_FIN};
    if (!part.size && !part.ends && !opens) return;
    if (!stream->has_begun) stream->has_begun = true, stream->next = stream->acknowledged = part.sequence;
    if (stream->has_ended) return;
    if (!is_before(stream->next, part.sequence)) {
        deliver(stream, part, sink);
    } else if (part.sequence - stream->next < LARGEST_WINDOW) {
        hold(stream, part);
    }
    release(stream, sink);
}

void tt_acknowledge(tt_byte_stream *stream, const tt_segment *segment, const tt_byte_sink *sink) {
    if (!(segment->flags & TT_TCP_ACK)) return;
    uint32_t sequence = segment->acknowledged;
    if (!stream->has_begun) stream->has_begun = true, stream->next = stream->acknowledged = sequence;
    if (is_before(stream->acknowledged, sequence)) stream->acknowledged = sequence;
    release(stream, sink);
    /* A bare acknowledgement can overtake its data in a capture. One that comes with an answer to them
     * cannot. A FIN takes a number too. */
    if ((segment->size || segment->flags & TT_TCP_FIN) && is_before(stream->next + 1, sequence)) {
        skip_to(stream, sequence, sink);
        release(stream, sink);
    }
}

void tt_byte_stream_free(tt_byte_stream *stream) {
    while (stream->first) free(take_first(stream));
}
