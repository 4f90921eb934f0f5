/* Dates as ISO 8601 writes them. */
#pragma once

#include <stdint.h>

#include "base/span.h"

/* "2023-11-16 18:15:46.68" or "2024-05-10T00:00:00+02:00". With no zone it is UTC. */
bool tt_parse_date(tt_span text, int64_t *unix_us);
