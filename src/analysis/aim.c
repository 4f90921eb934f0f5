#include "analysis/aim.h"

#include <math.h>

#include "base/json_write.h"

static void put_measure(tt_buf *out, tt_measure measure) {
    tt_json_put_text(out, "metric", tt_metric_name(measure.metric));
    tt_json_put_number(out, "statistic", measure.statistic);
    tt_json_put_count(out, "tokens", measure.tokens);
}

char *tt_aim_to_json(const tt_aim *aim) {
    tt_buf out = {0};
    tt_json_open(&out, NULL, '{');
    tt_json_open(&out, "limits", '[');
    for (const tt_limit *limit = aim->budget.limits; limit < aim->budget.limits + aim->budget.count;
         limit++) {
        tt_json_open(&out, NULL, '{');
        put_measure(&out, limit->measure);
        tt_json_put_number(&out, "bound", limit->bound);
        tt_json_close(&out, '}');
    }
    tt_json_close(&out, ']');
    if (aim->allows_untrusted) tt_json_put_bool(&out, "allow_untrusted", true);
    if (aim->has_goal) {
        tt_json_open(&out, "goal", '{');
        put_measure(&out, aim->goal);
        tt_json_close(&out, '}');
    }
    tt_json_close(&out, '}');
    return tt_buf_take(&out);
}

static bool read_measure(tt_json object, tt_measure *measure) {
    *measure = (tt_measure){0, tt_json_number(tt_json_get(object, "statistic")),
                            tt_json_count(tt_json_get(object, "tokens"))};
    tt_json name = tt_json_get(object, "metric");
    while (measure->metric < TT_METRICS && !tt_json_equals(name, tt_metric_name(measure->metric)))
        measure->metric++;
    return measure->metric < TT_METRICS && measure->tokens >= 0 &&
           (measure->statistic == TT_MEAN || (measure->statistic >= 0 && measure->statistic <= 1));
}

tt_aim tt_aim_from_json(const char *json) {
    tt_json object;
    tt_json_parse(tt_span_of(json), &object);
    tt_aim aim = {.allows_untrusted = tt_json_is_true(tt_json_get(object, "allow_untrusted"))};
    aim.has_goal = read_measure(tt_json_get(object, "goal"), &aim.goal);
    for (tt_json_walk walk = tt_json_enter(tt_json_get(object, "limits"));
         aim.budget.count < TT_MAX_LIMITS && tt_json_next(&walk);) {
        tt_limit *limit = &aim.budget.limits[aim.budget.count];
        limit->bound = tt_json_number(tt_json_get(walk.value, "bound"));
        aim.budget.count += read_measure(walk.value, &limit->measure) && limit->bound >= 0;
    }
    return aim;
}

double tt_gate_strain(const tt_gate *gate) {
    double value = gate->value.estimate, bound = gate->limit.bound;
    if (value == 0 && bound == 0) return 0;
    return tt_more_is_better(gate->limit.measure.metric) ? bound / value : value / bound;
}

const tt_gate *tt_tightest_gate(const tt_check *check) {
    const tt_gate *tightest = NULL;
    for (const tt_gate *gate = check->gates; gate < check->gates + check->gate_count; gate++) {
        if (isnan(tt_gate_strain(gate))) continue;
        if (!tightest ||
            (gate->verdict != tightest->verdict ? gate->verdict > tightest->verdict
                                                : tt_gate_strain(gate) > tt_gate_strain(tightest)))
            tightest = gate;
    }
    return tightest;
}
