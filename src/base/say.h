/* Short forms of the formatters, for files that are mostly sentences. Each is the argument of a "%s". */
#pragma once

#include <math.h>

#include "base/units.h"

/* A count may be a mean, or absent. */
static inline tt_short_text tt_format_whole(double value) {
    return fabs(value) < 1e18 ? tt_format_count(llround(value)) : tt_format_number(NAN);
}

#define COUNT(value) tt_format_whole((double)(value)).text
#define NUMBER(value) tt_format_number(value).text
#define MS(value) tt_format_ms(value).text
#define SIZE(value) tt_format_size(value).text
