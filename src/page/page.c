#include "page/page.h"

#include "page/parts.h"
#include "page/web_files.h"
#include "render/curve.h"
#include "render/labels.h"
#include "render/ranking.h"
#include "render/summary_load.h"
#include "render/verdicts.h"
#include "render/why.h"

enum { MAX_GROUPS = 72 };

typedef struct {
    const tt_page_run *runs;
    tt_diagnosis *diagnoses[TT_MAX_PAGE_RUNS];
    size_t count;
    tt_page_options options;
    tt_room room;
} report;

static size_t groups_shown(const report *page, size_t run) {
    return page->options.group ? 1 : TT_MIN(page->runs[run].run->protocol_count, MAX_GROUPS / page->count);
}

/* Of a group that is shown: the requests that are held, which may be an excerpt. */
static const tt_summary *held_summary(const report *page, size_t run, size_t shown) {
    return &tt_leading_summary(page->diagnoses[run])[shown];
}

static const tt_summary *whole_summary(const report *page, size_t run, size_t shown) {
    const tt_long_run *recorded = page->runs[run].recorded;
    const tt_summary *held = held_summary(page, run, shown);
    return recorded && recorded->whole.is_folded
               ? &recorded->whole.summaries[held - page->diagnoses[run]->summaries]
               : held;
}

static tt_room room_for_each(size_t groups) {
    groups = TT_MAX(groups, 1);
    return (tt_room){.rows = 3000 / groups,
                     .ticks = 200000 / groups,
                     .stalls = 3000 / groups,
                     .samples = 1500 / groups,
                     .bins = TT_MIN(160, 2000 / groups),
                     .points = 2000 / groups,
                     .failures = TT_MAX(200 / groups, 5),
                     .replayed_chunks = TT_MIN(4000, 8000 / groups)};
}

/* Several targets that took turns. */
static bool has_rivals(const tt_run *run) {
    return run->protocol_count > 1 && run->protocols->load.rounds > 0 && !tt_run_is_tuning(run) &&
           !tt_run_is_sweep(run);
}

static void put_name(const tt_summary *summary, tt_buf *out) {
    const tt_protocol *protocol = summary->protocol;
    tt_buf parts = {0};
    if (*protocol->probe) tt_add_part(&parts, "experiment %s", protocol->probe);
    if (protocol->candidate.setting)
        tt_add_part(&parts, "%s", tt_name_setting(protocol->candidate.setting).text);
    if (*protocol->step.axis && isnan(protocol->step.value)) tt_add_part(&parts, "pilot");
    if (*protocol->step.axis && !isnan(protocol->step.value))
        tt_add_part(&parts, "%s %g", tt_sweep_label(protocol->step.axis), protocol->step.value);
    tt_json_put_text(out, "part", parts.ptr);
    tt_buf_free(&parts);
    tt_add_target_name(protocol, &parts);
    tt_json_put_text(out, "target", tt_buf_text(&parts));
    tt_buf_free(&parts);
    tt_add_load_name(protocol, &parts);
    tt_json_put_text(out, "load", parts.ptr);
    tt_buf_free(&parts);
}

static void put_words(const tt_summary *summary, tt_buf *out) {
    tt_page_words words;
    tt_page_listen(&words, (const char *[]){"trust", "answers", "floor", "cold", "steady", NULL});
    tt_render_summary(summary, &words.screen);
    tt_page_put_words(&words, "verdict", out);
}

static void put_cells(const tt_verdict_table *table, tt_buf *out) {
    tt_json_open(out, "table", '[');
    for (const tt_verdict_table_row *row = table->rows; row && row < table->rows + table->row_count; row++) {
        tt_json_open(out, NULL, '[');
        for (size_t i = 0; i < TT_VERDICT_COLUMNS && *table->rows->cells[i]; i++)
            tt_json_put_text(out, NULL, row->cells[i]);
        tt_json_close(out, ']');
    }
    tt_json_close(out, ']');
}

static void put_check(const report *page, const tt_summary *summary, tt_buf *out) {
    const tt_budget *budget = page->options.budget;
    if (!budget) return;
    tt_check check = tt_check_budget(budget, summary, page->options.rules->allow_untrusted);
    tt_json_open(out, "check", '{');
    tt_verdict_table table = tt_render_check(&check, budget, out);
    put_cells(&table, out);
    tt_json_close(out, '}');
    tt_verdict_table_free(&table);
}

/* In an excerpt they are the requests of the time around it. */
static tt_requests without_warmups(const tt_requests *all) {
    tt_requests kept = {0};
    for (size_t i = 0; i < all->count; i++)
        if (!all->items[i]->warmup) tt_requests_add(&kept, all->items[i]);
    return kept;
}

