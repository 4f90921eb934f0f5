/* The figures of one protocol of a run. It borrows from the run. */
#pragma once

#include "analysis/counters.h"
#include "analysis/energy.h"
#include "analysis/gaps.h"
#include "analysis/sessions.h"
#include "analysis/steady.h"
#include "analysis/trust.h"

enum { TT_MAX_FINISH_REASONS = 8, TT_MAX_WARNINGS = 32 };

typedef struct {
    const char *id;
    char text[320];
} tt_warning;

typedef struct tt_summary {
    const tt_run *run;
    const tt_protocol *protocol;
    int64_t source; /* of the counters */
    tt_counters counters;
    /* Only tt_summarise fills these two, and the list of stalls. */
    tt_requests measured; /* good, and no warm-up */
    tt_requests all;
    struct tt_briefs *briefs; /* what stands for them in a run too large to hold; or NULL */
    tt_request *cold;         /* a copy of the first warm-up, or NULL */

    int64_t warm_at_us; /* when the last warm-up ended, or 0 */

    int64_t ok, failed, cancelled, unsent, resent, slow_clients, missed_packets;
    int64_t hung;            /* of the cancelled: their clients gave up waiting */
    double hung_after_ms[2]; /* the silence that shows so: before any output, and after some */
    int64_t all_at_once;     /* good answers whose chunks came together */
    struct {
        int64_t count;
        char message[sizeof((tt_request *)0)->message]; /* the first of its kind */
    } errors[TT_FAILURE_KINDS];
    struct {
        char name[sizeof((tt_request *)0)->finish];
        int64_t count;
    } finishes[TT_MAX_FINISH_REASONS];
    size_t finish_count;
    int64_t answers[TT_VALIDITIES]; /* how many good requests got each verdict */

    tt_distribution ttft_ms, first_visible_ms, tpot_ms, ttlt_ms, decode_tokens_per_s;
    bool tpot_is_estimated;
    tt_gaps gaps;
    double tokens_per_chunk; /* unless it is 1, the gaps only estimate those between tokens */
    tt_concurrency concurrency;

    /* Totals; TT_UNKNOWN unless every measured request has the count. */
    int64_t prompt_tokens, cached_tokens, output_tokens, reasoning_tokens;
    bool counted_by_server;
    double output_tokens_per_s, requests_per_s;
    /* Totals of what the measured requests held beside a prompt, or TT_UNKNOWN. */
    int64_t inputs, images, audio_us;
    double inputs_per_s, input_tokens_per_s; /* of embeddings and rerank, which have no output tokens */
    /* How far the server's count of a generated prompt was from the length asked for, as a share of it. */
    tt_distribution prompt_error;
    double cache_saving_ms; /* the most prefill that cached tokens can have spared a mean request */
    tt_distribution cost;   /* of a request, at the protocol's prices */
    int64_t peak_memory_bytes;
    tt_energy energy;

    /* Of an open loop. */
    tt_distribution sent_ttft_ms, sent_ttlt_ms; /* from the send instead of from due */
    tt_distribution held_ms, late_ms;
    double offered_per_s;

    tt_steady steady;
    tt_sessions sessions;

    tt_distribution dns_ms, tcp_ms, tls_ms; /* over the connections that were opened, the warm-up's too */
    tt_distribution server_load_ms, server_queue_ms, server_prefill_ms, server_decode_tokens_per_s;

    tt_trust trust;
    tt_warning warnings[TT_MAX_WARNINGS];
    size_t warning_count;
} tt_summary;

static inline bool tt_gaps_are_estimated(const tt_summary *summary) {
    return summary->gaps.ms.n && !tt_is_one_token_a_chunk(summary->tokens_per_chunk);
}

static inline int64_t tt_checked_answers(const tt_summary *summary) {
    return summary->ok - summary->answers[TT_ANSWER_UNCHECKED];
}

static inline int64_t tt_invalid_answers(const tt_summary *summary) {
    return tt_checked_answers(summary) - summary->answers[TT_ANSWER_VALID];
}

/* Tokens a second: of output, or of input where the requests generate nothing. */
static inline double tt_throughput(const tt_summary *summary) {
    return tt_protocol_is_pooling(summary->protocol) ? summary->input_tokens_per_s
                                                     : summary->output_tokens_per_s;
}

/* In which it was cancelled by its client; else NAN. */
double tt_last_silence_ms(const tt_request *request);
/* Whether it is one of the summary's `hung`. */
bool tt_was_given_up(const tt_summary *summary, const tt_request *request);

void tt_summarise(const tt_run *run, const tt_protocol *protocol, tt_summary *summary);
/* Of those of its requests that one source took. */
void tt_summarise_source(const tt_run *run, const tt_protocol *protocol, int64_t source, tt_summary *summary);
void tt_summary_free(tt_summary *summary);
/* One for each protocol. */
tt_summary *tt_summarise_all(const tt_run *run);
/* Takes NULL. */
void tt_summaries_free(const tt_run *run, tt_summary *summaries);

/* The same figures from requests that are not kept, given in the order in which they ended. */
typedef struct tt_summary_tally tt_summary_tally;
tt_summary_tally *tt_summary_begin(void);
/* Hands the summary these briefs, which are then filled as requests are added. */
void tt_summary_keep_briefs(tt_summary_tally *tally, struct tt_briefs *briefs);
void tt_summary_add(tt_summary_tally *tally, const tt_protocol *protocol, const tt_request *request);
/* Frees the tally. */
void tt_summary_finish(tt_summary_tally *tally, const tt_run *run, const tt_protocol *protocol,
                       tt_summary *summary);
