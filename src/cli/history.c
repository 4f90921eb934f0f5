#include "cli/commands.h"

#include <stdio.h>

#include "analysis/folded.h"
#include "base/json_write.h"
#include "cli/run_files.h"
#include "cli/verdict_output.h"
#include "record/run_file.h"
#include "render/verdicts.h"

typedef struct {
    tt_output_settings output;
    tt_selection selection;
    const char *metrics, *tolerance;
} settings;

static bool choose_measures(const char *names, tt_history *history, tt_error *err) {
    tt_span rest = tt_span_of(names);
    do {
        if (history->measure_count == TT_MAX_TRACKED)
            return tt_fail(err, "name fewer", "--figures takes at most %d", TT_MAX_TRACKED);
        if (!tt_measure_parse(tt_span_cut(&rest, ','), &history->measures[history->measure_count++], err))
            return false;
    } while (rest.len);
    return true;
}

/* One file that cannot be read does not hide all the others. */
static bool read_all(const tt_run_files *files, const tt_selection *selection, tt_history *history,
                     tt_buf *skipped, tt_error *err) {
    for (tt_parts *parts = files->runs; parts < files->runs + files->run_count; parts++) {
        tt_folded_run folded = {0};
        tt_error why = {0};
        bool ok = tt_select_stretch(selection, parts, &why) &&
                  tt_fold(parts, (tt_fold_rules){.into = TT_INTO_BRIEFS}, &folded, &why) &&
                  tt_check_group(&folded.run, selection->group, &why);
        for (size_t i = 0; ok && i < folded.run.protocol_count; i++)
            if (tt_is_selected(selection, &tt_summaries_of(&folded)[i]))
                tt_history_add_group(history, &folded.summaries[i], parts->items->path);
        if (!ok) {
            fprintf(stderr, "left out: %s\n", why.cause);
            tt_json_put_text(skipped, NULL, parts->items->path);
        }
        bool was_read = !ok || tt_tape_file_check(&folded.briefs, err);
        tt_folded_run_free(&folded);
        if (!was_read) return false;
    }
    return history->count || tt_fail(err, "give files that tokentail run wrote", "no run could be read");
}

static tt_exit history(int argc, char **argv, tt_error *err) {
    settings chosen = {.metrics = "ttft.p50,tpot.p50,gap.p99,ttlt.p50"};
    tt_words operands = {0};
    tt_verdict_output tables = {0};
    tt_run_files files = {0};
    tt_history past = {0};
    tt_buf skipped = {0};
    double tolerance = 0;
    bool ok = tt_options_parse(&tt_command_history, argc, argv, &chosen, &operands, err) &&
              tt_verdict_output_choose_format(&tables, &chosen.output, err) &&
              (tables.format != TT_AS_JUNIT ||
               tt_fail(err, "give text, json or markdown", "a history has no verdict for JUnit")) &&
              tt_parse_tolerance(chosen.tolerance, &tolerance, err) &&
              choose_measures(chosen.metrics, &past, err);
    if (ok && tt_find_runs(&files, &operands, true, err) &&
        read_all(&files, &chosen.selection, &past, &skipped, err)) {
        tt_history_finish(&past, tolerance);
        for (size_t i = 0; i < past.count; i++)
            tt_verdict_output_add(
                &tables, tt_render_series(&past, &past.series[i], tt_verdict_output_next_json(&tables)));
        if (tables.format == TT_AS_JSON) {
            printf("{\"series\":[%s],\"left_out\":[%s]}\n", tt_buf_text(&tables.json), tt_buf_text(&skipped));
        } else {
            tt_verdict_output_print(&tables, "history");
        }
    }
    tt_buf_free(&skipped);
    tt_history_free(&past);
    tt_run_files_free(&files);
    tt_verdict_output_free(&tables);
    tt_options_free(&tt_command_history, &chosen, &operands);
    return TT_EXIT_OK;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"figures", 0, TT_OPT_TEXT, AT(metrics), "NAMES", "up to four (ttft.p50,tpot.p50,gap.p99,ttlt.p50)"},
    {"tolerance", 0, TT_OPT_TEXT, AT(tolerance), "SHARE", "the smallest change to mark (5%)"},
    TT_SELECTION_OPTIONS(AT(selection), "follow only this group of each run (all)"),
    TT_OUTPUT_OPTIONS(settings, "text, json or markdown"),
    {0},
};

const tt_command tt_command_history = {
    .name = "history",
    .operands = "FOLDER|RUN...",
    .summary = "List runs over time, and mark where a figure changed.",
    .examples = "  tokentail history nightly/\n"
                "  tokentail history nightly/ --figures ttft.p95,throughput\n",
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = history,
};
