/* One model on one server, and the protocol that its requests are filed under. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/notes.h"
#include "engine/recorder.h"
#include "engine/stream.h"

enum { TT_MAX_ADAPTATIONS = 8 };

typedef enum {
    TT_CAP_OF_WORKLOAD,
    TT_CAP_MAY_RISE, /* the user gave none, so the warm-up may make room for hidden reasoning */
    TT_CAP_OF_BODY,  /* the workload's caps do not apply */
} tt_cap_rule;

/* One of the servers over which a lane's visits are spread in turn. */
typedef struct {
    const tt_endpoint *endpoint;
    int64_t source;
} tt_lane_server;

/* It must not move once a job has used it. */
typedef struct {
    const tt_endpoint *endpoint;
    const tt_lane_server *servers; /* or NULL, where `endpoint` gets every visit */
    size_t server_count;
    tt_protocol protocol;
    /* The body as it was asked for, then each that a refusal led to. An old one may still be in use. */
    tt_body bodies[TT_MAX_ADAPTATIONS + 1];
    tt_cap_rule cap_rule;
    atomic_size_t adaptations;
    pthread_mutex_t adapting;
    const tt_notes *notes; /* told of each adaptation */
} tt_lane;

/* Fill `bodies[0]` and the protocol next. */
void tt_lane_init(tt_lane *lane, const tt_endpoint *endpoint);
void tt_lane_free(tt_lane *lane);

static inline const tt_body *tt_lane_body(const tt_lane *lane) {
    return &lane->bodies[lane->adaptations];
}

/* Whether a request that failed with the body `used` is worth sending again with the lane's newest. */
bool tt_lane_adapt(tt_lane *lane, const tt_body *used, const tt_request *failed, tt_recorder *recorder);
/* Fills the part of a protocol that its body decides. */
void tt_describe_body(const tt_body *body, tt_protocol *protocol);
