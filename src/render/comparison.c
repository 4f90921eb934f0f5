#include "render/verdicts.h"

#include <stdio.h>

#include "analysis/settings.h"
#include "base/json_write.h"
#include "base/say.h"
#include "render/answers.h"
#include "render/comparison_headline.h"
#include "render/labels.h"

#define RATIO(value) tt_format_ratio(value).text

static tt_short_text signed_ms(double ms) {
    tt_short_text out;
    snprintf(out.text, sizeof out.text, "%s%.30s", ms < 0 ? "-" : "+", MS(fabs(ms)));
    return out;
}

static void describe_differences(const tt_comparison *comparison, tt_differences which, bool with_values,
                                 tt_buf *out) {
    bool is_first = true;
    for (tt_difference difference = 0; difference < TT_DIFFERENCES; difference++) {
        if (!(which & 1U << difference)) continue;
        tt_buf_printf(out, "%s%s",
                      is_first      ? ""
                      : with_values ? " and "
                                    : ",",
                      tt_difference_name(difference));
        is_first = false;
        for (size_t i = 0; with_values && i < 2; i++) {
            tt_buf_puts(out, i ? ", against " : " (");
            tt_describe_setting(comparison->unlike[i], difference, out);
        }
        if (with_values) tt_buf_putc(out, ')');
    }
}

static void refuse(const tt_comparison *comparison, const tt_side_names *sides, tt_verdict_table *table) {
    tt_differences refused =
        comparison->differences & (comparison->is_side_mixed ? ~0U : ~comparison->rules.changed);
    tt_buf text = {0}, names = {0};
    if (comparison->is_side_mixed) {
        tt_buf_puts(&text, "Not comparable: the runs of one side differ in ");
    } else {
        tt_buf_printf(&text, "Not comparable: %s and %s differ in ", sides->base, sides->new);
    }
    describe_differences(comparison, refused, true, &text);
    if (!refused)
        tt_buf_printf(&text, "model (%s, against %s)", tt_model_of(comparison->unlike[0]),
                      tt_model_of(comparison->unlike[1]));
    tt_buf_putc(&text, '.');
    tt_verdict_table_set_headline(table, &text);
    describe_differences(comparison, refused, false, &names);
    if (comparison->is_side_mixed) {
        tt_verdict_table_add_note(table, "next", "give each side only repeats of one measurement");
    } else {
        tt_verdict_table_add_note(
            table, "next", "measure again with the same options, or add --changed %s if that is the point",
            tt_buf_text(&names));
    }
    tt_buf_free(&names);
}

static const char *word_for(const tt_compared *row) {
    if (row->role == TT_ROW_INFORMS) return "";
    return row->is_better            ? "better"
           : row->verdict == TT_FAIL ? "worse"
           : row->verdict == TT_PASS ? "no worse"
                                     : tt_verdict_name(row->verdict);
}

static void add_row(const tt_compared *row, tt_verdict_table *table) {
    const tt_change *change = &row->change;
    tt_interval ratio = change->ratio;
    tt_metric metric = change->measure.metric;
    char interval[88] = "-";
    if (!isnan(ratio.low) && (ratio.low > 0 || isfinite(ratio.high)) && !isinf(ratio.low))
        snprintf(interval, sizeof interval, "%s to %s", RATIO(ratio.low), RATIO(ratio.high));
    tt_verdict_table_add_row(
        table,
        (const char *[TT_VERDICT_COLUMNS]){
            tt_measure_label(change->measure).text, tt_format_metric(metric, change->base).text,
            tt_format_metric(metric, change->new).text, isinf(ratio.estimate) ? "-" : RATIO(ratio.estimate),
            interval, word_for(row)},
        row->verdict, row->role != TT_ROW_INFORMS && (row->verdict != TT_UNDECIDED || row->blocks));
}

static void add_side(const char *label, tt_side side, tt_verdict_table *table) {
    int64_t ok = 0, lost = 0, given_up = tt_side_given_up(side);
    for (const tt_summary *each = side.summaries; each < side.summaries + side.count; each++)
        ok += each->ok, lost += each->failed + tt_unsent_when_due(each);
    tt_buf parts = {0};
    tt_add_group_name(side.summaries, &parts);
    if (side.count > 1) tt_add_part(&parts, "%zu runs", side.count);
    tt_add_part(&parts, "%s ok, %s failed or unsent", COUNT(ok), COUNT(lost));
    if (given_up) tt_buf_printf(&parts, ", %s given up by their clients", COUNT(given_up));
    tt_verdict_table_add_note(table, label, "%s", parts.ptr);
    tt_buf_free(&parts);
}

