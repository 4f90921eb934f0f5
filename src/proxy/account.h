/* What each of the proxy's acts saved, and what it cost in further requests. */
#pragma once

#include "proxy/config.h"
#include "traffic/call.h"

/* Appends a line for the calls, and one for each act that is on. */
void tt_give_account(const tt_proxy_config *config, const tt_traffic_counts *counts, int64_t calls,
                     tt_buf *out);
