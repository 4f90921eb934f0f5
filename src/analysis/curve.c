#include "analysis/curve.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/timeline.h"

const char *const tt_axis_names[TT_AXES] = {"streams", "rate",   "prompt-tokens",
                                            "depth",   "inputs", "image-size"};

static const double BRIEF_SHARE = 0.02, MAX_LOST_SHARE = 0.1;
/* Throughput has levelled off where so many times the streams add less than so much. */
static const double FAR_HIGHER = 4, LEVEL_GAIN = 1.15;
/* Seconds of wait that each second adds, which is the share by which arrivals outrun the server. */
static const double MIN_BACKLOG_SLOPE = 0.1;
static const double MUCH_SLOWER = 1.5;
enum { MIN_STEADY_REQUESTS = 3, MIN_FOR_A_TREND = 8 };

static int64_t most_streaming(const tt_requests *requests) {
    tt_timeline timeline = tt_timeline_of(requests);
    const tt_samples *firsts = &timeline.first_us, *lasts = &timeline.last_us;
    double *us_at_level = tt_alloc(firsts->count + 1, sizeof *us_at_level), busy_us = 0, before_us = 0;
    for (size_t begun = 0, ended = 0; ended < lasts->count;) {
        bool begins =
            begun == ended || (begun < firsts->count && firsts->values[begun] < lasts->values[ended]);
        double at_us = begins ? firsts->values[begun] : lasts->values[ended];
        us_at_level[begun - ended] += at_us - before_us;
        if (begun > ended) busy_us += at_us - before_us;
        before_us = at_us;
        ++*(begins ? &begun : &ended);
    }
    size_t level = firsts->count;
    for (double above_us = us_at_level[level]; level && above_us <= BRIEF_SHARE * busy_us;)
        above_us += us_at_level[--level];
    free(us_at_level);
    tt_timeline_free(&timeline);
    return level ? (int64_t)level : TT_UNKNOWN;
}

static int by_due(const void *left, const void *right) {
    const tt_request *a = *(const tt_request *const *)left, *b = *(const tt_request *const *)right;
    return (a->due_us > b->due_us) - (a->due_us < b->due_us);
}

static double due_ms(const tt_request *request) {
    return tt_ms(request->due_us);
}

/* Whether the late arrivals took far longer than the early ones. A backlog can hide in either phase. */
static bool has_growing_backlog(const tt_summary *summary) {
    tt_requests arrivals = {0};
    for (size_t i = 0; i < summary->measured.count; i++)
        if (summary->measured.items[i]->step <= 0) tt_requests_add(&arrivals, summary->measured.items[i]);
    bool grows = false;
    if (arrivals.count >= MIN_FOR_A_TREND) {
        qsort(arrivals.items, arrivals.count, sizeof(tt_request *), by_due);
        size_t quarter = arrivals.count / 4;
        tt_requests early = {arrivals.items, quarter},
                    late = {arrivals.items + arrivals.count - quarter, quarter};
        double early_ms = tt_distribution_over(&early, tt_ttlt_ms).p50,
               late_ms = tt_distribution_over(&late, tt_ttlt_ms).p50,
               apart_ms = tt_distribution_over(&late, due_ms).p50 - tt_distribution_over(&early, due_ms).p50;
        /* The slowest early answers set the bar, so that a spread of lengths is no trend. */
        double bar_ms = fmax(MUCH_SLOWER * early_ms, tt_distribution_over(&early, tt_ttlt_ms).p90);
        grows = late_ms > bar_ms && late_ms - early_ms > MIN_BACKLOG_SLOPE * apart_ms;
    }
    tt_requests_free(&arrivals);
    return grows;
}