static void add_scope(const tt_comparison *comparison, tt_verdict_table *table) {
    const tt_protocol *base = comparison->unlike[0], *new = comparison->unlike[1];
    if (comparison->is_observed)
        tt_verdict_table_add_note(
            table, "scope",
            "observations of real traffic, not a trial: its prompts and load may have changed too");
    if (comparison->base.count + comparison->new.count > 2) {
        tt_verdict_table_add_note(table, "scope", "the intervals come from the spread between runs");
    } else if (comparison->surroundings.change == TT_HOST_SHARED) {
        tt_verdict_table_add_note(table, "scope", "interleaved in %s rounds, so drift fell on both alike",
                                  COUNT(base->load.rounds));
    } else if (comparison->base.summaries->run == comparison->new.summaries->run && base->load.rounds > 1) {
        tt_verdict_table_add_note(
            table, "scope", "interleaved, but in under four rounds, which cannot tell drift from a change");
    } else {
        tt_verdict_table_add_note(
            table, "scope",
            "one run a side, so this is about these two runs only: a server can drift by more than this. "
            "Give several runs a side, or interleave two targets in four rounds or more");
    }
    if (comparison->differences) {
        tt_buf text = {0};
        describe_differences(comparison, comparison->differences, true, &text);
        tt_verdict_table_add_note(table, "changed", "%s", text.ptr);
        tt_buf_free(&text);
    }
    if (!comparison->is_observed && !*base->load.prompts_hash && !*new->load.prompts_hash)
        tt_verdict_table_add_note(table, "note", "the files do not record their prompts, which may differ");
    if (!tt_span_is(tt_span_of(base->load.extra), new->load.extra ? new->load.extra : ""))
        tt_verdict_table_add_note(table, "note", "--extra differs: %s, against %s",
                                  base->load.extra ? base->load.extra : "none",
                                  new->load.extra ? new->load.extra : "none");
    bool base_is_driven = base->kind == TT_LOAD_ON_DRIVER;
    if (base_is_driven != (new->kind == TT_LOAD_ON_DRIVER))
        tt_verdict_table_add_note(
            table, "note",
            "%s ran in process and the other was served: with the same model and settings, the "
            "change is the transport's cost",
            base_is_driven ? "base" : "new");
}

/* A reader who divides the two columns must not be left with another figure and no reason. */
static void add_pairing_note(const tt_comparison *comparison, tt_verdict_table *table) {
    const double notable = 0.015;
    for (const tt_compared *row = comparison->rows; row < comparison->rows + comparison->row_count; row++) {
        const tt_change *change = &row->change;
        if (change->basis != TT_BY_ROUNDS && change->basis != TT_BY_PROMPTS) continue;
        if (!(fabs(change->ratio.estimate - change->new / change->base) > notable)) continue;
        tt_verdict_table_add_note(table, "paired",
                                  "a median's change is taken %s, so it is not just new ÷ base",
                                  change->basis == TT_BY_ROUNDS ? "round by round" : "prompt by prompt");
        return;
    }
}

static double cached_share(tt_side side) {
    double sum = 0;
    for (size_t i = 0; i < side.count; i++)
        sum += tt_known(side.summaries[i].cached_tokens) / tt_known(side.summaries[i].prompt_tokens);
    return sum / (double)side.count;
}

/* Either would pass for a change in TTFT, or drown one. */
static bool is_unsalted(const tt_protocol *protocol) {
    return strcmp(protocol->load.prompts, "file") == 0 || strcmp(protocol->load.prompts, "text") == 0;
}

static void add_cache_notes(const tt_comparison *comparison, tt_verdict_table *table) {
    const double notable = 0.25;
    const tt_protocol *base = comparison->unlike[0], *new = comparison->unlike[1];
    double before = cached_share(comparison->base), after = cached_share(comparison->new);
    if (fabs(after - before) >= notable) {
        tt_verdict_table_add_note(
            table, "cache", "a prefix cache held %.0f%% of the base's prompt tokens, and %.0f%% of the new",
            100 * before, 100 * after);
    } else if (comparison->surroundings.change == TT_HOST_SHARED && after >= notable &&
               strcmp(base->target.url, new->target.url) == 0 &&
               (strcmp(base->load.salt, new->load.salt) == 0 || is_unsalted(base)) &&
               strcmp(base->target.model, new->target.model) == 0) {
        tt_verdict_table_add_note(
            table, "cache",
            "both sides are one server, so whichever goes second finds the prompt in its cache");
    }
}

