#include "analysis/causes/accounted.h"

/* A cold warm-up, a connection's set-up and a refused request cost time, but none that a latency holds. */
static double within_latencies_ms(const tt_case *run_case, const tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    if (finding->cause == &tt_cause_cold_start && summary->cold)
        return fmin(finding->cost_ms, run_case->all_waits.load_ms);
    bool is_apart = finding->cause == &tt_cause_connection_setup ||
                    (finding->cause == &tt_cause_rate_limit && summary->errors[TT_FAIL_RATE_LIMIT].count);
    return is_apart ? 0 : finding->cost_ms;
}

double tt_accounted_ms(const tt_case *run_case, tt_phase phase) {
    double total_ms = 0;
    for (size_t i = 0; i < run_case->finding_count; i++) {
        const tt_finding *finding = &run_case->findings[i];
        bool delays_first_token = finding->cause->slows_everything || finding->cause == &tt_cause_buffering ||
                                  finding->cause == &tt_cause_tool_call_held ||
                                  tt_find_sign(&finding->signs, TT_SIGN_late_on_lossy_path);
        if (finding->phase == phase || phase == TT_PHASE_TTLT ||
            (phase == TT_PHASE_TTFT && delays_first_token))
            total_ms += within_latencies_ms(run_case, finding);
    }
    return total_ms;
}
