#include "analysis/ledger.h"

#include <math.h>
#include <stdlib.h>

#include "model/step_cost.h"

enum { MOST_GAPS_FITTED = 3000, LEAST_TELLING_GAPS = 6 };

typedef struct {
    const tt_summary *summary;
    const tt_timeline *timeline;
    const tt_series *foreign;
    tt_regression step_us;
    bool has_steps; /* not where chunks come in clumps */
} books;

static tt_window gap_window(const tt_request *request, size_t chunk) {
    return (tt_window){request->chunks[chunk - 1].at_us, request->chunks[chunk].at_us};
}

/* The other streams' contexts are not all known, so they count under their streams. */
static tt_observed terms_of(const books *self, const tt_request *request, size_t chunk, bool is_alone) {
    int64_t middle_us = request->chunks[chunk - 1].at_us / 2 + request->chunks[chunk].at_us / 2;
    double streams = is_alone ? 1
                              : (double)tt_streaming_at(self->timeline, middle_us) +
                                    tt_foreign_at(self->foreign, middle_us);
    return tt_decode_terms(&(tt_step_work){llround(fmin(fmax(streams, 1), 1e6)),
                                           llround(fmin(tt_prompt_tokens(request), 1e9)) + (int64_t)chunk},
                           false);
}

static bool holds_a_prefill(const books *self, tt_window gap) {
    return tt_first_chunks_in(self->timeline, (tt_window){gap.from_us + (gap.to_us - gap.from_us) / 4 + 1,
                                                          gap.to_us + (gap.to_us - gap.from_us) / 20})
               .count > 0;
}

static void fit_steps(books *self) {
    const tt_requests *measured = &self->summary->measured;
    tt_observed *rows = tt_alloc(MOST_GAPS_FITTED, sizeof *rows);
    size_t count = 0, seen = 0, stride = self->summary->gaps.ms.n / MOST_GAPS_FITTED + 1;
    for (size_t r = 0; r < measured->count; r++) {
        const tt_request *request = measured->items[r];
        for (size_t i = 1; i < request->chunk_count && count < MOST_GAPS_FITTED; i++) {
            if (seen++ % stride || !(tt_gap_ms(request, i) > 0) ||
                holds_a_prefill(self, gap_window(request, i)))
                continue;
            rows[count] = terms_of(self, request, i, false);
            rows[count++].value = 1e3 * tt_gap_ms(request, i);
        }
    }
    self->has_steps = count >= LEAST_TELLING_GAPS && self->summary->gaps.smoothness != TT_BURSTY;
    if (self->has_steps)
        self->step_us =
            tt_regress(rows, count, 1U << TT_PER_STEP | 1U << TT_PER_STREAM | 1U << TT_PER_CONTEXT, NULL);
    free(rows);
}

static double expected_ms(const books *self, const tt_request *request, size_t chunk, bool is_alone) {
    tt_observed terms = terms_of(self, request, chunk, is_alone);
    return self->has_steps ? tt_regression_at(&self->step_us, &terms) / 1e3 : INFINITY;
}

static void move(tt_account *account, tt_owner from, tt_owner to, double ms) {
    ms = ms > 0 ? fmin(ms, account->ms[from]) : 0;
    account->ms[from] -= ms;
    account->ms[to] += ms;
}

static void book_gaps(const books *self, tt_account *account, tt_stall_judge *judge, const void *context) {
    const tt_request *request = account->request;
    double stall_ms = tt_stall_from_ms(self->summary->gaps.usual_ms);
    tt_samples slowness = {0};
    account->ms[TT_BY_DECODE] += tt_ttlt_ms(request) - tt_ttft_ms(request);
    for (size_t i = 1; i < request->chunk_count; i++) {
        double ms = tt_gap_ms(request, i), should_ms = expected_ms(self, request, i, false);
        if (isnan(ms)) continue;
        if (self->has_steps) {
            move(account, TT_BY_DECODE, TT_BY_BATCH,
                 fmin(ms, should_ms) - expected_ms(self, request, i, true));
            tt_samples_add(&slowness, ms / should_ms);
        }
        double excess_ms = ms - (self->has_steps ? should_ms : self->summary->gaps.usual_ms);
        if (ms >= stall_ms && excess_ms > 0) {
            move(account, TT_BY_DECODE, judge(context, &(tt_stall){request, i, (int64_t)i + 1, ms}),
                 excess_ms);
        } else if (self->has_steps && holds_a_prefill(self, gap_window(request, i))) {
            move(account, TT_BY_DECODE, TT_BY_OTHERS_PREFILL, excess_ms);
            account->unstalled_prefill_ms += fmax(excess_ms, 0);
        }
    }
    tt_distribution all = tt_distribution_take(&slowness);
    account->slowness = all.n >= LEAST_TELLING_GAPS ? all.p50 : NAN;
}

