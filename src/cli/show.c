#include "cli/commands.h"

#include <stdlib.h>

#include "cli/print.h"
#include "cli/run_files.h"

typedef struct {
    tt_selection selection;
    bool json;
} settings;

static bool may_fold(const tt_run *run) {
    return !tt_run_is_experiment(run);
}

static void print_selected(tt_folded_run *folded, const settings *chosen) {
    const tt_summary *all = tt_summaries_of(folded);
    tt_run view = folded->run;
    tt_summary *selected = tt_alloc(view.protocol_count, sizeof *selected);
    view.protocol_count = 0;
    for (size_t i = 0; i < folded->run.protocol_count; i++)
        if (tt_is_selected(&chosen->selection, &all[i])) selected[view.protocol_count++] = all[i];
    tt_print_summary(&view, selected, NULL, chosen->json, 0);
    free(selected);
}

static void print(const tt_parts *parts, const char *path, const settings *chosen, tt_error *err) {
    tt_folded_run folded;
    bool ok = tt_fold(parts, (tt_fold_rules){.may_fold = may_fold}, &folded, err) &&
              tt_check_group(&folded.run, chosen->selection.group, err);
    if (ok && tt_selects(&chosen->selection)) {
        print_selected(&folded, chosen);
    } else if (ok) {
        tt_print_summary(&folded.run, folded.summaries, path, chosen->json, 0);
    }
    tt_folded_run_free(&folded);
}

static tt_exit show(int argc, char **argv, tt_error *err) {
    settings chosen = {0};
    tt_words operands = {0};
    tt_run_files files = {0};
    if (tt_options_parse(&tt_command_show, argc, argv, &chosen, &operands, err) &&
        tt_find_one_run(&files, &operands, &chosen.selection, err))
        print(files.runs, operands.count == 1 ? operands.items[0] : NULL, &chosen, err);
    tt_run_files_free(&files);
    tt_options_free(&tt_command_show, &chosen, &operands);
    /* What failed in the run is no failure of this command. */
    return TT_EXIT_OK;
}

static const tt_option options[] = {
    {"json", 0, TT_OPT_FLAG, offsetof(settings, json), NULL, "print the summary as one JSON object"},
    TT_SELECTION_OPTIONS(offsetof(settings, selection), "show only this group (all)"),
    {0},
};

const tt_command tt_command_show = {
    .name = "show",
    .operands = "RUN",
    .summary = "Print the summary of a run file.",
    .examples = "  tokentail show run.jsonl\n"
                "  tokentail show run.jsonl --json | jq .ttft_ms.p95\n"
                "  tokentail show calls/ --from 14:05 --to 14:20\n",
    .details = TT_ONE_RUN_HELP,
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = show,
};
