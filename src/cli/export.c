#include "cli/commands.h"

#include "cli/output_file.h"
#include "cli/run_files.h"
#include "record/parts_reader.h"

typedef struct {
    const char *format, *output;
    tt_selection selection;
    bool force;
} settings;

static void convert(const tt_words *operands, const settings *chosen, tt_error *err) {
    if (!chosen->format && tt_span_ends(tt_span_of(chosen->output), ".json")) {
        tt_fail(err, "add --format vllm or --format trace", "two formats are JSON, so %s could be either",
                chosen->output);
        return;
    }
    const tt_export_format *format = tt_find_format(chosen->format ? chosen->format : "csv", err);
    tt_run run = tt_run_blank();
    tt_run_files files = {0};
    if (format && tt_find_one_run(&files, operands, &chosen->selection, err) &&
        (!chosen->output || tt_may_write_beside(&files, chosen->output, chosen->force, err)) &&
        tt_parts_load(files.runs, &run, err) && tt_keep_only_group(&run, chosen->selection.group, err) &&
        tt_format_fits(format, &run, operands->items[0], err))
        tt_write_output(&run, format->write, chosen->output, chosen->force, err);
    tt_run_free(&run);
    tt_run_files_free(&files);
}

static tt_exit export_file(int argc, char **argv, tt_error *err) {
    settings chosen = {0};
    tt_words operands = {0};
    if (tt_options_parse(&tt_command_export, argc, argv, &chosen, &operands, err))
        convert(&operands, &chosen, err);
    tt_options_free(&tt_command_export, &chosen, &operands);
    return TT_EXIT_OK;
}

static const tt_option options[] = {
    {"format", 'f', TT_OPT_TEXT, offsetof(settings, format), "NAME",
     "csv (the default), jsonl, chunks, vllm or trace"},
    {"output", 'o', TT_OPT_TEXT, offsetof(settings, output), "FILE", "the file to write (standard output)"},
    {"force", 0, TT_OPT_FLAG, offsetof(settings, force), NULL, "overwrite it"},
    TT_SELECTION_OPTIONS(offsetof(settings, selection), "write only this group (all)"),
    {0},
};

const tt_command tt_command_export = {
    .name = "export",
    .operands = "RUN",
    .summary = "Write a run as CSV, as vLLM's JSON, or as a trace for Perfetto.",
    .examples = "  tokentail export run.jsonl -o requests.csv\n"
                "  tokentail export run.jsonl --format trace -o trace.json\n",
    .details = "csv and jsonl have a row for each request, and chunks one for each chunk. vllm\n"
               "is the result of vllm bench serve --save-detailed.\n" TT_ONE_RUN_HELP,
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = export_file,
};
