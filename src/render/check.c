#include "render/verdicts.h"

#include <stdio.h>

#include "analysis/reading.h"
#include "base/json_write.h"
#include "base/say.h"
#include "render/summary.h"
#include "render/summary_load.h"

#define VALUE(gate, number) tt_format_metric((gate)->limit.measure.metric, number).text

static tt_short_text name_of(const tt_gate *gate) {
    tt_measure measure = gate->limit.measure;
    tt_short_text name = tt_measure_name(measure), longer;
    snprintf(longer.text, sizeof longer.text, "%.12s, %.12s tokens", name.text, COUNT(measure.tokens));
    return measure.tokens ? longer : name;
}

static const char *visits_of(const tt_check *check) {
    return check->summary->sessions.sessions ? "session" : "request";
}

static bool is_rough(const tt_check *check, const tt_gate *gate) {
    return gate->limit.measure.metric == TT_SMOOTHNESS && gate->verdict == TT_FAIL &&
           (check->summary->gaps.stall_count || check->summary->gaps.smoothness == TT_BURSTY);
}

static void describe_miss(const tt_check *check, const tt_gate *gate, tt_buf *out) {
    const tt_summary *summary = check->summary;
    const tt_gaps *gaps = &summary->gaps;
    tt_metric metric = gate->limit.measure.metric;
    if (is_rough(check, gate) && gaps->smoothness == TT_BURSTY) {
        tt_buf_puts(out, "the answers come in bursts");
    } else if (is_rough(check, gate)) {
        tt_buf_printf(out, "it is not smooth, with %s stall%s", COUNT(gaps->stall_count),
                      tt_plural((int64_t)gaps->stall_count));
    } else if (!summary->ok) {
        tt_buf_puts(out, "no request succeeded");
    } else if (isinf(gate->value.estimate)) {
        tt_buf_printf(out, "%s is infinite, as too many requests gave no answer", name_of(gate).text);
    } else {
        tt_buf_printf(out, "%s%s is %s, against a limit of %s",
                      metric == TT_SMOOTHNESS ? "the tail ratio" : name_of(gate).text,
                      gate->limit.measure.tokens ? "," : "", VALUE(gate, gate->value.estimate),
                      VALUE(gate, gate->limit.bound));
    }
}

static void describe_doubt(const tt_gate *gate, tt_buf *out) {
    static const char *const doubts[] = {"",
                                         "is not in this run",
                                         "has too few samples",
                                         "may lie on either side of its limit",
                                         "would pass, but the run's times are not trusted",
                                         "would pass, but the run was cut short"};
    tt_buf_printf(out, "%s%s %s", name_of(gate).text, gate->limit.measure.tokens ? "," : "",
                  doubts[gate->doubt]);
}

static void set_headline(const tt_check *check, tt_verdict_table *table) {
    static const char *const openings[] = {"Pass: every limit is met", "Undecided: ", "Fail: "};
    tt_buf text = {0};
    tt_buf_puts(&text, openings[check->verdict]);
    size_t alike = 0;
    for (const tt_gate *gate = check->gates; gate < check->gates + check->gate_count; gate++) {
        if (check->verdict == TT_PASS || gate->verdict != check->verdict || alike++) continue;
        if (gate->verdict == TT_FAIL) describe_miss(check, gate, &text);
        if (gate->verdict == TT_UNDECIDED) describe_doubt(gate, &text);
    }
    if (alike > 1) tt_buf_printf(&text, " (and %zu more)", alike - 1);
    if (check->verdict == TT_PASS && !check->summary->trust.trusted)
        tt_buf_puts(&text, ", by times that are not trusted");
    tt_buf_putc(&text, '.');
    if (check->more_requests > 0)
        tt_buf_printf(&text, " About %s more %s%s would decide.", COUNT(check->more_requests),
                      visits_of(check), tt_plural(check->more_requests));
    tt_verdict_table_set_headline(table, &text);
}

