/* Numbers, durations and sizes as people type and read them. */
#pragma once

#include <stdint.h>

#include "base/span.h"

#define TT_US_PER_MS INT64_C(1000)
#define TT_US_PER_S INT64_C(1000000)
#define TT_MAX_DURATION_US (366 * 86400 * TT_US_PER_S)
#define TT_MIB ((size_t)1 << 20)
/* An absent count or time. An absent double is NAN. Neither is ever 0. */
#define TT_UNKNOWN INT64_C(-1)

/* Digits alone: no sign, space or overflow. */
bool tt_parse_digits(tt_span text, int64_t *out);
/* "1500", "1,500" or "1_500". */
bool tt_parse_count(tt_span text, int64_t *out);
/* "250us", "20ms", "1.5s", "2m", "1h", in any case. Only 0 may go without a unit. At most a year. */
bool tt_parse_duration(tt_span text, int64_t *out_us);
/* "4096", "4.5GB" (10^9), "16GiB" (2^30), in any case. */
bool tt_parse_size(tt_span text, int64_t *out_bytes);
/* "12" or "0.5": no sign, exponent or unit. */
bool tt_parse_number(tt_span text, double *out);
/* "5%" or "0.05", from 0 to 1. */
bool tt_parse_share(tt_span text, double *out);

/* Cuts "1-5" or "1..5" in two. Where it is no range, `from` and `to` stay as they are. */
bool tt_split_range(tt_span text, tt_span *from, tt_span *to);

/* Returned by value, so that several fit in one printf: `tt_format_count(n).text`. */
typedef struct {
    char text[40];
} tt_short_text;

tt_short_text tt_format_count(int64_t count); /* "1,180" */
tt_short_text tt_format_number(double value); /* "0.42", "22.8", "1,457"; "-" for NAN */
tt_short_text tt_format_ms(double ms);        /* "108 ms", "1.90 s" */
tt_short_text tt_format_size(double bytes);   /* "145 MB" */
tt_short_text tt_format_money(double amount); /* "0.00123", "4.50", in whatever currency it is */

static inline double tt_ms(int64_t us) {
    return (double)us / (double)TT_US_PER_MS;
}

static inline const char *tt_plural(int64_t count) {
    return count == 1 ? "" : "s";
}
