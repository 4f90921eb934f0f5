#include "analysis/steady.h"

#include <math.h>
#include <stdlib.h>

typedef struct tt_undecided {
    struct tt_undecided *next;
    tt_request request;
} undecided;

static void count_within(tt_steady_tally *tally, const tt_request *request, int64_t to_us) {
    int64_t from_us = tally->from_us;
    size_t chunks_within = 0;
    for (size_t i = 0; i < request->chunk_count && request->chunks[i].at_us <= to_us; i++) {
        chunks_within += request->chunks[i].at_us > from_us;
        if (i && request->chunks[i - 1].at_us >= from_us && tt_gap_us(request, i) >= 0)
            tt_time_tally_add(&tally->gaps, tt_gap_us(request, i));
    }
    tally->tokens += (double)tt_output_tokens(request) * (double)chunks_within / (double)request->chunk_count;
    tally->ends += request->end_us > from_us && request->end_us <= to_us;
    if (request->due_us < from_us) return;
    tt_samples_add(&tally->ttft_ms, tt_ttft_ms(request));
    if (request->end_us > to_us) return;
    tally->sums.ok++;
    tt_samples_add(&tally->tpot_ms, tt_tpot_ms(request));
    tt_samples_add(&tally->ttlt_ms, tt_ttlt_ms(request));
}

static void decide(tt_steady_tally *tally, int64_t ended_by_us) {
    while (tally->first && tally->first->request.end_us <= ended_by_us) {
        undecided *item = tally->first;
        tally->first = item->next;
        count_within(tally, &item->request, tally->last_sent_us);
        tt_request_free(&item->request);
        free(item);
    }
}

static void end_round(tt_steady_tally *tally) {
    decide(tally, INT64_MAX);
    if (tally->in_round && tally->from_us < tally->last_sent_us) {
        tally->sums.opening_us += tally->from_us - tally->first_due_us;
        tally->sums.steady_us += tally->last_sent_us - tally->from_us;
        tally->sums.drain_us += tally->last_end_us - tally->last_sent_us;
    }
    tally->in_round = false;
}

void tt_steady_add(tt_steady_tally *tally, const tt_request *request) {
    if (request->warmup || request->due_us < 0 || request->outcome == TT_OUTCOME_UNSENT) return;
    if (!tally->in_round || request->round != tally->round) {
        end_round(tally);
        tally->in_round = true;
        tally->round = request->round;
        tally->first_due_us = tally->from_us = INT64_MAX;
        tally->last_sent_us = tally->last_end_us = 0;
    }
    tally->first_due_us = TT_MIN(tally->first_due_us, request->due_us);
    tally->last_end_us = TT_MAX(tally->last_end_us, request->end_us);
    /* Sessions that go on while no new one starts are the drain. */
    if (request->step <= 0) tally->last_sent_us = TT_MAX(tally->last_sent_us, request->sent_us);
    decide(tally, tally->last_sent_us);
    if (request->outcome != TT_OUTCOME_OK || request->end_us < request->due_us) return;
    if (tally->from_us == INT64_MAX) tally->from_us = request->end_us;
    undecided *item = tt_alloc(1, sizeof *item);
    item->request = tt_request_copy(request);
    *(tally->first ? &tally->last->next : &tally->first) = item;
    tally->last = item;
}

tt_steady tt_steady_finish(tt_steady_tally *tally) {
    end_round(tally);
    tt_steady steady = tally->sums;
    double seconds = steady.steady_us > 0 ? tt_ms(steady.steady_us) / 1e3 : NAN;
    tt_time_tally_close(&tally->gaps);
    steady.gap_ms = tt_time_tally_ms(&tally->gaps);
    steady.ttft_ms = tt_distribution_take(&tally->ttft_ms);
    steady.tpot_ms = tt_distribution_take(&tally->tpot_ms);
    steady.ttlt_ms = tt_distribution_take(&tally->ttlt_ms);
    steady.output_tokens_per_s = tally->tokens / seconds;
    steady.requests_per_s = tally->ends / seconds;
    tt_time_tally_free(&tally->gaps);
    return steady;
}
