/* The energy of the CPU's packages, from RAPL. Since Linux 5.10 only root may read it by default. */
#pragma once

#include "base/buf.h"

enum { TT_MAX_RAPL_ZONES = 16 };

/* Start from {0}. */
typedef struct {
    bool searched;
    struct tt_rapl_package {
        int zone;
        double range_uj, last_uj;
    } packages[TT_MAX_RAPL_ZONES];
    size_t count;
    double total_uj;
} tt_rapl;

/* Since the first reading. NAN unless every package can be read. A count wraps in minutes, so ask oftener. */
double tt_rapl_joules(tt_rapl *rapl, tt_buf *scratch);
