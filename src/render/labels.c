#include "render/labels.h"

#include <stdio.h>

#include "base/say.h"

const char *tt_figure_label(tt_metric metric) {
    const tt_metric_row *row = &tt_metric_table[metric];
    if (metric == TT_TAIL_RATIO) return "tail ratio";
    return row->short_form ? row->short_form : row->label ? row->label : row->name;
}

tt_short_text tt_measure_label(tt_measure measure) {
    tt_short_text label;
    bool has_statistic = tt_metric_has_statistic(measure.metric);
    snprintf(label.text, sizeof label.text, "%.24s%s%.12s", tt_figure_label(measure.metric),
             has_statistic ? " " : "", has_statistic ? tt_statistic_name(measure.statistic).text : "");
    return label;
}

void tt_describe_limit(tt_limit limit, tt_buf *out) {
    tt_metric metric = limit.measure.metric;
    tt_buf_puts(out, tt_measure_label(limit.measure).text);
    if (limit.measure.tokens) tt_buf_printf(out, " to %s tokens", COUNT(limit.measure.tokens));
    if (metric != TT_SMOOTHNESS)
        tt_buf_printf(out, " %s %s", tt_more_is_better(metric) ? "≥" : "≤",
                      tt_format_metric(metric, limit.bound).text);
}

void tt_render_limits(const tt_budget *budget, const char *scope, tt_screen *screen) {
    tt_buf parts = {0};
    for (size_t i = 0; i < budget->count; i++) {
        tt_add_part(&parts, "%s", "");
        tt_describe_limit(budget->limits[i], &parts);
    }
    tt_buf_puts(&parts, scope);
    tt_screen_parts(screen, TT_PLAIN, "limits", &parts);
}

void tt_render_estimated_itl(const tt_summary *const *summaries, size_t count, tt_screen *screen) {
    size_t estimated = 0;
    for (size_t i = 0; i < count; i++) estimated += tt_gaps_are_estimated(summaries[i]);
    if (estimated)
        tt_screen_row(screen, TT_PLAIN, "ITL",
                      "an estimate in %zu of %zu: their chunks were not single tokens, and ITL is the time "
                      "between chunks",
                      estimated, count);
}

const char *tt_sweep_label(const char *sweep) {
    return strcmp(sweep, "streams") == 0 ? "concurrency" : sweep;
}
