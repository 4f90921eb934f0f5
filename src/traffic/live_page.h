/* The report of the recent calls, drawn no oftener than its cost allows. */
#pragma once

#include "traffic/recent.h"

/* Start from {0}. */
typedef struct {
    tt_buf html;
    int64_t good_until_us;
} tt_live_page;

/* Valid until the next call. `origin_us` is time 0 of the calls' clock. */
tt_span tt_live_page_html(tt_live_page *page, tt_recent *recent, int64_t origin_us);
