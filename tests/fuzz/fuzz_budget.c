/* Any text is refused with a cause that is safe to print, or gives limits that can be set against a run. */
#include <stdlib.h>

#include "analysis/budget.h"
#include "record/moment.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* The times of --from and --to are typed beside a budget. */
    int64_t unix_us = 0;
    if (tt_parse_moment((tt_span){(const char *)data, size}, TT_MAX_DURATION_US, &unix_us) &&
        llabs(unix_us) > 300 * TT_MAX_DURATION_US)
        abort();
    tt_budget budget;
    tt_error err = {0};
    if (!tt_budget_parse((tt_span){(const char *)data, size}, &budget, &err)) {
        if (!err.cause[0] || !err.next_step[0] || strchr(err.cause, '\033')) abort();
        return 0;
    }
    for (size_t i = 0; i < budget.count; i++)
        if (!(budget.limits[i].bound >= 0)) abort();
    tt_distribution slow = {1, 1e12, 1e12, 1e12, 1e12, 1e12, 1e12, 1e12};
    tt_summary summary = {
        .ttft_ms = slow, .first_visible_ms = slow, .gaps.ms = slow, .tpot_ms = slow, .ttlt_ms = slow};
    tt_miss misses[TT_LATENCIES];
    tt_budget_misses(&budget, &summary, misses);
    for (size_t i = 0; i < budget.count; i++) {
        tt_metric metric = budget.limits[i].measure.metric;
        /* The time to a preset's length comes from single requests, and this summary has none. */
        if (budget.limits[i].measure.tokens > 0) continue;
        if (metric < TT_LATENCIES && !(budget.limits[i].bound > 0 && misses[metric].over_ms > 0)) abort();
    }
    return 0;
}
