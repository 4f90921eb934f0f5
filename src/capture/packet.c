#include "capture/packet.h"

#include <arpa/inet.h>

enum { TYPE_IPV4 = 0x0800, TYPE_IPV6 = 0x86DD, TYPE_VLAN = 0x8100, TYPE_OUTER_VLAN = 0x88A8, NO_TYPE = -1 };
enum { HOP_BY_HOP = 0, TCP = 6, ROUTING = 43, DESTINATION_OPTIONS = 60 };
enum { IPV4_HEAD_BYTES = 20, IPV6_HEAD_BYTES = 40, TCP_HEAD_BYTES = 20, MAPPED_AT = 12 };
static const uint8_t MAPPED[MAPPED_AT] = {[10] = 0xFF, 0xFF};

/* Without an EtherType, IP's own version field tells which it is. */
static const struct link {
    int type, head_bytes, type_at;
} links[] = {
    {0, 4, NO_TYPE},   /* BSD loopback */
    {108, 4, NO_TYPE}, /* the same, in network order */
    {1, 14, 12},       /* Ethernet */
    {12, 0, NO_TYPE},  /* raw IP, under each of its numbers */
    {14, 0, NO_TYPE},  {101, 0, NO_TYPE}, {228, 0, NO_TYPE},
    {229, 0, NO_TYPE}, {113, 16, 14}, /* Linux's "any" */
    {276, 20, 0},
};

static const struct link *link_of(int type) {
    for (size_t i = 0; i < TT_COUNT(links); i++)
        if (links[i].type == type) return &links[i];
    return NULL;
}

bool tt_knows_link_type(int link_type) {
    return link_of(link_type) != NULL;
}

static uint32_t number_at(tt_span bytes, size_t at, size_t size) {
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++) value = value << 8 | (uint8_t)bytes.ptr[at + i];
    return value;
}

tt_socket_address tt_ipv4_address(const void *four_bytes, uint16_t port) {
    tt_socket_address address = {.port = port};
    memcpy(address.ip, MAPPED, MAPPED_AT);
    memcpy(address.ip + MAPPED_AT, four_bytes, sizeof address.ip - MAPPED_AT);
    return address;
}

bool tt_is_same_address(const tt_socket_address *a, const tt_socket_address *b) {
    return a->port == b->port && memcmp(a->ip, b->ip, sizeof a->ip) == 0;
}

void tt_add_ip_address(const tt_socket_address *address, tt_buf *out) {
    char text[INET6_ADDRSTRLEN] = "";
    bool is_ipv4 = memcmp(address->ip, MAPPED, MAPPED_AT) == 0;
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, address->ip + (is_ipv4 ? MAPPED_AT : 0), text, sizeof text);
    tt_buf_puts(out, text);
}

static bool read_tcp(tt_span bytes, size_t size, tt_segment *segment) {
    if (bytes.len < TCP_HEAD_BYTES) return false;
    size_t head_bytes = (size_t)(number_at(bytes, 12, 1) >> 4) * 4;
    if (head_bytes < TCP_HEAD_BYTES || head_bytes > size) return false;
    segment->from.port = (uint16_t)number_at(bytes, 0, 2);
    segment->to.port = (uint16_t)number_at(bytes, 2, 2);
    segment->sequence = number_at(bytes, 4, 4);
    segment->acknowledged = number_at(bytes, 8, 4);
    segment->flags = (uint8_t)bytes.ptr[13];
    segment->size = size - head_bytes;
    segment->payload = tt_span_head(tt_span_skip(bytes, head_bytes), segment->size);
    return true;
}

/* A length of 0 is of a packet that the network card is still to cut up. */
static bool read_ipv4(tt_span bytes, size_t wire_bytes, tt_segment *segment) {
    enum { FRAGMENT_BITS = 0x3FFF };
    if (bytes.len < IPV4_HEAD_BYTES) return false;
    size_t head_bytes = (size_t)(number_at(bytes, 0, 1) & 15) * 4, size = number_at(bytes, 2, 2);
    if (!size) size = wire_bytes;
    if (head_bytes < IPV4_HEAD_BYTES || size < head_bytes || number_at(bytes, 9, 1) != TCP ||
        number_at(bytes, 6, 2) & FRAGMENT_BITS)
        return false;
    segment->from = tt_ipv4_address(bytes.ptr + 12, 0);
    segment->to = tt_ipv4_address(bytes.ptr + 16, 0);
    return read_tcp(tt_span_skip(bytes, head_bytes), size - head_bytes, segment);
}

static bool read_ipv6(tt_span bytes, size_t wire_bytes, tt_segment *segment) {
    if (bytes.len < IPV6_HEAD_BYTES) return false;
    size_t size = number_at(bytes, 4, 2), at = IPV6_HEAD_BYTES;
    size = size ? size + IPV6_HEAD_BYTES : wire_bytes;
    memcpy(segment->from.ip, bytes.ptr + 8, sizeof segment->from.ip);
    memcpy(segment->to.ip, bytes.ptr + 24, sizeof segment->to.ip);
    uint32_t next = number_at(bytes, 6, 1);
    while ((next == HOP_BY_HOP || next == ROUTING || next == DESTINATION_OPTIONS) && at + 2 <= bytes.len) {
        next = number_at(bytes, at, 1);
        at += 8 * ((size_t)number_at(bytes, at + 1, 1) + 1);
    }
    return next == TCP && at <= size && read_tcp(tt_span_skip(bytes, at), size - at, segment);
}

bool tt_read_packet(int link_type, tt_span frame, size_t wire_bytes, tt_segment *segment) {
    const struct link *link = link_of(link_type);
    if (!link || frame.len <= (size_t)link->head_bytes || wire_bytes < frame.len || wire_bytes > INT32_MAX)
        return false;
    size_t at = (size_t)link->head_bytes;
    if (link->type_at != NO_TYPE) {
        uint32_t type = number_at(frame, (size_t)link->type_at, 2);
        for (; (type == TYPE_VLAN || type == TYPE_OUTER_VLAN) && at + 4 < frame.len; at += 4)
            type = number_at(frame, at + 2, 2);
        if (type != TYPE_IPV4 && type != TYPE_IPV6) return false;
    }
    uint32_t version = number_at(frame, at, 1) >> 4;
    return version == 4 ? read_ipv4(tt_span_skip(frame, at), wire_bytes - at, segment)
                        : version == 6 && read_ipv6(tt_span_skip(frame, at), wire_bytes - at, segment);
}
