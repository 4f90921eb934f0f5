/* One client's connection: reads its requests within the limits, and answers them one after another. */
#pragma once

#include "proxy/state.h"

/* Takes over `fd`, which has been counted among the connections. */
void tt_downstream_open(tt_proxy *proxy, int fd, bool is_one_too_many);
/* For timeouts, heartbeats and pages that are ready. While draining it closes those that are idle. */
void tt_downstreams_check(tt_proxy *proxy, int64_t now_us);
/* Treats every client as gone. They close over the loop's next turns. */
void tt_downstreams_drop(tt_proxy *proxy);
