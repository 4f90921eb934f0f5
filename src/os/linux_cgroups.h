/* The cgroup limits that bind a process, under version 1 or 2. */
#pragma once

#include "record/evidence.h"

typedef struct {
    char folder[512]; /* of the group with the tightest limit; empty where none has one */
    double limit;
} tt_cgroup_limit;

typedef struct {
    tt_cgroup_limit cpu_cores, memory_bytes;
} tt_cgroups;

void tt_cgroups_find(tt_cgroups *groups, int pid, tt_buf *scratch);
void tt_cgroups_read(const tt_cgroups *groups, bool in_full, tt_buf *scratch, tt_sample *sample);
