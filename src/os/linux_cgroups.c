#include "os/linux_cgroups.h"

#include <math.h>
#include <stdio.h>

#include "os/linux_files.h"

/* Version 1 writes "no limit" as a number near 2^63. */
static const double NO_MEMORY_LIMIT_BYTES = 1e18;

typedef double limit_reader(const char *folder, tt_buf *scratch);

static double quota_cores(const char *folder, tt_buf *scratch) {
    double quota_and_period[2];
    tt_read_columns(tt_read_system_file(scratch, "%s/cpu.max", folder), quota_and_period, 2);
    if (!isnan(quota_and_period[1])) return quota_and_period[0] / quota_and_period[1];
    double quota_us = tt_number_in(tt_read_system_file(scratch, "%s/cpu.cfs_quota_us", folder));
    return quota_us > 0
               ? quota_us / tt_number_in(tt_read_system_file(scratch, "%s/cpu.cfs_period_us", folder))
               : NAN;
}

static double memory_bytes(const char *folder, tt_buf *scratch) {
    static const char *const files[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    double least = NAN;
    for (size_t i = 0; i < TT_COUNT(files); i++)
        least = fmin(least, tt_number_in(tt_read_system_file(scratch, "%s/%s", folder, files[i])));
    return least < NO_MEMORY_LIMIT_BYTES ? least : NAN;
}

/* A version 1 line for the controller outranks the version 2 line, which names none. */
static void find_folder(tt_span lines, const char *controller, char *folder, size_t size) {
    *folder = '\0';
    while (lines.len) {
        tt_span path = tt_span_cut(&lines, '\n');
        tt_span_cut(&path, ':');
        tt_span controllers = tt_span_cut(&path, ':');
        if (!controllers.len && !*folder) snprintf(folder, size, "/sys/fs/cgroup%.*s", TT_SPAN_ARGS(path));
        while (controllers.len)
            if (tt_span_is(tt_span_cut(&controllers, ','), controller))
                snprintf(folder, size, "/sys/fs/cgroup/%s%.*s", controller, TT_SPAN_ARGS(path));
    }
}

/* Up to the mount's root, which in a container is its own group, whatever path the process shows. */
static tt_cgroup_limit tightest(int pid, const char *controller, limit_reader *read_limit, tt_buf *scratch) {
    tt_cgroup_limit found = {.limit = NAN};
    char folder[sizeof found.folder];
    find_folder(tt_read_system_file(scratch, "/proc/%d/cgroup", pid), controller, folder, sizeof folder);
    for (; tt_span_starts(tt_span_of(folder), "/sys/fs/cgroup"); *strrchr(folder, '/') = '\0') {
        double limit = read_limit(folder, scratch);
        if (isnan(limit) || limit >= found.limit) continue;
        found.limit = limit;
        memcpy(found.folder, folder, sizeof folder);
    }
    return found;
}

void tt_cgroups_find(tt_cgroups *groups, int pid, tt_buf *scratch) {
    groups->cpu_cores = tightest(pid, "cpu", quota_cores, scratch);
    groups->memory_bytes = tightest(pid, "memory", memory_bytes, scratch);
}

void tt_cgroups_read(const tt_cgroups *groups, bool in_full, tt_buf *scratch, tt_sample *sample) {
    double *values = sample->values;
    if (*groups->cpu_cores.folder) {
        tt_span stat = tt_read_system_file(scratch, "%s/cpu.stat", groups->cpu_cores.folder);
        values[TT_THROTTLED_US] = fmax(tt_number_in(tt_value_of(stat, "throttled_usec")),
                                       round(tt_number_in(tt_value_of(stat, "throttled_time")) / 1e3));
        if (in_full) values[TT_QUOTA_CORES] = groups->cpu_cores.limit;
    }
    if (in_full && *groups->memory_bytes.folder) {
        tt_span stat = tt_read_system_file(scratch, "%s/memory.stat", groups->memory_bytes.folder);
        values[TT_REFAULTS] = fmax(tt_number_in(tt_value_of(stat, "total_workingset_refault_file")),
                                   tt_number_in(tt_value_of(stat, "workingset_refault_file")));
        values[TT_MEMORY_LIMIT_BYTES] = groups->memory_bytes.limit;
    }
}
