#include "render/curve.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/say.h"
#include "render/energy.h"
#include "render/groups.h"
#include "render/labels.h"
#include "render/summary.h"

enum { CELL = 8, BAR_COLUMNS = 8 };

static tt_short_text format_value(tt_axis axis, double value) {
    tt_short_text text = tt_format_whole(value);
    if (axis == TT_OVER_RATE) snprintf(text.text, sizeof text.text, "%.6g", value);
    return text;
}

tt_short_text tt_format_step(tt_axis axis, double value) {
    static const char *const units[] = {"streams",     "a second", "prompt tokens",
                                        "tokens deep", "inputs",   "pixels a side"};
    tt_short_text text;
    snprintf(text.text, sizeof text.text, "%.24s %s", format_value(axis, value).text,
             value == 1 && axis == TT_OVER_STREAMS  ? "stream"
             : value == 1 && axis == TT_OVER_INPUTS ? "input"
                                                    : units[axis]);
    return text;
}

#define STEP(step) tt_format_step(curve->axis, (step)->value).text

static double bar_figure(const tt_curve *curve, const tt_step *step) {
    return tt_axis_is_load(curve->axis) ? tt_step_throughput(step)
                                        : tt_step_length_cost_ms(curve->axis, step);
}

/* The column that tells whether the step was what it was meant to be. */
static tt_short_text witness_of(tt_axis axis, const tt_step *step) {
    const tt_summary *summary = step->summary;
    if (axis == TT_OVER_RATE) return tt_format_number(summary->offered_per_s);
    if (axis == TT_OVER_STREAMS) return tt_format_whole(tt_known(step->streaming));
    return tt_format_whole(tt_known(axis == TT_OVER_DEPTH ? summary->cached_tokens : summary->prompt_tokens) /
                           (double)summary->ok);
}

static void add_remark(const tt_curve *curve, const tt_step *step, tt_screen *screen) {
    static const char *const strains[] = {"", "queues", "level", "behind", "errors"};
    if (step == curve->knee) tt_screen_styled(screen, TT_STRONG, " knee");
    if (step->strain) tt_screen_styled(screen, TT_WARN, " %s", strains[step->strain]);
    while (screen->text.ptr[screen->text.len - 1] == ' ')
        tt_buf_truncate(&screen->text, screen->text.len - 1);
    tt_buf_putc(&screen->text, '\n');
}

static const char *const heads[][3] = {
    {"concurrency", "at once", "tokens/s"}, {"rate/s", "came/s", "tokens/s"},
    {"prompt", "counted", "TTFT"},          {"depth", "cached", "TPOT"},
    {"inputs", "counted", "tokens/s"},      {"image side", "counted", "TTFT"}};

static void add_pooling_head(const tt_curve *curve, bool has_budget, tt_screen *screen) {
    tt_screen_styled(screen, TT_FAINT, "%37s%7s %7s %7s\n%11s %8s %8s %6s %7s %7s %7s %s\n", "", "latency",
                     "latency", "latency", heads[curve->axis][0], "inputs/s", "tokens/s", "req/s", "p50 ms",
                     "p90 ms", "p99 ms",
                     has_budget                     ? "good/s  SLO"
                     : tt_axis_is_load(curve->axis) ? "inputs/s"
                                                    : "latency");
}

/* These two return whether a figure was marked. */
static bool add_pooling_figures(const tt_step *step, tt_screen *screen) {
    tt_buf_printf(&screen->text, "%8s %8s %6s %7s ", NUMBER(step->inputs_per_s),
                  NUMBER(step->input_tokens_per_s), NUMBER(step->requests_per_s), NUMBER(step->ttlt_ms.p50));
    bool is_loose = tt_add_percentile_cell(screen, CELL, step->ttlt_ms.p90, step->ttlt_ms.n, 0.9);
    return tt_add_percentile_cell(screen, CELL, step->ttlt_ms.p99, step->ttlt_ms.n, 0.99) || is_loose;
}

