/* The server wanted a core and did not get it. A quota, a neighbour and the server's own threads all
 * show as run-queue wait; what else was going on tells them apart. */
#include "analysis/causes/calm.h"
#include "analysis/causes/machine.h"

static const double MAX_LOST_SHARE = 0.95, MIN_SHARE_OF_STALL = 0.5, THREAD_SLACK = 0.2;

/* Each is in cores: time for each unit of wall time. */
typedef struct {
    double cores, running, waiting, throttled, others, stolen;
    double wanted; /* threads that ran, or would have */
    bool knows_cores;
} cpu_use;

static cpu_use use_during(const tt_counters *counters, tt_window window) {
    tt_counter cores = counters->series[TT_SERVER_CORES]->count ? TT_SERVER_CORES : TT_MACHINE_CORES;
    cpu_use use = {.cores = fmax(tt_last_value(counters, cores), 1),
                   .running = tt_rate_per_us(counters, TT_SERVER_CPU_US, window),
                   .waiting = tt_or_zero(tt_rate_per_us(counters, TT_SERVER_WAIT_US, window)),
                   .throttled = tt_or_zero(tt_rate_per_us(counters, TT_THROTTLED_US, window)),
                   .stolen = tt_or_zero(tt_rate_per_us(counters, TT_STEAL_US, window)),
                   .knows_cores = counters->series[cores]->count > 0};
    use.others = fmax(tt_rate_per_us(counters, TT_BUSY_US, window) - use.running, 0);
    use.wanted = use.running + fmax(use.waiting, use.throttled);
    /* An idle core is stolen from too, at no cost. Only what whole threads lack can have been taken from
     * them. */
    double threads = ceil(use.wanted / fmax(1 - use.stolen / use.cores, 0.1) - THREAD_SLACK);
    use.stolen = fmin(use.stolen, fmax(threads - use.wanted, 0));
    return use;
}

static double threads_side_by_side(const cpu_use *use) {
    return fmin(fmax(use->wanted, 1), use->cores);
}

/* Throttled time is summed over the cores, which all stop together. */
static double lost_to_quota(const cpu_use *use) {
    return use->throttled / threads_side_by_side(use);
}

/* No more can be a neighbour's doing than neighbours used, or than the working threads fell short of a core
 * each. */
static double taken_by_others(const cpu_use *use) {
    double shortfall = fmax(round(use->wanted), 1) - use->running;
    return fmax(fmin(fmin(use->waiting - use->throttled, use->others), shortfall), 0);
}

/* A decode step waits for its slowest thread, so time is lost whenever any one of them is kept off its core.
 */
static double lost_to_others(const cpu_use *use) {
    double threads = threads_side_by_side(use);
    return 1 - pow(1 - fmin((taken_by_others(use) + use->stolen) / threads, 1), threads);
}

/* Threads beyond the cores would wait with no neighbour at all. */
static double lost_to_own_threads(const cpu_use *use) {
    const double min_filled_share = 0.7;
    if (!use->knows_cores || use->running + use->others < min_filled_share * use->cores || use->throttled > 0)
        return 0;
    return fmax(1 - use->cores / use->wanted, 0);
}

static double cost_ms(const tt_case *run_case, double (*lost_share)(const cpu_use *)) {
    double total_ms = 0;
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        cpu_use use = use_during(run_case->counters, (tt_window){request->due_us, tt_last_us(request)});
        const tt_wait *wait = &run_case->waits[i];
        if (use.wanted >= TT_MIN_WORKING_CORES)
            total_ms += fmin(lost_share(&use), MAX_LOST_SHARE) *
                        (tt_ttlt_ms(request) - wait->queue_ms - wait->network_ms);
    }
    return total_ms;
}

static double quota_share(const tt_counters *counters, tt_window window) {
    cpu_use use = use_during(counters, window);
    return isnan(use.running) ? NAN : fmin(lost_to_quota(&use), 1);
}

static double others_share(const tt_counters *counters, tt_window window) {
    cpu_use use = use_during(counters, window);
    return isnan(use.running) ? NAN : lost_to_others(&use);
}

static const tt_loss TO_QUOTA = {TT_THROTTLED_US, quota_share}, TO_OTHERS = {TT_SERVER_CPU_US, others_share};

