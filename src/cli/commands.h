#pragma once

#include "cli/options.h"

extern const tt_command tt_command_run, tt_command_show, tt_command_why, tt_command_sim, tt_command_sweep,
    tt_command_tune;
extern const tt_command tt_command_floor, tt_command_scenario, tt_command_merge;
extern const tt_command tt_command_check, tt_command_compare, tt_command_history;
extern const tt_command tt_command_import, tt_command_export, tt_command_translate;
extern const tt_command tt_command_import, tt_command_export, tt_command_translate;
extern const tt_command tt_command_proxy;
extern const tt_command tt_command_report;
