#include "os/linux_cgroups.h"

#include <math.h>
#include <stdio.h>

#include "os/linux_files.h"

/* Version 1 writes "no limit" as a number near 2^63. */
static const double NO_MEMORY_LIMIT_BYTES = 1e18;

static double quota_cores(const char *folder, tt_buf *scratch) {
    double quota_and_period[2];
    tt_read_columns(tt_read_system_file(scratch, "%s/cpu.max", folder), quota_and_period, 2);
    if (!isnan(quota_and_period[1])) return quota_and_period[0] / quota_and_period[1];
    double quota_us = tt_number_in(tt_read_system_file(scratch, "%s/cpu.cfs_quota_us", folder));
    return quota_us > 0
               ? quota_us / tt_number_in(tt_read_system_file(scratch, "%s/cpu.cfs_period_us", folder))
               : NAN;
}

double tt_cgroup_memory_bytes(const char *folder, tt_buf *scratch) {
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

void tt_each_cgroup(int pid, const char *controller, tt_cgroup_visitor *visit, void *context,
                    tt_buf *scratch) {
    char folder[TT_MAX_CGROUP_PATH];
    find_folder(tt_read_system_file(scratch, "/proc/%d/cgroup", pid), controller, folder, sizeof folder);
    /* A group outside our namespace: the mount's root is then ours, and not above it. */
    if (strstr(folder, "/../")) return;
    for (; tt_span_starts(tt_span_of(folder), "/sys/fs/cgroup"); *strrchr(folder, '/') = '\0')
        visit(context, folder, scratch);
}

static void tighten(tt_cgroup_limit *found, const char *folder, double limit) {
    if (isnan(limit) || limit >= found->limit) return;
    found->limit = limit;
    tt_span_copy(found->folder, sizeof found->folder, tt_span_of(folder));
}

static void visit_cpu(void *found, const char *folder, tt_buf *scratch) {
    tighten(found, folder, quota_cores(folder, scratch));
}

static void visit_memory(void *found, const char *folder, tt_buf *scratch) {
    tighten(found, folder, tt_cgroup_memory_bytes(folder, scratch));
}

void tt_cgroups_find(tt_cgroups *groups, int pid, tt_buf *scratch) {
    *groups = (tt_cgroups){{.limit = NAN}, {.limit = NAN}};
    tt_each_cgroup(pid, "cpu", visit_cpu, &groups->cpu_cores, scratch);
    tt_each_cgroup(pid, "memory", visit_memory, &groups->memory_bytes, scratch);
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
