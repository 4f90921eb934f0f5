/* Packets from an interface or a file, through libpcap. Only the commands that capture load it, and building
 * needs none of its headers. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "capture/packet.h"

typedef struct tt_packets tt_packets;

typedef struct {
    const char *interface; /* NULL for all of them, or on macOS for loopback */
    const char *filter;
    bool was_denied; /* set where it failed for want of the right to capture */
} tt_live_capture;

/* Both return NULL on failure. The first is never promiscuous, and its reads do not wait. */
tt_packets *tt_packets_open_live(tt_live_capture *how, tt_error *err);
/* Takes the file over, and closes it on failure too. `path` is for messages. */
tt_packets *tt_packets_open_file(FILE *file, const char *path, tt_error *err);
/* By its first bytes: pcap or pcapng. */
bool tt_is_a_capture(tt_span start);

typedef void tt_segment_taker(void *context, const tt_segment *segment, int64_t unix_ns);
/* Reads up to `most` packets, and returns how many; 0 at a file's end, or where none waits; or -1. */
int tt_packets_read(tt_packets *packets, int most, tt_segment_taker *take, void *context);
const char *tt_packets_fault(const tt_packets *packets);
void tt_packets_wait(const tt_packets *packets, int patience_ms);
int64_t tt_packets_dropped(const tt_packets *packets);
/* Takes NULL. */
void tt_packets_close(tt_packets *packets);
