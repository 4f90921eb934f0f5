#include "net/tls.h"

#ifdef TT_HAS_LIBSSL
#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/optional_library.h"

// clang-format off
#define FUNCTIONS(X) \
    X(OPENSSL_init_ssl) X(TLS_client_method) X(SSL_CTX_new) X(SSL_CTX_ctrl) X(SSL_CTX_set_options) \
    X(SSL_CTX_set_verify) X(SSL_CTX_load_verify_locations) X(SSL_CTX_set_default_verify_paths) \
    X(SSL_CTX_get_cert_store) X(X509_STORE_set_flags) X(SSL_CTX_sess_set_new_cb) X(SSL_new) X(SSL_free) \
    X(SSL_ctrl) X(SSL_set1_host) X(SSL_set_alpn_protos) X(SSL_get0_alpn_selected) X(SSL_set_bio) X(SSL_get_rbio) \
    X(SSL_set_session) X(SSL_SESSION_dup) X(SSL_SESSION_free) X(SSL_do_handshake) X(SSL_read_ex) X(SSL_write_ex) \
    X(SSL_get_error) X(SSL_get_verify_result) X(X509_verify_cert_error_string) X(ERR_peek_last_error) \
    X(ERR_reason_error_string) X(ERR_clear_error) X(BIO_meth_new) X(BIO_meth_set_read) X(BIO_meth_set_write) \
    X(BIO_meth_set_ctrl) X(BIO_new) X(BIO_set_data) X(BIO_get_data) X(BIO_set_init) X(BIO_set_flags) \
    X(TLS_server_method) X(SSL_CTX_use_certificate_chain_file) X(SSL_CTX_use_PrivateKey_file) X(SSL_CTX_free) \
    X(SSL_free_buffers) X(SSL_set_connect_state) X(SSL_set_accept_state)
// clang-format on
#define TEXT_OF(number) #number
#define VERSION_TEXT(number) TEXT_OF(number)

static struct {
#define X(name) __typeof__(name) *(name);
    FUNCTIONS(X)
#undef X
} lib;
static BIO_METHOD *in_memory;

/* Shared by all threads, for as long as the process lasts. */
typedef struct context {
    struct context *next;
    char *ca_file;
    bool insecure, lacks_authorities;
    SSL_CTX *ssl;
} context;

struct tt_tls_peer {
    const context *context;
    context served; /* of a server, which shares it with nobody */
    char host[256], fault[400];
    bool is_address, offers_http_2, lacks_curves;
    const char *curves;
    SSL_SESSION *session;
};

struct tt_tls {
    SSL *ssl;
    tt_span *input;
    tt_buf *out;
    tt_tls_peer *peer;
};

static int read_input(BIO *bio, char *into, int size) {
    const tt_tls *tls = lib.BIO_get_data(bio);
    tt_span piece = tls->input ? tt_span_head(*tls->input, (size_t)size) : TT_SPAN("");
    if (!piece.len) {
        lib.BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
        return -1;
    }
    memcpy(into, piece.ptr, piece.len);
    *tls->input = tt_span_skip(*tls->input, piece.len);
    return (int)piece.len;
}

static int write_output(BIO *bio, const char *bytes, int size) {
    tt_buf_add(((tt_tls *)lib.BIO_get_data(bio))->out, (tt_span){bytes, (size_t)size});
    return size;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void load(void) {
    static const char *const files[] = {"libssl.so." VERSION_TEXT(OPENSSL_SHLIB_VERSION),
                                        "libssl." VERSION_TEXT(OPENSSL_SHLIB_VERSION) ".dylib", NULL};
#define X(name) {#name, &lib.name},
    static const tt_library_function functions[] = {FUNCTIONS(X)};
#undef X
    /* Its clean-up at exit would pull the contexts from under a thread that still runs. */
    if (!tt_load_library(files, functions, TT_COUNT(functions)) ||
        !lib.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL))
        return;
    in_memory = lib.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "tokentail");
    if (!in_memory) return;
    lib.BIO_meth_set_read(in_memory, read_input);
    lib.BIO_meth_set_write(in_memory, write_output);
    lib.BIO_meth_set_ctrl(in_memory, control);
}

/* A copy, since OpenSSL marks a session as spent once it is resumed, or its connection is dropped. */
static int keep_session(SSL *ssl, SSL_SESSION *session) {
    tt_tls_peer *peer = ((tt_tls *)lib.BIO_get_data(lib.SSL_get_rbio(ssl)))->peer;
    lib.SSL_SESSION_free(peer->session);
    peer->session = lib.SSL_SESSION_dup(session);
    return 0;
}

