/* From segments to observed calls, in bounded memory. No I/O and no clock. */
#pragma once

#include "capture/dialogue.h"
#include "capture/reassembly.h"

enum { TT_MAX_CAPTURED_CONNECTIONS = 20000 };
#define TT_MAX_CAPTURE_BYTES (256 * TT_MIB)
#define TT_IDLE_CONNECTION_US (1800 * TT_US_PER_S)

typedef enum { TT_NO_SERVER, TT_MAY_BE_A_SERVER, TT_A_SERVER } tt_address_role;

typedef struct {
    tt_address_role (*role_of)(void *context, const tt_socket_address *address);
    /* Takes over a call that has ended. */
    void (*take)(void *context, const tt_socket_address *server, tt_observed_call *call);
    void *context;
    const char *session_header;
    int64_t turn_gap_us;
    uint64_t seed; /* of the table's hash, which no sender may know */
} tt_connections_config;

typedef struct tt_connections tt_connections;

tt_connections *tt_connections_open(const tt_connections_config *config);
/* A time that is earlier than its connection's last is taken as that. */
void tt_connections_feed(tt_connections *self, const tt_segment *segment, int64_t at_us);
/* Marks every open call as timed by a clock that stepped. */
void tt_connections_note_clock_step(tt_connections *self);

typedef void tt_open_call_visitor(void *context, const tt_socket_address *client,
                                  const tt_socket_address *server, const tt_observed_call *call);
void tt_each_open_call(const tt_connections *self, tt_open_call_visitor *visit, void *context);
const tt_eavesdropping *tt_connections_state(const tt_connections *self);
size_t tt_connections_count(const tt_connections *self);
size_t tt_connections_bytes(const tt_connections *self);
/* Ends every open call as cancelled. */
void tt_connections_finish(tt_connections *self);
/* The calls' marks of their turns are valid until then. */
void tt_connections_free(tt_connections *self);