/* ITL is timed between chunks, so a server that packs them differently moves it at the same pace. */
static void add_chunk_note(const tt_comparison *comparison, tt_verdict_table *table) {
    const tt_side sides[] = {comparison->base, comparison->new};
    bool is_estimated[2] = {0};
    for (size_t s = 0; s < TT_COUNT(sides); s++)
        for (size_t i = 0; i < sides[s].count; i++)
            is_estimated[s] |= tt_gaps_are_estimated(&sides[s].summaries[i]);
    if (is_estimated[0] || is_estimated[1])
        tt_verdict_table_add_note(
            table, "chunks",
            "%s not single tokens, so ITL is the time between chunks; TPOT compares the pace",
            !is_estimated[0]   ? "the new side's chunks are"
            : !is_estimated[1] ? "the base's chunks are"
                               : "on both sides, chunks are");
}

static void add_settings_note(const tt_comparison *comparison, tt_verdict_table *table) {
    tt_setting_change changes[TT_MAX_SETTING_CHANGES];
    size_t count = tt_setting_changes(comparison->base.summaries, comparison->new.summaries, changes);
    tt_buf words = {0};
    for (const tt_setting_change *change = changes; change < changes + count; change++)
        tt_buf_printf(&words, "%s%s %s, then %s", words.len ? "; " : "", change->name,
                      *change->base ? change->base : "its default",
                      *change->new ? change->new : "its default");
    if (count) tt_verdict_table_add_note(table, "server", "%s", words.ptr);
    tt_buf_free(&words);
}