static bool add_figures(tt_axis axis, const tt_step *step, tt_screen *screen) {
    tt_buf_printf(&screen->text, "%7s %8s %7s ", witness_of(axis, step).text, NUMBER(step->tokens_per_s),
                  NUMBER(step->ttft_ms.p50));
    bool is_loose = tt_add_percentile_cell(screen, CELL, step->ttft_ms.p90, step->ttft_ms.n, 0.9);
    tt_buf_printf(&screen->text, "%7s ", NUMBER(step->tpot_ms.p50));
    return tt_add_percentile_cell(screen, CELL, step->gap_ms.p99, step->gap_ms.n, 0.99) || is_loose;
}

static void add_table(const tt_curve *curve, tt_screen *screen) {
    const char *const *head = heads[curve->axis];
    bool has_budget = curve->aim.budget.count > 0, is_loose = false, is_undecided = false;
    if (curve->is_pooling) add_pooling_head(curve, has_budget, screen);
    if (!curve->is_pooling)
        tt_screen_styled(screen, TT_FAINT, "%29s%7s %7s %7s %7s\n%11s %7s %8s %7s %7s %7s %7s %s\n", "",
                         "TTFT", "TTFT", "TPOT", tt_figure_label(TT_GAP), head[0], head[1], "tokens/s",
                         "p50 ms", "p90 ms", "p50 ms", "p99 ms", has_budget ? "good/s  SLO" : head[2]);
    double most = 0;
    for (size_t i = 0; i < curve->count; i++) most = fmax(most, bar_figure(curve, &curve->steps[i]));
    for (const tt_step *step = curve->steps; step < curve->steps + curve->count; step++) {
        tt_buf_printf(&screen->text, "%11s%s", format_value(curve->axis, step->value).text,
                      step->is_steady ? " " : "†");
        is_loose |=
            curve->is_pooling ? add_pooling_figures(step, screen) : add_figures(curve->axis, step, screen);
        if (has_budget) {
            tt_buf_printf(&screen->text, "%6s ", NUMBER(step->check.goodput_per_s));
        } else {
            tt_screen_bar(screen, TT_PLAIN, bar_figure(curve, step) / most, BAR_COLUMNS);
        }
        is_undecided |= tt_add_verdict_cell(screen, &step->check);
        add_remark(curve, step, screen);
    }
    tt_add_table_notes(screen, is_loose, is_undecided);
}

/* A step's summary has other medians than its row, so the row must say which part it is of. */
static void add_scope(const tt_curve *curve, tt_screen *screen) {
    size_t steady = 0;
    for (size_t i = 0; i < curve->count; i++) steady += curve->steps[i].is_steady;
    if (!steady) {
        tt_screen_row(screen, TT_FAINT, "figures", "† of the whole step, as none had a steady state");
        return;
    }
    tt_screen_row(screen, TT_FAINT, "figures", "of each step's steady state, without its ramp-up and drain%s",
                  steady < curve->count ? "; † of the whole step, which had none" : "");
}

