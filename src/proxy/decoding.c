#include "proxy/decoding.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "traffic/call.h"

/* Decoding takes a few nanoseconds a byte. The second limit is for a reply that no caller gets, or not yet.
 */
enum { OFFLOAD_FROM_BYTES = 32 * 1024, MOST_BYTES_IN_PLACE = 512 * 1024 };
#define MAX_WAITING_BYTES (128 * TT_MIB)

typedef struct {
    tt_failure broke;
    bool we_hung_up;
    tt_arrival arrival;
} ending;

/* A copy of an attempt, whose reply and request belong to the other thread. */
typedef struct tt_twin {
    tt_attempt copy;
    ending ending;
    char *message; /* NULL until it has an ending */
    atomic_size_t waiting_pieces;
    atomic_bool has_seen_the_last;

    tt_attempt *attempt;
    tt_task_step *then;
    void *context;
} twin;

typedef struct {
    twin *twin;
    tt_arrival arrival;
    size_t len;
    char bytes[];
} piece;

static atomic_size_t waiting_bytes;

static void give_up_if_lost(tt_attempt *self) {
    if (tt_could_not_be_followed(&self->request) && !self->broke && !self->reply.now.refused)
        self->is_decoded = false;
}

void tt_decoding_head(tt_attempt *attempt, tt_span headers, int64_t at_us) {
    if (!attempt->is_decoded) return;
    int status = (int)attempt->request.status;
    attempt->is_awaited |= tt_came_whole(attempt->api, status, headers);
    if (attempt->is_awaited)
        tt_reply_begin(&attempt->reply, attempt->api->awaited, &attempt->request, attempt->keeps_answer);
    tt_reply_head(&attempt->reply, status, headers, at_us);
    give_up_if_lost(attempt);
}

static void decode(tt_attempt *self, tt_span bytes, const tt_arrival *arrival) {
    if (self->is_decoded && !tt_reply_feed(&self->reply, bytes, arrival)) give_up_if_lost(self);
}

static void conclude(tt_attempt *self, const ending *end, const char *message) {
    self->request.end_us = end->arrival.at_us;
    bool is_decided =
        self->reply.now.finished || self->request.error || (self->reply.now.refused && self->is_passed_on);
    if (end->we_hung_up && !end->broke && !is_decided) {
        self->request.outcome = TT_OUTCOME_CANCELLED;
        return;
    }
    self->broke = end->we_hung_up && !end->broke ? TT_FAIL_CUT : end->broke;
    if (self->is_decoded) {
        tt_reply_end(&self->reply, &end->arrival, self->broke, message);
        give_up_if_lost(self);
    } else if (self->broke) {
        tt_request_fail(&self->request, self->broke, "%s", message);
    }
}

static void split(tt_attempt *self) {
    twin *other = self->twin = tt_alloc(1, sizeof *other);
    *other = (twin){*self, .attempt = self};
    other->copy.reply.now.request = &other->copy.request;
    self->reply = (tt_reply){0};
    self->request.chunk_count = TT_MIN(self->request.chunk_count, 1);
    self->request = tt_request_copy(&self->request);
}

static void decode_piece(void *context) {
    piece *item = context;
    decode(&item->twin->copy, (tt_span){item->bytes, item->len}, &item->arrival);
    item->twin->has_seen_the_last = item->twin->copy.reply.now.last_seen;
    item->twin->waiting_pieces--;
    waiting_bytes -= sizeof *item + item->len;
    free(item);
}

static void hand_over(tt_attempt *self, tt_span bytes, const tt_arrival *arrival) {
    if (self->twin->message) return;
    self->fell_behind |= waiting_bytes > MAX_WAITING_BYTES;
    if (self->fell_behind) return;
    piece *item = tt_alloc(1, sizeof *item + bytes.len);
    *item = (piece){self->twin, *arrival, bytes.len};
    memcpy(item->bytes, bytes.ptr, bytes.len);
    self->twin->waiting_pieces++;
    waiting_bytes += sizeof *item + bytes.len;
    tt_offload_add(self->offload, decode_piece, NULL, item);
}

void tt_decoding_feed(tt_attempt *attempt, tt_span bytes, const tt_arrival *arrival) {
    if (!attempt->is_decoded) return;
    size_t event_bytes = attempt->reply.framer.line.len + attempt->reply.framer.data.len;
    if (attempt->offload && event_bytes > OFFLOAD_FROM_BYTES) {
        split(attempt);
    } else if (event_bytes > MOST_BYTES_IN_PLACE) {
        tt_request_fail(&attempt->request, TT_FAIL_TOO_LARGE, "an event is too large to decode");
    }
    (attempt->twin ? hand_over : decode)(attempt, bytes, arrival);
}

void tt_decoding_end(tt_attempt *attempt, tt_failure broke, const char *message, const tt_arrival *arrival,
                     bool we_hung_up) {
    ending end = {broke, we_hung_up, *arrival};
    if (!attempt->twin) {
        conclude(attempt, &end, message);
        return;
    }
    twin *other = attempt->twin;
    if (!other->message) {
        attempt->broke = broke;
        other->ending = end;
        other->message = tt_span_dup(tt_span_of(message));
    }
    attempt->request.end_us = other->ending.arrival.at_us;
}

bool tt_decoding_caller_left(tt_attempt *attempt, int64_t at_us) {
    if (!attempt->twin) return attempt->reply.now.last_seen;
    /* What comes while we find out was not waited for, and must not make the answer whole. */
    tt_decoding_end(attempt, TT_FAIL_NONE, "", &(tt_arrival){.at_us = at_us}, true);
    return attempt->twin->waiting_pieces || attempt->twin->has_seen_the_last;
}

static void conclude_twin(void *context) {
    twin *other = context;
    conclude(&other->copy, &other->ending, other->message);
    tt_reply_free(&other->copy.reply);
    free(other->message);
}

static void rejoin(void *context) {
    twin other = *(twin *)context;
    free(context);
    tt_attempt *self = other.attempt;
    tt_request_free(&self->request);
    self->request = other.copy.request;
    self->is_decoded = other.copy.is_decoded;
    self->broke = other.copy.broke;
    self->twin = NULL;
    tt_note_connection(&self->request, self->link);
    other.then(other.context);
}

void tt_decoding_collect(tt_attempt *attempt, tt_task_step *then, void *context) {
    if (!attempt->twin) {
        then(context);
        return;
    }
    attempt->twin->then = then;
    attempt->twin->context = context;
    tt_offload_add(attempt->offload, conclude_twin, rejoin, attempt->twin);
}
