#pragma once

#include "cli/options.h"

/* In the order of the help. */
// clang-format off
#define TT_COMMANDS(X) \
    X(run) X(show) X(why) X(check) X(compare) X(report) X(history) X(floor) X(sweep) X(predict) X(tune) X(top) X(proxy) \
    X(merge) X(import) X(export) X(translate) X(scenario) X(sim) X(watch) X(manual) X(completion)
// clang-format on

#define X(name) extern const tt_command tt_command_##name;
TT_COMMANDS(X)
#undef X

/* Ends in NULL. */
extern const tt_command *const tt_commands[];
