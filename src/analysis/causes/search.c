#include "analysis/causes/search.h"

#include "base/say.h"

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
    tt_buf words;
} tally;

size_t tt_blame_stall(const tt_case *run_case, const tt_stall *stall, tt_confidence *confidence,
                      tt_buf *words) {
    bool is_its_own = tt_others_streamed_on(run_case, stall);
    for (size_t i = 0;; i++) {
        const tt_cause *cause = tt_causes[i];
        bool stops_every_stream = cause->slows_everything || cause == &tt_cause_prefill_interference;
        if (!cause->explain || (is_its_own && stops_every_stream)) continue;
        *confidence = cause->explain(run_case, stall, words);
        if (*confidence) return i;
    }
}

static void tally_stalls(const tt_case *run_case, tally *tallies) {
    const tt_gaps *gaps = &run_case->summary->gaps;
    for (const tt_stall *stall = gaps->stalls; stall && stall < gaps->stalls + gaps->stall_count; stall++) {
        tally one = {.worst = stall};
        tally *all = &tallies[tt_blame_stall(run_case, stall, &one.confidence, &one.words)];
        if (all->count) {
            tt_buf_free(&one.words);
        } else {
            *all = one;
        }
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
    if (finding->confidence && finding->cost_ms >= stalls->excess_ms) {
        tt_buf_printf(&finding->evidence, "; it also made %s stall%s", COUNT(stalls->count),
                      tt_plural((int64_t)stalls->count));
        return;
    }
    tt_buf_printf(&finding->evidence, "%s%s stall%s", finding->evidence.len ? "; " : "",
                  COUNT(run_case->summary->gaps.stall_count),
                  tt_plural((int64_t)run_case->summary->gaps.stall_count));
    if (stalls->count != run_case->summary->gaps.stall_count)
        tt_buf_printf(&finding->evidence, ", %s of them of this kind", COUNT(stalls->count));
    tt_buf_printf(&finding->evidence, "; the worst was %s at token %s of request %s, %s",
                  MS(stalls->worst->ms), COUNT(stalls->worst->token), COUNT(stalls->worst->request->id),
                  tt_buf_text(&stalls->words));
    finding->cost_ms = stalls->excess_ms;
    finding->phase = TT_PHASE_GAP;
    finding->confidence = TT_MAX(finding->confidence, stalls->confidence);
}

static tt_finding *worst_general_slowdown(tt_finding *findings, size_t count) {
    tt_finding *worst = NULL;
    for (tt_finding *finding = findings; finding < findings + count; finding++)
        if (finding->cause->slows_everything && (!worst || finding->cost_ms > worst->cost_ms))
            worst = finding;
    return worst;
}

/* A counter gives an estimate of the time lost, and an earlier run gives the time itself. */
static void weigh_by_baseline(const tt_case *run_case, tt_finding *findings, size_t count) {
    tt_finding *worst = worst_general_slowdown(findings, count);
    if (!worst || !run_case->baseline) return;
    double is_ms = run_case->summary->tpot_ms.mean, was_ms = run_case->baseline->tpot_ms.mean;
    if (!(is_ms >= TT_MIN_BASELINE_SLOWDOWN * was_ms)) return;
    worst->is_weighed = true;
    worst->cost_ms = (run_case->decode_ms + run_case->all_waits.prefill_ms) * (1 - was_ms / is_ms);
    tt_buf_printf(&worst->evidence, "; a token takes %s, against %s in the earlier run", MS(is_ms),
                  MS(was_ms));
}

/* On a machine at half speed a long prompt costs twice as much, and that half is the machine's. */
static void discount(const tt_case *run_case, tt_finding *findings, size_t count) {
    const tt_finding *worst = worst_general_slowdown(findings, count);
    if (!worst) return;
    double left_share = fmax(1 - worst->cost_ms / (run_case->total_ms - run_case->all_waits.queue_ms), 0);
    for (tt_finding *finding = findings; finding < findings + count; finding++) {
        const tt_cause *cause = finding->cause;
        if (cause->slows_everything || cause->is_outside_the_time || cause->phase == TT_PHASE_TTLT ||
            cause->ignores_server_speed)
            continue;
        finding->cost_ms *= left_share;
        tt_buf_printf(&finding->evidence, "; %.0f%% of this is counted under %s", 100 * (1 - left_share),
                      worst->cause->id);
    }
}

/* A client that fell behind sends in clumps and reads late, which looks like a queue, a buffer or a pause. So
 * only what far outweighs its lateness is laid to the server. */
static void keep_the_certain(tt_case *run_case, tt_finding *findings) {
    const double least_ms = 4 * tt_found(run_case, &tt_cause_client_overload)->cost_ms;
    size_t kept = 0;
    for (tt_finding *finding = findings; finding < findings + run_case->finding_count; finding++) {
        const tt_cause *cause = finding->cause;
        if (cause == &tt_cause_client_overload || cause->is_outside_the_time || finding->is_of_failures ||
            finding->cost_ms >= least_ms) {
            findings[kept++] = *finding;
        } else {
            tt_buf_free(&finding->evidence);
        }
    }
    run_case->finding_count = kept;
}

size_t tt_find_causes(tt_case *run_case, tt_finding findings[TT_CAUSE_COUNT]) {
    tally tallies[TT_CAUSE_COUNT] = {0};
    tally_stalls(run_case, tallies);
    run_case->findings = findings;
    run_case->finding_count = 0;
    for (size_t i = 0; i < TT_CAUSE_COUNT; i++) {
        const tt_cause *cause = tt_causes[i];
        if (cause == &tt_cause_unexplained) weigh_by_baseline(run_case, findings, run_case->finding_count);
        tt_finding finding = {cause, cause->phase};
        if (cause->find) finding.confidence = cause->find(run_case, &finding);
        if (!finding.confidence) {
            tt_buf_free(&finding.evidence);
            finding = (tt_finding){cause, cause->phase};
        }
        if (stalls_matter(run_case, &tallies[i])) add_stalls(run_case, &tallies[i], &finding);
        finding.cost_ms = tt_or_zero(finding.cost_ms);
        if (finding.confidence) findings[run_case->finding_count++] = finding;
        tt_buf_free(&tallies[i].words);
    }
    discount(run_case, findings, run_case->finding_count);
    if (run_case->summary->trust.overloaded) keep_the_certain(run_case, findings);
    return run_case->finding_count;
}
