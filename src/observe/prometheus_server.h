/* Asks a Prometheus for its clock and its raw samples. */
#pragma once

#include "base/words.h"
#include "net/fetch.h"
#include "wire/prometheus_api.h"

#define TT_PROMETHEUS_TOKEN "TOKENTAIL_PROMETHEUS_TOKEN"
enum { TT_MAX_SELECTORS = 16 };

/* Start from {0}. It must not move. */
typedef struct {
    tt_route route;
    tt_buf target, headers;
    tt_buf selectors[TT_MAX_SELECTORS]; /* each as tt_selector_parse gives it */
    size_t selector_count;              /* 0 where there is no Prometheus to ask */
    tt_fetcher fetcher;
    int64_t timeout_us;
    bool was_too_much; /* the last query failed for its size */
    char warning[200]; /* the last that came with a reply, which may then lack series */
} tt_prometheus;

/* Contacts nothing. `url` may be NULL. It is reached by the settings for TLS and proxies of `like`. */
bool tt_prometheus_check(tt_prometheus *server, const char *url, const tt_words *selectors,
                         const tt_route *like, tt_error *err);
/* By how much its wall clock is ahead of this machine's, and the most by which that is off. */
bool tt_prometheus_read_clock(tt_prometheus *server, int64_t *ahead_us, int64_t *error_us, tt_error *err);
/* Fills an empty matrix with one selector's samples between two of its own times. `names` is a regular
 * expression. */
bool tt_prometheus_read(tt_prometheus *server, size_t selector, const char *names, int64_t from_ms,
                        int64_t to_ms, tt_stored_matrix *matrix, tt_error *err);
void tt_prometheus_free(tt_prometheus *server);
