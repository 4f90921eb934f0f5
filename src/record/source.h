/* Whatever counters and requests belong to: a server, or a part of one. */
#pragma once

#include "record/evidence.h"
#include "record/fields.h"

typedef enum {
    TT_SOURCE_SERVER,
    TT_SOURCE_GATEWAY, /* stands where a server would, and passes requests on */
    TT_SOURCE_REPLICA, /* has a batch of its own: one engine, rank, model or page of metrics */
    TT_SOURCE_HOST,    /* the server's processes and their machine */
    TT_SOURCE_GPU,
} tt_source_role;

typedef struct tt_source {
    int64_t id;
    tt_source_role role;
    int64_t part_of; /* the server or gateway, for the other roles */
    char name[200];
    char model[160]; /* of a replica that serves one */
    /* Words with spaces between, by which sources that speak of one thing find each other. */
    char addresses[200];    /* of the model server that it is or describes: each HOST:PORT, or a pod's name */
    char machines[200];     /* the names and addresses of the machine that it is on */
    char *settings;         /* JSON: what it says of its own configuration */
    double clock_offset_us; /* by which the stamps of its samples are ahead of the run's clock; or NAN */

    double clock_error_us;              /* the most by which that can be off; or NAN */
    bool is_named_by_replies;           /* in the header that the user named */
    bool is_inferred;                   /* no file holds it: its requests were told apart by their steps */
    tt_series series[TT_COUNTER_COUNT]; /* on the run's clock */
    tt_watched watched;
    struct tt_source *first_part, *next_part;
} tt_source;

extern const tt_field tt_source_fields[], tt_watched_fields[];

tt_source tt_source_blank(tt_source_role role, int64_t part_of, tt_span name);
/* With the samples since then, and no parts. */
tt_source tt_source_copy(const tt_source *source, int64_t since_us);
void tt_source_free(tt_source *source);
/* The HOST:PORT of a URL; any other name is its own. */
tt_span tt_address_in(const char *name);
const char *tt_source_role_name(tt_source_role role);
