#include "observe/bandwidth_reader.h"

#include "base/memory.h"

/* Unsanitised, or a checked build would measure its checks. */
#define DEFINE_READER(name, vector_bytes, ...)                                                               \
    __attribute__((no_sanitize("address", "undefined"), __VA_ARGS__)) static uint64_t name(                  \
        const char *from, size_t len, size_t streams) {                                                      \
        typedef uint64_t vector __attribute__((vector_size(vector_bytes), may_alias));                       \
        size_t stride = len / streams;                                                                       \
        vector even = {0}, odd = {0};                                                                        \
        for (const char *end = from + stride; from < end; from += TT_READ_STEP_BYTES) {                      \
            for (size_t stream = 0; stream < streams; stream++) {                                            \
                const vector *step = (const vector *)(from + stream * stride);                               \
                _Pragma("GCC unroll 8") for (size_t i = 0; i < TT_READ_STEP_BYTES / sizeof(vector);          \
                                             i += 2) {                                                       \
                    even ^= step[i];                                                                         \
                    odd ^= step[i + 1];                                                                      \
                }                                                                                            \
            }                                                                                                \
        }                                                                                                    \
        uint64_t all = 0;                                                                                    \
        for (size_t i = 0; i < sizeof(vector) / sizeof all; i++) all ^= even[i] ^ odd[i];                    \
        return all;                                                                                          \
    }

DEFINE_READER(read_128, 16, noinline)

#if defined(__x86_64__)

DEFINE_READER(read_256, 32, target("avx2"))
DEFINE_READER(read_512, 64, target("avx512f"))

size_t tt_memory_readers(const tt_memory_reader **out) {
    static const tt_memory_reader readers[] = {{"AVX-512", read_512}, {"AVX2", read_256}, {"SSE2", read_128}};
    size_t widest = __builtin_cpu_supports("avx512f") ? 0 : __builtin_cpu_supports("avx2") ? 1 : 2;
    *out = readers + widest;
    return TT_COUNT(readers) - widest;
}

#else

#if defined(__ARM_NEON)
static const tt_memory_reader only_reader = {"NEON", read_128};
#else
static const tt_memory_reader only_reader = {"plain loads", read_128};
#endif

size_t tt_memory_readers(const tt_memory_reader **out) {
    *out = &only_reader;
    return 1;
}

#endif