static void book_answer(const books *self, tt_account *account, const tt_wait *wait, tt_stall_judge *judge,
                        const void *context) {
    const tt_request *request = account->request;
    double *ms = account->ms;
    ms[TT_BY_CONNECTION] = wait->network_ms + wait->connect_ms;
    ms[TT_BY_GATEWAY] = wait->gateway_ms;
    ms[TT_BY_QUEUE] = wait->queue_ms;
    ms[TT_BY_LOAD] = wait->load_ms;
    ms[TT_BY_PREFILL] = wait->prefill_ms;
    ms[TT_BY_REASONING] = wait->reasoning_ms;
    ms[TT_BY_DELIVERY] = wait->held_ms;
    ms[TT_BY_UNKNOWN] = wait->other_ms + wait->late_ms;
    book_gaps(self, account, judge, context);
    double slower_ms = tt_ttlt_ms(request) - tt_ttft_ms(request) - tt_known_ms(request->server_decode_us) -
                       (ms[TT_BY_DELIVERY] - wait->held_ms);
    move(account, TT_BY_DECODE, TT_BY_GATEWAY, slower_ms);
    move(account, TT_BY_DECODE, TT_BY_REASONING, tt_streamed_reasoning_ms(request));
}

bool tt_was_lost_in_queue(const tt_summary *summary, const tt_timeline *timeline, const tt_request *request) {
    if (request->chunk_count || (request->error != TT_FAIL_TIMEOUT && !tt_was_given_up(summary, request)))
        return false;
    tt_window wait = {TT_MAX(request->due_us, request->sent_us), request->end_us};
    /* Requests that came later and were served show that this one was forgotten, and not in a queue. */
    tt_requests served = tt_first_chunks_in(timeline, wait);
    size_t overtook = 0;
    for (size_t i = 0; i < TT_MIN(served.count, 64); i++)
        overtook +=
            served.items[served.count - 1 - i]->due_us > wait.from_us + (wait.to_us - wait.from_us) / 4;
    bool worked = served.count > 0 || tt_streaming_at(timeline, wait.from_us / 2 + wait.to_us / 2) > 0;
    return tt_max_around(&summary->counters, TT_WAITING, wait) > 0 || (worked && !overtook);
}

static tt_account account_of_loss(const books *self, const tt_request *request) {
    tt_account account = {request, .slowness = NAN};
    bool was_queued = tt_was_lost_in_queue(self->summary, self->timeline, request);
    account.ms[was_queued ? TT_BY_QUEUE : TT_BY_UNKNOWN] =
        tt_ms(TT_MAX(request->end_us - request->due_us, 0));
    if (request->chunk_count)
        move(&account, TT_BY_UNKNOWN, TT_BY_DECODE, tt_ms(tt_last_us(request) - tt_first_us(request)));
    return account;
}

static void add_up(tt_ledger *ledger) {
    for (tt_owner owner = 0; owner < TT_OWNERS; owner++) {
        ledger->ms[owner] = 0;
        for (size_t i = 0; i < ledger->count; i++) ledger->ms[owner] += ledger->accounts[i].ms[owner];
    }
}

tt_ledger tt_ledger_of(const tt_summary *summary, const tt_timeline *timeline, const tt_wait *waits,
                       tt_stall_judge *judge, const void *context) {
    tt_ledger ledger = {tt_alloc(summary->all.count, sizeof(tt_account)),
                        .foreign = tt_foreign_requests(summary, timeline)};
    books self = {summary, timeline, &ledger.foreign};
    fit_steps(&self);
    ledger.timeline = timeline, ledger.has_steps = self.has_steps, ledger.step_us = self.step_us;
    for (size_t i = 0; i < summary->measured.count; i++) {
        ledger.accounts[ledger.count].request = summary->measured.items[i];
        book_answer(&self, &ledger.accounts[ledger.count++], &waits[i], judge, context);
        ledger.unstalled_prefill_ms += ledger.accounts[i].unstalled_prefill_ms;
    }
    for (size_t i = 0; i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        if (request->warmup || (request->outcome != TT_OUTCOME_FAILED && !tt_was_given_up(summary, request)))
            continue;
        tt_account account = ledger.accounts[ledger.count++] = account_of_loss(&self, request);
        ledger.lost_in_queue += account.ms[TT_BY_QUEUE] > 0;
        ledger.lost_in_queue_ms += account.ms[TT_BY_QUEUE];
    }
    add_up(&ledger);
    return ledger;
}

void tt_ledger_charge_host(tt_ledger *ledger, double share) {
    static const tt_owner computing[] = {TT_BY_PREFILL, TT_BY_REASONING, TT_BY_DECODE, TT_BY_BATCH,
                                         TT_BY_OTHERS_PREFILL};
    for (tt_account *account = ledger->accounts; account < ledger->accounts + ledger->count; account++)
        for (size_t i = 0; i < TT_COUNT(computing); i++)
            move(account, computing[i], TT_BY_HOST, share * account->ms[computing[i]]);
    add_up(ledger);
}

double tt_expected_gap_ms(const tt_ledger *ledger, const tt_request *request, size_t chunk) {
    books self = {.timeline = ledger->timeline,
                  .foreign = &ledger->foreign,
                  .has_steps = ledger->has_steps,
                  .step_us = ledger->step_us};
    return self.has_steps && !holds_a_prefill(&self, gap_window(request, chunk))
               ? expected_ms(&self, request, chunk, false)
               : NAN;
}

void tt_ledger_free(tt_ledger *ledger) {
    free(ledger->accounts);
    free(ledger->foreign.points);
}
