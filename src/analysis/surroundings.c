#include "analysis/surroundings.h"

#include <math.h>
#include <stdio.h>

#include "analysis/series.h"
#include "base/say.h"

/* The cores that neighbours used count only as far as the server waited: beside spare cores they cost
 * nothing. */
static double taken_by_neighbours(const tt_counters *counters, tt_window window) {
    double others =
        tt_rate_per_us(counters, TT_BUSY_US, window) - tt_rate_per_us(counters, TT_SERVER_CPU_US, window);
    double waited = tt_rate_per_us(counters, TT_SERVER_WAIT_US, window);
    return isnan(others + waited) ? NAN : fmax(fmin(others, waited), 0);
}

static const struct sign {
    const char *name, *words;
    tt_counter counter;
    enum { OF_NEIGHBOURS, TOTAL, GAUGE } kind;
    double least_rise;
    bool is_in_cores; /* a time that is summed over them; else a share of the time */
} signs[] = {
    {"other processes", "waiting for cores that other processes held", TT_BUSY_US, OF_NEIGHBOURS, 0.1, true},
    {"steal", "time stolen by the hypervisor", TT_STEAL_US, TOTAL, 0.1, true},
    {"a CPU quota", "throttling by a CPU quota", TT_THROTTLED_US, TOTAL, 0.1, true},
    {"memory pressure", "waiting for memory", TT_MEMORY_PRESSURE_US, TOTAL, 0.05},
    {"CPU heat", "the CPU's heat limit", TT_CPU_HEAT_LIMITED, GAUGE, 0.2},
    {"GPU heat", "the GPU's heat limit", TT_GPU_HEAT_LIMITED, GAUGE, 0.2},
    {"others on the GPU", "others' use of the GPU", TT_GPU_OTHERS_SHARE, GAUGE, 0.1},
};

static tt_window measured_window(const tt_summary *summary) {
    tt_window window = {INT64_MAX, 0};
    for (tt_brief_walk walk = tt_walk_briefs(summary); tt_next_brief(&walk);) {
        if (walk.brief.outcome != TT_OUTCOME_OK) continue;
        window.from_us = TT_MIN(window.from_us, walk.brief.due_us);
        window.to_us = TT_MAX(window.to_us, walk.brief.end_us);
    }
    return window;
}

typedef struct {
    double mean; /* over the runs that have the counter */
    size_t runs;
} level;

static level level_of(tt_side side, const struct sign *sign) {
    level found = {0};
    for (const tt_summary *summary = side.summaries; summary < side.summaries + side.count; summary++) {
        tt_window window = measured_window(summary);
        if (window.from_us >= window.to_us) continue;
        double own = sign->kind == OF_NEIGHBOURS ? taken_by_neighbours(&summary->counters, window)
                     : sign->kind == TOTAL       ? tt_rate_per_us(&summary->counters, sign->counter, window)
                                                 : tt_mean_around(&summary->counters, sign->counter, window);
        if (!isnan(own)) found.mean += (own - found.mean) / (double)++found.runs;
    }
    return found;
}

static tt_short_text format_level(const struct sign *sign, double value) {
    tt_short_text out;
    snprintf(out.text, sizeof out.text, sign->is_in_cores ? "%.2f cores" : "%.0f%% of the time",
             sign->is_in_cores ? value : 100 * value);
    return out;
}

static tt_buf *next_in(tt_buf *list, const char *separator) {
    if (list->len) tt_buf_puts(list, separator);
    return list;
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

/* A counter that a run lacks is unknown there, so it can make the sides neither alike nor different. */
static tt_surroundings by_counters(tt_side base, tt_side new, tt_buf *evidence) {
    static const char *const holders[] = {"the base", "the new side", "some of the runs"};
    tt_surroundings result = {TT_HOST_UNKNOWN};
    tt_buf alike = {0}, unmatched[TT_COUNT(holders)] = {0};
    bool rose = false, fell = false, saw_neighbours = false, all_matched = true;
    for (const struct sign *sign = signs; sign < signs + TT_COUNT(signs); sign++) {
        level before = level_of(base, sign), after = level_of(new, sign);
        if (!before.runs && !after.runs) continue;
        if (before.runs < base.count || after.runs < new.count) {
            size_t holder = !after.runs && before.runs == base.count  ? 0
                            : !before.runs && after.runs == new.count ? 1
                                                                      : 2;
            double most = fmax(before.mean, after.mean);
            tt_buf_puts(next_in(&unmatched[holder], ", "), sign->name);
            if (most >= sign->least_rise) {
                tt_buf_printf(&unmatched[holder], " (which took %s)", format_level(sign, most).text);
                *(after.mean > before.mean ? &result.held_new_back : &result.held_base_back) = true;
            }
            all_matched = false;
            continue;
        }
        saw_neighbours |= sign->kind == OF_NEIGHBOURS;
        if (fabs(after.mean - before.mean) < sign->least_rise) {
            tt_buf_puts(next_in(&alike, ", "), sign->name);
            continue;
        }
        *(after.mean > before.mean ? &rose : &fell) = true;
        tt_buf_printf(next_in(evidence, "; "), "%s went from %s to %s", sign->words,
                      format_level(sign, before.mean).text, format_level(sign, after.mean).text);
    }
    for (size_t i = 0; i < TT_COUNT(holders); i++) {
        if (unmatched[i].len)
            tt_buf_printf(next_in(evidence, "; "), "only %s had counters of %s", holders[i],
                          unmatched[i].ptr);
        tt_buf_free(&unmatched[i]);
    }
    if (rose || fell) {
        result.change = rose ? TT_HOST_BUSIER : TT_HOST_QUIETER;
    } else if (saw_neighbours && all_matched) {
        result.change = TT_HOST_ALIKE;
        tt_buf_printf(evidence, "these weighed about the same on both: %s", tt_buf_text(&alike));
    } else if (all_matched) {
        tt_buf_puts(evidence, "the server's use of its cores was not sampled");
    }
    tt_buf_free(&alike);
    return result;
}

tt_surroundings tt_surroundings_of(tt_side base, tt_side new) {
    if (tt_basis_for(base.summaries, new.summaries) == TT_BY_ROUNDS) return (tt_surroundings){TT_HOST_SHARED};
    tt_buf evidence = {0};
    for (size_t i = 0; i < TT_MAX(base.count, new.count) && !evidence.len; i++)
        tt_describe_machines(&base.summaries[i % base.count].run->header.machine,
                             &new.summaries[i % new.count].run->header.machine, &evidence);
    tt_surroundings result =
        evidence.len ? (tt_surroundings){TT_HOST_OTHER} : by_counters(base, new, &evidence);
    tt_span_copy(result.evidence, sizeof result.evidence, tt_buf_span(&evidence));
    tt_buf_free(&evidence);
    return result;
}

const char *tt_host_change_name(tt_host_change change) {
    static const char *const names[] = {NULL, "shared", "alike", "busier", "quieter", "other"};
    return names[change];
}
