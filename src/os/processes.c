#include "os/processes.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"

enum { NEIGHBOURS_NAMED = 3, MAX_KEPT_PROCESSES = 65536 };
static const double MIN_NEIGHBOUR_CPU_US = 100e3;

static int by_pid(const void *left, const void *right) {
    int a = ((const tt_process *)left)->now.pid, b = ((const tt_process *)right)->now.pid;
    return (a > b) - (a < b);
}

static tt_process *find(const tt_processes *processes, size_t count, int pid) {
    return count ? bsearch(&(tt_process){.now.pid = pid}, processes->items, count, sizeof(tt_process), by_pid)
                 : NULL;
}

const tt_process *tt_processes_find(const tt_processes *processes, int64_t pid) {
    return find(processes, processes->count, (int)pid);
}

typedef struct {
    tt_processes *processes;
    size_t known;
    bool recount;
} refresh;

static void visit(void *context, int pid) {
    const refresh *pass = context;
    tt_processes *processes = pass->processes;
    tt_process *known = find(processes, pass->known, pid), found = {.alive = true};
    if (known) {
        known->alive = true;
        if (pass->recount && !known->is_server) tt_read_process(pid, &known->now);
    } else if (processes->count < MAX_KEPT_PROCESSES && tt_read_process(pid, &found.now)) {
        if (!processes->refreshes) found.first_cpu_us = found.now.cpu_us;
        processes->items =
            tt_grow(processes->items, &processes->capacity, processes->count + 1, sizeof found);
        processes->items[processes->count++] = found;
    }
}

static double used_us(const tt_process *process) {
    return process->now.cpu_us - process->first_cpu_us;
}

static void mark_descendants(tt_processes *processes) {
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < processes->count; i++) {
            tt_process *process = &processes->items[i];
            /* We may be the server's child ourselves, as in a container whose first process it is. */
            if (process->is_server || process->now.pid == getpid()) continue;
            const tt_process *parent = find(processes, processes->count, process->now.parent);
            process->is_server = process->now.pid == processes->root || (parent && parent->is_server);
            changed |= process->is_server;
        }
    }
}

void tt_processes_refresh(tt_processes *processes, bool recount) {
    refresh pass = {processes, processes->count, recount};
    for (size_t i = 0; i < processes->count; i++) processes->items[i].alive = false;
    tt_each_pid(visit, &pass);
    processes->refreshes++;
    bool has_new = processes->count > pass.known;
    size_t kept = 0;
    for (size_t i = 0; i < processes->count; i++) {
        const tt_process *process = &processes->items[i];
        if (process->alive || (!process->is_server && used_us(process) >= MIN_NEIGHBOUR_CPU_US))
            processes->items[kept++] = *process;
    }
    processes->count = kept;
    if (!has_new) return;
    qsort(processes->items, processes->count, sizeof(tt_process), by_pid);
    mark_descendants(processes);
}

const tt_process *tt_processes_main(const tt_processes *processes) {
    const tt_process *largest = NULL;
    for (size_t i = 0; i < processes->count; i++) {
        const tt_process *process = &processes->items[i];
        if (process->is_server && (!largest || process->now.resident_bytes > largest->now.resident_bytes))
            largest = process;
    }
    return largest;
}

static int busiest_first(const void *left, const void *right) {
    double a = used_us(left), b = used_us(right);
    return (a < b) - (a > b);
}

/* It takes the items out of their order. */
static void name_the_busiest(tt_processes *processes, tt_watched *watched) {
    const tt_process *server = tt_processes_main(processes);
    if (server) {
        watched->pid = server->now.pid;
        tt_text_clean(watched->process, sizeof watched->process, tt_span_of(server->now.name));
    }
    if (processes->count) qsort(processes->items, processes->count, sizeof(tt_process), busiest_first);
    tt_buf names = {0};
    for (size_t i = 0, named = 0; i < processes->count && named < NEIGHBOURS_NAMED; i++) {
        const tt_process *process = &processes->items[i];
        if (process->is_server || process->now.pid == getpid() || used_us(process) < MIN_NEIGHBOUR_CPU_US)
            continue;
        tt_buf_printf(&names, "%s%s (pid %d, %s)", named++ ? ", " : "", process->now.name, process->now.pid,
                      tt_format_ms(used_us(process) / 1e3).text);
    }
    tt_text_clean(watched->neighbours, sizeof watched->neighbours, tt_buf_span(&names));
    tt_buf_free(&names);
}

void tt_processes_describe(tt_processes *processes, tt_watched *watched) {
    tt_processes_refresh(processes, true);
    tt_processes lately = *processes;
    lately.items = tt_alloc(processes->count, sizeof(tt_process));
    for (size_t i = 0; i < processes->count; i++) {
        tt_process *process = &processes->items[i];
        lately.items[i] = *process;
        lately.items[i].first_cpu_us = TT_MAX(process->first_cpu_us, process->described_cpu_us);
        process->described_cpu_us = process->now.cpu_us;
    }
    name_the_busiest(&lately, watched);
    free(lately.items);
}

void tt_processes_finish(tt_processes *processes, tt_watched *watched) {
    tt_processes_refresh(processes, true);
    name_the_busiest(processes, watched);
    free(processes->items);
}
