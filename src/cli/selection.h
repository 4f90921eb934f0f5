/* --from, --to and --group: the part of a run that a command reads. */
#pragma once

#include "analysis/summary.h"
#include "cli/options.h"
#include "record/parts.h"

typedef struct {
    const char *from, *to;
    int64_t group; /* from 1; or 0 for all */
    bool whole;
    const char *option_prefix; /* before "from" and "to" in the options' names; or NULL */
} tt_selection;

// clang-format off
#define TT_SELECTED(at, member) ((at) + offsetof(tt_selection, member))
#define TT_SELECTION_OPTIONS(at, group_help) \
    {"from", 0, TT_OPT_TEXT, TT_SELECTED(at, from), "TIME", "as 14:05, 2026-03-02T14:05, +10m, or -1h from the end"}, \
    {"to", 0, TT_OPT_TEXT, TT_SELECTED(at, to), "TIME", "read only requests that were due before then"}, \
    {"group", 0, TT_OPT_COUNT, TT_SELECTED(at, group), "N", group_help, 1, TT_MAX_PROTOCOLS}
#define TT_WHOLE_OPTION(at) \
    {"whole", 0, TT_OPT_FLAG, TT_SELECTED(at, whole), NULL, "diagnose all of a large run, in memory"}
// clang-format on

static inline bool tt_selects(const tt_selection *selection) {
    return selection->from || selection->to || selection->group;
}

/* Narrows the parts to the stretch, and says on standard error how it took the times. */
bool tt_select_stretch(const tt_selection *selection, tt_parts *parts, tt_error *err);
/* Whether the run has that group, which counts from 1. 0 stands for all. */
bool tt_check_group(const tt_run *run, int64_t group, tt_error *err);
/* Whether a command speaks of that group. Of a stretch, it leaves out those that had no request there. */
bool tt_is_selected(const tt_selection *selection, const tt_summary *summary);
/* Drops the other groups, and their requests. */
bool tt_keep_only_group(tt_run *run, int64_t group, tt_error *err);
