/* A route and a call, in libcurl's words. */
#pragma once

#include "net/client.h"
#include "net/libcurl.h"

void tt_curl_set_route(CURL *easy, const tt_route *route);
/* Returns the header list, which must outlive the call. */
struct curl_slist *tt_curl_set_call(CURL *easy, const tt_route *route, const tt_call *call);
/* Connects to the route's `address`, where it has one. The caller frees the list after the handle. */
struct curl_slist *tt_curl_pin_address(CURL *easy, const tt_route *route);
