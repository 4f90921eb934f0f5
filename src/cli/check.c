#include "cli/commands.h"

#include <stdio.h>

#include "analysis/folded.h"
#include "analysis/reading.h"
#include "cli/budget_argument.h"
#include "cli/run_files.h"
#include "cli/verdict_output.h"
#include "record/run_file.h"
#include "render/verdicts.h"

typedef struct {
    tt_output_settings output;
    const char *budget;
    tt_selection selection;
    bool allow_untrusted;
} settings;

static bool has_streamed_calls(const tt_run *run) {
    for (size_t i = 0; i < run->protocol_count; i++)
        if (!run->protocols[i].load.awaited) return true;
    return false;
}

/* Real traffic mixes both kinds of call, and a limit on how an answer streams is meant for those that do. */
static tt_budget limits_for(const tt_run *run, const tt_protocol *protocol, const tt_budget *budget) {
    if (!protocol->load.awaited || !tt_protocol_is_observed(protocol) || !has_streamed_calls(run))
        return *budget;
    tt_budget kept = {0};
    for (const tt_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++)
        if (!tt_metric_table[limit->measure.metric].needs_stream && !limit->measure.tokens)
            kept.limits[kept.count++] = *limit;
    return kept;
}

static void judge_group(const tt_summary *summary, const tt_budget *budget, const settings *chosen,
                        tt_verdict_output *tables) {
    tt_budget own = chosen->selection.group ? *budget : limits_for(summary->run, summary->protocol, budget);
    if (own.count < budget->count)
        fprintf(stderr, "group %td is not streamed, so the limits that need a stream leave it out\n",
                summary->protocol - summary->run->protocols + 1);
    if (!own.count) return;
    tt_check result = tt_check_budget(&own, summary, chosen->allow_untrusted);
    tt_verdict_output_add(tables, tt_render_check(&result, &own, tt_verdict_output_next_json(tables)));
}

static bool judge(const tt_parts *parts, const tt_budget *budget, const settings *chosen,
                  tt_verdict_output *tables, tt_error *err) {
    tt_folded_run folded;
    bool ok = tt_fold(parts, (tt_fold_rules){.into = TT_INTO_BRIEFS, .deadlines = tt_deadlines_of(budget)},
                      &folded, err) &&
              tt_check_group(&folded.run, chosen->selection.group, err);
    for (size_t i = 0; ok && i < folded.run.protocol_count; i++)
        if (tt_is_selected(&chosen->selection, &tt_summaries_of(&folded)[i]))
            judge_group(&folded.summaries[i], budget, chosen, tables);
    ok = ok && tt_tape_file_check(&folded.briefs, err) &&
         (tables->count || tt_fail(err, "give a limit on ttlt or errors, or a stretch with streamed calls",
                                   "no limit applies to the requests between --from and --to"));
    tt_folded_run_free(&folded);
    return ok;
}

static tt_exit check(int argc, char **argv, tt_error *err) {
    settings chosen = {0};
    tt_words operands = {0};
    tt_verdict_output tables = {0};
    tt_budget budget;
    tt_run_files files = {0};
    bool ok = tt_options_parse(&tt_command_check, argc, argv, &chosen, &operands, err) &&
              tt_verdict_output_choose_format(&tables, &chosen.output, err) &&
              (chosen.budget || tt_fail(err, "add --budget chat, or limits such as --budget 'ttft.p95<300ms'",
                                        "check needs a budget")) &&
              tt_load_budget(chosen.budget, &budget, err) &&
              tt_find_one_run(&files, &operands, &chosen.selection, err) &&
              judge(files.runs, &budget, &chosen, &tables, err);
    if (ok) tt_verdict_output_print(&tables, "check");
    tt_verdict_output_free(&tables);
    tt_run_files_free(&files);
    tt_options_free(&tt_command_check, &chosen, &operands);
    return ok ? tt_verdict_exit(tables.verdict) : TT_EXIT_INPUT;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "the SLO: presets and limits, or a file of them"},
    TT_SELECTION_OPTIONS(AT(selection), "judge only this group of the file (all)"),
    TT_UNTRUSTED_OPTION(AT(allow_untrusted)),
    TT_OUTPUT_OPTIONS(settings, "text, json, markdown or junit"),
    {0},
};

const tt_command tt_command_check = {
    .name = "check",
    .operands = "RUN",
    .summary = "Check a run against an SLO: pass, fail or undecided.",
    .examples = "  tokentail check run.jsonl --budget chat\n"
                "  tokentail check run.jsonl --budget 'ttft.p95<300ms,itl.p99<80ms,errors<1%'\n"
                "  tokentail check run.jsonl --budget budget.txt --format junit > latency.xml\n",
    .details = "A BUDGET is a list of presets and limits, separated by commas.\n"
               "Presets  chat, completion, review, drafting, local, batch, mlperf-server,\n"
               "         mlperf-interactive\n"
               "Limits   METRIC.STATISTIC<TIME, as in ttft.p95<300ms; or errors<1%, valid>95%,\n"
               "         throughput>500 (output tokens a second), tail_ratio<3, smooth\n"
               "Metrics  ttft (time to first token), first_visible (first text after any\n"
               "         reasoning), itl or gap (inter-token latency), tpot (time per output\n"
               "         token), e2e or ttlt (end-to-end latency), publish (from a user's\n"
               "         request to the first text of an agent's final answer)\n"
               "A STATISTIC is mean, p50, p90, p95, p99 or max.\n"
               "A limit passes when its whole 95% confidence interval is within it. A failed\n"
               "request counts as infinitely slow.\n"
               "It exits with 0 on a pass, 1 on a fail, 4 if undecided.\n" TT_ONE_RUN_HELP,
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = check,
};
