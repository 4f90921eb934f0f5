#include "record/replicas.h"

int64_t tt_replica_named(tt_run *run, int64_t server, const char *name) {
    const tt_source *whole = tt_run_source(run, server);
    if (!whole) return server;
    size_t count = 0;
    for (const tt_source *part = whole->first_part; part; part = part->next_part) {
        if (!part->is_named_by_replies) continue;
        if (strcmp(part->name, name) == 0) return part->id;
        count++;
    }
    if (count == TT_MAX_NAMED_REPLICAS) return server;
    tt_source replica = tt_source_blank(TT_SOURCE_REPLICA, server, tt_span_of(name));
    replica.is_named_by_replies = true;
    tt_span_copy(replica.addresses, sizeof replica.addresses, tt_address_in(name));
    return tt_run_add_source(run, &replica)->id;
}
