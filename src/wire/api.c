#include "wire/api.h"

#include <math.h>

const tt_api *const tt_apis[] = {&tt_api_openai, &tt_api_ollama, &tt_api_llamacpp, NULL};

const tt_api *tt_api_named(const char *name) {
    const tt_api *const *api = tt_apis;
    while (*api && !tt_span_is_nocase(tt_span_of(name), (*api)->name)) api++;
    return *api;
}

const tt_api *tt_api_at(tt_span path) {
    for (const tt_api *const *api = tt_apis; *api; api++) {
        tt_span route = tt_span_of((*api)->path);
        /* Gateways put their own prefix where "/v1" stands. */
        if (tt_span_ends(path, route.ptr + (tt_span_starts(route, "/v1/") ? strlen("/v1") : 0))) return *api;
    }
    return NULL;
}

void tt_keep_count(int64_t *count, tt_json value) {
    int64_t found = tt_json_count(value);
    if (found >= 0) *count = found;
}

void tt_keep_duration(int64_t *duration_us, tt_json value, double us_per_unit) {
    double found_us = tt_json_number(value) * us_per_unit;
    if (found_us >= 0 && found_us <= 0x1p53) *duration_us = llround(found_us);
}
