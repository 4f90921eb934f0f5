/* What a load sends beside one prompt's text. */
#pragma once

#include "measure/load.h"
#include "record/run.h"

/* Call it once the rest of the workload and its description stand. */
bool tt_plan_media(tt_workload *workload, const tt_load *load, tt_protocol_load *described, tt_error *err);
void tt_plan_media_free(tt_workload *workload);
