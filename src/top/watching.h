/* All that `top` keeps going: the capture, the servers' counters and the records. */
#pragma once

#include "top/metrics_port.h"
#include "top/tap.h"

#define TT_TOP_MEMORY_US (300 * TT_US_PER_S)

typedef struct {
    tt_target_settings target;
    tt_words metrics_urls;
    const char *interface, *session_header, *output, *log, *bodies, *otlp_url, *listen_host;
    int64_t metrics_port; /* TT_UNKNOWN for none */
    bool force, no_capture;
} tt_top_settings;

/* Start from {0}. It must not move. */
typedef struct {
    tt_top_servers servers;
    tt_observed_server observed[TT_MAX_TOP_SERVERS];
    tt_record_thread *records;
    tt_tap *tap; /* NULL where nothing is captured */
    int64_t origin_us;

    tt_packets *packets;
    tt_metrics_pages pages;
    tt_otlp_settings otlp;
    tt_metrics_port *port;
    tt_traffic_counts counts;
    tt_notes notes;
    pthread_mutex_t notes_lock;
    tt_buf noted;
} tt_watching;

/* Stop it whatever the result. */
bool tt_watching_start(tt_watching *self, const tt_words *urls, const tt_top_settings *settings,
                       tt_error *err);
/* A line for each thing that the user should know. */
void tt_watching_add_notes(tt_watching *self, tt_buf *out);
/* Fills `last`, where there were records, with the calls of the last minutes. */
void tt_watching_stop(tt_watching *self, tt_run *last, tt_buf *notes);
