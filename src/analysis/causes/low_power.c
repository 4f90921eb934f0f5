/* A Mac's Low Power Mode holds its clocks down. */
#include "analysis/causes/calm.h"

/* It differs from chip to chip, so it stands only where nothing measures it, and the evidence says so. */
static const double SUPPOSED_SHARE = 0.25;

static double share_on(const tt_counters *counters, tt_window window) {
    return tt_mean_around(counters, TT_LOW_POWER, window);
}

static const tt_loss TO_LOW_POWER = {TT_LOW_POWER, share_on};

static tt_confidence find(const tt_case *run_case, tt_finding *finding) {
    double share = share_on(run_case->counters, run_case->span),
           working_ms = run_case->decode_ms + run_case->all_waits.prefill_ms;
    if (!(share > 0)) return TT_NOT_FOUND;
    NOTE(finding, low_power, share);
    finding->cost_ms = share * working_ms;
    if (!tt_weigh_by_calm(run_case, TO_LOW_POWER, finding)) return TT_NOT_FOUND;
    if (finding->is_weighed) return TT_HIGH;
    const tt_summary *before = run_case->baseline;
    double share_before = before ? share_on(&before->counters, (tt_window){0, INT64_MAX}) : NAN;
    /* It must not pass for the difference between two runs that both had it. */
    if (share_before > 0) return TT_NOT_FOUND;
    if (before && share_before == 0) {
        double is_ms = run_case->summary->tpot_ms.mean, was_ms = before->tpot_ms.mean;
        finding->cost_ms = working_ms * (1 - was_ms / is_ms);
        finding->is_weighed = true;
        NOTE(finding, earlier_pace, is_ms, was_ms);
        /* Anything else may have changed between the runs too. */
        return is_ms >= TT_MIN_BASELINE_SLOWDOWN * was_ms ? TT_MEDIUM : TT_NOT_FOUND;
    }
    finding->cost_ms *= SUPPOSED_SHARE;
    finding->is_rough = finding->is_ordinary = true;
    NOTE(finding, low_power_unmeasured, SUPPOSED_SHARE);
    return TT_LOW;
}

const tt_cause tt_cause_low_power_mode = {"low-power-mode", TT_PHASE_GAP, find};