static void put_settings(const tt_comparison *comparison, tt_buf *out) {
    tt_setting_change changes[TT_MAX_SETTING_CHANGES];
    size_t count = tt_setting_changes(comparison->base.summaries, comparison->new.summaries, changes);
    tt_json_open(out, "settings", '[');
    for (const tt_setting_change *change = changes; change < changes + count; change++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "name", change->name);
        tt_json_put_text(out, "base", *change->base ? change->base : NULL);
        tt_json_put_text(out, "new", *change->new ? change->new : NULL);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

static void add_answer_notes(const tt_comparison *comparison, tt_verdict_table *table) {
    const tt_side sides[] = {comparison->base, comparison->new};
    for (size_t s = 0; s < TT_COUNT(sides); s++) {
        int64_t answers[TT_VALIDITIES] = {0}, invalid = 0;
        for (const tt_summary *each = sides[s].summaries; each < sides[s].summaries + sides[s].count;
             each++) {
            invalid += tt_invalid_answers(each);
            for (size_t kind = 0; kind < TT_VALIDITIES; kind++) answers[kind] += each->answers[kind];
        }
        tt_buf words = {0};
        tt_describe_answers(answers, &words);
        if (invalid) tt_verdict_table_add_note(table, "answers", "%s: %s", s ? "new" : "base", words.ptr);
        tt_buf_free(&words);
    }
    tt_agreement agreement = comparison->agreement;
    if (agreement.pairs)
        tt_verdict_table_add_note(table, "differ",
                                  "%s of %s answers to the same prompt differ at temperature 0",
                                  COUNT(agreement.differing), COUNT(agreement.pairs));
}

static void add_notes(const tt_comparison *comparison, tt_verdict_table *table) {
    static const char *const hosts[] = {
        "other load cannot be ruled out: ", NULL, "alike: ", "busier: ", "quieter: ", "not the same: "};
    const tt_split *split = &comparison->split;
    add_side("base", comparison->base, table);
    add_side("new", comparison->new, table);
    if (tt_side_given_up(comparison->base) || tt_side_given_up(comparison->new))
        tt_verdict_table_add_note(
            table, "lost",
            "a call whose client gave up waiting counts among the errors, and ranks as infinitely slow");
    if (!isnan(split->total_ms))
        tt_verdict_table_add_note(table, "split", "mean TTLT %s: TTFT %s, pace %s, length %s",
                                  signed_ms(split->total_ms).text, signed_ms(split->first_token_ms).text,
                                  signed_ms(split->pace_ms).text, signed_ms(split->length_ms).text);
    if (hosts[comparison->surroundings.change])
        tt_verdict_table_add_note(table, "machine", "%s%s", hosts[comparison->surroundings.change],
                                  comparison->surroundings.evidence);
    add_answer_notes(comparison, table);
    add_settings_note(comparison, table);
    add_scope(comparison, table);
    add_pairing_note(comparison, table);
    add_cache_notes(comparison, table);
    add_chunk_note(comparison, table);
    if (comparison->cut_short) tt_add_cut_short_note(comparison->cut_short, table);
    if (comparison->untrusted)
        tt_verdict_table_add_note(table, "trust", "a run is not trusted: %s%s",
                                  comparison->untrusted->trust.doubt,
                                  comparison->verdict == TT_UNDECIDED && comparison->untrusted->ok
                                      ? "; or accept that with --allow-untrusted"
                                      : "");
    const tt_compared *row = tt_leading_row(comparison, comparison->verdict);
    if (comparison->verdict == TT_UNDECIDED && row && !isnan(row->change.ratio.estimate))
        tt_verdict_table_add_note(table, "next", "measure more %s, or raise --tolerance from %g%%",
                                  comparison->basis == TT_BY_RUNS ? "runs" : "requests",
                                  100 * comparison->rules.tolerance);
}

static void add_row_json(const tt_compared *row, tt_buf *out) {
    tt_interval ratio = row->change.ratio;
    tt_json_open(out, NULL, '{');
    tt_json_put_measure(out, row->change.measure);
    tt_json_put_number(out, "base", row->change.base);
    tt_json_put_number(out, "new", row->change.new);
    tt_json_open(out, "change", '{');
    tt_json_put_interval(out, (tt_interval){ratio.estimate - 1, ratio.low - 1, ratio.high - 1});
    tt_json_close(out, '}');
    tt_json_put_text(out, "verdict", row->role == TT_ROW_INFORMS ? NULL : tt_verdict_name(row->verdict));
    tt_json_put_bool(out, "better", row->is_better);
    tt_json_close(out, '}');
}

static void add_json(const tt_comparison *comparison, tt_buf *out) {
    static const char *const bases[] = {"intervals", "prompts", "rounds", "runs"};
    const tt_split *split = &comparison->split;
    tt_json_put_text(out, "verdict", tt_verdict_name(comparison->verdict));
    tt_json_put_number(out, "tolerance", comparison->rules.tolerance);
    tt_json_open(out, "differences", '[');
    for (tt_difference difference = 0; difference < TT_DIFFERENCES; difference++)
        if (comparison->differences & 1U << difference)
            tt_json_put_text(out, NULL, tt_difference_name(difference));
    tt_json_close(out, ']');
    tt_json_open(out, "metrics", '[');
    for (size_t i = 0; i < comparison->row_count; i++) add_row_json(&comparison->rows[i], out);
    tt_json_close(out, ']');
    if (comparison->verdict == TT_INCOMPARABLE) return;
    tt_json_put_text(out, "basis", bases[comparison->basis]);
    tt_json_put_bool(out, "observational", comparison->is_observed);
    tt_json_put_bool(out, "trusted", !comparison->untrusted);
    tt_json_open(out, "given_up", '{');
    tt_json_put_count(out, "base", tt_side_given_up(comparison->base));
    tt_json_put_count(out, "new", tt_side_given_up(comparison->new));
    tt_json_close(out, '}');
    tt_json_put_text(out, "machine", tt_host_change_name(comparison->surroundings.change));
    put_settings(comparison, out);
    tt_json_put_agreement(out, comparison->agreement);
    tt_json_open(out, "ttlt_split", '{');
    tt_json_put_number(out, "total_ms", split->total_ms);
    tt_json_put_number(out, "first_token_ms", split->first_token_ms);
    tt_json_put_number(out, "pace_ms", split->pace_ms);
    tt_json_put_number(out, "length_ms", split->length_ms);
    tt_json_put_bool(out, "only_length", split->is_only_length);
    tt_json_close(out, '}');
}

static void set_headline(const tt_comparison *comparison, const tt_side_names *names, tt_verdict_table *table,
                         tt_buf *json) {
    tt_buf text = {0};
    tt_add_conclusion(comparison, names, &text);
    if (json) tt_json_put_text(json, "conclusion", text.ptr);
    tt_add_grounds(comparison, &text);
    tt_verdict_table_set_headline(table, &text);
}

tt_verdict_table tt_render_comparison(const tt_comparison *comparison, const char *base, const char *new,
                                      tt_buf *json) {
    tt_verdict_table table = {comparison->verdict};
    tt_side_names names = tt_name_sides(comparison, base, new);
    if (json) add_json(comparison, json);
    if (comparison->verdict == TT_INCOMPARABLE) {
        refuse(comparison, &names, &table);
    } else {
        set_headline(comparison, &names, &table, json);
        tt_verdict_table_add_row(
            &table,
            (const char *[TT_VERDICT_COLUMNS]){"metric", "base", "new", "change", "95% interval", "verdict"},
            TT_PASS, false);
        for (size_t i = 0; i < comparison->row_count; i++) add_row(&comparison->rows[i], &table);
        add_notes(comparison, &table);
    }
    if (json) tt_verdict_table_json(&table, json);
    return table;
}