static void set_up(context *self) {
    SSL_CTX *ssl = self->ssl = lib.SSL_CTX_new(lib.TLS_client_method());
    if (!ssl) return;
    /* An idle stream then holds no buffer of 16 KiB. */
    lib.SSL_CTX_ctrl(ssl, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, NULL);
    lib.SSL_CTX_ctrl(ssl, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL);
    lib.SSL_CTX_ctrl(ssl, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL,
                     NULL);
    lib.SSL_CTX_sess_set_new_cb(ssl, keep_session);
    lib.SSL_CTX_set_options(ssl, SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION);
    if (self->insecure) return;
    lib.SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    /* As in libcurl, an intermediate authority may be trusted without its root. */
    lib.X509_STORE_set_flags(lib.SSL_CTX_get_cert_store(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    self->lacks_authorities = !(*self->ca_file ? lib.SSL_CTX_load_verify_locations(ssl, self->ca_file, NULL)
                                               : lib.SSL_CTX_set_default_verify_paths(ssl));
    lib.ERR_clear_error();
}

static const context *context_for(tt_tls_settings settings) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static context *all;
    tt_span ca_file = tt_span_of(settings.ca_file);
    pthread_mutex_lock(&lock);
    context *found = all;
    while (found && !(found->insecure == settings.insecure && tt_span_is(ca_file, found->ca_file)))
        found = found->next;
    if (!found) {
        found = tt_alloc(1, sizeof *found);
        *found = (context){all, tt_span_dup(ca_file), settings.insecure};
        set_up(all = found);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static tt_tls_peer *new_peer(tt_tls_settings settings) {
    tt_tls_peer *peer = tt_alloc(1, sizeof *peer);
    *peer = (tt_tls_peer){context_for(settings), .offers_http_2 = settings.offers_http_2,
                          .curves = settings.curves};
    tt_span host = tt_span_of(settings.host);
    host.len -= tt_span_ends(host, ".");
    tt_span_copy(peer->host, sizeof peer->host, tt_span_cut(&host, '%'));
    struct in6_addr address;
    peer->is_address =
        inet_pton(AF_INET, peer->host, &address) == 1 || inet_pton(AF_INET6, peer->host, &address) == 1;
    return peer;
}

static tt_tls_peer *new_server(const char *certificate, const char *key, tt_error *err) {
    if (access(certificate, R_OK) != 0 || access(key, R_OK) != 0) {
        tt_fail_to_open(access(certificate, R_OK) != 0 ? certificate : key, err);
        return NULL;
    }
    SSL_CTX *ssl = lib.SSL_CTX_new(lib.TLS_server_method());
    if (!ssl || !lib.SSL_CTX_use_certificate_chain_file(ssl, certificate) ||
        !lib.SSL_CTX_use_PrivateKey_file(ssl, key, SSL_FILETYPE_PEM)) {
        lib.SSL_CTX_free(ssl);
        lib.ERR_clear_error();
        tt_fail(err, "give a certificate and its key as PEM files", "%s and %s cannot serve TLS", certificate,
                key);
        return NULL;
    }
    lib.SSL_CTX_ctrl(ssl, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, NULL);
    tt_tls_peer *peer = tt_alloc(1, sizeof *peer);
    *peer = (tt_tls_peer){&peer->served, {.ssl = ssl}};
    return peer;
}

static void free_peer(tt_tls_peer *peer) {
    if (peer) lib.SSL_CTX_free(peer->served.ssl);
    if (peer) lib.SSL_SESSION_free(peer->session);
    free(peer);
}

static bool aim_at(SSL *ssl, tt_tls_peer *peer) {
    (peer->served.ssl ? lib.SSL_set_accept_state : lib.SSL_set_connect_state)(ssl);
    if (peer->served.ssl) return true;
    static const unsigned char both[] = "\2h2\10http/1.1";
    unsigned skipped = peer->offers_http_2 ? 0 : sizeof "h2";
    SSL_SESSION *session = peer->session ? lib.SSL_SESSION_dup(peer->session) : NULL;
    if (session) lib.SSL_set_session(ssl, session);
    lib.SSL_SESSION_free(session);
    peer->lacks_curves =
        peer->curves && !lib.SSL_ctrl(ssl, SSL_CTRL_SET_GROUPS_LIST, 0, (char *)peer->curves);
    return !peer->lacks_curves &&
           lib.SSL_set_alpn_protos(ssl, both + skipped, (unsigned)sizeof both - 1 - skipped) == 0 &&
           (peer->is_address ||
            lib.SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, peer->host)) &&
           (peer->context->insecure || lib.SSL_set1_host(ssl, peer->host));
}

/* Where it cannot be set up it has no `ssl`, and its handshake fails. */
static tt_tls *open_tls(tt_tls_peer *peer, tt_buf *out) {
    tt_tls *tls = tt_alloc(1, sizeof *tls);
    *tls = (tt_tls){.out = out, .peer = peer};
    SSL *ssl =
        peer->context->ssl && !peer->context->lacks_authorities ? lib.SSL_new(peer->context->ssl) : NULL;
    BIO *bio = ssl && aim_at(ssl, peer) ? lib.BIO_new(in_memory) : NULL;
    if (!bio) {
        lib.SSL_free(ssl);
        return tls;
    }
    lib.BIO_set_data(bio, tls);
    lib.BIO_set_init(bio, 1);
    lib.SSL_set_bio(tls->ssl = ssl, bio, bio);
    return tls;
}

static void close_tls(tt_tls *tls) {
    if (tls) lib.SSL_free(tls->ssl);
    free(tls);
}

static tt_tls_step fail(const tt_tls *tls) {
    tt_tls_peer *peer = tls->peer;
    unsigned long error = lib.ERR_peek_last_error();
    const char *reason = lib.ERR_reason_error_string(error);
    if (peer->context->lacks_authorities) {
        snprintf(peer->fault, sizeof peer->fault, "%s holds no certificates in PEM form",
                 peer->context->ca_file);
    } else if (peer->lacks_curves) {
        snprintf(peer->fault, sizeof peer->fault, "OpenSSL does not know --curves %s; try X25519:P-256",
                 peer->curves);
    } else if (tls->ssl && ERR_GET_REASON(error) == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        snprintf(peer->fault, sizeof peer->fault, "the certificate of %s is not trusted: %s", peer->host,
                 lib.X509_verify_cert_error_string(lib.SSL_get_verify_result(tls->ssl)));
    } else if (ERR_GET_REASON(error) == SSL_R_WRONG_VERSION_NUMBER ||
               ERR_GET_REASON(error) == SSL_R_PACKET_LENGTH_TOO_LONG) {
        snprintf(peer->fault, sizeof peer->fault, "what %s sent is not TLS", peer->host);
    } else {
        snprintf(peer->fault, sizeof peer->fault, "TLS with %s failed: %s", peer->host,
                 reason ? reason : "no reason is known");
    }
    lib.ERR_clear_error();
    return TT_TLS_FAILED;
}

static tt_tls_step step_of(tt_tls *tls, int result) {
    tls->input = NULL;
    if (result == 1) return TT_TLS_DONE;
    int error = lib.SSL_get_error(tls->ssl, result);
    return error == SSL_ERROR_WANT_READ     ? TT_TLS_MORE
           : error == SSL_ERROR_ZERO_RETURN ? TT_TLS_CLOSED
                                            : fail(tls);
}

static tt_tls_step shake_hands(tt_tls *tls, tt_span *input) {
    tls->input = input;
    return tls->ssl ? step_of(tls, lib.SSL_do_handshake(tls->ssl)) : fail(tls);
}

static tt_tls_step decrypt(tt_tls *tls, tt_span *input, char *plain, size_t *plain_bytes) {
    tls->input = input;
    tt_tls_step step = step_of(tls, lib.SSL_read_ex(tls->ssl, plain, TT_TLS_RECORD_BYTES, plain_bytes));
    /* A session ticket makes OpenSSL take a buffer for writing, and keep it. It is freed only here, between
     * two records: in the middle of one that is unsafe before 3.0.14 (CVE-2024-4741). */
    if (step == TT_TLS_DONE && !input->len) lib.SSL_free_buffers(tls->ssl);
    return step;
}

/* It fails only where the connection has, which the read side then tells. */
static void encrypt_bytes(tt_tls *tls, tt_span plain) {
    if (plain.len && !lib.SSL_write_ex(tls->ssl, plain.ptr, plain.len, &(size_t){0})) lib.ERR_clear_error();
}

static bool chose_http_2(const tt_tls *tls) {
    const unsigned char *name = NULL;
    unsigned len = 0;
    lib.SSL_get0_alpn_selected(tls->ssl, &name, &len);
    return tt_span_is((tt_span){(const char *)name, len}, "h2");
}

static const char *fault_of(const tt_tls *tls) {
    return tls->peer->fault;
}

const tt_tls_library *tt_load_tls(void) {
    static const tt_tls_library library = {new_peer,    new_server, free_peer,     open_tls,     close_tls,
                                           shake_hands, decrypt,    encrypt_bytes, chose_http_2, fault_of};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return in_memory ? &library : NULL;
}
#else
const tt_tls_library *tt_load_tls(void) {
    return NULL;
}
#endif
