/* libcurl can sign too, but old versions do not encode a path a second time, and model ids hold ':'. */
#include "net/signer.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "wire/http.h"

enum { DIGEST_BYTES = 32, APPLE_HMAC_SHA256 = 2, MAX_PARAMETERS = 1024 };

typedef struct {
    char bytes[DIGEST_BYTES];
} digest;

/* The system's own, loaded on first use as libcurl is. */
static void *(*openssl_sha256)(const void *bytes, size_t len, void *out);
static void *(*apple_sha256)(const void *bytes, uint32_t len, void *out);
static const void *(*openssl_sha256_method)(void);
static void *(*openssl_hmac)(const void *method, const void *key, int key_len, const void *text, size_t len,
                             void *out, unsigned *out_len);
static void (*apple_hmac)(uint32_t method, const void *key, size_t key_len, const void *text, size_t len,
                          void *out);

bool tt_signer_load(tt_error *err) {
    static const char *const names[] = {"libcrypto.so.3", "libcrypto.so.4", "libcrypto.so.1.1"};
    apple_sha256 = (__typeof__(apple_sha256))dlsym(RTLD_DEFAULT, "CC_SHA256");
    apple_hmac = (__typeof__(apple_hmac))dlsym(RTLD_DEFAULT, "CCHmac");
    for (size_t i = 0; !apple_sha256 && !openssl_sha256 && i < TT_COUNT(names); i++) {
        void *library = dlopen(names[i], RTLD_LAZY);
        if (!library) continue;
        openssl_sha256 = (__typeof__(openssl_sha256))dlsym(library, "SHA256");
        openssl_sha256_method = (__typeof__(openssl_sha256_method))dlsym(library, "EVP_sha256");
        openssl_hmac = (__typeof__(openssl_hmac))dlsym(library, "HMAC");
    }
    return (apple_sha256 && apple_hmac) || (openssl_sha256 && openssl_sha256_method && openssl_hmac) ||
           tt_fail(err, "install it (apt-get install libssl3), or set AWS_BEARER_TOKEN_BEDROCK",
                   "signing for AWS needs OpenSSL's libcrypto, which did not load");
}

static digest hash(tt_span bytes) {
    digest result = {0};
    if (apple_sha256) {
        apple_sha256(bytes.ptr, (uint32_t)bytes.len, result.bytes);
    } else {
        openssl_sha256(bytes.ptr, bytes.len, result.bytes);
    }
    return result;
}

static tt_span span_of(const digest *value) {
    return (tt_span){value->bytes, sizeof value->bytes};
}

static digest hmac(tt_span key, tt_span text) {
    digest result = {0};
    if (apple_hmac) {
        apple_hmac(APPLE_HMAC_SHA256, key.ptr, key.len, text.ptr, text.len, result.bytes);
    } else {
        openssl_hmac(openssl_sha256_method(), key.ptr, (int)key.len, text.ptr, text.len, result.bytes, NULL);
    }
    return result;
}

static void add_hex(tt_buf *out, digest value) {
    for (size_t i = 0; i < DIGEST_BYTES; i++) tt_buf_printf(out, "%02x", (unsigned char)value.bytes[i]);
}

