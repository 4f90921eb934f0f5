/* The two distributions that intervals need. */
#pragma once

/* The x at which the beta distribution's cumulative share is `share`. `a` and `b` are above 0. */
double tt_beta_quantile(double share, double a, double b);
/* Student's t for a two-sided 95% interval. `freedom` is above 0, and need not be whole. */
double tt_t95(double freedom);
