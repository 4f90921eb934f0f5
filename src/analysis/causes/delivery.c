/* Tokens that were made one by one, and reached us together. */
#include "analysis/causes/cause.h"

static const double MIN_CLUMPED_SHARE = 0.35, MIN_ACCEPTED_SHARE = 0.4;
/* Checking a draft token in a batch costs a small part of a step; drafting it, another. */
static const double STEPS_PER_REJECTED_DRAFT = 0.2;
static const double BLOCK_TOKENS = 8, BLOCK_GAP_MS = 250;

typedef struct {
    double drafted, accepted_share;
} speculation;

static speculation speculation_of(const tt_case *run_case) {
    double drafted = 0, accepted = 0, output = tt_known(run_case->summary->output_tokens);
    for (size_t i = 0; i < run_case->measured->count; i++) {
        drafted += tt_or_zero(tt_known(run_case->measured->items[i]->draft_tokens));
        accepted += tt_or_zero(tt_known(run_case->measured->items[i]->accepted_draft_tokens));
    }
    if (drafted > 0) return (speculation){drafted, accepted / drafted};
    /* The server's totals hold other clients' drafts too, so only their ratio is ours. */
    double share = tt_ratio_around(run_case->counters, TT_ACCEPTED_TOKENS, TT_DRAFT_TOKENS, run_case->span);
    double gauge = tt_mean_around(run_case->counters, TT_ACCEPTED_SHARE, run_case->span);
    if (isnan(share) && gauge > 0) share = gauge;
    return (speculation){isnan(share) ? 0 : 2 * output, share};
}

static tt_confidence find_poor_speculation(const tt_case *run_case, tt_finding *finding) {
    speculation drafts = speculation_of(run_case);
    if (!(drafts.accepted_share < MIN_ACCEPTED_SHARE)) return TT_NOT_FOUND;
    double wasted_steps = STEPS_PER_REJECTED_DRAFT * drafts.drafted * (1 - drafts.accepted_share);
    finding->cost_ms =
        run_case->decode_ms * wasted_steps / (wasted_steps + tt_known(run_case->summary->output_tokens));
    if (!(finding->cost_ms >= 0.05 * run_case->decode_ms)) return TT_NOT_FOUND;
    NOTE(finding, few_accepted, drafts.accepted_share);
    return TT_MEDIUM;
}

static void add_suspect(const tt_case *run_case, double between_clumps_ms, tt_finding *finding) {
    const char *front = run_case->measured->items[0]->front;
    /* Nagle's algorithm waits for an acknowledgement, which Linux delays by 40 ms. */
    if (*front) {
        tt_quote(NOTE(finding, front, 0), front);
    } else if (between_clumps_ms > 38 && between_clumps_ms < 50) {
        NOTE(finding, nagle, 0);

    } else {
        NOTE(finding, like_any_buffer, 0);
    }
}

/* Every answer in one piece, at a pace that no model has, after a wait that a reader notices. */
static tt_confidence find_whole_answers(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    double tokens = tt_per_request(run_case, tt_known(summary->output_tokens));
    bool server_took_longer =
        summary->server_decode_tokens_per_s.n && run_case->all_waits.held_ms > run_case->decode_ms;
    bool too_quick = !summary->server_decode_tokens_per_s.n && summary->ttft_ms.p50 >= BLOCK_GAP_MS &&
                     run_case->decode_ms < 0.01 * run_case->ttft_ms;
    if (tokens < BLOCK_TOKENS ||
        !(too_quick ||
          (server_took_longer && tt_delays_the_first_token(run_case, run_case->all_waits.held_ms))))
        return TT_NOT_FOUND;
    finding->cost_ms = server_took_longer ? run_case->all_waits.held_ms : run_case->ttft_ms / 2;
    NOTE(finding, came_whole, tt_per_request(run_case, run_case->decode_ms), .with = {tokens});
    if (server_took_longer)
        NOTE(finding, made_slowly, tt_per_request(run_case, run_case->decode_ms + finding->cost_ms));
    add_suspect(run_case, NAN, finding);
    return server_took_longer ? TT_HIGH : TT_MEDIUM;
}

