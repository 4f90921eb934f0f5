#include "analysis/surroundings.h"

#include <math.h>

#include "analysis/series.h"
#include "base/say.h"

/* The cores that neighbours used count only as far as the server waited: beside spare cores they cost
 * nothing. */
static double taken_by_neighbours(const tt_run *run, tt_window window) {
    double others = tt_rate_per_us(run, TT_BUSY_US, window) - tt_rate_per_us(run, TT_SERVER_CPU_US, window);
    double waited = tt_rate_per_us(run, TT_SERVER_WAIT_US, window);
    return isnan(others + waited) ? NAN : fmax(fmin(others, waited), 0);
}

static const struct sign {
    const char *words;
    tt_counter counter;
    enum { OF_NEIGHBOURS, TOTAL, GAUGE } kind;
    double least_rise; /* as a share of the time */
} signs[] = {
    {"waiting for cores that other processes held", TT_BUSY_US, OF_NEIGHBOURS, 0.1},
    {"time stolen by the hypervisor", TT_STEAL_US, TOTAL, 0.1},
    {"throttling by a CPU quota", TT_THROTTLED_US, TOTAL, 0.1},
    {"waiting for memory", TT_MEMORY_PRESSURE_US, TOTAL, 0.05},
    {"the CPU's heat limit", TT_CPU_HEAT_LIMITED, GAUGE, 0.2},
    {"the GPU's heat limit", TT_GPU_HEAT_LIMITED, GAUGE, 0.2},
    {"others' use of the GPU", TT_GPU_OTHERS_SHARE, GAUGE, 0.1},
};

static tt_window measured_window(const tt_summary *summary) {
    tt_window window = {INT64_MAX, 0};
    for (size_t i = 0; i < summary->measured.count; i++) {
        window.from_us = TT_MIN(window.from_us, summary->measured.items[i]->due_us);
        window.to_us = TT_MAX(window.to_us, summary->measured.items[i]->end_us);
    }
    return window;
}

static double level_of(tt_side side, const struct sign *sign) {
    double sum = 0;
    for (const tt_summary *summary = side.summaries; summary < side.summaries + side.count; summary++) {
        tt_window window = measured_window(summary);
        if (window.from_us >= window.to_us) return NAN;
        sum += sign->kind == OF_NEIGHBOURS ? taken_by_neighbours(summary->run, window)
               : sign->kind == TOTAL       ? tt_rate_per_us(summary->run, sign->counter, window)
                                           : tt_mean_around(summary->run, sign->counter, window);
    }
    return sum / (double)side.count;
}

static void add_note(const char *name, const char *base, const char *new, tt_buf *out) {
    if (*base && *new &&strcmp(base, new) != 0)
        tt_buf_printf(out, "%s%s %s, then %s", out->len ? "; " : "", name, base, new);
}

void tt_describe_machines(const tt_machine *base, const tt_machine *new, tt_buf *out) {
    add_note("CPU", base->cpu, new->cpu, out);
    if (base->cores > 0 && new->cores > 0) add_note("cores", COUNT(base->cores), COUNT(new->cores), out);
    if (base->ram_bytes > 0 && new->ram_bytes > 0)
        add_note("memory", SIZE((double)base->ram_bytes), SIZE((double)new->ram_bytes), out);
    add_note("GPU", base->gpu, new->gpu, out);
    add_note("power", base->power, new->power, out);
    add_note("governor", base->governor, new->governor, out);
    add_note("system", base->os, new->os, out);
}

static tt_host_change by_counters(tt_side base, tt_side new, tt_buf *evidence) {
    bool rose = false, fell = false, is_known = false;
    for (const struct sign *sign = signs; sign < signs + TT_COUNT(signs); sign++) {
        double before = level_of(base, sign), after = level_of(new, sign);
        is_known |= sign->kind == OF_NEIGHBOURS && !isnan(after - before);
        if (!(fabs(after - before) >= sign->least_rise)) continue;
        *(after > before ? &rose : &fell) = true;
        tt_buf_printf(evidence, "%s%s went from %.0f%% to %.0f%% of the time", evidence->len ? "; " : "",
                      sign->words, 100 * before, 100 * after);
    }
    return rose ? TT_HOST_BUSIER : fell ? TT_HOST_QUIETER : is_known ? TT_HOST_ALIKE : TT_HOST_UNKNOWN;
}

tt_surroundings tt_surroundings_of(tt_side base, tt_side new) {
    if (tt_basis_for(base.summaries, new.summaries) == TT_BY_ROUNDS) return (tt_surroundings){TT_HOST_SHARED};
    tt_buf evidence = {0};
    for (size_t i = 0; i < TT_MAX(base.count, new.count) && !evidence.len; i++)
        tt_describe_machines(&base.summaries[i % base.count].run->header.machine,
                             &new.summaries[i % new.count].run->header.machine, &evidence);
    tt_surroundings result = {evidence.len ? TT_HOST_OTHER : by_counters(base, new, &evidence)};
    tt_span_copy(result.evidence, sizeof result.evidence, tt_buf_span(&evidence));
    tt_buf_free(&evidence);
    return result;
}

const char *tt_host_change_name(tt_host_change change) {
    static const char *const names[] = {NULL, "shared", "alike", "busier", "quieter", "other"};
    return names[change];
}
