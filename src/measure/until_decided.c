#include "measure/until_decided.h"

#include "base/say.h"

enum { MOST_GROWTH = 4 };

static const char *visits_of(const tt_measurement *measurement) {
    return measurement->plan.protocol.load.has_sessions ? "sessions" : "requests";
}

static bool may_stop(const tt_decider *decider) {
    tt_recorder *recorder = decider->measurement->observation.recorder;
    /* As it would be, were it to end here. */
    tt_run run = *tt_recorder_hold(recorder);
    run.end.reason = TT_END_DONE;
    tt_summary *summaries = tt_summarise_all(&run);
    bool all_may = true;
    int64_t failed = 0;
    for (size_t i = 0; i < run.protocol_count; i++) {
        tt_check check = tt_check_budget(&decider->budget, &summaries[i], decider->allow_untrusted);
        all_may &= tt_check_may_stop(&check);
        failed += summaries[i].failed;
    }
    tt_summaries_free(&run, summaries);
    tt_recorder_release(recorder);
    return all_may || failed > decider->max_errors;
}

static bool go_on(void *context) {
    const tt_decider *decider = context;
    tt_measurement *measurement = decider->measurement;
    const tt_trial *trial = &measurement->plan.trial;
    if (trial->visits >= trial->most_visits || may_stop(decider)) return false;
    tt_measurement_double(measurement);
    tt_note(tt_notes_of(measurement), "too close to call; going on to %s %s", COUNT(trial->visits),
            visits_of(measurement));
    return true;
}

/* A ramp and a trace have an end of their own, and ranks could not agree to go on. */
static bool can_go_on(const tt_trial *trial) {
    return trial->duration_us < 0 && trial->ranks <= 1 && trial->start_unix_us <= 0 &&
           !tt_workload_is_recorded(&trial->workload) && !(trial->arrivals.ramp_s > 0) &&
           trial->visits <= INT32_MAX / MOST_GROWTH;
}

bool tt_plan_to_decide(tt_decider *decider, tt_error *err) {
    tt_measurement *measurement = decider->measurement;
    tt_trial *trial = &measurement->plan.trial;
    double least_share = 1;
    for (size_t i = 0; i < measurement->lane_count; i++)
        least_share = fmin(least_share, measurement->lanes[i].protocol.load.mix_share);
    double wanted =
        (double)(tt_requests_to_decide(&decider->budget, measurement->lanes->protocol.load.max_tokens) *
                 trial->ranks) /
        least_share / fmax(1 - trial->workload.cancel_share, 0.01);
    int64_t before = trial->visits;
    if (!tt_measure_at_least(measurement, (int64_t)fmin(ceil(wanted), INT32_MAX), err)) return false;
    if (can_go_on(trial)) {
        trial->go_on = go_on;
        trial->context = decider;
        trial->most_visits = MOST_GROWTH * trial->visits;
        tt_note(tt_notes_of(measurement),
                "sending %s %s to decide the budget, and up to %s if it is close; -n sets a number",
                COUNT(trial->visits), visits_of(measurement), COUNT(trial->most_visits));
    } else if (trial->visits != before && !trial->rank) {
        tt_note(tt_notes_of(measurement), "sending %s %s to decide the budget; -n sets another number",
                COUNT(trial->visits), visits_of(measurement));
    }
    return true;
}
