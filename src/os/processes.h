/* The processes of this machine: which belong to the server, and who else used the CPU. */
#pragma once

#include "record/evidence.h"

typedef struct {
    int pid, parent;
    char name[32];
    double cpu_us, system_us, major_faults, resident_bytes, threads; /* the first three since it started */
} tt_process_facts;

typedef struct {
    tt_process_facts now;
    double first_cpu_us; /* when the watch began; 0 for a process that started later */
    double described_cpu_us;
    bool is_server, alive;
    /* For the system's own code, which reads more of the server's processes. */
    int64_t readings;
    double read_bytes, wait_us;
} tt_process;

/* Start from {0}, with `root` set. The items are in order of pid. */
typedef struct {
    int root;
    tt_process *items;
    size_t count, capacity;
    int refreshes;
} tt_processes;

/* Takes in the processes that have started. With `recount` it also reads the others' CPU times again. */
void tt_processes_refresh(tt_processes *processes, bool recount);
const tt_process *tt_processes_find(const tt_processes *processes, int64_t pid);
/* The server's process with the most memory, which holds the model; or NULL. */
const tt_process *tt_processes_main(const tt_processes *processes);
/* Fills the names, with the neighbours that were busy since the last call. */
void tt_processes_describe(tt_processes *processes, tt_watched *watched);
/* Fills the names, and frees the list. */
void tt_processes_finish(tt_processes *processes, tt_watched *watched);

/* What each system supplies. */
typedef void tt_pid_visitor(void *context, int pid);
void tt_each_pid(tt_pid_visitor *visit, void *context);
bool tt_read_process(int pid, tt_process_facts *facts);
/* The process that listens on this TCP port, or 0. */
int tt_find_listener(int port);
