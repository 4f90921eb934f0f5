/* What is told of real traffic, from the proxy or from packets: of one call that has ended, and in all. */
#pragma once

#include <stdatomic.h>

#include "traffic/ask.h"
#include "traffic/turns.h"

typedef struct tt_observed_call {
    struct tt_observed_call *next;
    tt_request request;
    const tt_api *api;
    bool awaited;
    char model[160]; /* as the caller named it */
    tt_trace_parent trace;
    tt_turn_mark mark; /* where it is of a turn */
    tt_buf body;       /* until its prompt has been hashed */
} tt_observed_call;

void tt_observed_call_free(tt_observed_call *call);
/* A gateway may answer whole what was asked for as a stream. */
bool tt_came_whole(const tt_api *api, int status, tt_span headers);
/* Whether its failure says that we could not read the reply, and not that its caller was failed. */
bool tt_could_not_be_followed(const tt_request *request);
/* A server's complaint may quote the prompt, or a key that we never learnt. */
void tt_drop_the_servers_words(tt_request *request);

static inline const char *tt_outcome_word(const tt_request *request) {
    return request->outcome == TT_OUTCOME_OK ? "ok" : request->error ? "failed" : "cancelled";
}

/* Each is a name after "tokentail_", and its help. Those in microseconds are told in seconds. */
// clang-format off
#define TT_TRAFFIC_COUNTS(X) \
    X(connections, "connections", "Clients' connections that are open.") \
    X(streams, "open_requests", "Requests that are being answered.") \
    X(passed, "passed_requests_total", "Requests passed on that were of no known route, or could not be decoded.") \
    X(refused, "refused_requests_total", "Requests and connections that the proxy itself refused.") \
    X(slow_clients, "slow_clients_total", "Answers held back because the client did not read.") \
    X(hedgeable, "hedgeable_requests_total", "Requests that could have been hedged.") \
    X(hedges, "hedges_total", "Second requests sent because the first token was late.") \
    X(hedges_capped, "hedges_capped_total", "Hedges not sent because of the cap.") \
    X(hedge_wins, "hedge_wins_total", "Hedges that gave the first output.") \
    X(hedge_samples, "hedge_samples_total", "Wins whose loser was left to reach its first token.") \
    X(hedge_saved_us, "hedge_sampled_saving_seconds_total", "The least by which those wins came sooner.") \
    X(failovers, "failovers_total", "Further requests sent because an upstream failed before its first token.") \
    X(rescued, "failover_rescues_total", "Requests that a later upstream answered after such a failure.") \
    X(warm_requests, "keep_warm_requests_total", "One-token requests sent after an idle time.") \
    X(warm_failures, "keep_warm_failures_total", "Those that failed.") \
    X(kept_warm, "kept_warm_requests_total", "Requests that came after an idle time, to an upstream that was kept warm.") \
    X(warm_load_us, "keep_warm_load_seconds_total", "Loading that keep-warm requests waited for, by the upstream's own account.") \
    X(openers, "openers_total", "Answers that began with an opener.") \
    X(opener_requests, "opener_requests_total", "Requests sent to the opener's model.") \
    X(opener_saved_us, "opener_saving_seconds_total", "By how much openers came before the models' first tokens.") \
    X(heartbeats, "heartbeats_total", "Comments sent during silences.") \
    X(lost_packets, "lost_packets_total", "Packets that the capture dropped.") \
    X(lost_calls, "lost_calls_total", "Calls left out of every record, because recording fell behind.") \
    X(lost_records, "lost_records_total", "Calls left out of the run file.") \
    X(lost_lines, "lost_log_lines_total", "Calls left out of the log.") \
    X(lost_spans, "lost_spans_total", "Calls that the collector did not take.")
// clang-format on

typedef struct {
#define X(member, name, help) atomic_llong member;
    TT_TRAFFIC_COUNTS(X)
#undef X
} tt_traffic_counts;
