/* Turns a reply that is no answer into a failure of the right kind, in the server's own words. */
#pragma once

#include "record/request.h"

/* A status other than 2xx. `advice` is what the head adds, such as when to try again. */
void tt_fail_by_status(tt_request *request, tt_span body, const char *advice);
/* An error inside a stream: JSON of any server's shape, or plain text. */
void tt_fail_in_stream(tt_request *request, tt_span error);
/* A 2xx body that held no event. */
void tt_fail_as_no_stream(tt_request *request, tt_span body);
/* Whether an "error" member holds one: servers also send null, false, "" and {}. */
bool tt_is_error(tt_json error);
