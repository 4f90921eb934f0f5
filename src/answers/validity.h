/* Decides whether an answer is valid. It is the recorder's work, and never the measuring thread's. */
#pragma once

#include "record/request.h"

/* Fills the request's validity and its answer's hash from its `unchecked`, and frees that. */
void tt_check_answer(tt_request *request);
