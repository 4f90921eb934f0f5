#include "capture/libpcap.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/time.h>

#include "base/optional_library.h"
#include "base/units.h"

/* These are libpcap's own numbers and structs, which have not changed since its release 1.5. */
enum { ERROR_BYTES = 256, NANOSECONDS = 1, PERMISSION_DENIED = -8, WHOLE_PACKET = 262144 };
enum { BUFFER_BYTES = 64 << 20, DELIVERY_MS = 50 };
#define UNKNOWN_NETMASK 0xFFFFFFFFU

typedef struct pcap pcap;

typedef struct {
    struct timeval time;
    uint32_t captured_bytes, wire_bytes;
} packet_head;

typedef struct {
    unsigned count;
    void *instructions;
} filter_program;

typedef void packet_handler(unsigned char *context, const packet_head *head, const unsigned char *bytes);

// clang-format off
#define FUNCTIONS(X) \
    X(pcap *, create, const char *, char *) X(int, set_snaplen, pcap *, int) X(int, set_promisc, pcap *, int) \
    X(int, set_timeout, pcap *, int) X(int, set_buffer_size, pcap *, int) X(int, set_tstamp_precision, pcap *, int) \
    X(int, get_tstamp_precision, pcap *) X(int, activate, pcap *) X(int, datalink, pcap *) \
    X(int, compile, pcap *, filter_program *, const char *, int, uint32_t) X(int, setfilter, pcap *, filter_program *) \
    X(void, freecode, filter_program *) X(int, setnonblock, pcap *, int, char *) X(int, get_selectable_fd, pcap *) \
    X(pcap *, fopen_offline_with_tstamp_precision, FILE *, unsigned, char *) \
    X(int, dispatch, pcap *, int, packet_handler *, unsigned char *) X(int, stats, pcap *, unsigned *) \
    X(char *, geterr, pcap *) X(const char *, statustostr, int) X(void, close, pcap *)
// clang-format on

static struct {
#define X(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
    FUNCTIONS(X)
#undef X
} lib;

struct tt_packets {
    pcap *handle;
    int link_type;
    int64_t ns_per_tick;
    tt_segment_taker *take;
    void *context;
};

static bool load(tt_error *err) {
    static const char *const files[] = {"libpcap.so.1", "libpcap.so.0.8", "libpcap.A.dylib", NULL};
#define X(result, name, ...) {"pcap_" #name, &lib.name},
    static const tt_library_function functions[] = {FUNCTIONS(X)};
#undef X
    return tt_load_library(files, functions, TT_COUNT(functions)) ||
           tt_fail(err, "install it (apt-get install libpcap0.8)",
                   "reading packets needs libpcap 1.5 or later, which did not load");
}

static tt_packets *wrap(pcap *handle, const char *name, tt_error *err) {
    int link_type = lib.datalink(handle);
    if (!tt_knows_link_type(link_type)) {
        tt_fail(err, "capture on an Ethernet or loopback interface, or on any",
                "%s has the link type %d, which tokentail does not read", name, link_type);
        lib.close(handle);
        return NULL;
    }
    tt_packets *packets = tt_alloc(1, sizeof *packets);
    *packets = (tt_packets){handle, link_type, lib.get_tstamp_precision(handle) == NANOSECONDS ? 1 : 1000};
    return packets;
}

static int start(pcap *handle, const char *filter) {
    char fault[ERROR_BYTES];
    lib.set_snaplen(handle, WHOLE_PACKET);
    lib.set_promisc(handle, 0);
    lib.set_timeout(handle, DELIVERY_MS);
    lib.set_buffer_size(handle, BUFFER_BYTES);
    lib.set_tstamp_precision(handle, NANOSECONDS);
    int status = lib.activate(handle);
    filter_program program;
    if (status < 0 || (status = lib.compile(handle, &program, filter, 1, UNKNOWN_NETMASK)) < 0) return status;
    status = lib.setfilter(handle, &program);
    lib.freecode(&program);
    return status < 0 ? status : lib.setnonblock(handle, 1, fault);
}

tt_packets *tt_packets_open_live(tt_live_capture *how, tt_error *err) {
#ifdef __APPLE__
    const char *interface = how->interface ? how->interface : "lo0";
#else
    const char *interface = how->interface ? how->interface : "any";
#endif
    char fault[ERROR_BYTES] = "";
    if (!load(err)) return NULL;
    pcap *handle = lib.create(interface, fault);
    int status = handle ? start(handle, how->filter) : -1;
    if (status >= 0) return wrap(handle, interface, err);
    how->was_denied = status == PERMISSION_DENIED;
    const char *said = handle ? lib.geterr(handle) : fault;
    tt_fail(err, "check --interface against the list of ip link", "cannot capture on %s: %s", interface,
            *said ? said : lib.statustostr(status));
    if (handle) lib.close(handle);
    return NULL;
}

tt_packets *tt_packets_open_file(FILE *file, const char *path, tt_error *err) {
    char fault[ERROR_BYTES] = "";
    if (load(err)) {
        pcap *handle = lib.fopen_offline_with_tstamp_precision(file, NANOSECONDS, fault);
        if (handle) return wrap(handle, path, err);
        tt_fail(err, "copy it again, or make a new capture with tcpdump -w", "%s is a damaged capture: %s",
                path, fault);
    }
    fclose(file);
    return NULL;
}

bool tt_is_a_capture(tt_span start) {
    static const char *const magic[] = {"\xD4\xC3\xB2\xA1", "\xA1\xB2\xC3\xD4", "\x4D\x3C\xB2\xA1",
                                        "\xA1\xB2\x3C\x4D", "\x0A\x0D\x0D\x0A"};
    for (size_t i = 0; i < TT_COUNT(magic); i++)
        if (tt_span_starts(start, magic[i])) return true;
    return false;
}

static void on_packet(unsigned char *context, const packet_head *head,
                      const unsigned char *bytes) { // NOLINT(readability-non-const-parameter)
    const tt_packets *packets = (const void *)context;
    tt_segment segment;
    bool has_a_time = head->time.tv_sec >= 0 && head->time.tv_sec <= UINT32_MAX && head->time.tv_usec >= 0 &&
                      head->time.tv_usec <= INT32_MAX;
    if (has_a_time && tt_read_packet(packets->link_type, (tt_span){(const char *)bytes, head->captured_bytes},
                                     head->wire_bytes, &segment))
        packets->take(packets->context, &segment,
                      (int64_t)head->time.tv_sec * TT_US_PER_S * 1000 +
                          head->time.tv_usec * packets->ns_per_tick);
}

int tt_packets_read(tt_packets *packets, int most, tt_segment_taker *take, void *context) {
    packets->take = take, packets->context = context;
    int count = lib.dispatch(packets->handle, most, on_packet, (unsigned char *)packets);
    return TT_MAX(count, -1);
}

const char *tt_packets_fault(const tt_packets *packets) {
    return lib.geterr(packets->handle);
}

void tt_packets_wait(const tt_packets *packets, int patience_ms) {
    poll(&(struct pollfd){lib.get_selectable_fd(packets->handle), POLLIN}, 1, patience_ms);
}

int64_t tt_packets_dropped(const tt_packets *packets) {
    unsigned received_dropped_and_more[8] = {0};
    return lib.stats(packets->handle, received_dropped_and_more) == 0 ? received_dropped_and_more[1] : 0;
}

void tt_packets_close(tt_packets *packets) {
    if (packets) lib.close(packets->handle);
    free(packets);
}
