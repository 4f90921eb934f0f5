#include "os/linux_waits.h"

#include <math.h>
#include <stdlib.h>

#include "os/linux_files.h"

/* A thread that ran this share of the busiest one's time is doing the work. */
static const double WORKER_SHARE = 0.25;
/* A process's CPU time comes in 10 ms ticks, so it is set against its threads' over many readings. */
static const double MEMORY = 0.9, MIN_SEEN_US = 50e3, MIN_UNSEEN_FACTOR = 1.5;

typedef struct {
    tt_waits *waits;
    const tt_process *process;
    tt_buf scratch;
} reading;

static void read_thread(void *context, int id) {
    reading *pass = context;
    tt_waits *waits = pass->waits;
    double columns_ns[2];
    tt_read_columns(
        tt_read_system_file(&pass->scratch, "/proc/%d/task/%d/schedstat", pass->process->now.pid, id),
        columns_ns, 2);
    if (isnan(columns_ns[1])) return;
    waits->threads = tt_grow(waits->threads, &waits->capacity, waits->count + 1, sizeof *waits->threads);
    waits->threads[waits->count++] =
        (tt_thread_times){id, columns_ns[0] / 1e3, columns_ns[1] / 1e3, pass->process->readings <= 1};
}

static int by_id(const void *left, const void *right) {
    int a = ((const tt_thread_times *)left)->id, b = ((const tt_thread_times *)right)->id;
    return (a > b) - (a < b);
}

static tt_thread_times since_last_reading(const tt_waits *waits, const tt_thread_times *now) {
    if (now->is_of_new_process) return (tt_thread_times){now->id};
    const tt_thread_times *before = bsearch(now, waits->previous, waits->previous_count, sizeof *now, by_id);
    return before ? (tt_thread_times){now->id, fmax(now->run_us - before->run_us, 0),
                                      fmax(now->wait_us - before->wait_us, 0)}
                  : *now;
}

static void add_waits(tt_waits *waits, double cpu_us) {
    double seen_us = 0, busiest_us = 0, wait_us = 0;
    for (size_t i = 0; i < waits->count; i++)
        busiest_us = fmax(busiest_us, since_last_reading(waits, &waits->threads[i]).run_us);
    for (size_t i = 0; busiest_us > 0 && i < waits->count; i++) {
        tt_thread_times rise = since_last_reading(waits, &waits->threads[i]);
        seen_us += rise.run_us;
        /* A runtime's helper threads can wait most of the time, and hold no token up. */
        wait_us += rise.wait_us * fmin(pow(rise.run_us / (WORKER_SHARE * busiest_us), 2), 1);
    }
    waits->recent_cpu_us = MEMORY * waits->recent_cpu_us + cpu_us;
    waits->recent_seen_us = MEMORY * waits->recent_seen_us + seen_us;
    /* ggml without OpenMP starts its workers anew for each token, so most end unseen. The threads that we
     * do see work beside them, and stand for them. */
    double factor = waits->recent_seen_us >= MIN_SEEN_US ? waits->recent_cpu_us / waits->recent_seen_us : 1;
    waits->wait_us += factor >= MIN_UNSEEN_FACTOR ? factor * wait_us : wait_us;
}

void tt_waits_read(tt_waits *waits, const tt_processes *processes, double cpu_us) {
    tt_waits last = *waits;
    waits->previous = last.threads;
    waits->previous_count = last.count;
    waits->previous_capacity = last.capacity;
    waits->threads = last.previous;
    waits->capacity = last.previous_capacity;
    waits->count = 0;

    reading pass = {waits};
    for (size_t i = 0; i < processes->count; i++) {
        pass.process = &processes->items[i];
        if (pass.process->is_server)
            tt_each_numbered_entry(read_thread, &pass, "/proc/%d/task", pass.process->now.pid);
    }
    tt_buf_free(&pass.scratch);
    waits->is_known = waits->count > 0;
    if (waits->count) qsort(waits->threads, waits->count, sizeof *waits->threads, by_id);
    if (waits->previous_count) add_waits(waits, cpu_us);
}

void tt_waits_free(tt_waits *waits) {
    free(waits->threads);
    free(waits->previous);
}
