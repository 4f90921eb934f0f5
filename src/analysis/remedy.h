/* The value for a cause's lever, and what pulling it would do, harm included. */
#pragma once

#include "analysis/causes/cause.h"

#define TT_NO_REMEDY ((tt_remedy){NULL, NAN, NAN, NAN, NAN, NAN, NAN})

/* From the finding's cost, which must be this case's alone. */
tt_remedy tt_remedy_for(const tt_case *run_case, const tt_finding *finding);
/* Where the remedy changes the scheduler, fits the server's model to the run, and replays it both ways. */
void tt_predict_remedy(const tt_summary *summary, const tt_source *source, tt_remedy *remedy);
