/* Where the server's books and ours differ: other clients, something in between, or requests that fare
 * unlike. */
#include "analysis/causes/cause.h"

#include <stdlib.h>

enum { LEAST_CALM_GAPS = 8, LEAST_TURNS = 3, FEWEST_OF_A_KIND = 2 };
static const double SUSTAINED_SHARE = 0.4, STEADY_SHARE = 0.6, LEAST_STEP_APART = 1.2,
                    LEAST_SHARE_OF_A_KIND = 0.1;

/* The mean of the readings that show any, and their share of all within the run. */
static double foreign_in_run(const tt_case *run_case, double *share) {
    const tt_series *foreign = &run_case->ledger->foreign;
    double readings = 0, seen = 0, sum = 0;
    for (size_t i = 0; i < foreign->count; i++) {
        const tt_point *point = &foreign->points[i];
        if (point->at_us < run_case->span.from_us || point->at_us > run_case->span.to_us) continue;
        readings++, seen += point->value > 0, sum += point->value;
    }
    *share = seen >= 2 ? seen / readings : 0;
    return seen >= 2 ? sum / seen : 0;
}

/* What their streams cost ours, against the gaps of calm stretches, the warm-up's too. */
static double shared_steps_ms(const tt_case *run_case, double others, double share, tt_finding *finding) {
    tt_samples gaps[2] = {0};
    const tt_requests *all = &run_case->summary->all;
    for (size_t r = 0; r < all->count; r++)
        for (size_t i = 1; i < all->items[r]->chunk_count; i++)
            tt_samples_add(
                &gaps[tt_foreign_at(&run_case->ledger->foreign, all->items[r]->chunks[i].at_us) > 0],
                tt_gap_ms(all->items[r], i));
    tt_distribution calm = tt_distribution_take(&gaps[0]), shared = tt_distribution_take(&gaps[1]);
    if (calm.n >= LEAST_CALM_GAPS && shared.p50 >= TT_MIN_BASELINE_SLOWDOWN * calm.p50) {
        NOTE(finding, beside_them, shared.p50, .calm = calm.p50);
        return (shared.p50 - calm.p50) * (double)shared.n;
    }
    /* Readings are a second apart, so a few gaps that seem calm may not have been. */
    if (share < SUSTAINED_SHARE || (calm.n >= LEAST_CALM_GAPS && share < 0.8)) return 0;
    finding->is_rough = true;
    NOTE(finding, never_away, 0);
    return run_case->decode_ms * share * others / (others + (double)run_case->crowd.most_streaming) / 2;
}

static tt_confidence find_others(const tt_case *run_case, tt_finding *finding) {
    double share = 0, others = foreign_in_run(run_case, &share), waited_ms = run_case->all_waits.foreign_ms,
           steps_ms = 0;
    if (others > 0) {
        NOTE(finding, foreign, others, .with = {share});
        steps_ms = shared_steps_ms(run_case, others, share, finding);
    }
    /* A wait is not laid to others whom the metrics would have shown. */
    if (others == 0 && run_case->counters->has_metrics) return TT_NOT_FOUND;
    bool waited = tt_delays_the_first_token(run_case, waited_ms);
    if (waited) NOTE(finding, none_ahead, tt_per_request(run_case, waited_ms));
    finding->cost_ms = steps_ms + waited_ms;
    finding->is_sustained = share >= SUSTAINED_SHARE || waited_ms >= run_case->all_waits.queue_ms / 2;
    if (waited_ms > steps_ms) finding->phase = TT_PHASE_TTFT;
    if (!waited && !tt_slows_the_answer(run_case, finding->cost_ms)) return TT_NOT_FOUND;
    return TT_HIGH;
}

/* A queue varies from request to request, and a hop does not. */
static double steady_unknown_wait_ms(const tt_case *run_case) {
    tt_samples waits = {0};
    for (size_t i = 0; i < run_case->measured->count; i++)
        tt_samples_add(&waits, run_case->waits[i].other_ms);
    tt_distribution all = tt_distribution_take(&waits);
    bool has_no_queue = (run_case->counters->has_metrics && !run_case->counters->untold_replicas) ||
                        (all.n >= 2 && all.min >= STEADY_SHARE * all.p50);
    return has_no_queue && !tt_saw_the_model(run_case->summary) ? run_case->all_waits.other_ms : 0;
}

