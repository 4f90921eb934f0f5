/* A tuning's result, for a person or for a script. */
#pragma once

#include "analysis/ranking.h"
#include "render/screen.h"

typedef struct {
    char text[400];
} tt_setting_name;

/* "threads=2 kv=f16", from a protocol's `setting`. */
tt_setting_name tt_name_setting(const char *setting);
void tt_render_ranking(const tt_ranking *ranking, tt_screen *screen);
/* Appends its members to an open object. */
void tt_render_ranking_json(const tt_ranking *ranking, tt_buf *out);
