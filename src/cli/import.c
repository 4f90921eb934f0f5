#include "cli/commands.h"

#include <stdio.h>

#include "base/file.h"
#include "capture/import.h"
#include "cli/output_file.h"
#include "cli/print.h"
#include "interop/import.h"

typedef struct {
    const char *output;
    int64_t port;
    bool force, json;
} settings;

/* results/llama.json gives llama.run.jsonl, in this folder. */
static const char *name_after(const char *input, tt_buf *out) {
    tt_span name = TT_SPAN("");
    for (tt_span rest = tt_uncompressed_name(input); rest.len;) name = tt_span_cut(&rest, '/');
    static const char *const endings[] = {".json", ".jsonl", ".pcap", ".pcapng"};
    for (size_t i = 0; i < TT_COUNT(endings); i++)
        if (tt_span_ends(name, endings[i])) name.len -= strlen(endings[i]);
    if (!name.len || tt_span_starts(name, ".") || tt_span_starts(name, "-")) name = TT_SPAN("imported");
    tt_buf_printf(out, "%.*s.run.jsonl", TT_SPAN_ARGS(name));
    return out->ptr;
}

static bool load(tt_import *import, const char *input, const settings *chosen, tt_error *err) {
    tt_buf beside = {0};
    const char *source = tt_import_source(input, &beside, err);
    FILE *file = source ? tt_open_input(source, err) : NULL;
    bool ok = false;
    if (file && tt_file_is_a_capture(file)) {
        ok = tt_import_capture(import, file, (int)chosen->port, err);
    } else if (file) {
        ok = tt_import_read(import, file, source, err) &&
             (!chosen->port ||
              tt_fail(err, "leave it out", "--port chooses among the servers of a packet capture"));
        fclose(file);
    }
    tt_buf_free(&beside);
    return ok;
}

static void convert(const char *input, const settings *chosen, tt_error *err) {
    tt_buf name = {0};
    const char *output = chosen->output ? chosen->output : name_after(input, &name);
    tt_import import = tt_import_blank(input);
    if (tt_may_write_from(input, output, chosen->force, err) && load(&import, input, chosen, err) &&
        tt_write_output(&import.run, tt_write_run, output, chosen->force, err)) {
        for (tt_span rest = tt_buf_span(&import.notes); rest.len;) {
            tt_span note = tt_span_cut(&rest, '\n');
            fprintf(stderr, "note: %.*s\n", TT_SPAN_ARGS(note));
        }
        /* What failed in the run is no failure of this command. */
        tt_print_summary(&import.run, NULL, output, chosen->json, 0);
    }
    tt_import_free(&import);
    tt_buf_free(&name);
}

static tt_exit import_file(int argc, char **argv, tt_error *err) {
    settings chosen = {0};
    tt_words operands = {0};
    if (tt_options_parse(&tt_command_import, argc, argv, &chosen, &operands, err))
        convert(operands.items[0], &chosen, err);
    tt_options_free(&tt_command_import, &chosen, &operands);
    return TT_EXIT_OK;
}

static const tt_option options[] = {
    {"output", 'o', TT_OPT_TEXT, offsetof(settings, output), "RUN", "the run file to write (NAME.run.jsonl)"},
    {"port", 0, TT_OPT_COUNT, offsetof(settings, port), "N",
     "from a capture, take only the servers at this port", 1, UINT16_MAX},
    {"force", 0, TT_OPT_FLAG, offsetof(settings, force), NULL, "overwrite it"},
    {"json", 0, TT_OPT_FLAG, offsetof(settings, json), NULL, "print the summary as one JSON object"},
    {0},
};

const tt_command tt_command_import = {
    .name = "import",
    .operands = "FILE",
    .summary = "Make a run file from another benchmark's result, or from packets.",
    .examples = "  tokentail import result.json -o run.jsonl\n"
                "  tokentail import artifacts/llama-chat/profile_export.jsonl\n"
                "  tokentail import capture.pcap\n",
    .details = "It reads pcap and pcapng, and the results of vLLM, SGLang, AIPerf and GuideLLM.\n"
               "A result must hold each request: vllm bench serve needs --save-detailed, and\n"
               "SGLang --output-details. What the tool did not record stays unknown.\n",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .main = import_file,
};