static void add_efficiency(const tt_curve *curve, tt_screen *screen) {
    const tt_step *end = curve->steps + curve->count;
    const tt_energy *of_gpus = NULL, *of_power = NULL;
    for (const tt_step *step = curve->steps; step < end; step++) {
        if (!isnan(step->tokens_per_gpu_s) || !isnan(step->cost_per_million))
            of_gpus = &step->summary->energy;
        if (!isnan(step->summary->energy.watts)) of_power = &step->summary->energy;
    }
    if (!of_gpus && !of_power) return;
    tt_screen_styled(screen, TT_FAINT, "\n%11s %11s %11s %11s %11s %15s\n%11s %11s %11s %11s %11s %15s\n", "",
                     "tokens/s", "tokens/s", "mean", "joules", "cost of a", heads[curve->axis][0], "a user",
                     "a GPU", "watts", "a token", "million tokens");
    for (const tt_step *step = curve->steps; step < end; step++)
        tt_buf_printf(
            &screen->text, "%11s %11s %11s %11s %11s %15s\n", format_value(curve->axis, step->value).text,
            NUMBER(step->tokens_per_user_s), NUMBER(step->tokens_per_gpu_s),
            NUMBER(step->summary->energy.watts), NUMBER(step->summary->energy.joules_per_token),
            (isnan(step->cost_per_million) ? tt_format_number : tt_format_money)(step->cost_per_million)
                .text);
    tt_buf text = {0};
    if (of_gpus) tt_say_gpu_count(of_gpus, &text);
    tt_screen_parts(screen, of_gpus && of_gpus->basis == TT_GPUS_ASSUMED ? TT_WARN : TT_FAINT, "GPUs", &text);
    if (!of_power) return;
    tt_buf_puts(&text, "over each whole step, ");
    tt_say_what_drew_power(of_power, &text);
    tt_screen_parts(screen, TT_FAINT, "energy", &text);
}

static void add_reason(const tt_curve *curve, const tt_step *past, tt_buf *text) {
    switch (past->strain) {
    case TT_QUEUES:
        tt_buf_printf(text, "the server streams to %s at once, so at %s the rest queue", COUNT(curve->slots),
                      STEP(past));
        break;
    case TT_LEVELS_OFF:
        tt_buf_puts(text,
                    curve->axis == TT_OVER_INPUTS
                        ? "more inputs in a request add under 15% to throughput, and make it take longer"
                        : "more streams add under 15% to throughput, and slow each other");
        break;
    case TT_FALLS_BEHIND:
        tt_buf_printf(text, "at %s requests come faster than they are served, and the wait keeps growing",
                      STEP(past));
        break;
    case TT_FAILS:
        tt_buf_printf(text, "at %s, %s of %s requests failed", STEP(past), COUNT(past->summary->failed),
                      COUNT(past->summary->failed + past->summary->ok));
        break;
    default:
        tt_buf_printf(text, "from %s, %s over half again as long as at %s", STEP(past),
                      curve->is_pooling              ? "a request is"
                      : curve->axis == TT_OVER_DEPTH ? "TPOT is"
                                                     : "TTFT is",
                      STEP(curve->steps));
    }
}

static void add_knee(const tt_curve *curve, tt_screen *screen) {
    tt_buf text = {0};
    if (curve->knee || curve->saturated) {
        tt_buf_printf(&text, "%s%s: ", curve->knee ? "" : "below ",
                      STEP(curve->knee ? curve->knee : curve->steps));
        add_reason(curve, curve->knee ? curve->knee + 1 : curve->saturated, &text);
    } else {
        tt_buf_printf(&text, "none found up to %s", STEP(&curve->steps[curve->count - 1]));
    }
    if (curve->levels && curve->knee && curve->levels < curve->knee)
        tt_buf_printf(&text, "; %s already came within 15%% of the most throughput", STEP(curve->levels));
    tt_screen_parts(screen, TT_STRONG, "knee", &text);
}

static void add_change(tt_buf *parts, const char *name, double from_ms, double to_ms) {
    if (!isnan(from_ms + to_ms)) tt_add_part(parts, "%s %s → %s", name, MS(from_ms), MS(to_ms));
}

static void add_image_slope(const tt_step *from, const tt_step *to, tt_screen *screen) {
    double added_tokens = tt_known(to->summary->prompt_tokens) / (double)to->summary->ok -
                          tt_known(from->summary->prompt_tokens) / (double)from->summary->ok,
           added_ms = to->ttft_ms.p50 - from->ttft_ms.p50,
           megapixels = (to->value * to->value - from->value * from->value) / 1e6;
    if (fabs(added_tokens) < 1) {
        tt_screen_row(screen, TT_PLAIN, "slope",
                      "the server counted as many tokens for the largest images as for the smallest, as it "
                      "does if it resizes them");
    } else if (added_ms > 0) {
        tt_screen_row(screen, TT_PLAIN, "slope",
                      "over this range, a megapixel more in each image adds %s to TTFT",
                      MS(added_ms / megapixels));
    }
}

