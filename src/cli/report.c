#include "cli/commands.h"

#include <stdlib.h>

#include "cli/budget_argument.h"
#include "cli/page_file.h"
#include "cli/price_arguments.h"
#include "cli/sides.h"
#include "page/page.h"
#include "render/episodes.h"

typedef struct {
    const char *output, *budget, *tolerance;
    tt_words changed;
    tt_selection selection;
    tt_price_arguments prices;
    bool allow_untrusted, force;
} settings;

static bool choose_rules(const settings *chosen, tt_compare_rules *rules, tt_error *err) {
    *rules = (tt_compare_rules){TT_USUAL_TOLERANCE, .allow_untrusted = chosen->allow_untrusted};
    bool ok = tt_parse_tolerance(chosen->tolerance, &rules->tolerance, err);
    for (size_t i = 0; ok && i < chosen->changed.count; i++)
        ok = tt_differences_parse(tt_span_of(chosen->changed.items[i]), &rules->changed, err);
    return ok;
}

static bool find_runs(const tt_words *operands, const settings *chosen, tt_run_files *files, tt_error *err) {
    bool ok = tt_find_runs(files, operands, false, err);
    if (ok && files->run_count > TT_MAX_PAGE_RUNS)
        ok = tt_fail(err, "name fewer; tokentail history follows many runs",
                     "a page holds at most %d runs, and these are %zu", TT_MAX_PAGE_RUNS, files->run_count);
    for (size_t i = 0; ok && i < files->count; i++)
        ok = tt_may_write_page(files->paths[i], chosen->output, chosen->force, err);
    return ok;
}

/* The page is for sharing, so it names folders only where they tell two runs apart. */
static void add_name(const tt_run_files *files, size_t index, tt_buf *out) {
    const tt_parts *parts = &files->runs[index];
    const char *path = parts->items->path, *name = tt_name_apart(path, path);
    for (size_t i = 0; i < files->run_count; i++)
        name = TT_MIN(name, tt_name_apart(path, files->runs[i].items->path));
    tt_buf_puts(out, name);
    if (parts->count > 1) tt_buf_printf(out, " (with %zu more)", parts->count - 1);
}

static bool write_page(const tt_run_files *files, tt_page_options options, const settings *chosen,
                       tt_error *err) {
    size_t count = TT_MIN(files->run_count, TT_MAX_PAGE_RUNS);
    tt_long_run *recorded = tt_alloc(count, sizeof *recorded);
    tt_page_run runs[TT_MAX_PAGE_RUNS];
    tt_buf names[TT_MAX_PAGE_RUNS] = {{0}}, page = {0};
    tt_protocol priced;
    tt_long_rules rules = {options.group,           options.budget,          &priced,
                           chosen->selection.whole, .wants_summaries = true, .word = tt_word_episode_cause};
    bool ok = tt_parse_prices(&chosen->prices, &priced, err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = tt_select_stretch(&chosen->selection, &files->runs[i], err) &&
             tt_long_run_read(&recorded[i], &files->runs[i], rules, err) &&
             tt_check_group(tt_held_run(&recorded[i]), options.group, err);
        add_name(files, i, &names[i]);
        runs[i] = (tt_page_run){tt_held_run(&recorded[i]), names[i].ptr, &recorded[i]};
    }
    if (ok) tt_render_page(runs, count, options, &page);
    for (size_t i = 0; i < count; i++) {
        ok = ok && tt_tape_file_check(&recorded[i].whole.briefs, err);
        tt_long_run_free(&recorded[i]);
        tt_buf_free(&names[i]);
    }
    ok = ok && tt_write_page(tt_buf_span(&page), chosen->output, chosen->force, err);
    tt_buf_free(&page);
    free(recorded);
    return ok;
}

static tt_exit report(int argc, char **argv, tt_error *err) {
    settings chosen = {.output = "report.html"};
    tt_words operands = {0};
    tt_run_files files = {0};
    tt_budget budget;
    tt_compare_rules rules;
    bool ok = tt_options_parse(&tt_command_report, argc, argv, &chosen, &operands, err);
    ok =
        ok && choose_rules(&chosen, &rules, err) &&
        (!chosen.budget || tt_load_budget(chosen.budget, &budget, err)) &&
        find_runs(&operands, &chosen, &files, err) &&
        write_page(&files,
                   (tt_page_options){chosen.budget ? &budget : NULL, &rules, .group = chosen.selection.group},
                   &chosen, err);
    tt_run_files_free(&files);
    tt_options_free(&tt_command_report, &chosen, &operands);
    return ok ? TT_EXIT_OK : TT_EXIT_INPUT;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"output", 'o', TT_OPT_TEXT, AT(output), "FILE", "the page (report.html)"},
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "an SLO to check the runs against"},
    {"tolerance", 0, TT_OPT_TEXT, AT(tolerance), "SHARE", "how much worse a later run may be (5%)"},
    {"changed", 0, TT_OPT_WORDS, AT(changed), "WHAT", "allow the two sides to differ in this"},
    TT_SELECTION_OPTIONS(AT(selection), "draw only this group of each run (all)"),
    TT_WHOLE_OPTION(AT(selection)),
    TT_PRICE_OPTIONS(AT(prices)),
    TT_UNTRUSTED_OPTION(AT(allow_untrusted)),
    {"force", 0, TT_OPT_FLAG, AT(force), NULL, "overwrite a file that is not an earlier report"},
    {0},
};

const tt_command tt_command_report = {
    .name = "report",
    .operands = "RUN...",
    .summary = "Draw runs as one HTML page that opens offline.",
    .examples = "  tokentail report run.jsonl -o report.html\n"
                "  tokentail report run.jsonl --budget chat\n"
                "  tokentail report before.jsonl after.jsonl -o change.html\n",
    .details = "Each later run is compared with the first. It exits with 0 whatever the verdict.\n"
               "The rotated parts of a recording, or their folder, are one run.\n",
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = report,
};