static int compare_spans(tt_span a, tt_span b) {
    int order = memcmp(a.ptr, b.ptr, TT_MIN(a.len, b.len));
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static int compare_parameters(const void *left, const void *right) {
    tt_span a = *(const tt_span *)left, b = *(const tt_span *)right;
    int order = compare_spans(tt_span_cut(&a, '='), tt_span_cut(&b, '='));
    return order ? order : compare_spans(a, b);
}

static void add_sorted_query(tt_buf *out, tt_span query) {
    tt_span parameters[MAX_PARAMETERS];
    size_t count = 0;
    while (query.len && count < MAX_PARAMETERS) parameters[count++] = tt_span_cut(&query, '&');
    qsort(parameters, count, sizeof *parameters, compare_parameters);
    for (size_t i = 0; i < count; i++) {
        tt_span value = parameters[i], name = tt_span_cut(&value, '=');
        tt_buf_printf(out, "%s%.*s=%.*s", i ? "&" : "", TT_SPAN_ARGS(name), TT_SPAN_ARGS(value));
    }
}

static digest hash_body(const tt_call *call) {
    if (!call->replaced.len) return hash(call->body);
    tt_buf whole = {0};
    tt_buf_reserve(&whole, tt_call_body_bytes(call));
    while (whole.len < tt_call_body_bytes(call)) tt_buf_add(&whole, tt_call_body_from(call, whole.len));
    digest result = hash(tt_buf_span(&whole));
    tt_buf_free(&whole);
    return result;
}

/* Also lists in `names` the headers that it covers. */
static digest hash_request(const tt_call *call, tt_span headers, tt_buf *names) {
    static const char *const covered[] = {"content-type", "host", "x-amz-date", "x-amz-security-token"};
    tt_span query = tt_span_of(call->target), path = tt_span_cut(&query, '?');
    tt_buf text = {0};
    tt_buf_printf(&text, "%s\n", tt_call_method(call));
    tt_url_encode(&text, path, "/");
    tt_buf_putc(&text, '\n');
    add_sorted_query(&text, query);
    tt_buf_putc(&text, '\n');
    for (size_t i = 0; i < TT_COUNT(covered); i++) {
        tt_span value = tt_http_header(headers, covered[i]);
        if (!value.len) continue;
        tt_buf_printf(&text, "%s:%.*s\n", covered[i], TT_SPAN_ARGS(value));
        tt_buf_printf(names, "%s%s", names->len ? ";" : "", covered[i]);
    }
    tt_buf_printf(&text, "\n%s\n", tt_buf_text(names));
    add_hex(&text, hash_body(call));
    digest result = hash(tt_buf_span(&text));
    tt_buf_free(&text);
    return result;
}

static digest derive_key(tt_span secret, tt_span scope) {
    tt_buf seed = {0};
    tt_buf_printf(&seed, "AWS4%.*s", TT_SPAN_ARGS(secret));
    digest key = hmac(tt_buf_span(&seed), tt_span_cut(&scope, '/'));
    while (scope.len) key = hmac(span_of(&key), tt_span_cut(&scope, '/'));
    tt_buf_free(&seed);
    return key;
}

bool tt_signer_covers(const tt_signer *signer, const tt_url *url) {
    return signer && url->is_tls == signer->url.is_tls && strcmp(url->authority, signer->url.authority) == 0;
}

void tt_sign_call(const tt_signer *signer, const tt_call *call, time_t now, tt_buf *out) {
    char date[32];
    struct tm parts;
    strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    tt_buf_add(out, call->headers);
    /* Left to itself, libcurl drops a default port from what we sign. */
    if (!tt_http_header(call->headers, "host").len) tt_buf_printf(out, "Host: %s\r\n", signer->url.authority);
    tt_buf_printf(out, "X-Amz-Date: %s\r\n", date);
    if (signer->session_token.len)
        tt_buf_printf(out, "X-Amz-Security-Token: %.*s\r\n", TT_SPAN_ARGS(signer->session_token));

    tt_buf scope = {0}, names = {0}, text = {0};
    tt_buf_printf(&scope, "%.8s/%s/%s/aws4_request", date, signer->region, signer->service);
    tt_buf_printf(&text, "AWS4-HMAC-SHA256\n%s\n%s\n", date, scope.ptr);
    add_hex(&text, hash_request(call, tt_buf_span(out), &names));
    digest key = derive_key(signer->secret, tt_buf_span(&scope));
    tt_buf_printf(out, "Authorization: AWS4-HMAC-SHA256 Credential=%.*s/%s, SignedHeaders=%s, Signature=",
                  TT_SPAN_ARGS(signer->key_id), scope.ptr, tt_buf_text(&names));
    add_hex(out, hmac(span_of(&key), tt_buf_span(&text)));
    tt_buf_puts(out, "\r\n");
    tt_buf_free(&scope);
    tt_buf_free(&names);
    tt_buf_free(&text);
}
