/* Prices for a run that was recorded without them, as real traffic is. */
#pragma once

#include "base/error.h"
#include "record/run.h"

typedef struct {
    const char *tokens, *gpu;
} tt_price_arguments;

// clang-format off
#define TT_PRICE_OPTIONS(at) \
    {"price", 0, TT_OPT_TEXT, (at) + offsetof(tt_price_arguments, tokens), "IN/OUT/CACHED", "of a million tokens, to price cache misses"}, \
    {"gpu-price", 0, TT_OPT_TEXT, (at) + offsetof(tt_price_arguments, gpu), "PER_HOUR", "or of one GPU"}
// clang-format on

/* Leaves `per_hour` alone where `text` is NULL. */
bool tt_parse_gpu_price(const char *text, double *per_hour, tt_error *err);
/* Those that were given take the place of each protocol's own. */
bool tt_parse_prices(const tt_price_arguments *given, tt_protocol *priced, tt_error *err);
