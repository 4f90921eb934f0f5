/* Why a prompt cache missed, in words and as JSON. */
#pragma once

#include "analysis/diagnosis.h"
#include "render/screen.h"

/* "a time or a date changed" */
const char *tt_miss_kind_words(tt_miss_kind kind);
void tt_add_miss_lever(tt_miss_kind kind, const tt_summary *summary, tt_buf *out);
void tt_render_cache_misses(const tt_diagnosis *diagnosis, tt_screen *screen);
/* As the array "cache_misses". */
void tt_put_cache_misses(const tt_diagnosis *diagnosis, tt_buf *out);
