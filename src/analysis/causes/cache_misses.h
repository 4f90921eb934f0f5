/* The text that was computed again, by why, with what it cost. Answers that came whole count too. */
#pragma once

#include "analysis/causes/cause.h"
#include "analysis/prefix_break.h"

typedef struct {
    size_t requests;
    double tokens, ms, money;    /* the last two are NAN where they are not known for all of the requests */
    const tt_request *example;   /* the one that lost most */
    const tt_protocol *protocol; /* of that one */
    double example_tokens;
    double hit_age_ms, hit_distance_bytes; /* the most that hits beside it outlived */
} tt_cache_miss;

/* Start from {0}. */
typedef struct {
    tt_cache_miss kinds[TT_MISS_KINDS];
    size_t requests;
    double prompt_tokens;
} tt_cache_misses;

void tt_add_cache_misses(tt_cache_misses *misses, const tt_case *run_case);
/* That with the most tokens. */
tt_miss_kind tt_main_miss_kind(const tt_cache_misses *misses);
/* Those worth telling, with the most tokens first. Returns their count. */
size_t tt_list_miss_kinds(const tt_cache_misses *misses, tt_miss_kind out[TT_MISS_KINDS]);
