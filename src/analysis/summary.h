/* The figures of one protocol of a run. It borrows from the run. */
#pragma once

#include "analysis/gaps.h"
#include "analysis/trust.h"

enum { TT_MAX_FINISH_REASONS = 8, TT_MAX_WARNINGS = 16 };

typedef struct {
    const char *id;
    char text[320];
} tt_warning;

typedef struct {
    const tt_run *run;
    const tt_protocol *protocol;
    tt_requests measured; /* good, and no warm-up */
    tt_requests all;
    const tt_request *cold; /* the first warm-up, or NULL */

    int64_t ok, failed, cancelled, unsent, resent;
    struct {
        int64_t count;
        const char *message; /* the first of its kind */
    } errors[TT_FAILURE_KINDS];
    struct {
        const char *name;
        int64_t count;
    } finishes[TT_MAX_FINISH_REASONS];
    size_t finish_count;

    tt_distribution ttft_ms, first_visible_ms, tpot_ms, ttlt_ms, decode_tokens_per_s;
    bool tpot_is_estimated;
    tt_gaps gaps;

    /* Totals; TT_UNKNOWN unless every measured request has the count. */
    int64_t prompt_tokens, cached_tokens, output_tokens, reasoning_tokens;
    bool counted_by_server;
    double output_tokens_per_s;

    tt_distribution dns_ms, tcp_ms, tls_ms; /* over the connections that were opened, the warm-up's too */
    tt_distribution server_load_ms, server_prefill_ms, server_decode_tokens_per_s;

    tt_trust trust;
    tt_warning warnings[TT_MAX_WARNINGS];
    size_t warning_count;
} tt_summary;

void tt_summarise(const tt_run *run, const tt_protocol *protocol, tt_summary *summary);
void tt_summary_free(tt_summary *summary);
