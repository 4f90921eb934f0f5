#include "cli/judged_run.h"

bool tt_measure_at_least(tt_measurement *measurement, int64_t visits, tt_error *err) {
    const tt_trial *trial = &measurement->plan.trial;
    if (trial->duration_us >= 0 || trial->visits >= visits) return true;
    measurement->settings->load.requests = visits;
    /* It is still the run's first plan, with the salt that the user may have given. */
    measurement->plans = 0;
    return tt_measurement_plan_again(measurement, err);
}

tt_exit tt_requests_exit(const tt_run *run, const tt_summary *summaries, int64_t max_errors) {
    int64_t ok = 0, failed = 0;
    for (size_t i = 0; i < run->protocol_count; i++) {
        ok += summaries[i].ok;
        failed += summaries[i].failed;
    }
    if (failed > max_errors || (failed && !ok) || run->end.reason == TT_END_GAVE_UP) return TT_EXIT_TARGET;
    return ok ? TT_EXIT_OK : TT_EXIT_UNDECIDED;
}
