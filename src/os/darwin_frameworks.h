/* Apple's frameworks are loaded as they are needed, so that none is needed to build or to start. */
#pragma once

#include <stdbool.h>

/* A symbol of a framework such as "IOKit", or NULL. */
void *tt_framework_symbol(const char *framework, const char *symbol);
/* 1 or 0; NAN before macOS 12. */
double tt_low_power_mode(void);
/* The memory that Metal would have the GPU use at most, or NAN. */
double tt_metal_working_set_bytes(void);
