#include "analysis/causes/calm.h"

enum { MOST_GAPS = 4000, LEAST_GAPS = 16, CALM_GAPS_PICKED = 15 };
static const double MOST_CALM_SHARE = 0.05, LEAST_HIT_SHARE = 0.25, LEAST_HARM = 1.15, LEAST_RISE = 1.5;

static const double COARSE_MS = 2500;

static tt_window readings_around(const tt_case *run_case, tt_loss loss, const tt_request *request,
                                 size_t chunk) {
    return tt_sampled_around(run_case->counters, loss.sampled, tt_stall_window(&(tt_stall){request, chunk}));
}

typedef struct {
    double count, ms, expected_ms, lost_ms;
} gap_sums;

bool tt_weigh_by_calm(const tt_case *run_case, tt_loss loss, tt_finding *finding) {
    if (!tt_slows_the_answer(run_case, finding->cost_ms)) return false;
    gap_sums calm = {0}, hit = {0};
    size_t seen = 0, stride = run_case->summary->gaps.ms.n / MOST_GAPS + 1;
    for (size_t r = 0; r < run_case->measured->count; r++) {
        const tt_request *request = run_case->measured->items[r];
        for (size_t i = 1; i < request->chunk_count; i++) {
            if (seen++ % stride) continue;
            double share = loss.share(run_case->counters, readings_around(run_case, loss, request, i)),
                   ms = tt_gap_ms(request, i), expected_ms = tt_expected_gap_ms(run_case->ledger, request, i);
            gap_sums *sums = share <= MOST_CALM_SHARE ? &calm : share >= LEAST_HIT_SHARE ? &hit : NULL;
            if (sums && ms > 0 && expected_ms > 0)
                sums->count++, sums->ms += ms, sums->expected_ms += expected_ms, sums->lost_ms += share * ms;
        }
    }
    if (fmin(calm.count, hit.count) < (double)LEAST_GAPS) return true;
    double harm = hit.ms / hit.expected_ms / (calm.ms / calm.expected_ms);
    if (harm < LEAST_HARM) return false;
    finding->cost_ms = fmin(finding->cost_ms * (1 - 1 / harm) * hit.ms / hit.lost_ms,
                            (1 - 1 / harm) * (run_case->total_ms - run_case->all_waits.queue_ms));
    finding->is_weighed = true;
    NOTE(finding, calm_pace, hit.ms / hit.count, .calm = hit.ms / hit.count / harm);
    return tt_slows_the_answer(run_case, finding->cost_ms);
}

/* Most gaps are ordinary ones, so the median of some from all over the run is a calm one's. */
static double calm_share(const tt_case *run_case, tt_loss loss) {
    tt_samples shares = {0};
    for (size_t i = 0; i < CALM_GAPS_PICKED && run_case->measured->count; i++) {
        double place = ((double)i + 0.5) * (double)run_case->measured->count / (double)CALM_GAPS_PICKED;
        const tt_request *request = run_case->measured->items[(size_t)place];
        if (request->chunk_count < 2) continue;
        size_t chunk = 1 + (size_t)((place - floor(place)) * (double)(request->chunk_count - 1));
        tt_samples_add(&shares,
                       loss.share(run_case->counters, readings_around(run_case, loss, request, chunk)));
    }
    return tt_distribution_take(&shares).p50;
}

bool tt_stands_out(const tt_case *run_case, tt_loss loss, const tt_stall *stall, tt_sign *sign) {
    tt_window readings = readings_around(run_case, loss, stall->request, stall->chunk);
    bool is_resolved = stall->ms >= fmax(TT_NOTICEABLE_MS, tt_window_ms(readings) / 2);
    sign->observed = loss.share(run_case->counters, readings);
    sign->calm = is_resolved ? calm_share(run_case, loss) : NAN;
    /* Readings far apart, as a Prometheus has them, hold a little of everything. */
    if (tt_window_ms(readings) > fmax(COARSE_MS, 4 * stall->ms)) return sign->observed >= LEAST_HIT_SHARE;
    /* A loss of nearly all the time cannot be half again as great. */
    return !(sign->observed < fmin(LEAST_RISE * sign->calm, (1 + sign->calm) / 2));
}