static tt_step step_of(const tt_curve *curve, const tt_summary *summary) {
    const tt_steady *steady = &summary->steady;
    bool is_steady = steady->ok >= MIN_STEADY_REQUESTS;
    tt_step step = {
        .value = summary->protocol->step.value,
        .summary = summary,
        .is_steady = is_steady,
        .tokens_per_s = is_steady ? steady->output_tokens_per_s : summary->output_tokens_per_s,
        .requests_per_s = is_steady ? steady->requests_per_s : summary->requests_per_s,
        .ttft_ms = is_steady ? steady->ttft_ms : summary->ttft_ms,
        .tpot_ms = is_steady ? steady->tpot_ms : summary->tpot_ms,
        .gap_ms = is_steady ? steady->gap_ms : summary->gaps.ms,
        .ttlt_ms = is_steady ? steady->ttlt_ms : summary->ttlt_ms,
        .streaming = most_streaming(&summary->measured),
    };
    step.inputs_per_s = summary->inputs_per_s * step.requests_per_s / summary->requests_per_s;
    step.input_tokens_per_s = summary->input_tokens_per_s * step.requests_per_s / summary->requests_per_s;
    step.tokens_per_user_s = step.tpot_ms.p50 > 0 ? 1e3 / step.tpot_ms.p50 : NAN;
    step.tokens_per_gpu_s = tt_tokens_per_gpu_s(&summary->energy, step.tokens_per_s);
    step.cost_per_million = tt_cost_per_million(&summary->energy, step.tokens_per_s);
    double lost = (double)(summary->failed + summary->unsent);
    if (!summary->ok || lost > MAX_LOST_SHARE * (lost + (double)summary->ok)) {
        step.strain = summary->failed ? TT_FAILS : TT_FALLS_BEHIND;
    } else if (curve->axis == TT_OVER_RATE && has_growing_backlog(summary)) {
        step.strain = TT_FALLS_BEHIND;
    }
    if (!curve->aim.budget.count) return step;
    step.check = tt_check_budget(&curve->aim.budget, summary, curve->aim.allows_untrusted);
    step.is_too_much = step.strain != TT_COPES;
    /* Too little throughput calls for more load, not less. */
    for (const tt_gate *gate = step.check.gates; gate < step.check.gates + step.check.gate_count; gate++)
        if (gate->limit.measure.metric != TT_THROUGHPUT || !tt_axis_is_load(curve->axis))
            step.is_too_much |= gate->verdict == TT_FAIL || tt_gate_strain(gate) > 1;
    return step;
}

/* More streams were open than before, no more flowed, and first tokens waited as long as a queue would make
 * them. */
static bool is_queueing(const tt_curve *curve, const tt_step *step) {
    if (step == curve->steps || step->streaming < 1 || step->streaming != step[-1].streaming) return false;
    double waiting_share = 1 - (double)step->streaming / step->value,
           waited_ms = step->ttft_ms.mean - curve->steps->ttft_ms.mean;
    /* Where even the lowest step queued, its own wait is missing from that difference. */
    double lowest_share = fmax(1 - (double)step->streaming / curve->steps->value, 0);
    double expected_ms =
        waiting_share * step->summary->ttlt_ms.mean - lowest_share * curve->steps->summary->ttlt_ms.mean;
    return waiting_share > 0 && waited_ms >= expected_ms / 2 &&
           step->tokens_per_s / step[-1].tokens_per_s < sqrt(step->value / step[-1].value) * LEVEL_GAIN;
}

double tt_step_throughput(const tt_step *step) {
    return tt_protocol_is_pooling(step->summary->protocol) ? step->inputs_per_s : step->tokens_per_s;
}

/* For more streams, and for more inputs in a request. */
static void judge_throughput(tt_curve *curve) {
    tt_step *end = curve->steps + curve->count;
    double most = 0, highest = 0;
    for (tt_step *step = curve->steps; step < end; step++) {
        if (step->strain) continue;
        most = fmax(most, tt_step_throughput(step));
        highest = step->value;
        if (is_queueing(curve, step)) curve->slots = TT_MAX(curve->slots, step->streaming);
    }
    /* A limit that a higher step passed was none. */
    for (tt_step *step = curve->steps; step < end; step++)
        if (step->streaming > curve->slots) curve->slots = TT_UNKNOWN;
    for (tt_step *step = curve->steps; step < end && !curve->levels; step++)
        if (!step->strain && tt_step_throughput(step) * LEVEL_GAIN >= most &&
            step->value * FAR_HIGHER <= highest)
            curve->levels = step;
    for (tt_step *step = curve->steps; step < end; step++) {
        if (step->strain) continue;
        if (curve->slots > 0 && step->value > (double)curve->slots) step->strain = TT_QUEUES;
        if (curve->slots < 0 && curve->levels && step > curve->levels) step->strain = TT_LEVELS_OFF;
    }
}

