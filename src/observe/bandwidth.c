#include "observe/bandwidth.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "observe/bandwidth_reader.h"
#include "os/capacity.h"
#include "os/clock.h"
#include "os/thread.h"

/* Threads count their bytes into shared windows of time, and the best window wins. So slow and fast cores
 * add up, and a neighbour spoils only the windows in which it ran. */
enum { WINDOW_US = 20000, MIN_WINDOWS = 3, MAX_WINDOWS = 512 };
/* A block that takes longer than this was interrupted. */
enum { LONGEST_BLOCK_US = 1000 };
static const double LEAST_READING_SHARE = 0.8;
enum { BLOCK_BYTES = 1 << 18, SLICE_UNIT_BYTES = 1 << 21, PAGE_BYTES = 4096 };
/* The buffer, in last-level caches: 3 is the least that still measures memory. Touching fresh pages is
 * slow, so a short budget gets fewer. */
enum { WANTED_CACHES = 16, QUICK_CACHES = 8, LEAST_CACHES = 3, QUICK_BUDGET_US = 500000 };
static const int64_t ASSUMED_CACHE_BYTES = 32 << 20, LEAST_WANTED_BYTES = 256 << 20;
static const int64_t MOST_WANTED_BYTES = INT64_C(2) << 30;

/* Some prefetchers do best on one stream, and some need several. The windows take turns. */
static const size_t stream_counts[] = {1, 2, 4};

typedef struct {
    const tt_memory_reader *reader;
    size_t slice_bytes;
    int64_t deadline_us;
    atomic_int_fast64_t unready, start_us;
    atomic_bool failed;
} trial;

typedef struct {
    trial *shared;
    pthread_t thread;
    int64_t core;
    uint64_t checksum; /* keeps the reads from being optimised away */
    int64_t bytes[MAX_WINDOWS], reading_us[MAX_WINDOWS];
} worker;

/* An untouched page is the shared zero page, and equal pages may be merged: either would stay in cache. */
static void make_pages_distinct(char *slice, size_t bytes) {
    for (size_t at = 0; at < bytes; at += PAGE_BYTES) {
        const char *page = slice + at;
        memcpy(slice + at, &page, sizeof page);
    }
}

static int64_t window_count(const trial *shared, int64_t start_us) {
    return TT_MAX(MIN_WINDOWS, TT_MIN(MAX_WINDOWS, (shared->deadline_us - start_us) / WINDOW_US));
}

static void read_until_deadline(worker *self, const char *slice) {
    trial *shared = self->shared;
    int64_t window = 0, before_us = 0;
    for (size_t at = 0; !shared->failed; at += BLOCK_BYTES) {
        if (at == shared->slice_bytes) at = 0;
        size_t streams = stream_counts[(size_t)window % TT_COUNT(stream_counts)];
        self->checksum ^= shared->reader->read(slice + at, BLOCK_BYTES, streams);
        int64_t start_us = shared->start_us;
        if (!start_us) continue;
        int64_t now_us = tt_now_us();
        window = (now_us - start_us) / WINDOW_US;
        if (window >= window_count(shared, start_us)) return;
        self->bytes[window] += BLOCK_BYTES;
        if (now_us - before_us < LONGEST_BLOCK_US) self->reading_us[window] += now_us - before_us;
        before_us = now_us;
    }
}

static void *work(void *context) {
    worker *self = context;
    trial *shared = self->shared;
    /* Pinned before the first touch, which puts the pages on this core's memory node. */
    tt_pin_to_usable_core(self->core);
    char *slice = tt_map_pages(shared->slice_bytes);
    if (!slice) {
        shared->failed = true;
        return NULL;
    }
    make_pages_distinct(slice, shared->slice_bytes);
    if (--shared->unready == 0) shared->start_us = tt_now_us();
    read_until_deadline(self, slice);
    tt_unmap_pages(slice, shared->slice_bytes);
    return NULL;
}

static void take_best_window(const worker *workers, tt_bandwidth *out) {
    for (size_t window = 0; window < MAX_WINDOWS; window++) {
        double bytes = 0, reading_us = 0;
        for (const worker *each = workers; each < workers + out->threads; each++) {
            bytes += (double)each->bytes[window];
            reading_us += (double)each->reading_us[window];
        }
        double bytes_per_s = bytes * (double)TT_US_PER_S / (double)WINDOW_US;
        if (bytes_per_s <= out->bytes_per_s) continue;
        out->bytes_per_s = bytes_per_s;
        out->was_crowded = reading_us < LEAST_READING_SHARE * (double)(out->threads * WINDOW_US);
    }
}

static void run_trial(trial *shared, tt_bandwidth *out) {
    int64_t threads = out->threads;
    worker *workers = tt_alloc((size_t)threads, sizeof *workers);
    int64_t started = 0;
    for (tt_error ignored; started < threads; started++) {
        workers[started] = (worker){.shared = shared, .core = started};
        if (!tt_thread_start(&workers[started].thread, work, &workers[started], &ignored)) break;
    }
    if (started < threads) shared->failed = true;
    for (int64_t i = 0; i < started; i++) pthread_join(workers[i].thread, NULL);
    if (!shared->failed) take_best_window(workers, out);
    free(workers);
}

bool tt_bandwidth_measure(int64_t budget_us, tt_bandwidth *out, tt_error *err) {
    static const char *const next_step = "free some memory, or give --bandwidth or --device";
    tt_capacity capacity = tt_capacity_now();
    int64_t cache_bytes = capacity.cache_bytes > 0 ? capacity.cache_bytes : ASSUMED_CACHE_BYTES;
    int64_t least_bytes = LEAST_CACHES * cache_bytes;
    int64_t caches = budget_us < QUICK_BUDGET_US ? QUICK_CACHES : WANTED_CACHES;
    int64_t bytes = TT_MAX(LEAST_WANTED_BYTES, TT_MIN(caches * cache_bytes, MOST_WANTED_BYTES));
    bytes = TT_MAX(bytes, least_bytes);
    /* Half, so that measuring neither meets the limit nor evicts a server's weights. */
    if (capacity.free_bytes != TT_UNKNOWN) bytes = TT_MIN(bytes, capacity.free_bytes / 2);
    int64_t threads = TT_MIN(capacity.cores, bytes / SLICE_UNIT_BYTES);
    if (bytes < least_bytes || threads < 1)
        return tt_fail(err, next_step, "measuring bandwidth needs %s of free memory, and there is %s",
                       tt_format_size(2 * (double)TT_MAX(least_bytes, SLICE_UNIT_BYTES)).text,
                       tt_format_size((double)capacity.free_bytes).text);
    trial shared = {.slice_bytes = (size_t)(bytes / threads / SLICE_UNIT_BYTES * SLICE_UNIT_BYTES),
                    .deadline_us = tt_now_us() + budget_us,
                    .unready = threads};
    tt_memory_readers(&shared.reader);
    *out = (tt_bandwidth){.threads = threads,
                          .buffer_bytes = (int64_t)shared.slice_bytes * threads,
                          .instructions = shared.reader->instructions};
    run_trial(&shared, out);
    return out->bytes_per_s > 0 ||
           tt_fail(err, next_step, "cannot get the memory or threads to measure bandwidth");
}

double tt_measure_bandwidth(int64_t budget_us) {
    tt_bandwidth measured;
    tt_error ignored;
    return tt_bandwidth_measure(budget_us, &measured, &ignored) && !measured.was_crowded
               ? measured.bytes_per_s
               : NAN;
}
