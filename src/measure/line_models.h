/* Which of the settings on a prompt file's lines a measurement follows. */
#pragma once

#include "base/notes.h"
#include "measure/load.h"
#include "wire/api.h"

/* Makes a mix of the models that the lines name, where they differ and the load allows one. */
void tt_plan_line_models(tt_workload *workload, const tt_load *load, size_t target_count);
/* For the lane at `index` of such a mix, or NULL for the lines that name none. Without one, the model that
 * every line names, or NULL. */
const char *tt_line_model(const tt_workload *workload, size_t index);
/* Says what of the lines' settings a target with this API and model is not sent. */
void tt_note_line_settings(const tt_workload *workload, const tt_api *api, const char *model,
                           const tt_notes *notes);
