#include "os/processes.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "os/linux_files.h"

void tt_each_pid(tt_pid_visitor *visit, void *context) {
    tt_each_numbered_entry(visit, context, "/proc");
}

bool tt_read_process(int pid, tt_process_facts *facts) {
    /* Columns after the name, from 0, as proc(5) lists them. */
    enum {
        PARENT = 1,
        MAJOR_FAULTS = 9,
        USER_TICKS = 11,
        SYSTEM_TICKS = 12,
        THREADS = 17,
        RESIDENT_PAGES = 21,
        COLUMNS = 22
    };
    tt_buf scratch = {0};
    tt_read_system_file(&scratch, "/proc/%d/stat", pid);
    /* The name may itself hold brackets and spaces. */
    const char *open = strchr(tt_buf_text(&scratch), '('), *close = strrchr(tt_buf_text(&scratch), ')');
    bool ok = open && close > open;
    if (ok) {
        double columns[COLUMNS], us_per_tick = 1e6 / (double)sysconf(_SC_CLK_TCK);
        tt_read_columns(tt_span_of(close + 1), columns, COLUMNS);
        *facts = (tt_process_facts){.pid = pid,
                                    .parent = columns[PARENT] >= 0 ? (int)columns[PARENT] : 0,
                                    .cpu_us = (columns[USER_TICKS] + columns[SYSTEM_TICKS]) * us_per_tick,
                                    .system_us = columns[SYSTEM_TICKS] * us_per_tick,
                                    .major_faults = columns[MAJOR_FAULTS],
                                    .resident_bytes = columns[RESIDENT_PAGES] * (double)sysconf(_SC_PAGESIZE),
                                    .threads = columns[THREADS]};
        tt_span_copy(facts->name, sizeof facts->name, (tt_span){open + 1, (size_t)(close - open - 1)});
    }
    tt_buf_free(&scratch);
    return ok;
}

enum { MAX_LISTENING_SOCKETS = 8 };

typedef struct {
    char links[MAX_LISTENING_SOCKETS][48]; /* as /proc/PID/fd shows each */
    size_t link_count;
    int pid, found;
} socket_search;

static void add_listening_sockets(const char *table, int port, socket_search *search) {
    FILE *file = fopen(table, "re");
    if (!file) return;
    char line[512], wanted[16];
    snprintf(wanted, sizeof wanted, ":%04X", (unsigned)port);
    for (bool is_title = true; search->link_count < MAX_LISTENING_SOCKETS && fgets(line, sizeof line, file);
         is_title = false) {
        char local[64], state[4], inode[24];
        if (is_title || sscanf(line, "%*s %63s %*s %3s %*s %*s %*s %*s %*s %23s", local, state, inode) != 3)
            continue;
        /* Listeners come first, and the rest can be a very long list. */
        if (strcmp(state, "0A") != 0) break;
        if (tt_span_ends(tt_span_of(local), wanted))
            snprintf(search->links[search->link_count++], sizeof search->links[0], "socket:[%s]", inode);
    }
    fclose(file);
}

static void visit_descriptor(void *context, int fd) {
    socket_search *search = context;
    if (search->found) return;
    char path[64], link[sizeof search->links[0]] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", search->pid, fd);
    if (readlink(path, link, sizeof link - 1) <= 0) return;
    for (size_t i = 0; i < search->link_count; i++)
        if (strcmp(link, search->links[i]) == 0) search->found = search->pid;
}

static void visit_process(void *context, int pid) {
    socket_search *search = context;
    search->pid = pid;
    if (!search->found) tt_each_numbered_entry(visit_descriptor, search, "/proc/%d/fd", pid);
}

int tt_find_listener(int port) {
    socket_search search = {0};
    add_listening_sockets("/proc/net/tcp", port, &search);
    add_listening_sockets("/proc/net/tcp6", port, &search);
    if (search.link_count) tt_each_pid(visit_process, &search);
    return search.found;
}
