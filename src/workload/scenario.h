/* A scenario is a file of options, one "name = value" on each line. docs/workloads.md describes it. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { TT_SCENARIO_FORMAT = 1, TT_MAX_SCENARIO_SETTINGS = 200, TT_MAX_SCENARIO_BYTES = 1 << 20 };

typedef struct {
    size_t line;
    char *name;  /* in small letters, with dashes */
    char *value; /* NULL where the name stands alone */
} tt_scenario_setting;

/* Start from {0}. */
typedef struct {
    tt_scenario_setting *settings;
    size_t count, capacity;
} tt_scenario;

/* Free `out` whatever the result. `name` is for messages. */
bool tt_scenario_parse(const char *name, tt_span bytes, tt_scenario *out, tt_error *err);
void tt_scenario_free(tt_scenario *scenario);

typedef struct {
    const char *name, *text;
} tt_shipped_scenario;

/* Ends in a NULL name. */
extern const tt_shipped_scenario tt_shipped_scenarios[];
/* Or NULL. */
const tt_shipped_scenario *tt_shipped_scenario_named(const char *name);
