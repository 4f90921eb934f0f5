/* One client's socket: reads its requests, and writes their answers on time. */
#pragma once

#include "net/tls.h"
#include "sim/answer.h"

struct event;
struct event_base;
typedef struct tt_sim_connection tt_sim_connection;

/* All the connections of a server, and what they share. */
typedef struct {
    struct event_base *loop;
    tt_sim_stage stage;
    tt_truth *truth; /* or NULL */
    tt_sim_connection *first;
    size_t held_bytes;
    tt_batch batch;
    struct event *batch_timer;
    const tt_tls_library *tls; /* or NULL */
    tt_tls_peer *identity;
} tt_sim_clients;

/* From now on a batching server makes the tokens. False where it cannot be set up. */
void tt_sim_clients_batch(tt_sim_clients *clients, const tt_batch_design *design);

/* Takes over `fd`. The connection frees itself when it ends. */
void tt_sim_connection_open(tt_sim_clients *clients, int fd);
/* Answers in flight are logged as cut. */
void tt_sim_connections_close(tt_sim_clients *clients);
