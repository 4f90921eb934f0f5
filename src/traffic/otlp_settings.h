/* Where the collector is, and what OpenTelemetry's usual variables say to tell it. */
#pragma once

#include "net/client.h"

/* Start from {0}, with the route's TLS options set. */
typedef struct {
    tt_route route;
    tt_buf traces_target, metrics_target, headers;
    tt_buf resource; /* attributes, with commas between them */
    uint64_t instance;
} tt_otlp_settings;

/* Free it whatever the result. */
bool tt_otlp_settings_read(tt_otlp_settings *settings, const char *url, tt_error *err);
void tt_otlp_settings_free(tt_otlp_settings *settings);