static tt_confidence find_gateway(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    double timed_ms = run_case->all_waits.gateway_ms, wait_ms = timed_ms + steady_unknown_wait_ms(run_case),
           pace_ms = run_case->ledger->ms[TT_BY_GATEWAY] - timed_ms;
    if (!summary->server_decode_tokens_per_s.n)
        pace_ms =
            run_case->total_ms - run_case->ttft_ms -
            tt_servers_total_ms(summary, run_case->timeline, TT_TOTAL_SUM_S, TT_TOTAL_COUNT, tt_ttlt_ms) +
            tt_servers_total_ms(summary, run_case->timeline, TT_TTFT_SUM_S, TT_TTFT_COUNT, tt_ttft_ms);
    bool waits = tt_per_request(run_case, wait_ms) >= TT_NOTICEABLE_MS / 2 &&
                 tt_delays_the_first_token(run_case, wait_ms),
         slows = tt_per_request(run_case, pace_ms) >= TT_NOTICEABLE_MS / 2 &&
                 tt_slows_the_answer(run_case, pace_ms);
    if (!waits && !slows) return TT_NOT_FOUND;
    NOTE(finding, lost_between, 0);
    if (waits)
        NOTE(finding, off_its_clock, tt_per_request(run_case, wait_ms), .with = {summary->ttft_ms.mean});
    if (slows)
        NOTE(finding, slow_to_arrive, tt_per_request(run_case, run_case->decode_ms),
             tt_per_request(run_case, run_case->decode_ms - pace_ms));
    if (*run_case->measured->items[0]->front)
        tt_quote(NOTE(finding, front, 0), run_case->measured->items[0]->front);
    finding->cost_ms = (waits ? wait_ms : 0) + (slows ? pace_ms : 0);
    if (!slows || wait_ms > pace_ms) finding->phase = TT_PHASE_TTFT;
    /* A server that is busy with others, or with a field of the request, may be slow to write its answers
     * out. */
    if (slows && !waits && tt_saw_the_model(summary) &&
        (run_case->crowd.most_in_flight > 1 || summary->protocol->load.extra) &&
        !*run_case->measured->items[0]->front)
        return TT_MEDIUM;
    if (slows || timed_ms > wait_ms / 2) return TT_HIGH;
    if (run_case->counters->has_metrics) return TT_MEDIUM;
    NOTE(finding, like_a_steady_queue, 0);
    return TT_LOW;
}

/* A server that has made an answer rests while a gateway holds it. One that computes on is still at work on
 * it. */
static tt_confidence find_costly_request(const tt_case *run_case, tt_finding *finding) {
    double cores = 0, count = 0;
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        if (request->server_decode_us < 0 ||
            request->server_decode_us >= tt_last_us(request) - tt_first_us(request))
            continue;
        tt_window made = {tt_first_us(request), tt_first_us(request) + request->server_decode_us},
                  beyond = {made.to_us, tt_last_us(request)};
        double making = tt_rate_per_us(run_case->counters, TT_SERVER_CPU_US, made),
               after = tt_rate_per_us(run_case->counters, TT_SERVER_CPU_US, beyond);
        bool was_alone = tt_in_flight_during(run_case->timeline, beyond) == 1 &&
                         tt_foreign_at(&run_case->ledger->foreign, beyond.to_us) == 0;
        if (!was_alone || tt_window_ms(beyond) < TT_NOTICEABLE_MS ||
            !(after >= fmax(TT_MIN_WORKING_CORES, STEADY_SHARE * making)))
            continue;
        finding->cost_ms += tt_window_ms(beyond), cores += after, count++;
    }
    if (!tt_slows_the_answer(run_case, finding->cost_ms)) return TT_NOT_FOUND;
    NOTE(finding, computed_on, finding->cost_ms / count, .with = {cores / count});
    return run_case->summary->protocol->load.extra ? TT_MEDIUM : TT_LOW;
}