static void add_row(const tt_check *check, const tt_gate *gate, tt_verdict_table *table) {
    tt_interval value = gate->value;
    tt_metric metric = gate->limit.measure.metric;
    char interval[88] = "-", limit[48] = "any";
    if (isinf(value.high) && isfinite(value.low) && value.low > 0) {
        snprintf(interval, sizeof interval, "%s or more", VALUE(gate, value.low));
    } else if (isfinite(value.high) && value.low != value.high) {
        snprintf(interval, sizeof interval, "%s to %s", VALUE(gate, value.low), VALUE(gate, value.high));
    }
    if (metric != TT_THROUGHPUT || gate->limit.bound > 0)
        snprintf(limit, sizeof limit, "%s%s", tt_more_is_better(metric) ? "≥ " : "",
                 VALUE(gate, gate->limit.bound));
    if (metric == TT_ERRORS && gate->limit.bound == 0) strcpy(limit, "0%");
    tt_verdict_table_add_row(table,
                             (const char *[TT_VERDICT_COLUMNS]){
                                 name_of(gate).text,
                                 is_rough(check, gate) ? tt_smoothness_name(check->summary->gaps.smoothness)
                                                       : VALUE(gate, value.estimate),
                                 is_rough(check, gate) ? "-" : interval, limit,
                                 tt_verdict_name(gate->verdict)},
                             gate->verdict, true);
}

static void add_gate_notes(const tt_check *check, const tt_gate *gate, tt_verdict_table *table) {
    if (gate->is_projected && gate->doubt != TT_DOUBT_ABSENT)
        tt_verdict_table_add_note(table, "note",
                                  "answers under %s tokens are projected to that length, as TTFT + %s × TPOT",
                                  COUNT(gate->limit.measure.tokens), COUNT(gate->limit.measure.tokens - 1));
    if (gate->limit.measure.metric == TT_SMOOTHNESS)
        tt_verdict_table_add_note(table, "note",
                                  "smooth is no stall, no bursts, and a tail ratio within that limit");
    if (gate->verdict != TT_UNDECIDED || gate->doubt >= TT_DOUBT_UNTRUSTED) return;
    tt_buf text = {0};
    describe_doubt(gate, &text);
    if (gate->more_requests > 0) {
        tt_buf_printf(&text, ": about %s more %s%s", COUNT(gate->more_requests), visits_of(check),
                      tt_plural(gate->more_requests));
    } else if (gate->doubt != TT_DOUBT_ABSENT) {
        tt_buf_puts(&text, ", and lies too near it for any likely run to tell");
    } else if (gate->limit.measure.metric == TT_PUBLISH) {
        tt_buf_printf(&text, ": %s", tt_how_to_time_publishing(check->summary->protocol));
    }
    tt_verdict_table_add_note(table, "doubt", "%s", text.ptr);
    tt_buf_free(&text);
}

static void add_notes(const tt_check *check, const tt_budget *budget, const tt_reading *reading,
                      tt_verdict_table *table) {
    const tt_summary *summary = check->summary;
    for (size_t i = 0; i < check->gate_count; i++) add_gate_notes(check, &check->gates[i], table);
    if (budget->is_mlperf)
        tt_verdict_table_add_note(
            table, "note",
            "these are MLPerf's limits only: a result also fixes the data, the load and the accuracy");
    if (tt_is_cut_short(summary)) tt_add_cut_short_note(summary, table);
    if (tt_lost_count(summary))
        tt_verdict_table_add_note(
            table, "lost", "%s failed%s%s%s and %s unsent rank as infinitely slow", COUNT(summary->failed),
            summary->hung ? ", " : "", summary->hung ? COUNT(summary->hung) : "",
            summary->hung ? " whose clients gave up waiting" : "", COUNT(tt_unsent_when_due(summary)));
    if (!isnan(check->good_share))
        tt_verdict_table_add_note(table, "goodput",
                                  "%s requests a second: %s%% succeeded within every limit on latency",
                                  NUMBER(check->goodput_per_s), NUMBER(floor(1000 * check->good_share) / 10));
    if (!isnan(reading->fluidity))
        tt_verdict_table_add_note(
            table, "reader", "fluidity %.3f: the share of deadlines met, at %s and then %s a token",
            floor(1000 * reading->fluidity + 1e-6) / 1000, MS(reading->first_ms), MS(reading->pace_ms));
    if (reading->buffer_ms.n)
        tt_verdict_table_add_note(table, "buffer", "%s would play every answer evenly, and %s nine in ten",
                                  MS(reading->buffer_ms.max), MS(reading->buffer_ms.p90));
    if (summary->ok && !summary->trust.trusted)
        tt_verdict_table_add_note(table, "trust", "not trusted: %s%s", summary->trust.doubt,
                                  check->verdict == TT_UNDECIDED ? "; or accept that with --allow-untrusted"
                                                                 : "");
}

