/* The server neither ran nor wanted to: its threads were stopped, or waited for I/O or a lock. */
#include "analysis/causes/cause.h"

static const double LEAST_SHARE_OF_STALL = 0.5;

static const tt_counter states[] = {TT_SERVER_STOPPED, TT_SERVER_ON_OUTPUT, TT_SERVER_ON_DISK};

static double share_of_readings(const tt_case *run_case, tt_counter counter, tt_window window) {
    const tt_series *series = run_case->counters->series[counter];
    if (!(tt_max_around(run_case->counters, counter, window) > 0)) return 0;
    double readings = 0, blocked = 0;
    for (const tt_point *point = series->points;
         point < series->points + series->count && point->at_us <= window.to_us; point++)
        if (point->at_us >= window.from_us) readings++, blocked += point->value > 0;
    return blocked / fmax(readings, 1);
}

/* Pauses that are each too short for a stall. */
static tt_confidence find_blocked(const tt_case *run_case, tt_finding *finding) {
    for (size_t i = 0; i < TT_COUNT(states); i++) {
        double share = share_of_readings(run_case, states[i], run_case->span);
        finding->cost_ms = share * (run_case->total_ms - run_case->all_waits.queue_ms);
        if (!tt_slows_the_answer(run_case, finding->cost_ms)) continue;
        NOTE(finding, blocked, share, .with = {(double)states[i]});
        return TT_HIGH;
    }
    return TT_NOT_FOUND;
}

static tt_confidence explain_blocked(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    const tt_counters *counters = run_case->counters;
    tt_window window = tt_stall_window(stall);
    for (size_t i = 0; i < TT_COUNT(states); i++)
        if (share_of_readings(run_case, states[i], window) > 0)
            return BLAME(TT_HIGH, sign, blocked_in_stall, .with = {(double)states[i]});
    double calm = tt_rate_per_us(counters, TT_SERVER_CPU_US, run_case->span),
           wanted = tt_rate_per_us(counters, TT_SERVER_CPU_US, window) +
                    tt_or_zero(tt_rate_per_us(counters, TT_SERVER_WAIT_US, window));
    /* A server is idle too once it has made an answer that is still on its way. */
    const tt_request *request = stall->request;
    bool was_on_its_way =
        tt_clump_after(request, stall->chunk, tt_pace_ms(run_case) / 5) > 0 ||
        tt_known_ms(request->server_decode_us) < tt_ttlt_ms(request) - tt_ttft_ms(request) - stall->ms / 2;
    if (!(calm >= TT_MIN_WORKING_CORES && wanted <= (1 - LEAST_SHARE_OF_STALL) * calm) || was_on_its_way)
        return TT_NOT_FOUND;
    return BLAME(TT_MEDIUM, sign, slept, wanted, .calm = calm);
}

const tt_cause tt_cause_server_blocked = {"server-blocked",
                                          TT_PHASE_GAP,
                                          find_blocked,
                                          explain_blocked,
                                          TT_BY_HOST,
                                          TT_WITHOUT_PROCESS,
                                          .ignores_server_speed = true};
