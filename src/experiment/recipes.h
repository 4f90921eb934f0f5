/* Tunings that ship: a server's command, and the values worth a first try. */
#pragma once

#include <stdint.h>

typedef struct {
    const char *name;            /* NULL ends the table */
    const char *launch, *target; /* either may be NULL */
    int port;                    /* the server's usual one */
    const char *vary;            /* or NULL, where only the user knows the values */
    const char *load;            /* under which the lever shows: OPTION=VALUE words, or NULL */
    const char *extra;
    const char *needs; /* what the user must add */
} tt_recipe;

extern const tt_recipe tt_recipes[];
