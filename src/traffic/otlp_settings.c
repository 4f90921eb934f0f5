#include "traffic/otlp_settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/secrets.h"
#include "os/clock.h"
#include "traffic/otlp.h"

typedef struct {
    char name[256], value[8192];
} pair;

static bool is_sound(const pair *read) {
    for (const char *c = read->name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-_./", *c)) return false;
    for (const char *c = read->value; *c; c++)
        if (iscntrl((unsigned char)*c)) return false;
    return *read->name != '\0';
}

/* Takes the next of "a=1,b=two%20words". No message repeats any of it, since it may be a key. */
static bool next_pair(const char *variable, tt_span *rest, pair *out, tt_error *err) {
    tt_span value = TT_SPAN("");
    while (rest->len && !value.len) value = tt_span_trim(tt_span_cut(rest, ','));
    if (!value.len) return false;
    bool has_both = memchr(value.ptr, '=', value.len) != NULL;
    tt_span name = tt_span_trim(tt_span_cut(&value, '='));
    tt_span_copy(out->name, sizeof out->name, name);
    tt_url_decode(tt_span_trim(value), out->value, sizeof out->value);
    return (has_both && name.len < sizeof out->name && value.len < sizeof out->value && is_sound(out)) ||
           tt_fail(err, "write it as name=value,name=value, with a comma in a value as %2C",
                   "%s has a part that is not a name and a value of under 8 KiB", variable);
}

static bool read_headers(tt_buf *out, tt_error *err) {
    static const char variable[] = "OTEL_EXPORTER_OTLP_HEADERS";
    tt_buf_puts(out, "Content-Type: application/json\r\nUser-Agent: tokentail/" TT_VERSION "\r\n");
    pair header;
    for (tt_span rest = tt_span_of(getenv(variable)); next_pair(variable, &rest, &header, err);) {
        if (tt_names_a_secret(tt_span_of(header.name))) tt_secret_add(tt_span_of(header.value));
        tt_buf_printf(out, "%s: %s\r\n", header.name, header.value);
    }
    return !err->code;
}

static bool read_resource(tt_otlp_settings *settings, tt_error *err) {
    static const char variable[] = "OTEL_RESOURCE_ATTRIBUTES", name[] = "service.name",
                      instance[] = "service.instance.id";
    const char *service = getenv("OTEL_SERVICE_NAME");
    bool has_service = service && *service, has_instance = false;
    if (has_service) tt_put_otlp_text(&settings->resource, name, service);
    pair given;
    for (tt_span rest = tt_span_of(getenv(variable)); next_pair(variable, &rest, &given, err);) {
        bool is_service = strcmp(given.name, name) == 0;
        if (!*given.value || (is_service && has_service)) continue;
        has_service |= is_service;
        has_instance |= strcmp(given.name, instance) == 0;
        tt_put_otlp_text(&settings->resource, given.name, given.value);
    }
    if (!has_service) tt_put_otlp_text(&settings->resource, name, "tokentail");
    /* Without it the totals of two proxies would be taken for one series. */
    char id[20];
    snprintf(id, sizeof id, "%016llx", (unsigned long long)settings->instance);
    if (!has_instance) tt_put_otlp_text(&settings->resource, instance, id);
    return !err->code;
}

bool tt_otlp_settings_read(tt_otlp_settings *settings, const char *url, tt_error *err) {
    enum { GRPC_PORT = 4317 };
    tt_url *at = &settings->route.url;
    if (!tt_url_parse(url, at, err)) return false;
    if (*at->user)
        return tt_fail(err, "put the key in OTEL_EXPORTER_OTLP_HEADERS", "--otlp cannot hold a password");
    if (at->port == GRPC_PORT)
        fputs("tokentail: port 4317 is usually OTLP over gRPC; --otlp needs HTTP, usually on 4318\n", stderr);
    /* A collector's address changes when it is deployed anew. */
    settings->route.follows_name = true;
    tt_span base = tt_span_of(at->path);
    static const char *const endings[] = {"/v1/traces", "/v1/metrics", "/v1"};
    for (size_t i = 0; i < TT_COUNT(endings); i++)
        if (tt_span_ends(tt_span_of(at->path), endings[i])) base.len -= strlen(endings[i]);
    tt_buf_printf(&settings->traces_target, "%.*s/v1/traces%s", TT_SPAN_ARGS(base), at->query);
    tt_buf_printf(&settings->metrics_target, "%.*s/v1/metrics%s", TT_SPAN_ARGS(base), at->query);
    settings->instance = tt_mix(tt_mix((uint64_t)tt_wall_us(), tt_now_ns()), getpid());
    return read_headers(&settings->headers, err) && read_resource(settings, err);
}

void tt_otlp_settings_free(tt_otlp_settings *settings) {
    tt_buf *buffers[] = {&settings->traces_target, &settings->metrics_target, &settings->headers,
                         &settings->resource};
    for (size_t i = 0; i < TT_COUNT(buffers); i++) tt_buf_free(buffers[i]);
}
