/* Who made and timed a protocol's requests. */
#pragma once

#include "record/run.h"

static inline bool tt_protocol_is_proxy(const tt_protocol *protocol) {
    return strcmp(protocol->transport, "proxy") == 0;
}

static inline bool tt_protocol_is_driver(const tt_protocol *protocol) {
    return strcmp(protocol->transport, "driver") == 0;
}

/* Its transport then names the tool that measured it. */
static inline bool tt_protocol_is_imported(const tt_protocol *protocol) {
    return strcmp(protocol->clock, "imported") == 0;
}
