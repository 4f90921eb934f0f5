/* What a load sends beside one prompt's text. */
#pragma once

#include "base/notes.h"
#include "measure/load.h"
#include "record/run.h"
#include "wire/api.h"

/* Call it once the rest of the workload and its description stand. */
bool tt_plan_media(tt_workload *workload, const tt_load *load, tt_protocol_load *described, tt_error *err);
void tt_plan_media_free(tt_workload *workload);
/* Refuses what the API has no form for. */
bool tt_check_api_takes(const tt_api *api, const tt_workload *workload, const tt_load *load, tt_error *err);
/* Adds what only the API decides. */
void tt_describe_pooling(const tt_api *api, const tt_workload *workload, tt_protocol_load *described);
void tt_note_media_files(const tt_workload *workload, const tt_notes *notes);
