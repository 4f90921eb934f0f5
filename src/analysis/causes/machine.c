#include "analysis/causes/machine.h"

#include "analysis/causes/calm.h"

enum { IDLE_READINGS = 4, LEAST_IDLE_US = 80000 /* the kernel counts in ticks */ };
static const double LEAST_NEIGHBOUR_CORES = 0.4, UNDER_A_CORE = 0.85, PART_OF_A_CORE = 0.2,
                    QUOTA_PERIOD_MS = 100;
/* Of two tasks that share a core, each loses half of the time in which one waits. */
static const double LOST_OF_WAITING = 0.5;
/* Any machine makes a few major faults a second. */
static const double LEAST_FAULTS_PER_US = 20e-6;

bool tt_sees_only_the_machine(const tt_counters *counters) {
    return !counters->series[TT_SERVER_WAIT_US]->count &&
           (counters->series[TT_CPU_PRESSURE_US]->count || counters->series[TT_RUN_QUEUE_US]->count);
}

/* The share of the time in which a task waited for a core. */
static double waiting_share(const tt_counters *counters, tt_window window) {
    double pressure = tt_rate_per_us(counters, TT_CPU_PRESSURE_US, window);
    double queued = tt_rate_per_us(counters, TT_RUN_QUEUE_US, window) /
                    fmax(tt_rate_per_us(counters, TT_BUSY_US, window), 1);
    return isnan(pressure) && !isnan(queued) ? fmin(queued, 1) : pressure;
}

static double stolen_share(const tt_counters *counters, tt_window window) {
    double stolen = tt_rate_per_us(counters, TT_STEAL_US, window);
    return stolen / fmax(stolen + tt_rate_per_us(counters, TT_BUSY_US, window),
                         tt_last_value(counters, TT_MACHINE_CORES));
}

static double lost_share(const tt_counters *counters, tt_window window) {
    return LOST_OF_WAITING * waiting_share(counters, window) + tt_or_zero(stolen_share(counters, window));
}

/* The cores in use between the readings nearest to the run in which none of our requests was in flight. */
static double busy_without_us(const tt_case *run_case) {
    const tt_series *busy = run_case->counters->series[TT_BUSY_US];
    tt_samples sides[2] = {0};
    for (size_t i = 1; i < busy->count; i++) {
        tt_window between = {busy->points[i - 1].at_us, busy->points[i].at_us};
        bool is_after = between.from_us >= run_case->span.to_us;
        if (between.to_us - between.from_us >= LEAST_IDLE_US &&
            !tt_in_flight_during(run_case->timeline, between) &&
            !(is_after && sides[1].count == IDLE_READINGS))
            tt_samples_add(&sides[is_after], tt_rate_per_us(run_case->counters, TT_BUSY_US, between));
    }
    if (sides[0].count > IDLE_READINGS) {
        memmove(sides[0].values, sides[0].values + sides[0].count - IDLE_READINGS,
                IDLE_READINGS * sizeof(double));
        sides[0].count = IDLE_READINGS;
    }
    /* A server that is still starting or finishing is busy on one side only. */
    return fmin(tt_distribution_take(&sides[0]).mean, tt_distribution_take(&sides[1]).mean);
}

static double cost_ms(const tt_case *run_case, tt_loss loss) {
    double total_ms = 0;
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        tt_window decoding = {tt_first_us(request), tt_last_us(request)};
        total_ms += fmin(tt_or_zero(loss.share(run_case->counters, decoding)), 0.95) *
                    (tt_window_ms(decoding) + run_case->waits[i].prefill_ms);
    }
    return total_ms;
}

tt_confidence tt_find_on_machine(const tt_case *run_case, tt_finding *finding) {
    const tt_counters *counters = run_case->counters;
    const tt_loss loss = {TT_BUSY_US, lost_share};
    double busy = tt_rate_per_us(counters, TT_BUSY_US, run_case->span),
           cores = tt_last_value(counters, TT_MACHINE_CORES),
           waiting = waiting_share(counters, run_case->span), stolen = stolen_share(counters, run_case->span),
           others = busy - tt_rate_per_us(counters, TT_SERVER_CPU_US, run_case->span);
    bool knows_the_server = !isnan(others);
    if (!knows_the_server) others = busy_without_us(run_case);
    bool is_stolen = stolen > LOST_OF_WAITING * waiting,
         keeps_the_period = fabs(run_case->stall_period_ms / QUOTA_PERIOD_MS - 1) < 0.1;
    /* Threads that outnumber their cores fill whole ones. */
    double own = busy - tt_or_zero(others);
    bool leaves_a_part =
        own < UNDER_A_CORE || (busy < UNDER_A_CORE * cores && fabs(own - round(own)) > PART_OF_A_CORE);
    const tt_cause *cause = is_stolen || others >= LEAST_NEIGHBOUR_CORES ? &tt_cause_cpu_contention
                            : leaves_a_part || keeps_the_period          ? &tt_cause_cpu_quota
                            : isnan(others)                              ? &tt_cause_cpu_contention
                                                                         : &tt_cause_too_many_threads;
    /* A container's own counter tells of its quota better. */
    if (cause != finding->cause || tt_rate_per_us(counters, TT_THROTTLED_US, run_case->span) > waiting / 4)
        return TT_NOT_FOUND;
    finding->cost_ms = cost_ms(run_case, loss);
    if (is_stolen) {
        NOTE(finding, stolen, stolen * cores, .with = {cores});
    } else {
        NOTE(finding, tasks_waited, waiting, .with = {busy, cores});
        tt_add_sign(&finding->signs, isnan(others)      ? SIGN(never_idle, 0)
                                     : knows_the_server ? SIGN(neighbours, others, .with = {cores})
                                                        : SIGN(busy_without_us, others));
    }
    NOTE(finding, only_the_machine, 0);
    if (!tt_weigh_by_calm(run_case, loss, finding)) return TT_NOT_FOUND;
    return isnan(others) || cause == &tt_cause_too_many_threads ? TT_LOW : TT_MEDIUM;
}

static double paging_share(const tt_counters *counters, tt_window window) {
    double faults = tt_rate_per_us(counters, TT_MAJOR_FAULTS, window);
    if (!(faults >= LEAST_FAULTS_PER_US)) return isnan(faults) ? NAN : 0;
    return fmax(tt_rate_per_us(counters, TT_MEMORY_PRESSURE_US, window),
                tt_rate_per_us(counters, TT_IO_PRESSURE_US, window));
}

tt_confidence tt_find_machines_paging(const tt_case *run_case, tt_finding *finding) {
    const tt_counters *counters = run_case->counters;
    const tt_loss loss = {TT_MAJOR_FAULTS, paging_share};
    finding->cost_ms = cost_ms(run_case, loss);
    NOTE(finding, machine_paged, 1e6 * tt_rate_per_us(counters, TT_MAJOR_FAULTS, run_case->span),
         .with = {1e6 * tt_rate_per_us(counters, TT_DISK_READ_BYTES, run_case->span),
                  paging_share(counters, run_case->span)});
    NOTE(finding, only_the_machine, 0);
    return tt_weigh_by_calm(run_case, loss, finding) ? TT_MEDIUM : TT_NOT_FOUND;
}
