/* One call as one flat JSON object, which a log service takes as it is. */
#pragma once

#include "traffic/call.h"

/* `origin_unix_us` is the wall clock at time 0 of the run's. */
void tt_word_log_line(const tt_observed_call *call, int64_t origin_unix_us, tt_buf *out);
