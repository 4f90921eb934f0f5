#include "render/curve.h"

#include <math.h>

#include "base/json_write.h"
#include "render/groups.h"
#include "render/labels.h"
#include "render/summary.h"
#include "render/verdicts.h"

static const char *const strain_names[] = {NULL, "queues", "levels-off", "falls-behind", "fails"};

static double value_of(const tt_step *step) {
    return step ? step->value : NAN;
}

/* The whole step's figure for each limit, in the order of "limits". */
static void put_gates(tt_buf *out, const tt_check *check) {
    tt_json_open(out, "gates", '[');
    for (const tt_gate *gate = check->gates; gate < check->gates + check->gate_count; gate++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_number(out, "estimate", gate->value.estimate);
        tt_json_put_bool(out, "infinite", isinf(gate->value.estimate));
        tt_json_put_text(out, "verdict", tt_verdict_name(gate->verdict));
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

static void put_limits(tt_buf *out, const tt_budget *budget) {
    tt_json_open(out, "limits", '[');
    for (const tt_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++) {
        tt_buf text = {0};
        tt_describe_limit(*limit, &text);
        tt_json_open(out, NULL, '{');
        tt_json_put_measure(out, limit->measure);
        tt_json_put_number(out, "limit", limit->bound);
        tt_json_put_text(out, "text", text.ptr);
        tt_json_close(out, '}');
        tt_buf_free(&text);
    }
    tt_json_close(out, ']');
}

static void put_step(tt_buf *out, const tt_step *step) {
    const tt_summary *summary = step->summary;
    tt_json_open(out, NULL, '{');
    tt_json_put_number(out, "value", step->value);
    tt_json_put_count(out, "group", summary->protocol - summary->run->protocols + 1);
    tt_json_put_bool(out, "steady", step->is_steady);
    tt_json_put_bool(out, "trusted", summary->trust.trusted);
    tt_json_put_number(out, "output_tokens_per_s", step->tokens_per_s);
    tt_json_put_number(out, "tokens_per_user_s", step->tokens_per_user_s);
    tt_json_put_number(out, "tokens_per_gpu_s", step->tokens_per_gpu_s);
    tt_json_put_number(out, "cost_per_million_tokens", step->cost_per_million);
    tt_json_put_number(out, "joules_per_output_token", summary->energy.joules_per_token);
    tt_json_put_number(out, "mean_watts", summary->energy.watts);
    tt_json_put_number(out, "requests_per_s", step->requests_per_s);
    tt_json_put_number(out, "offered_per_s", summary->offered_per_s);
    tt_json_put_distribution(out, "ttft_ms", &step->ttft_ms);
    tt_json_put_distribution(out, "tpot_ms", &step->tpot_ms);
    tt_json_put_distribution(out, "gap_ms", &step->gap_ms);
    tt_json_put_distribution(out, "ttlt_ms", &step->ttlt_ms);
    tt_json_put_number(out, "inputs_per_s", step->inputs_per_s);
    tt_json_put_number(out, "input_tokens_per_s", step->input_tokens_per_s);
    tt_json_put_count(out, "streaming", step->streaming);
    tt_json_put_text(out, "strain", strain_names[step->strain]);
    tt_json_put_verdict(out, &step->check);
    put_gates(out, &step->check);
    tt_json_close(out, '}');
}

void tt_render_curve_json(const tt_curve *curve, tt_buf *out) {
    bool has_budget = curve->aim.budget.count > 0;
    if (has_budget) tt_json_put_text(out, "verdict", tt_verdict_name(curve->verdict));
    tt_json_open(out, "curve", '{');
    tt_json_put_text(out, "over", tt_axis_names[curve->axis]);
    tt_json_put_number(out, "knee", value_of(curve->knee));
    const char *reason = curve->knee && curve->knee[1].strain ? strain_names[curve->knee[1].strain] : "slows";
    tt_json_put_text(out, "past_knee", curve->knee ? reason : NULL);
    tt_json_put_count(out, "slots", curve->slots);
    tt_json_put_number(out, "levels_off_from", value_of(curve->levels));
    tt_json_put_number(out, "highest_within_budget", value_of(curve->best));
    tt_json_put_number(out, "goodput_per_s", curve->best ? curve->best->check.goodput_per_s : NAN);
    tt_json_put_number(out, "too_much_from", value_of(curve->too_much));
    tt_json_put_number(out, "users", tt_curve_users(curve));
    put_limits(out, &curve->aim.budget);
    tt_json_open(out, "steps", '[');
    for (size_t i = 0; i < curve->count; i++) put_step(out, &curve->steps[i]);
    tt_json_close(out, ']');
    tt_json_close(out, '}');
}
