/* Calls and histograms as OTLP's JSON, under OpenTelemetry's GenAI conventions. No I/O. */
#pragma once

#include "base/random.h"
#include "traffic/filing.h"

/* Appends an attribute to an open list, unless `text` is empty. */
void tt_put_otlp_text(tt_buf *out, const char *key, const char *text);
/* `origin_unix_us` is the wall clock at time 0 of the run's. */
void tt_word_span(const tt_observed_call *call, const tt_url *upstream, int64_t origin_unix_us,
                  tt_random *ids, tt_buf *out);
/* The bodies of the two requests. `spans` have commas between them. */
void tt_word_traces(tt_span resource, tt_span spans, tt_buf *out);
/* `metrics` has one for each server. */
void tt_word_otlp_metrics(tt_span resource, const tt_observed_server *servers, size_t server_count,
                          const tt_metrics *metrics, int64_t start_unix_us, int64_t now_unix_us, tt_buf *out);
