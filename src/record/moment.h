/* Moments of a run as people type and read them: in this machine's time zone, which TZ sets. */
#pragma once

#include "record/run.h"

enum { TT_WITH_DATE = 1, TT_WITH_SECONDS = 2, TT_WITH_ZONE = 4 };

/* "14:05", up to "2026-03-02 14:05:30 CET"; or "+90 s" where the run does not say when it began. */
tt_short_text tt_format_moment(const tt_header *header, int64_t at_us, unsigned form);
/* "14:05" or "14:05:30": the first such time from `not_before_unix_us`. Or "2026-03-02", which such a time
 * and then a zone may follow. */
bool tt_parse_moment(tt_span text, int64_t not_before_unix_us, int64_t *unix_us);
