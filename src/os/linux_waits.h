/* How long a server's working threads waited for a core. The kernel keeps that for each thread and forgets it
 * when the thread ends, so it is summed here, reading by reading. */
#pragma once

#include "os/processes.h"

typedef struct {
    int id;
    double run_us, wait_us;
    bool is_of_new_process;
} tt_thread_times;

/* Start from {0}. */
typedef struct {
    double wait_us; /* since the first reading */
    bool is_known;

    tt_thread_times *threads, *previous;
    size_t count, capacity, previous_count, previous_capacity;
    double recent_cpu_us, recent_seen_us;
} tt_waits;

/* `cpu_us` is what the server's processes have used since the last reading. */
void tt_waits_read(tt_waits *waits, const tt_processes *processes, double cpu_us);
void tt_waits_free(tt_waits *waits);
