#include "analysis/causes/search.h"

#define ADDRESS(name) &tt_cause_##name,
const tt_cause *const tt_causes[TT_CAUSE_COUNT] = {TT_CAUSES(ADDRESS)};

/* Any machine has a short stall now and then. They count once they recur, or a reader would notice them. */
static const double MIN_SHARE_OF_TOTAL = 0.005;
enum { RECURRING = 3 };

typedef struct {
    size_t count;
    double excess_ms;
    const tt_stall *worst;
    tt_confidence confidence; /* of the worst */
    tt_sign sign;
} tally;

size_t tt_place_of_cause(const tt_cause *cause) {
    size_t place = 0;
    while (place + 1 < TT_CAUSE_COUNT && tt_causes[place] != cause) place++;
    return place;
}

static void tally_stalls(const tt_case *run_case, tally *tallies) {
    const tt_gaps *gaps = &run_case->summary->gaps;
    for (const tt_stall *stall = gaps->stalls; stall && stall < gaps->stalls + gaps->stall_count; stall++) {
        tally one = {.worst = stall};
        tally *all = &tallies[tt_place_of_cause(tt_blame_stall(run_case, stall, &one.confidence, &one.sign))];
        if (!all->count) *all = one;
        all->count++;
        all->excess_ms += tt_stall_excess_ms(run_case, stall);
    }
}

static bool stalls_matter(const tt_case *run_case, const tally *stalls) {
    if (!stalls->count) return false;
    bool recur =
        stalls->count >= RECURRING && stalls->count * TT_STUTTER_ONE_IN >= run_case->summary->gaps.ms.n;
    return recur || (stalls->worst->ms >= TT_NOTICEABLE_MS &&
                     stalls->excess_ms >= MIN_SHARE_OF_TOTAL * run_case->total_ms);
}

static void add_stalls(const tt_case *run_case, const tally *stalls, tt_finding *finding) {
    /* What was found of others' prefill leaves its stalls out. */
    bool adds_up = finding->cause->owner == TT_BY_OTHERS_PREFILL;
    if (adds_up) finding->is_ordinary = false, finding->cost_ms += stalls->excess_ms;
    bool holds_them = finding->confidence && finding->cost_ms >= stalls->excess_ms && !adds_up;
    finding->confidence = TT_MAX(finding->confidence, stalls->confidence);
    if (holds_them) {
        NOTE(finding, also_stalls, (double)stalls->count);
        return;
    }
    size_t all = run_case->summary->gaps.stall_count;
    NOTE(finding, stalls, stalls->worst->ms, .window = stalls->sign.window,
         .with = {(double)all, stalls->count == all ? NAN : (double)stalls->count,
                  (double)stalls->worst->token, (double)stalls->worst->request->id});
    tt_add_sign(&finding->signs, stalls->sign);
    finding->cost_ms = fmax(finding->cost_ms, stalls->excess_ms);
    finding->phase = TT_PHASE_GAP;
}

/* A counter gives an estimate of the time lost, and an earlier run gives the time itself. */
static void weigh_by_baseline(const tt_case *run_case, tt_finding *findings, size_t count) {
    tt_finding *worst = tt_general_slowdown(findings, count);
    if (!worst || !run_case->baseline) return;
    double is_ms = run_case->summary->tpot_ms.mean, was_ms = run_case->baseline->tpot_ms.mean;
    if (!(is_ms >= TT_MIN_BASELINE_SLOWDOWN * was_ms)) return;
    worst->is_weighed = true;
    worst->cost_ms = (run_case->decode_ms + run_case->all_waits.prefill_ms) * (1 - was_ms / is_ms);
    NOTE(worst, earlier_pace, is_ms, was_ms);
}

static size_t try_causes(const tt_case *run_case, const tally *tallies, bool of_the_rest,
                         tt_finding *findings) {
    size_t count = 0;
    for (size_t i = 0; i < TT_CAUSE_COUNT; i++) {
        const tt_cause *cause = tt_causes[i];
        if (cause->takes_the_rest != of_the_rest) continue;
        tt_finding finding = {cause, cause->phase};
        tt_case seen = *run_case;
        /* What is unexplained is what even the others of the rest leave. */
        if (of_the_rest) seen.finding_count += count;
        if (cause->find) finding.confidence = cause->find(&seen, &finding);
        if (!finding.confidence) {
            tt_signs_free(&finding.signs);
            finding = (tt_finding){cause, cause->phase};
        }
        if (stalls_matter(run_case, &tallies[i])) add_stalls(run_case, &tallies[i], &finding);
        finding.cost_ms = tt_or_zero(finding.cost_ms);
        if (finding.confidence) findings[count++] = finding;
    }
    return count;
}

static tt_owner owner_of_stall(const void *context, const tt_stall *stall) {
    tt_confidence confidence;
    tt_sign sign;
    return tt_blame_stall(context, stall, &confidence, &sign)->owner;
}

/* The ledger has the host's stalls already. */
static void charge_host(const tt_case *run_case, const tt_finding *slowdown, tt_ledger *ledger) {
    double stalled_ms = ledger->ms[TT_BY_HOST];
    if (slowdown)
        tt_ledger_charge_host(ledger,
                              fmin((slowdown->cost_ms - stalled_ms) /
                                       (run_case->total_ms - run_case->all_waits.queue_ms - stalled_ms),
                                   1));
}

size_t tt_find_causes(const tt_case *given, tt_finding findings[TT_CAUSE_COUNT], tt_ledger *ledger) {
    tt_case run_case = *given;
    *ledger = tt_ledger_of(given->summary, given->timeline, given->waits, owner_of_stall, given);
    run_case.ledger = ledger;
    tally tallies[TT_CAUSE_COUNT] = {0};
    tally_stalls(&run_case, tallies);
    size_t count = tt_explain_away(findings, try_causes(&run_case, tallies, false, findings));
    weigh_by_baseline(&run_case, findings, count);
    run_case.findings = findings, run_case.finding_count = count;
    count += try_causes(&run_case, tallies, true, findings + count);
    for (const tt_finding *finding = findings; finding < findings + count; finding++)
        for (size_t i = 0; i < finding->signs.count; i++)
            if (!finding->signs.items[i].window.to_us) finding->signs.items[i].window = run_case.span;
    charge_host(&run_case, tt_general_slowdown(findings, count), ledger);
    return tt_settle_costs(&run_case, findings, count);
}
