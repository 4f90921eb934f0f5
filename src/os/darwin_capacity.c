#include "os/capacity.h"

#include <sys/mman.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

/* Values are 32 or 64 bits wide, and every Mac is little-endian. */
static int64_t read_number(const char *name) {
    int64_t value = 0;
    size_t len = sizeof value;
    return sysctlbyname(name, &value, &len, NULL, 0) == 0 && value > 0 ? value : TT_UNKNOWN;
}

tt_capacity tt_capacity_now(void) {
    /* Apple silicon does not report its system cache, which grows with the cores: 8 MiB to 96. */
    const int64_t cache_bytes_per_core = 6 << 20;
    int64_t cores = TT_MAX(1, sysconf(_SC_NPROCESSORS_ONLN));
    int64_t memory_bytes = read_number("hw.memsize"), l3_bytes = read_number("hw.l3cachesize");
    int64_t free_percent = read_number("kern.memorystatus_level");
    return (tt_capacity){
        .cores = cores,
        .cache_bytes = l3_bytes > 0 ? l3_bytes : cores * cache_bytes_per_core,
        .memory_bytes = memory_bytes,
        .free_bytes = memory_bytes > 0 && free_percent > 0 ? memory_bytes / 100 * free_percent : TT_UNKNOWN,
    };
}

/* macOS cannot pin a thread. */
void tt_pin_to_usable_core(int64_t index) {
    (void)index;
}

void *tt_map_pages(size_t bytes) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void tt_unmap_pages(void *pages, size_t bytes) {
    munmap(pages, bytes);
}