static tt_confidence find_clumps(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    /* Not the mean alone: one long stall would make every ordinary gap look like a clump. */
    double clump_under_ms = fmin(fmin(summary->gaps.ms.mean, summary->gaps.ms.p99) / 10, 1), clumped = 0,
           clumps = 0, silence_ms = 0;
    for (size_t r = 0; r < run_case->measured->count; r++) {
        const tt_request *request = run_case->measured->items[r];
        for (size_t i = 1; i < request->chunk_count; i++) {
            double gap_ms = tt_gap_ms(request, i);
            clumped += gap_ms < clump_under_ms;
            if (!(gap_ms >= clump_under_ms) || !tt_clump_after(request, i, clump_under_ms)) continue;
            clumps++;
            silence_ms += gap_ms;
        }
    }
    finding->cost_ms = silence_ms - clumps * summary->gaps.ms.mean + run_case->all_waits.held_ms;
    bool is_noticeable = silence_ms >= clumps * TT_MIN_STALL_MS / 2;
    if (clumps < 2 || clumped < MIN_CLUMPED_SHARE * (double)summary->gaps.ms.n || !is_noticeable ||
        !tt_slows_the_answer(run_case, finding->cost_ms))
        return TT_NOT_FOUND;
    NOTE(finding, clumps, clumped / (double)summary->gaps.ms.n,
         .with = {1 + clumped / (clumps + (double)summary->ok), silence_ms / clumps});
    add_suspect(run_case, silence_ms / clumps, finding);
    return TT_HIGH;
}

static tt_confidence find_blocks(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    double tokens_a_chunk = summary->gaps.ms.mean / summary->tpot_ms.mean;
    if (!(tokens_a_chunk >= BLOCK_TOKENS && summary->gaps.ms.p50 >= BLOCK_GAP_MS)) return TT_NOT_FOUND;
    finding->cost_ms = run_case->decode_ms / 2;
    NOTE(finding, blocks, tokens_a_chunk, .with = {summary->gaps.ms.p50});
    return TT_LOW;
}

static tt_confidence find_buffering(const tt_case *run_case, tt_finding *finding) {
    if (!run_case->measured->count) return TT_NOT_FOUND;
    tt_confidence confidence = find_whole_answers(run_case, finding);
    /* Accepted drafts come together by design. */
    if (confidence || speculation_of(run_case).drafted > 0) return confidence;
    confidence = find_clumps(run_case, finding);
    return confidence ? confidence : find_blocks(run_case, finding);
}

static tt_confidence explain_backlog(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    double pace_ms = tt_pace_ms(run_case);
    size_t backlog = tt_clump_after(stall->request, stall->chunk, pace_ms / 5),
           left = stall->request->chunk_count - 1 - stall->chunk;
    if (!backlog || (double)backlog < fmin(stall->ms / pace_ms, (double)left) / 2) return TT_NOT_FOUND;
    return BLAME(TT_MEDIUM, sign, backlog, (double)backlog + 1);
}

/* The first output of a tool call that holds far more than a token. */
static bool is_whole_tool_call(const tt_request *request, size_t chunk) {
    enum { MIN_CALL_BYTES = 24 };
    const tt_chunk *call = &request->chunks[chunk];
    return call->kind == TT_CHUNK_TOOL &&
           (call->size_bytes >= MIN_CALL_BYTES || tt_clump_after(request, chunk, 1) > 0);
}

static tt_confidence find_held_call(const tt_case *run_case, tt_finding *finding) {
    size_t held = 0;
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        size_t last = request->chunk_count - 1;
        bool is_all_at_once =
            tt_clump_after(request, 0, 1) == last && tt_output_tokens(request) >= (int64_t)BLOCK_TOKENS;
        /* Or a few words first, and then silence: too few gaps for that to count as a stall. */
        bool ends_a_silence =
            last > 0 && !run_case->summary->gaps.stall_count &&
            tt_gap_ms(request, last) > fmax(BLOCK_GAP_MS, (tt_ttlt_ms(request) - tt_ttft_ms(request)) / 2);
        if (!is_whole_tool_call(request, is_all_at_once ? 0 : last) || !(is_all_at_once || ends_a_silence))
            continue;
        held++;
        finding->cost_ms += !is_all_at_once                  ? tt_gap_ms(request, last)
                            : request->server_decode_us >= 0 ? run_case->waits[i].held_ms
                                                             : tt_ttft_ms(request) / 2;
    }
    if (tt_per_request(run_case, finding->cost_ms) < TT_MIN_STALL_MS ||
        !tt_slows_the_answer(run_case, finding->cost_ms))
        return TT_NOT_FOUND;
    NOTE(finding, whole_calls, (double)held, .with = {(double)run_case->measured->count});
    return TT_MEDIUM;
}

static tt_confidence explain_held_call(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    (void)run_case;
    if (!is_whole_tool_call(stall->request, stall->chunk)) return TT_NOT_FOUND;
    return BLAME(TT_HIGH, sign, held_call, 0);
}

const tt_cause tt_cause_poor_speculation = {"poor-speculation", TT_PHASE_GAP, find_poor_speculation};
const tt_cause tt_cause_buffering = {"buffering", TT_PHASE_GAP, find_buffering, explain_backlog,
                                     TT_BY_DELIVERY};
const tt_cause tt_cause_tool_call_held = {"tool-call-held", TT_PHASE_GAP, find_held_call, explain_held_call,
                                          TT_BY_DELIVERY};
