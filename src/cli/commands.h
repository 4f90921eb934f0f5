#pragma once

#include "cli/options.h"

/* In the order of the help, each under the heading of its job. */
// clang-format off
#define TT_COMMANDS(JOB, X) \
    JOB("Measure") X(run) X(top) X(proxy) \
    JOB("Explain") X(show) X(why) X(report) X(floor) \
    JOB("Check SLOs and changes") X(check) X(compare) X(history) \
    JOB("Plan capacity and tune") X(sweep) X(predict) X(tune) \
    JOB("Convert and combine") X(import) X(export) X(translate) X(merge) \
    JOB("Utilities") X(sim) X(scenario) X(watch) X(manual) X(completion)
// clang-format on
#define TT_NO_HEADING(title)

#define X(name) extern const tt_command tt_command_##name;
TT_COMMANDS(TT_NO_HEADING, X)
#undef X

/* Ends in NULL. */
extern const tt_command *const tt_commands[];
