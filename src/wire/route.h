/* An API's route within a URL's path. Gateways put their own prefix where its version, such as "/v1", stands.
 */
#pragma once

#include "wire/api.h"

typedef struct {
    const tt_api *api; /* NULL where the path ends in no route */
    tt_span base;      /* what stands before the route; it keeps the version */
    tt_span model;     /* where the route names it, still percent-encoded */
    bool awaited;      /* it is the route that does not stream */
} tt_route_match;

tt_route_match tt_match_route(tt_span path);
/* The version that starts the API's route, or empty. */
tt_span tt_route_version(const tt_api *api);
/* A path's last part if that is a version, with its slash; or empty. */
tt_span tt_last_version(tt_span path);
bool tt_route_names_model(const tt_api *api);
/* Appends the route without its version. `model` is percent-encoded. */
void tt_add_route(tt_buf *out, const tt_api *api, bool awaited, tt_span model);
