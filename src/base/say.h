/* Short forms of the formatters, for files that are mostly sentences. Each is the argument of a "%s". */
#pragma once

#include "base/units.h"

#define COUNT(value) tt_format_count((int64_t)(value)).text
#define NUMBER(value) tt_format_number(value).text
#define MS(value) tt_format_ms(value).text
#define SIZE(value) tt_format_size(value).text
