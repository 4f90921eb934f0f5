/* Each server's Prometheus names, as our counters. */
#pragma once

#include "record/evidence.h"

/* Returns whether the page held any that we know. */
bool tt_read_metrics(tt_span page, tt_sample *sample);