static tt_confidence find_quota(const tt_case *run_case, tt_finding *finding) {
    if (tt_sees_only_the_machine(run_case->counters) && !run_case->counters->series[TT_SERVER_CPU_US]->count)
        return tt_find_on_machine(run_case, finding);
    finding->cost_ms = cost_ms(run_case, lost_to_quota);
    cpu_use use = use_during(run_case->counters, run_case->span);
    double quota = tt_last_value(run_case->counters, TT_QUOTA_CORES);
    NOTE(finding, throttled, use.wanted, quota, .with = {fmin(lost_to_quota(&use), 1)});
    if (use.running >= quota / 2) NOTE(finding, at_quota, use.running, quota);
    return tt_weigh_by_calm(run_case, TO_QUOTA, finding) ? TT_HIGH : TT_NOT_FOUND;
}

static bool covers(const tt_case *run_case, const tt_stall *stall, double lost_us) {
    return lost_us / 1e3 >= MIN_SHARE_OF_STALL * tt_stall_excess_ms(run_case, stall);
}

static tt_confidence explain_quota(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    if (!covers(run_case, stall, tt_rise_around(run_case->counters, TT_THROTTLED_US, tt_stall_window(stall))))
        return TT_NOT_FOUND;
    *sign = SIGN(throttled_in_stall, .with = {tt_last_value(run_case->counters, TT_QUOTA_CORES)});
    return tt_stands_out(run_case, TO_QUOTA, stall, sign) ? TT_HIGH : TT_NOT_FOUND;
}

static tt_confidence find_contention(const tt_case *run_case, tt_finding *finding) {
    if (tt_sees_only_the_machine(run_case->counters)) return tt_find_on_machine(run_case, finding);
    finding->cost_ms = cost_ms(run_case, lost_to_others);
    cpu_use use = use_during(run_case->counters, run_case->span);
    if (use.stolen > taken_by_others(&use)) {
        NOTE(finding, stolen, use.stolen, .with = {use.cores});
    } else {
        NOTE(finding, waited_for_cores, 1e3 * use.waiting);
        tt_quote(NOTE(finding, neighbours, use.others, .with = {use.cores}),
                 run_case->counters->watched->neighbours);
    }
    return tt_weigh_by_calm(run_case, TO_OTHERS, finding) ? TT_HIGH : TT_NOT_FOUND;
}

static tt_confidence explain_contention(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    tt_window window = tt_sampled_around(run_case->counters, TT_SERVER_CPU_US, tt_stall_window(stall));
    cpu_use use = use_during(run_case->counters, window);
    double lost_us = (taken_by_others(&use) + use.stolen) * tt_window_ms(window) * 1e3;
    if (!covers(run_case, stall, lost_us)) return TT_NOT_FOUND;
    *sign = (tt_sign){use.stolen > taken_by_others(&use) ? TT_SIGN_stolen_in_stall : TT_SIGN_kept_off,
                      .with = {lost_us / 1e3}};
    return tt_stands_out(run_case, TO_OTHERS, stall, sign) ? TT_MEDIUM : TT_NOT_FOUND;
}

static tt_confidence find_threads(const tt_case *run_case, tt_finding *finding) {
    if (tt_sees_only_the_machine(run_case->counters)) return tt_find_on_machine(run_case, finding);
    finding->cost_ms = cost_ms(run_case, lost_to_own_threads);
    cpu_use use = use_during(run_case->counters, run_case->span);
    /* Most of a whole thread too many: a runtime's housekeeping adds a fraction of one. */
    const double min_surplus_threads = 0.75;
    if (!tt_slows_the_answer(run_case, finding->cost_ms) || use.wanted < use.cores + min_surplus_threads)
        return TT_NOT_FOUND;
    /* Then it is not the threads that compute, but others, such as those that write its answers out. */
    if (tt_setting_number(&run_case->settings, "threads") >= 1 &&
        tt_setting_number(&run_case->settings, "threads") <= use.cores)
        return TT_NOT_FOUND;
    NOTE(finding, threads, use.wanted, use.cores, .with = {1e3 * use.waiting});
    NOTE(finding, few_neighbours, use.others);
    return TT_HIGH;
}

const tt_cause tt_cause_cpu_quota = {"cpu-quota",
                                     TT_PHASE_GAP,
                                     find_quota,
                                     explain_quota,
                                     TT_BY_HOST,
                                     .blind_where = TT_WITHOUT_PROCESS,
                                     .slows_everything = true};
const tt_cause tt_cause_cpu_contention = {
    "cpu-contention",        TT_PHASE_GAP, find_contention,
    explain_contention,      TT_BY_HOST,   .blind_where = TT_WITHOUT_PROCESS,
    .slows_everything = true};
const tt_cause tt_cause_too_many_threads = {"too-many-threads", TT_PHASE_GAP, find_threads,
                                            .blind_where = TT_WITHOUT_PROCESS, .slows_everything = true};
