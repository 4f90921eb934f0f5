/* Reads the trace or the recording that a load names. */
#pragma once

#include "base/notes.h"
#include "measure/load.h"

bool tt_plan_replay(tt_workload *workload, const tt_load *load, tt_error *err);
/* Tells what a replay will send, and how long that takes. */
void tt_note_replay(const tt_workload *workload, const tt_load *load, const tt_notes *notes);