static void put_group(const report *page, size_t run, size_t shown, tt_buf *out) {
    const tt_summary *whole = whole_summary(page, run, shown), *summary = held_summary(page, run, shown);
    tt_json_open(out, NULL, '{');
    put_name(whole, out);
    put_words(whole, out);
    tt_json_open(out, "summary", '{');
    tt_render_summary_json(whole, out);
    tt_json_close(out, '}');
    put_check(page, whole, out);
    tt_page_put_course(page->runs[run].recorded, (size_t)(summary - page->diagnoses[run]->summaries),
                       &page->room, out);
    /* The timeline shows the stalls that the causes speak of. */
    tt_summary seen = *summary;
    bool is_rejudged = summary->gaps.smoothness == TT_BURSTY;
    if (is_rejudged) seen.gaps = tt_gaps_for_causes(&summary->measured);
    if (whole != summary) seen.all = without_warmups(&summary->all);
    tt_case run_case = tt_case_of(&seen, page->diagnoses[run]->timelines, NULL, NULL);
    tt_page_put_timeline(&run_case, &page->room, out);
    tt_page_put_evidence(&run_case, &page->room, out);
    tt_page_put_distributions(whole, out);
    tt_page_put_charts(&run_case, &page->room, out);
    tt_case_free(&run_case);
    if (is_rejudged) tt_gaps_free(&seen.gaps);
    if (whole != summary) tt_requests_free(&seen.all);
    tt_page_put_failures(whole, &page->room, out);
    if (page->count > 1 || has_rivals(summary->run)) tt_page_put_intervals(whole, out);
    tt_page_put_replays(summary, &page->room, out);
    tt_page_put_waterfalls(summary, &page->room, out);
    tt_page_put_repeat(whole, out);
    tt_json_close(out, '}');
}

static void put_sweep(const tt_diagnosis *diagnosis, tt_buf *out) {
    tt_curve curve = tt_curve_of(diagnosis->run, diagnosis->summaries);
    tt_page_words words;
    tt_page_listen(&words, (const char *[]){"ITL", "SLO", "basis", "buys", "costs", "knee", "note", "slope",
                                            "timing", "users", NULL});
    tt_render_curve(&curve, diagnosis->run, &words.screen);
    tt_json_open(out, "sweep", '{');
    tt_json_put_text(out, "label", tt_sweep_label(tt_axis_names[curve.axis]));
    tt_render_curve_json(&curve, out);
    tt_page_put_predicted_curve(&curve, out);
    tt_page_put_words(&words, NULL, out);
    tt_json_close(out, '}');
    tt_curve_free(&curve);
}

static void put_tuning(const tt_diagnosis *diagnosis, tt_buf *out) {
    tt_ranking ranking = tt_ranking_of(diagnosis->run, diagnosis->summaries);
    tt_page_words words;
    tt_page_listen(&words, (const char *[]){"ITL", "SLO", "answers", "best", "crashed", "keep", "limits",
                                            "timing", "trade", NULL});
    tt_render_ranking(&ranking, &words.screen);
    tt_json_open(out, "tune", '{');
    tt_render_ranking_json(&ranking, out);
    tt_json_put_text(out, "unit", tt_metric_unit(ranking.aim.goal.metric));
    tt_page_put_words(&words, NULL, out);
    tt_json_close(out, '}');
    tt_ranking_free(&ranking);
}

static void put_latencies(tt_buf *out) {
    tt_json_open(out, "latencies", '[');
    for (const tt_metric_row *row = tt_metric_table; row <= &tt_metric_table[TT_PUBLISH]; row++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "name", row->name);
        tt_json_put_text(out, "key", row->key);
        tt_json_put_text(out, "label", row->label);
        tt_json_put_text(out, "short_form", row->short_form);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

static void put_run(const report *page, size_t index, tt_buf *out) {
    const tt_diagnosis *diagnosis = page->diagnoses[index];
    const tt_run *run = diagnosis->run;
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "name", page->runs[index].name);
    tt_json_put_count(out, "started_unix_us", run->header.started_unix_us);
    tt_json_put_count(out, "group_count", page->options.group ? 1 : (int64_t)run->protocol_count);
    tt_page_put_episodes(page->runs[index].recorded, out);
    if (run->protocol_count) {
        tt_page_words words;
        tt_page_listen(&words, NULL);
        tt_render_why(diagnosis, &words.screen);
        tt_page_put_words(&words, "explanation", out);
        tt_json_open(out, "why", '{');
        tt_render_why_json(diagnosis, out);
        tt_json_close(out, '}');
    }
    if (!page->options.group && tt_run_is_sweep(run)) put_sweep(diagnosis, out);
    if (!page->options.group && tt_run_is_tuning(run)) put_tuning(diagnosis, out);
    tt_json_open(out, "groups", '[');
    for (size_t i = 0; i < groups_shown(page, index); i++) put_group(page, index, i, out);
    tt_json_close(out, ']');
    tt_json_close(out, '}');
}

