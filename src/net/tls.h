/* TLS as a filter: bytes from the network go in, and plain bytes come out, so that we do the reading and keep
 * the kernel's stamps. OpenSSL is loaded when it is first needed. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { TT_TLS_RECORD_BYTES = 16384 };

typedef struct {
    const char *host;
    const char *ca_file; /* NULL: the system's */
    bool insecure, offers_http_2;
    const char *curves; /* for the key exchange, in OpenSSL's words; NULL: as the system has them */
} tt_tls_settings;

/* One server, as one thread sees it. It keeps the newest session, which later connections resume. */
typedef struct tt_tls_peer tt_tls_peer;
typedef struct tt_tls tt_tls;
typedef enum { TT_TLS_MORE, TT_TLS_DONE, TT_TLS_CLOSED, TT_TLS_FAILED } tt_tls_step;

typedef struct {
    /* The first for a set of authorities takes tens of milliseconds, so make it before anything is timed. */
    tt_tls_peer *(*new_peer)(tt_tls_settings settings);
    /* For the sim, which is the server: PEM files of its chain and its key. Returns NULL on failure. */
    tt_tls_peer *(*new_server)(const char *certificate, const char *key, tt_error *err);
    void (*free_peer)(tt_tls_peer *peer);
    /* What is to be sent to the server is appended to `out`, which must stay where it is. */
    tt_tls *(*open)(tt_tls_peer *peer, tt_buf *out);
    void (*close)(tt_tls *tls);
    /* These two consume from `input`. The second gives one record, into room for TT_TLS_RECORD_BYTES. */
    tt_tls_step (*shake_hands)(tt_tls *tls, tt_span *input);
    tt_tls_step (*decrypt)(tt_tls *tls, tt_span *input, char *plain, size_t *plain_bytes);
    void (*encrypt)(tt_tls *tls, tt_span plain);
    bool (*chose_http_2)(const tt_tls *tls);
    /* After TT_TLS_FAILED. It lasts until the peer's next failure. */
    const char *(*fault)(const tt_tls *tls);
} tt_tls_library;

/* NULL where this build or this machine lacks OpenSSL. */
const tt_tls_library *tt_load_tls(void);

static inline bool tt_tls_is_one_record(tt_span bytes) {
    enum { HEAD_BYTES = 5, APPLICATION_DATA = 23 };
    const unsigned char *head = (const unsigned char *)bytes.ptr;
    return bytes.len > HEAD_BYTES && head[0] == APPLICATION_DATA &&
           bytes.len == HEAD_BYTES + head[3] * 256U + head[4];
}
