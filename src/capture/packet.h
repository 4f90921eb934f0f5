/* From a captured frame to its TCP segment. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* An IPv4 address stands as it is mapped into IPv6. */
typedef struct {
    uint8_t ip[16];
    uint16_t port;
} tt_socket_address;

enum { TT_TCP_FIN = 1, TT_TCP_SYN = 2, TT_TCP_RST = 4, TT_TCP_ACK = 16 };

typedef struct {
    tt_socket_address from, to;
    uint32_t sequence, acknowledged;
    uint8_t flags;
    tt_span payload; /* as far as it was captured */
    size_t size;     /* of the whole payload */
} tt_segment;

/* A link type is one of libpcap's DLT_ numbers. */
bool tt_knows_link_type(int link_type);
/* `wire_bytes` is the frame's length before any cut. False for all but TCP, and for IP fragments. */
bool tt_read_packet(int link_type, tt_span frame, size_t wire_bytes, tt_segment *segment);

tt_socket_address tt_ipv4_address(const void *four_bytes, uint16_t port);
bool tt_is_same_address(const tt_socket_address *a, const tt_socket_address *b);
/* Without its port. */
void tt_add_ip_address(const tt_socket_address *address, tt_buf *out);