typedef struct {
    size_t run, group;
} place;

static tt_side put_side(const report *page, const char *key, place at, tt_buf *out) {
    tt_json_open(out, key, '[');
    tt_json_put_count(out, NULL, (int64_t)at.run);
    tt_json_put_count(out, NULL, (int64_t)at.group);
    tt_json_close(out, ']');
    return (tt_side){whole_summary(page, at.run, at.group), 1};
}

static void put_comparison(const report *page, place base, place new, tt_buf *out) {
    tt_json_open(out, NULL, '{');
    tt_side before = put_side(page, "base", base, out), after = put_side(page, "new", new, out);
    tt_comparison comparison = tt_compare(before, after, *page->options.rules);
    tt_verdict_table table =
        tt_render_comparison(&comparison, page->runs[base.run].name, page->runs[new.run].name, out);
    put_cells(&table, out);
    tt_json_close(out, '}');
    tt_verdict_table_free(&table);
}

/* Each later run against the first, group by group; and in a contest, each later target against the first. */
static void put_comparisons(const report *page, tt_buf *out) {
    tt_json_open(out, "comparisons", '[');
    for (size_t run = 0; run < page->count; run++) {
        const tt_run *own = page->runs[run].run;
        bool pairs_up =
            run && (page->options.group || own->protocol_count == page->runs->run->protocol_count);
        for (size_t group = 0; group < groups_shown(page, run); group++) {
            if (pairs_up) put_comparison(page, (place){0, group}, (place){run, group}, out);
            if (!pairs_up && group && has_rivals(own))
                put_comparison(page, (place){run, 0}, (place){run, group}, out);
        }
    }
    tt_json_close(out, ']');
}

static void put_data(report *page, tt_buf *out) {
    size_t groups = 0;
    for (size_t i = 0; i < page->count; i++) {
        tt_predict_gains(page->diagnoses[i] = tt_diagnose_group(page->runs[i].run, page->options.group,
                                                                page->options.budget, NULL));
        groups += groups_shown(page, i);
    }
    page->room = room_for_each(groups);
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "tokentail", TT_VERSION);
    tt_json_put_count(out, "reload_s", page->options.reload_s);
    put_latencies(out);
    tt_json_open(out, "samples_to_bound", '{');
    tt_json_put_count(out, "p90", (int64_t)tt_samples_to_bound(0.9));
    tt_json_put_count(out, "p95", (int64_t)tt_samples_to_bound(0.95));
    tt_json_put_count(out, "p99", (int64_t)tt_samples_to_bound(0.99));
    tt_json_close(out, '}');
    tt_json_open(out, "runs", '[');
    for (size_t i = 0; i < page->count; i++) put_run(page, i, out);
    tt_json_close(out, ']');
    put_comparisons(page, out);
    tt_json_close(out, '}');
    for (size_t i = 0; i < page->count; i++) tt_diagnosis_free(page->diagnoses[i]);
}

/* JSON has a '<' only within strings. With none left, no text can end the element or open a comment. */
static void add_script_safe(tt_buf *out, tt_span json) {
    for (size_t i = 0; i < json.len; i++) {
        if (json.ptr[i] == '<') {
            tt_buf_puts(out, "\\u003c");
        } else {
            tt_buf_putc(out, json.ptr[i]);
        }
    }
}

/* Copies the template up to the mark, and returns what follows it. */
static const char *copy_until(const char *template, const char *mark, tt_buf *out) {
    const char *at = strstr(template, mark);
    tt_buf_add(out, (tt_span){template, (size_t)(at - template)});
    return at + strlen(mark);
}

void tt_render_page(const tt_page_run *runs, size_t count, tt_page_options options, tt_buf *out) {
    static const tt_compare_rules usual_rules = {TT_USUAL_TOLERANCE};
    report page = {runs, .count = TT_MIN(count, TT_MAX_PAGE_RUNS), .options = options};
    if (!options.rules) page.options.rules = &usual_rules;
    tt_buf data = {0};
    put_data(&page, &data);
    const char *rest = copy_until((const char *)tt_web_html, "<!-- style -->", out);
    tt_buf_printf(out, "<style>\n%s</style>", (const char *)tt_web_style);
    rest = copy_until(rest, "<!-- scripts -->", out);
    tt_buf_puts(out, "<script id=\"data\" type=\"application/json\">");
    add_script_safe(out, tt_buf_span(&data));
    tt_buf_printf(out, "</script>\n<script type=\"module\">\n%s</script>%s", (const char *)tt_web_script,
                  rest);
    tt_buf_free(&data);
}
