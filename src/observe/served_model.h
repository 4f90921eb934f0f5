/* Gives a run what it needs to know its floor. */
#pragma once

#include "record/run.h"

/* Reads the model's headers, and finds the bandwidth of the memory that holds it. Measuring that loads
 * every core for a moment, so call it after the run. What cannot be told stays unknown. */
void tt_size_up_served_model(const char *path_or_name, bool named_by_user, const tt_watched *watched,
                             tt_server *server);
