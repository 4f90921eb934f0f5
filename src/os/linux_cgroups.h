/* The cgroup limits that bind a process, under version 1 or 2. */
#pragma once

#include "record/evidence.h"

enum { TT_MAX_CGROUP_PATH = 512 };

typedef struct {
    char folder[TT_MAX_CGROUP_PATH]; /* of the group with the tightest limit; empty where none has one */
    double limit;
} tt_cgroup_limit;

typedef struct {
    tt_cgroup_limit cpu_cores, memory_bytes;
} tt_cgroups;

void tt_cgroups_find(tt_cgroups *groups, int pid, tt_buf *scratch);
void tt_cgroups_read(const tt_cgroups *groups, bool in_full, tt_buf *scratch, tt_sample *sample);

typedef void tt_cgroup_visitor(void *context, const char *folder, tt_buf *scratch);
/* From the process's group up to the mount's root, which in a container is its own group, whatever
 * path the process shows. */
void tt_each_cgroup(int pid, const char *controller, tt_cgroup_visitor *visit, void *context,
                    tt_buf *scratch);
/* One group's own limit, or NAN. */
double tt_cgroup_memory_bytes(const char *folder, tt_buf *scratch);