static void add_gate_json(const tt_gate *gate, tt_buf *out) {
    static const char *const doubts[] = {NULL, "absent", "too-few", "too-close", "untrusted", "cut-short"};
    tt_json_open(out, NULL, '{');
    tt_json_put_measure(out, gate->limit.measure);
    tt_json_put_number(out, "limit", gate->limit.bound);
    tt_json_put_interval(out, gate->value);
    tt_json_put_bool(out, "infinite", isinf(gate->value.estimate));
    tt_json_put_count(out, "samples", gate->samples);
    tt_json_put_count(out, "tokens", gate->limit.measure.tokens ? gate->limit.measure.tokens : TT_UNKNOWN);
    tt_json_put_bool(out, "projected", gate->is_projected);
    tt_json_put_text(out, "verdict", tt_verdict_name(gate->verdict));
    tt_json_put_text(out, "doubt", doubts[gate->doubt]);
    tt_json_put_count(out, "more_requests", gate->more_requests);
    tt_json_close(out, '}');
}

static void add_json(const tt_check *check, const tt_reading *reading, tt_buf *out) {
    tt_json_put_text(out, "verdict", tt_verdict_name(check->verdict));
    tt_json_open(out, "gates", '[');
    for (size_t i = 0; i < check->gate_count; i++) add_gate_json(&check->gates[i], out);
    tt_json_close(out, ']');
    tt_json_put_count(out, "more_requests", check->more_requests);
    tt_json_put_bool(out, "trusted", check->summary->trust.trusted);
    tt_json_put_count(out, "given_up", check->summary->hung);
    tt_json_open(out, "goodput", '{');
    tt_json_put_number(out, "share", check->good_share);
    tt_json_put_number(out, "requests_per_s", check->goodput_per_s);
    tt_json_close(out, '}');
    tt_json_open(out, "fluidity", '{');
    tt_json_put_number(out, "index", reading->fluidity);
    tt_json_put_number(out, "first_token_ms", reading->first_ms);
    tt_json_put_number(out, "pace_ms", reading->pace_ms);
    tt_json_close(out, '}');
    tt_json_put_distribution(out, "playback_buffer_ms", &reading->buffer_ms);
}

tt_verdict_table tt_render_check(const tt_check *check, const tt_budget *budget, tt_buf *json) {
    const tt_summary *summary = check->summary;
    tt_verdict_table table = {check->verdict};
    tt_reading reading = tt_reading_of(budget, summary);
    set_headline(check, &table);
    tt_buf subject = {0};
    tt_add_group_name(summary, &subject);
    tt_add_part(&subject, "%s ok, %s failed", COUNT(summary->ok), COUNT(summary->failed));
    if (summary->hung) tt_buf_printf(&subject, ", %s given up", COUNT(summary->hung));
    tt_verdict_table_set_subject(&table, &subject);
    tt_verdict_table_add_row(&table,
                             (const char *[TT_VERDICT_COLUMNS]){
                                 "gate", summary->protocol->kind == TT_PREDICTED ? "predicted" : "measured",
                                 "95% interval", "limit", "verdict"},
                             TT_PASS, false);
    for (size_t i = 0; i < check->gate_count; i++) add_row(check, &check->gates[i], &table);
    add_notes(check, budget, &reading, &table);
    if (json) {
        add_json(check, &reading, json);
        tt_verdict_table_json(&table, json);
    }
    return table;
}
