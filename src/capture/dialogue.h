/* The HTTP exchanges of one connection, from its bytes in order to observed calls. No I/O and no clock. */
#pragma once

#include "traffic/call.h"
#include "wire/reply.h"

#define TT_MAX_CAPTURED_BODY_BYTES (32 * TT_MIB)

/* What was seen and not timed. The first three count connections. */
typedef struct {
    int64_t encrypted, http2, joined_late, undecoded, refused, crossed_a_close;
} tt_untimed;

/* What all dialogues share. */
typedef struct {
    const char *session_header;
    tt_turns turns;
    tt_untimed untimed;
    int64_t open_calls;
} tt_eavesdropping;

/* Takes over a call that has ended. */
typedef void tt_call_taker(void *context, tt_observed_call *call);

/* It must not move. */
typedef struct {
    tt_eavesdropping *shared;
    tt_call_taker *take;
    void *context;
    tt_observed_call *call; /* whose answer is awaited or coming; or NULL */

    tt_http_parser asked, answered;
    bool saw_opening; /* else the connection is older than the capture */
    bool follows_client, follows_server, is_asking, has_spoken;
    const tt_api *asked_api; /* by the route of the request that is being read, while its body is kept */
    tt_buf body;
    int64_t asked_us, requests;
    uint64_t turn_key;
    tt_reply reply;
} tt_dialogue;

void tt_dialogue_init(tt_dialogue *self, tt_eavesdropping *shared, tt_call_taker *take, void *context);
bool tt_looks_like_a_request(tt_span bytes);
void tt_hear_client(tt_dialogue *self, tt_span bytes, bool starts_segment, int64_t at_us);
void tt_hear_server(tt_dialogue *self, tt_span bytes, int64_t at_us);
/* The capture lacks bytes of either. The call is marked, and the next request is followed again. */
void tt_miss_bytes(tt_dialogue *self, bool of_client, int64_t at_us);

typedef enum { TT_CLIENT_LEFT, TT_SERVER_CLOSED, TT_SERVER_RESET, TT_CAPTURE_ENDED } tt_parting;
void tt_dialogue_end(tt_dialogue *self, tt_parting how, int64_t at_us);
/* The memory that it holds beyond its own struct. */
size_t tt_dialogue_bytes(const tt_dialogue *self);
/* Frees that. Its call must have ended. */
void tt_dialogue_free(tt_dialogue *self);
