#include "render/groups.h"

#include "base/json_write.h"
#include "base/say.h"

bool tt_add_percentile_cell(tt_screen *screen, int columns, double value, size_t samples, double share) {
    bool is_loose = samples && samples < tt_samples_to_bound(share);
    tt_buf_printf(&screen->text, "%*s%c", columns - 1, NUMBER(value), is_loose ? '*' : ' ');
    return is_loose;
}

bool tt_add_verdict_cell(tt_screen *screen, const tt_check *check) {
    static const tt_style styles[] = {TT_GOOD, TT_WARN, TT_BAD};
    if (!check->gate_count) return false;
    bool is_undecided = check->verdict == TT_UNDECIDED;
    tt_screen_styled(screen, styles[check->verdict], " %-4s",
                     is_undecided ? "?" : tt_verdict_name(check->verdict));
    return is_undecided;
}

void tt_add_table_notes(tt_screen *screen, bool is_loose, bool is_undecided) {
    tt_buf notes = {0};
    if (is_loose) tt_add_part(&notes, "* too few samples to bound it");
    if (is_undecided) tt_add_part(&notes, "? undecided");
    tt_screen_parts(screen, TT_FAINT, NULL, &notes);
}

void tt_add_tightest_gate(const tt_check *check, tt_buf *out) {
    const tt_gate *gate = tt_tightest_gate(check);
    if (!gate || (gate->verdict == TT_PASS && check->verdict != TT_PASS)) {
        tt_buf_puts(out, "the run lacks a figure that the budget limits");
        return;
    }
    tt_metric metric = gate->limit.measure.metric;
    if (metric == TT_SMOOTHNESS && gate->verdict == TT_FAIL) {
        tt_buf_puts(out, "the stream is not smooth");
        return;
    }
    tt_buf_printf(out, "%s is %s against a limit of %s", tt_measure_name(gate->limit.measure).text,
                  tt_format_metric(metric, gate->value.estimate).text,
                  tt_format_metric(metric, gate->limit.bound).text);
    if (gate->is_projected) tt_buf_printf(out, ", projected to %s tokens", COUNT(gate->limit.measure.tokens));
    if (gate->doubt == TT_DOUBT_UNTRUSTED) tt_buf_puts(out, ", by times that are not trusted");
    if (gate->doubt == TT_DOUBT_CUT_SHORT) tt_buf_puts(out, ", in a run that was cut short");
    if (check->more_requests > 0)
        tt_buf_printf(out, ", and some %s more requests would decide", COUNT(check->more_requests));
}

static bool was_warned_of(const tt_summary *const *summaries, size_t count, const char *id) {
    for (size_t i = 0; i < count; i++)
        for (size_t w = 0; w < summaries[i]->warning_count; w++)
            if (strcmp(summaries[i]->warnings[w].id, id) == 0) return true;
    return false;
}

void tt_render_group_warnings(const tt_summary *const *summaries, size_t count, tt_screen *screen) {
    bool told_of_failure = false;
    for (size_t i = 0; i < count; i++) {
        const tt_summary *summary = summaries[i];
        for (tt_failure kind = 0; kind < TT_FAILURE_KINDS && !told_of_failure; kind++) {
            if (!summary->errors[kind].count) continue;
            tt_screen_row(screen, TT_BAD, "failed", "%s; %s", summary->errors[kind].message,
                          tt_next_step(summary->protocol, kind));
            told_of_failure = true;
        }
        for (const tt_warning *warning = summary->warnings;
             warning < summary->warnings + summary->warning_count; warning++)
            if (!was_warned_of(summaries, i, warning->id))
                tt_screen_row(screen, TT_WARN, "note", "%s", warning->text);
    }
}

void tt_json_put_verdict(tt_buf *out, const tt_check *check) {
    const tt_gate *gate = tt_tightest_gate(check);
    tt_json_put_text(out, "verdict", check->gate_count ? tt_verdict_name(check->verdict) : NULL);
    tt_json_put_number(out, "goodput_per_s", check->gate_count ? check->goodput_per_s : NAN);
    tt_json_put_number(out, "good_share", check->gate_count ? check->good_share : NAN);
    tt_json_put_text(out, "tightest", gate ? tt_measure_name(gate->limit.measure).text : NULL);
}
