#include "cli/commands.h"

#include "analysis/folded.h"
#include "base/file.h"
#include "cli/print.h"
#include "record/run_file.h"

typedef struct {
    bool json;
} settings;

static bool load(const char *path, tt_run *run, tt_summary **folded, tt_error *err) {
    if (!tt_run_load_or_fold(path, run, folded, err)) return false;
    if (!*folded || !tt_run_is_experiment(run) || !tt_is_regular_file(path)) return true;
    tt_summaries_free(run, *folded);
    *folded = NULL;
    tt_run_free(run);
    return tt_run_load(path, run, err);
}

static tt_exit show(int argc, char **argv, tt_error *err) {
    settings chosen = {0};
    tt_words operands = {0};
    tt_run run = tt_run_blank();
    tt_summary *folded = NULL;
    /* What failed in the run is no failure of this command. */
    if (tt_options_parse(&tt_command_show, argc, argv, &chosen, &operands, err) &&
        load(operands.items[0], &run, &folded, err))
        tt_print_summary(&run, folded, operands.items[0], chosen.json, 0);
    tt_summaries_free(&run, folded);
    tt_run_free(&run);
    tt_options_free(&tt_command_show, &chosen, &operands);
    return TT_EXIT_OK;
}

static const tt_option options[] = {
    {"json", 0, TT_OPT_FLAG, offsetof(settings, json), NULL, "print the summary as one JSON object"},
    {0},
};

const tt_command tt_command_show = {
    .name = "show",
    .operands = "RUN",
    .summary = "Print the summary of a run file.",
    .examples = "  tokentail show run.jsonl\n"
                "  tokentail show run.jsonl --json | jq .ttft_ms.p95\n",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .main = show,
};