/* The slowness from which a request is of the slow kind, where there are two kinds; else NAN. */
static double border_of(tt_samples *slowness) {
    size_t count = tt_distribution_of(slowness).n,
           fewest = TT_MAX((size_t)(LEAST_SHARE_OF_A_KIND * (double)count), FEWEST_OF_A_KIND);
    double border = NAN, widest = LEAST_STEP_APART;
    for (size_t i = fewest; i + fewest <= count; i++) {
        /* Among many requests, a few always lie between the two kinds. */
        const double *at = slowness->values + i;
        size_t reach = count / 50;
        double step = at[reach] / (at - reach)[-1],
               apart = slowness->values[(i + count) / 2] / slowness->values[(i - 1) / 2];
        if (step >= widest && apart >= TT_MIN_GROWTH) widest = step, border = *at;
    }
    return border;
}

static int by_due(const void *left, const void *right) {
    int64_t a = ((const tt_account *)left)->request->due_us, b = ((const tt_account *)right)->request->due_us;
    return (a > b) - (a < b);
}

static tt_confidence find_uneven(const tt_case *run_case, tt_finding *finding) {
    tt_account *accounts = tt_alloc(run_case->measured->count, sizeof *accounts);
    tt_samples slowness = {0}, paces[2] = {0};
    size_t count = 0, turns = 0;
    for (const tt_account *account = run_case->ledger->accounts;
         account < run_case->ledger->accounts + run_case->measured->count; account++) {
        /* Drafts pay off on one text and not on another. */
        if (!(account->slowness > 0) || account->request->draft_tokens > 0) continue;
        tt_samples_add(&slowness, account->slowness);
        accounts[count++] = *account;
    }
    double border = border_of(&slowness), slow_ms = 0;
    qsort(accounts, count, sizeof *accounts, by_due);
    for (size_t i = 0; i < count; i++) {
        bool is_slow = accounts[i].slowness >= border;
        turns += i && is_slow != (accounts[i - 1].slowness >= border);
        tt_samples_add(&paces[is_slow], tt_tpot_ms(accounts[i].request));
        if (is_slow) slow_ms += tt_ttlt_ms(accounts[i].request) - accounts[i].ms[TT_BY_QUEUE];
    }
    free(accounts);
    tt_samples_free(&slowness);
    tt_distribution fast = tt_distribution_take(&paces[0]), slow = tt_distribution_take(&paces[1]);
    finding->cost_ms = slow_ms * (1 - fast.p50 / slow.p50);
    /* One slow spell is the machine's. The process that we watch is one replica, whatever its pace. */
    if (turns < LEAST_TURNS || !tt_slows_the_answer(run_case, finding->cost_ms) ||
        !run_case->has_start_times || tt_saw_the_model(run_case->summary) ||
        !tt_is_one_token_a_chunk(run_case->summary->tokens_per_chunk))
        return TT_NOT_FOUND;
    bool alternates = turns + 1 == count && count >= 6;
    NOTE(finding, two_paces, slow.p50, .calm = fast.p50, .with = {(double)slow.n, (double)count});
    tt_add_sign(&finding->signs, alternates ? SIGN(every_second, 0) : SIGN(take_turns, 0));
    return TT_HIGH;
}

const tt_cause tt_cause_other_clients = {"other-clients", TT_PHASE_GAP, find_others,
                                         .blind_where = TT_WITHOUT_METRICS};
const tt_cause tt_cause_slow_gateway = {"slow-gateway", TT_PHASE_GAP, find_gateway,
                                        .blind_where = 1U << TT_UNSEEN_TIMES, .ignores_server_speed = true};
const tt_cause tt_cause_uneven_replicas = {"uneven-replicas", TT_PHASE_GAP, find_uneven};
/* Most fields cost within a step, where only an experiment that takes them away can show it. */
const tt_cause tt_cause_costly_request = {"costly-request", TT_PHASE_GAP, find_costly_request,
                                          .blind_where = 1U << TT_UNSEEN_FIELDS};
