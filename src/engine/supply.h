/* Makes a job's attachments ahead of their visits, on threads of its own, so that encoding an image delays no
 * send and no stamp. */
#pragma once

#include "engine/job.h"
#include "workload/media.h"

typedef struct tt_supply tt_supply;

bool tt_job_needs_supply(const tt_job *job);
/* Returns once it has a head start, or with NULL on failure. */
tt_supply *tt_supply_start(const tt_job *job, size_t thread_count, tt_error *err);
/* Takes NULL. Give everything back first. */
void tt_supply_stop(tt_supply *self);

/* Those of the job's visit `index`, or NULL while they are not made. It never waits. */
tt_attachments *tt_supply_take(tt_supply *self, int64_t index);
/* Call it once the request is out: a thread that wakes may take this one's core. */
void tt_supply_restock(tt_supply *self);
/* The memory is used again, since freeing megabytes takes time too. */
void tt_supply_give_back(tt_supply *self, tt_attachments *attachments);
