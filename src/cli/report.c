#include "cli/commands.h"

#include "cli/budget_argument.h"
#include "cli/page_file.h"
#include "cli/price_arguments.h"
#include "cli/sides.h"
#include "page/page.h"

typedef struct {
    const char *output, *budget, *tolerance;
    tt_words changed;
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

static bool check_files(const tt_words *operands, const settings *chosen, tt_run_files *files,
                        tt_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < operands->count; i++) ok = tt_run_files_add(files, operands->items[i], err);
    if (ok && files->count > TT_MAX_PAGE_RUNS)
        ok = tt_fail(err, "name fewer; tokentail history follows many runs",
                     "a page holds at most %d runs, and these are %zu", TT_MAX_PAGE_RUNS, files->count);
    for (size_t i = 0; ok && i < files->count; i++)
        ok = tt_may_write_page(files->paths[i], chosen->output, chosen->force, err);
    return ok;
}

/* The page is for sharing, so it names folders only where they tell two runs apart. */
static const char *name_of(const tt_run_files *files, size_t index) {
    const char *path = files->paths[index], *name = tt_name_apart(path, path);
    for (size_t i = 0; i < files->count; i++) name = TT_MIN(name, tt_name_apart(path, files->paths[i]));
    return name;
}

static bool write_page(const tt_side_files *side, tt_page_options options, const settings *chosen,
                       tt_error *err) {
    tt_page_run runs[TT_MAX_PAGE_RUNS];
    size_t count = TT_MIN(side->count, TT_MAX_PAGE_RUNS);
    for (size_t i = 0; i < count; i++) {
        if (!tt_apply_prices(&chosen->prices, &side->runs[i], err)) return false;
        runs[i] = (tt_page_run){&side->runs[i], name_of(&side->files, i)};
    }
    tt_buf page = {0};
    tt_render_page(runs, count, options, &page);
    bool ok = tt_write_page(tt_buf_span(&page), chosen->output, chosen->force, err);
    tt_buf_free(&page);
    return ok;
}

static tt_exit report(int argc, char **argv, tt_error *err) {
    settings chosen = {.output = "report.html"};
    tt_words operands = {0};
    tt_side_files side = {0};
    tt_budget budget;
    tt_compare_rules rules;
    bool ok = tt_options_parse(&tt_command_report, argc, argv, &chosen, &operands, err);
    ok = ok && choose_rules(&chosen, &rules, err) &&
         (!chosen.budget || tt_load_budget(chosen.budget, &budget, err)) &&
         check_files(&operands, &chosen, &side.files, err) && tt_side_load(&side, NULL, 0, err) &&
         write_page(&side, (tt_page_options){chosen.budget ? &budget : NULL, &rules}, &chosen, err);
    tt_side_free(&side);
    tt_options_free(&tt_command_report, &chosen, &operands);
    return ok ? TT_EXIT_OK : TT_EXIT_INPUT;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"output", 'o', TT_OPT_TEXT, AT(output), "FILE", "the page (report.html)"},
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "an SLO to check the runs against"},
    {"tolerance", 0, TT_OPT_TEXT, AT(tolerance), "SHARE", "how much worse a later run may be (5%)"},
    {"changed", 0, TT_OPT_WORDS, AT(changed), "WHAT", "allow the two sides to differ in this"},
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
    .details = "Each later run is compared with the first. It exits with 0 whatever the verdict.\n",
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = report,
};
