#include "cli/commands.h"

#include <stdio.h>

#include "cli/measurement_options.h"

static void list_scenarios(void) {
    for (const tt_shipped_scenario *shipped = tt_shipped_scenarios; shipped->name; shipped++) {
        tt_span text = tt_span_skip(tt_span_of(shipped->text), strlen("# ")),
                about = tt_span_cut(&text, '\n');
        printf("%-11s %.*s\n", shipped->name, TT_SPAN_ARGS(about));
    }
}

static tt_exit scenario(int argc, char **argv, tt_error *err) {
    tt_words operands = {0};
    if (tt_options_parse(&tt_command_scenario, argc, argv, NULL, &operands, err)) {
        const tt_shipped_scenario *shipped =
            operands.count ? tt_shipped_scenario_named(operands.items[0]) : NULL;
        if (shipped) fputs(shipped->text, stdout);
        if (!operands.count) list_scenarios();
        if (operands.count && !shipped) tt_refuse_scenario(operands.items[0], err);
    }
    tt_options_free(&tt_command_scenario, NULL, &operands);
    return TT_EXIT_OK;
}

const tt_command tt_command_scenario = {
    .name = "scenario",
    .operands = "[NAME]",
    .summary = "List the ready-made workloads, or print one to edit.",
    .examples = "  tokentail scenario agent > mine.txt\n"
                "  tokentail run vllm --scenario mine.txt -c 8\n",
    .options = (const tt_option[]){{0}},
    .max_operands = 1,
    .main = scenario,
};
