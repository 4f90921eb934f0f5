/* Where a series of figures moved to a new level and stayed there. */
#pragma once

#include <stddef.h>

/* Sets `ratios[i]` to the new level over the old where one starts at `i`, and to NAN elsewhere. A level holds
 * two values or more, and differs from the one before by over `tolerance` and by far more than neighbours do.
 * The values are finite. */
void tt_find_steps(const double *values, size_t count, double tolerance, double *ratios);