static void add_trade(const tt_curve *curve, tt_screen *screen) {
    const tt_step *from = curve->steps, *to = &curve->steps[curve->count - 1];
    while (to > from && !to->summary->ok) to--;
    bool is_load = tt_axis_is_load(curve->axis);
    if (is_load && curve->knee && curve->knee > from) to = curve->knee;
    if (to == from || !from->summary->ok) return;
    tt_buf parts = {0};
    if (is_load) {
        tt_screen_row(screen, TT_PLAIN, "buys", "%.2f× the throughput, from %s to %s",
                      tt_step_throughput(to) / tt_step_throughput(from),
                      format_value(curve->axis, from->value).text, STEP(to));
    } else if (curve->axis == TT_OVER_IMAGE) {
        add_image_slope(from, to, screen);
    } else if (curve->is_pooling) {
        tt_screen_row(screen, TT_PLAIN, "slope", "100 tokens more in each input add %s to a request",
                      MS((to->ttlt_ms.p50 - from->ttlt_ms.p50) * 100 / (to->value - from->value)));
    } else {
        double per_thousand = 1000 / (to->value - from->value);
        tt_screen_row(screen, TT_PLAIN, "slope", "each 1,000 tokens add %s ms to TTFT and %s ms to TPOT",
                      NUMBER((to->ttft_ms.p50 - from->ttft_ms.p50) * per_thousand),
                      NUMBER((to->tpot_ms.p50 - from->tpot_ms.p50) * per_thousand));
    }
    if (curve->is_pooling) add_change(&parts, "latency p50", from->ttlt_ms.p50, to->ttlt_ms.p50);
    add_change(&parts, "TTFT p50", from->ttft_ms.p50, to->ttft_ms.p50);
    add_change(&parts, "TPOT p50", from->tpot_ms.p50, to->tpot_ms.p50);
    add_change(&parts, tt_measure_label((tt_measure){TT_GAP, 0.99}).text, from->gap_ms.p99, to->gap_ms.p99);
    tt_screen_parts(screen, TT_PLAIN, "costs", &parts);
}

static void add_budget(const tt_curve *curve, tt_screen *screen) {
    const tt_step *best = curve->best, *next = best ? best + 1 : curve->steps,
                  *end = curve->steps + curve->count;
    tt_buf text = {0};
    if (best) {
        tt_buf_printf(&text, "met up to %s, with a goodput of %s requests a second", STEP(best),
                      NUMBER(best->check.goodput_per_s));
    } else {
        tt_buf_puts(&text, curve->verdict == TT_FAIL ? "met at no step" : "not shown to be met at any step");
    }
    if (next == end) {
        tt_buf_puts(&text, "; no higher step was taken, so the server may hold more");
    } else if (next->check.verdict == TT_PASS) {
        tt_buf_printf(&text, "; %s met it too, but could not last", STEP(next));
    } else if (next->check.verdict == TT_UNDECIDED &&
               (next->strain == TT_FAILS || next->strain == TT_FALLS_BEHIND)) {
        tt_buf_printf(&text, "; %s could not last, whatever more requests would show", STEP(next));
    } else {
        tt_buf_printf(&text, "; %s at %s, where over the whole step ",
                      next->check.verdict == TT_FAIL ? "missed" : "undecided", STEP(next));
        tt_add_tightest_gate(&next->check, &text);
    }
    tt_screen_parts(screen, best ? TT_GOOD : curve->verdict == TT_FAIL ? TT_BAD : TT_WARN, "SLO", &text);
}

