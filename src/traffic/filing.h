/* Turns an observed call into what a run holds of it. No I/O. */
#pragma once

#include "net/url.h"
#include "record/run.h"
#include "traffic/metrics.h"
#include "workload/lineage.h"
#include "workload/overlap.h"

typedef struct {
    tt_url url;
    tt_server facts;
} tt_observed_server;

/* A server of which nothing is known but where it is. */
tt_observed_server tt_observed_server_at(const tt_url *url);
tt_source tt_source_for_server(const tt_observed_server *server);
/* A protocol is filed under the server of its first call. */
tt_protocol tt_observed_protocol(tt_protocol_kind kind, const tt_observed_server *server, const char *model,
                                 const tt_observed_call *call);
/* Notes how much of the prompt was seen before, and frees the body. The call must have its id. */
void tt_hash_prompt(tt_overlap *overlap, tt_lineage *lineage, tt_observed_call *call, bool among_replicas);
