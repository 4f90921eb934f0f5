#include "wire/event_stream.h"

enum { CRC_BYTES = 4, TYPE_BYTES = 6, TYPE_STRING = 7 };

/* zlib's CRC-32, half a byte at a time. */
static uint32_t crc_of(const char *bytes, size_t len) {
    static const uint32_t table[] = {0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4,
                                     0x4db26158, 0x5005713c, 0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
                                     0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c};
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < len; i++) {
        crc ^= (unsigned char)bytes[i];
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return ~crc;
}

static uint32_t read_number(const char *bytes, size_t len) {
    uint32_t number = 0;
    for (size_t i = 0; i < len; i++) number = number << 8 | (unsigned char)bytes[i];
    return number;
}

static void write_number(char *bytes, size_t len, size_t number) {
    for (; len--; number >>= 8) bytes[len] = (char)(number & 0xFF);
}

size_t tt_aws_message_length(tt_span prelude) {
    uint64_t total = read_number(prelude.ptr, 4), headers = read_number(prelude.ptr + 4, 4);
    bool is_sound = crc_of(prelude.ptr, 8) == read_number(prelude.ptr + 8, CRC_BYTES) &&
                    total >= headers + TT_AWS_PRELUDE_BYTES + CRC_BYTES;
    return is_sound ? (size_t)total : 0;
}

static bool take(tt_span *rest, size_t len, tt_span *out) {
    *out = tt_span_head(*rest, len);
    *rest = tt_span_skip(*rest, len);
    return out->len == len;
}

static bool take_counted(tt_span *rest, size_t count_bytes, tt_span *out) {
    return take(rest, count_bytes, out) && take(rest, read_number(out->ptr, count_bytes), out);
}

static bool take_header(tt_span *rest, tt_span *name, tt_span *value) {
    static const uint8_t sizes[] = {0, 0, 1, 2, 4, 8, 0, 0, 8, 16};
    if (!take_counted(rest, 1, name) || !take(rest, 1, value)) return false;
    uint32_t type = read_number(value->ptr, 1);
    if (type == TYPE_BYTES || type == TYPE_STRING) return take_counted(rest, 2, value);
    return type < TT_COUNT(sizes) && take(rest, sizes[type], value);
}

bool tt_aws_message_read(tt_span bytes, tt_aws_message *out) {
    size_t end = bytes.len - CRC_BYTES;
    if (crc_of(bytes.ptr, end) != read_number(bytes.ptr + end, CRC_BYTES)) return false;
    tt_span headers;
    *out = (tt_aws_message){.payload = {bytes.ptr + TT_AWS_PRELUDE_BYTES, end - TT_AWS_PRELUDE_BYTES}};
    take(&out->payload, read_number(bytes.ptr + 4, 4), &headers);
    for (tt_span name, value; headers.len;) {
        if (!take_header(&headers, &name, &value)) return false;
        if (tt_span_is(name, ":message-type")) out->is_error = !tt_span_is(value, "event");
        if (tt_span_is(name, ":event-type") || tt_span_is(name, ":exception-type") ||
            tt_span_is(name, ":error-code"))
            out->type = value;
        if (tt_span_is(name, ":error-message")) out->payload = value;
    }
    return true;
}

static void add_header(tt_buf *out, const char *name, const char *value) {
    char type_and_len[3] = {TYPE_STRING};
    write_number(type_and_len + 1, 2, strlen(value));
    tt_buf_putc(out, (char)strlen(name));
    tt_buf_puts(out, name);
    tt_buf_add(out, (tt_span){type_and_len, sizeof type_and_len});
    tt_buf_puts(out, value);
}

size_t tt_aws_message_open(tt_buf *out, bool is_exception, const char *type) {
    static const char blank[TT_AWS_PRELUDE_BYTES];
    size_t start = out->len;
    tt_buf_add(out, (tt_span){blank, sizeof blank});
    add_header(out, is_exception ? ":exception-type" : ":event-type", type);
    add_header(out, ":content-type", "application/json");
    add_header(out, ":message-type", is_exception ? "exception" : "event");
    write_number(out->ptr + start + 4, 4, out->len - start - sizeof blank);
    return start;
}

void tt_aws_message_close(tt_buf *out, size_t start) {
    char *message = out->ptr + start, crc[CRC_BYTES];
    size_t len = out->len - start;
    write_number(message, 4, len + sizeof crc);
    write_number(message + 8, sizeof crc, crc_of(message, 8));
    write_number(crc, sizeof crc, crc_of(message, len));
    tt_buf_add(out, (tt_span){crc, sizeof crc});
}
