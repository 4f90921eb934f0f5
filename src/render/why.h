/* A diagnosis, for a person or for a script. */
#pragma once

#include "analysis/long_run.h"
#include "render/screen.h"

void tt_render_why(const tt_diagnosis *diagnosis, tt_screen *screen);
/* The costliest cause on one line, to end a summary. */
void tt_render_top_cause(const tt_diagnosis *diagnosis, tt_screen *screen);
/* Appends its members to an open object. */
void tt_render_why_json(const tt_diagnosis *diagnosis, tt_buf *out);
/* The same, of a long run whose held run was diagnosed. */
void tt_render_long_why_json(const tt_long_run *run, const tt_diagnosis *diagnosis, tt_buf *out);
/* As one object of "causes". */
void tt_put_finding(const tt_diagnosis *diagnosis, const tt_finding *finding, tt_buf *out);

/* By tt_confidence. */
extern const char *const tt_confidence_names[];

typedef struct {
    const char *key, *words;
} tt_owner_name;

extern const tt_owner_name tt_owner_names[TT_OWNERS];