/* Goodput depends on the requests' lengths more than on anything else. */
static void add_basis(const tt_summary *summary, tt_screen *screen) {
    double ok = (double)summary->ok;
    tt_buf text = {0};
    tt_buf_printf(&text, "that goodput rests on %s requests in %s, with on average ", COUNT(ok),
                  MS(1e3 * ok / summary->requests_per_s));
    bool pools = tt_protocol_is_pooling(summary->protocol);
    if (summary->prompt_tokens >= 0)
        tt_buf_printf(&text, "%s %s ", COUNT(tt_known(summary->prompt_tokens) / ok),
                      pools ? "tokens in" : "prompt and");
    tt_buf_printf(&text, "%s %s; longer ones would give less",
                  COUNT(tt_known(pools ? summary->inputs : summary->output_tokens) / ok),
                  pools ? "inputs" : "output tokens");
    tt_screen_parts(screen, TT_PLAIN, "basis", &text);
}

static void add_users(const tt_curve *curve, tt_screen *screen) {
    switch (tt_curve_users_doubt(curve)) {
    case TT_USERS_KNOWN:
        tt_screen_row(screen, TT_PLAIN, "users",
                      "at least %s, if each sends one request of those lengths a minute",
                      COUNT(tt_curve_users(curve)));
        break;
    case TT_USERS_NOT_RANDOM:
        tt_screen_row(screen, TT_PLAIN, "users",
                      "not estimated: users arrive at random, and these requests did not; sweep with --vary "
                      "rate and Poisson arrivals, at your traffic's lengths");
        break;
    case TT_USERS_FEW:
        tt_screen_row(
            screen, TT_PLAIN, "users",
            "not estimated: that takes a step with a steady state and %d requests or more; raise -n",
            TT_REQUESTS_FOR_USERS);
        break;
    default: break;
    }
}

static void add_doubts(const tt_curve *curve, tt_screen *screen) {
    const tt_summary **summaries = tt_alloc(curve->count, sizeof(tt_summary *));
    tt_buf untrusted = {0};
    const char *doubt = NULL;
    for (size_t i = 0; i < curve->count; i++) {
        const tt_step *step = &curve->steps[i];
        const tt_summary *summary = summaries[i] = step->summary;
        tt_short_text value = format_value(curve->axis, step->value);
        if (!summary->ok || summary->trust.trusted) continue;
        tt_buf_printf(&untrusted, "%s%s", untrusted.len ? "; " : "", value.text);
        doubt = summary->trust.doubt;
    }
    if (doubt) tt_screen_row(screen, TT_WARN, "timing", "not trusted at %s (%s)", untrusted.ptr, doubt);
    tt_render_estimated_itl(summaries, curve->count, screen);
    tt_render_group_warnings(summaries, curve->count, screen);
    tt_buf_free(&untrusted);
    free(summaries);
}

void tt_render_curve(const tt_curve *curve, const tt_run *run, tt_screen *screen) {
    tt_buf title = {0};
    tt_add_part(&title, "Sweep over %s", tt_sweep_label(run->protocols->step.axis));
    tt_add_target_name(run->protocols, &title);
    tt_screen_parts(screen, TT_STRONG, NULL, &title);
    if (!curve->count) {
        tt_screen_row(screen, TT_WARN, "note", "the sweep ended before any step was whole");
        return;
    }
    tt_buf_putc(&screen->text, '\n');
    add_table(curve, screen);
    add_scope(curve, screen);
    add_efficiency(curve, screen);
    tt_buf_putc(&screen->text, '\n');
    add_knee(curve, screen);
    add_trade(curve, screen);
    if (curve->aim.budget.count) {
        tt_render_limits(&curve->aim.budget, "; judged on the whole of a step", screen);
        add_budget(curve, screen);
    }
    if (curve->best && tt_axis_is_load(curve->axis)) {
        add_basis(curve->best->summary, screen);
        add_users(curve, screen);
    }
    add_doubts(curve, screen);
}
