#include "os/capacity.h"

#include <math.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "os/linux_cgroups.h"
#include "os/linux_files.h"

enum { MAX_CACHE_INDEX = 4, KIB = 1024 };

#define CACHE_FILE "/sys/devices/system/cpu/cpu%zu/cache/index%d/"

static int64_t leading_number(tt_span text) {
    double number = tt_number_in(text);
    return number < 0x1p53 ? (int64_t)number : TT_UNKNOWN;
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

/* Each cgroup version has only its own files, so both sets are tried. */
static void apply_memory_limit(void *context, const char *group, tt_buf *scratch) {
    tt_capacity *out = context;
    double limit = tt_cgroup_memory_bytes(group, scratch);
    if (isnan(limit)) return;
    double used = tt_number_in(tt_read_system_file(scratch, "%s/memory.current", group));
    if (isnan(used)) used = tt_number_in(tt_read_system_file(scratch, "%s/memory.usage_in_bytes", group));
    tt_span stat = tt_read_system_file(scratch, "%s/memory.stat", group);
    double idle = fmax(tt_number_in(tt_value_of(stat, "inactive_file")),
                       tt_number_in(tt_value_of(stat, "total_inactive_file")));
    lower(&out->memory_bytes, (int64_t)limit);
    lower(&out->free_bytes, (int64_t)fmax(limit - fmax(used - fmax(idle, 0), 0), 0));
}

static void apply_groups(tt_capacity *out, tt_buf *scratch) {
    tt_cgroups groups;
    tt_cgroups_find(&groups, getpid(), scratch);
    if (isfinite(groups.cpu_cores.limit)) lower(&out->cores, (int64_t)ceil(groups.cpu_cores.limit));
    tt_each_cgroup(getpid(), "memory", apply_memory_limit, out, scratch);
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
