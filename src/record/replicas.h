/* The replicas that replies name. */
#pragma once

#include "record/run.h"

/* A header with more values than this names requests, and not replicas. */
enum { TT_MAX_NAMED_REPLICAS = 512 };

/* The id of the server's replica of that name, which is added if it is new. Past the limit it is the
 * server's own. */
int64_t tt_replica_named(tt_run *run, int64_t server, const char *name);