double tt_step_length_cost_ms(tt_axis axis, const tt_step *step) {
    if (tt_protocol_is_pooling(step->summary->protocol)) return step->ttlt_ms.p50;
    return axis == TT_OVER_DEPTH ? step->tpot_ms.p50 : step->ttft_ms.p50;
}

static void find_knee(tt_curve *curve) {
    const tt_step *end = curve->steps + curve->count, *past = end;
    for (const tt_step *step = end; step-- > curve->steps;)
        if (step->strain) past = curve->saturated = step;
    /* A length's cost must stay high, so that one slow step is no knee. */
    while (!tt_axis_is_load(curve->axis) && past > curve->steps + 1 &&
           tt_step_length_cost_ms(curve->axis, past - 1) >
               MUCH_SLOWER * tt_step_length_cost_ms(curve->axis, curve->steps))
        past--;
    if (past > curve->steps && past < end) curve->knee = past - 1;
}

static bool cannot_last(const tt_step *step) {
    return step->strain == TT_FALLS_BEHIND || step->strain == TT_FAILS;
}

static void find_best(tt_curve *curve) {
    curve->verdict = curve->count ? TT_FAIL : TT_UNDECIDED;
    for (const tt_step *step = curve->steps; step < curve->steps + curve->count; step++) {
        if (!cannot_last(step)) curve->verdict = TT_MIN(curve->verdict, step->check.verdict);
        if (!cannot_last(step) && step->check.verdict == TT_PASS) curve->best = step, curve->too_much = NULL;
        if (step->is_too_much && !curve->too_much) curve->too_much = step;
    }
}

tt_users_doubt tt_curve_users_doubt(const tt_curve *curve) {
    const tt_step *best = curve->best;
    if (!best || !tt_axis_is_load(curve->axis) || !(best->check.goodput_per_s > 0)) return TT_USERS_NO_STEP;
    const tt_protocol *protocol = best->summary->protocol;
    if (protocol->load.has_sessions) return TT_USERS_SESSIONS;
    if (strcmp(protocol->load.arrivals, "poisson") != 0) return TT_USERS_NOT_RANDOM;
    return best->is_steady && best->summary->ok >= TT_REQUESTS_FOR_USERS ? TT_USERS_KNOWN : TT_USERS_FEW;
}

double tt_curve_users(const tt_curve *curve) {
    if (tt_curve_users_doubt(curve)) return NAN;
    double users = 60 * curve->best->check.goodput_per_s, unit = pow(10, fmax(floor(log10(users)) - 1, 0));
    return unit * floor(users / unit);
}

static int by_value(const void *left, const void *right) {
    double a = ((const tt_step *)left)->value, b = ((const tt_step *)right)->value;
    return (a > b) - (a < b);
}

tt_curve tt_curve_of(const tt_run *run, const tt_summary *summaries) {
    tt_curve curve = {.steps = tt_alloc(run->protocol_count, sizeof *curve.steps), .slots = TT_UNKNOWN};
    if (!run->protocol_count) return curve;
    curve.aim = tt_aim_from_json(run->protocols->aim);
    curve.is_pooling = tt_protocol_is_pooling(run->protocols);
    for (tt_axis axis = 0; axis < TT_AXES; axis++)
        if (strcmp(run->protocols->step.axis, tt_axis_names[axis]) == 0) curve.axis = axis;
    for (size_t i = 0; i < run->protocol_count; i++)
        if (run->protocols[i].step.is_whole && run->protocols[i].step.value >= 0 &&
            strcmp(run->protocols[i].step.axis, tt_axis_names[curve.axis]) == 0)
            curve.steps[curve.count++] = step_of(&curve, &summaries[i]);
    qsort(curve.steps, curve.count, sizeof *curve.steps, by_value);
    if (curve.axis == TT_OVER_STREAMS || curve.axis == TT_OVER_INPUTS) judge_throughput(&curve);
    find_knee(&curve);
    if (curve.aim.budget.count) find_best(&curve);
    return curve;
}

void tt_curve_free(tt_curve *curve) {
    free(curve->steps);
}
