/* Reads the servers' packets on a thread of its own, and hands each call that ends to the records. */
#pragma once

#include "analysis/board.h"
#include "capture/connections.h"
#include "capture/libpcap.h"
#include "top/servers.h"
#include "traffic/record_thread.h"

typedef struct {
    tt_packets *packets;
    const tt_top_servers *servers;
    tt_record_thread *records;
    tt_traffic_counts *counts;
    const char *session_header;
    int64_t origin_us;
} tt_tap_config;

typedef struct tt_tap tt_tap;

/* All is borrowed. Returns NULL on failure. */
tt_tap *tt_tap_start(const tt_tap_config *config, tt_error *err);

typedef struct {
    tt_open_request *items;
    const tt_api **apis; /* one for each */
    size_t count;
    int64_t at_us; /* up to which packets have been read */
} tt_open_requests;

tt_open_requests tt_tap_copy_open(tt_tap *tap);
void tt_open_requests_free(tt_open_requests *open);
/* A line for each kind of traffic that was not timed. */
void tt_tap_add_notes(tt_tap *tap, tt_buf *out);
/* Reads what is left, and ends the open calls. Both take NULL. Free it only once the records have stopped. */
void tt_tap_stop(tt_tap *tap);
void tt_tap_free(tt_tap *tap);
