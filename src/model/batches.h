/* Which requests shared a batch. Behind a balancer, streams that get their tokens together are on one
 * replica, and streams that overlap and do not are on two. */
#pragma once

#include "record/request.h"

enum { TT_MAX_INFERRED_REPLICAS = 32 };

/* The requests have chunks, and are in the order of their first. Gives each a replica from 0, and returns how
 * many there are; or returns 0 where their steps do not show several. `known` is how many have a page of
 * metrics. */
size_t tt_tell_replicas_apart(const tt_request *const *requests, size_t count, size_t known,
                              size_t *replicas);
