#include "os/capacity.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "os/linux_files.h"

enum { MAX_CACHE_INDEX = 4, KIB = 1024 };

#define CACHE_FILE "/sys/devices/system/cpu/cpu%zu/cache/index%d/"

static int64_t leading_number(tt_span text) {
    size_t len = 0;
    while (len < text.len && tt_is_digit(text.ptr[len])) len++;
    int64_t number;
    return tt_parse_digits(tt_span_head(text, len), &number) ? number : TT_UNKNOWN;
}

static void lower(int64_t *value, int64_t limit) {
    if (limit >= 0 && (*value == TT_UNKNOWN || limit < *value)) *value = limit;
}

/* A shared cache is counted once, under the first core that shares it. */
static int64_t last_level_cache_bytes(const cpu_set_t *usable, tt_buf *scratch) {
    cpu_set_t counted;
    CPU_ZERO(&counted);
    int64_t total_kib = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        for (int index = MAX_CACHE_INDEX; CPU_ISSET(cpu, usable) && index >= 0; index--) {
            int64_t kib = leading_number(tt_read_system_file(scratch, CACHE_FILE "size", cpu, index));
            if (kib <= 0) continue;
            int64_t first =
                leading_number(tt_read_system_file(scratch, CACHE_FILE "shared_cpu_list", cpu, index));
            size_t owner = first < 0 ? cpu : (size_t)first;
            if (!CPU_ISSET(owner, &counted)) total_kib += kib;
            CPU_SET(owner, &counted);
            break;
        }
    }
    return total_kib ? total_kib * KIB : TT_UNKNOWN;
}

static void apply_memory_limit(const char *group, const char *limit_file, const char *usage_file,
                               const char *idle_key, tt_capacity *out, tt_buf *scratch) {
    int64_t limit = leading_number(tt_read_system_file(scratch, "%s/%s", group, limit_file));
    if (limit == TT_UNKNOWN) return;
    int64_t used = leading_number(tt_read_system_file(scratch, "%s/%s", group, usage_file));
    int64_t idle =
        leading_number(tt_value_of(tt_read_system_file(scratch, "%s/memory.stat", group), idle_key));
    lower(&out->memory_bytes, limit);
    lower(&out->free_bytes, TT_MAX(0, limit - TT_MAX(0, used - TT_MAX(0, idle))));
}

static void apply_cpu_quota(int64_t quota_us, int64_t period_us, tt_capacity *out) {
    if (quota_us > 0 && period_us > 0) lower(&out->cores, (quota_us + period_us - 1) / period_us);
}

/* Each cgroup version has only its own files, so both sets are tried. */
static void apply_group(const char *group, tt_capacity *out, tt_buf *scratch) {
    apply_memory_limit(group, "memory.max", "memory.current", "inactive_file", out, scratch);
    apply_memory_limit(group, "memory.high", "memory.current", "inactive_file", out, scratch);
    apply_memory_limit(group, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", out,
                       scratch);
    tt_span quota_and_period = tt_read_system_file(scratch, "%s/cpu.max", group);
    int64_t quota_us = leading_number(tt_span_cut(&quota_and_period, ' '));
    apply_cpu_quota(quota_us, leading_number(quota_and_period), out);
    quota_us = leading_number(tt_read_system_file(scratch, "%s/cpu.cfs_quota_us", group));
    apply_cpu_quota(quota_us, leading_number(tt_read_system_file(scratch, "%s/cpu.cfs_period_us", group)),
                    out);
}

/* Each line is ID:CONTROLLERS:PATH, and a limit on any ancestor binds too. */
static void apply_groups(tt_capacity *out, tt_buf *scratch) {
    tt_buf listing = {0}, group = {0};
    for (tt_span lines = tt_read_system_file(&listing, "/proc/self/cgroup"); lines.len;) {
        tt_span path = tt_span_cut(&lines, '\n');
        tt_span_cut(&path, ':');
        tt_span controllers = tt_span_cut(&path, ':');
        tt_buf_truncate(&group, 0);
        tt_buf_printf(&group, "/sys/fs/cgroup/%.*s", TT_SPAN_ARGS(controllers));
        do {
            tt_span step = tt_span_cut(&path, '/');
            tt_buf_printf(&group, "%.*s/", TT_SPAN_ARGS(step));
            apply_group(group.ptr, out, scratch);
        } while (path.len);
    }
    tt_buf_free(&listing);
    tt_buf_free(&group);
}

tt_capacity tt_capacity_now(void) {
    tt_buf scratch = {0};
    tt_capacity out = {TT_MAX(1, sysconf(_SC_NPROCESSORS_ONLN)), TT_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN};
    cpu_set_t usable;
    if (sched_getaffinity(0, sizeof usable, &usable) == 0) {
        out.cores = CPU_COUNT(&usable);
        out.cache_bytes = last_level_cache_bytes(&usable, &scratch);
    }
    tt_span memory = tt_read_system_file(&scratch, "/proc/meminfo");
    lower(&out.memory_bytes, leading_number(tt_value_of(memory, "MemTotal")) * KIB);
    lower(&out.free_bytes, leading_number(tt_value_of(memory, "MemAvailable")) * KIB);
    apply_groups(&out, &scratch);
    tt_buf_free(&scratch);
    return out;
}

void tt_pin_to_usable_core(int64_t index) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &cores) || index-- > 0) continue;
        CPU_ZERO(&cores);
        CPU_SET(cpu, &cores);
        sched_setaffinity(0, sizeof cores, &cores);
        return;
    }
}

void *tt_map_pages(size_t bytes) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return NULL;
    madvise(pages, bytes, MADV_HUGEPAGE);
    return pages;
}

void tt_unmap_pages(void *pages, size_t bytes) {
    munmap(pages, bytes);
}
