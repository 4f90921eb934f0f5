#include "os/listeners.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/word_list.h"
#include "os/linux_files.h"

enum { LINK_BYTES = 48 };

tt_span tt_read_command_line(int pid, tt_buf *scratch) {
    return tt_read_system_file(scratch, "/proc/%d/cmdline", pid);
}

static bool read_link(int pid, const char *entry, char link[LINK_BYTES]) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, entry);
    ssize_t len = readlink(path, link, LINK_BYTES - 1);
    link[TT_MAX(len, 0)] = '\0';
    return len > 0;
}

typedef struct {
    int pid;
    tt_buf sockets; /* a word for each, as /proc/PID/fd shows it */
    char host[LINK_BYTES];
} listener;

static void add_socket(void *context, int fd) {
    listener *process = context;
    char entry[24], link[LINK_BYTES];
    snprintf(entry, sizeof entry, "fd/%d", fd);
    if (read_link(process->pid, entry, link) && tt_span_starts(tt_span_of(link), "socket:"))
        tt_buf_printf(&process->sockets, "%s ", link);
}

/* In the routing table, an address of the network's own stands on the line before "/32 host LOCAL". */
static void find_own_address(listener *process) {
    tt_buf scratch = {0};
    tt_span lines = tt_read_system_file(&scratch, "/proc/%d/net/fib_trie", process->pid), before = {0};
    while (lines.len && !*process->host) {
        tt_span line = tt_span_trim(tt_span_cut(&lines, '\n'));
        if (tt_span_is(line, "/32 host LOCAL") && !tt_span_starts(before, "127."))
            tt_span_copy(process->host, sizeof process->host, before);
        before = tt_span_skip(line, strlen("|-- "));
    }
    tt_buf_free(&scratch);
}

static void list_table(const listener *process, const char *table, char *list, size_t size) {
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/net/%s", process->pid, table);
    FILE *file = fopen(line, "re");
    if (!file) return;
    for (bool is_title = true; fgets(line, sizeof line, file); is_title = false) {
        char port[8], state[4], inode[24], word[2 * LINK_BYTES];
        if (is_title ||
            sscanf(line, "%*s %*[^:]:%7s %*s %3s %*s %*s %*s %*s %*s %23s", port, state, inode) != 3)
            continue;
        /* Listeners come first, and the rest can be a very long list. */
        if (strcmp(state, "0A") != 0) break;
        snprintf(word, sizeof word, "socket:[%s]", inode);
        if (!tt_word_list_has(tt_buf_text(&process->sockets), tt_span_of(word))) continue;
        snprintf(word, sizeof word, "%s:%ld", *process->host ? process->host : "*", strtol(port, NULL, 16));
        tt_word_list_add(list, size, tt_span_of(word));
    }
    fclose(file);
}

void tt_list_listening_addresses(int pid, char *list, size_t size) {
    char its_network[LINK_BYTES], ours[LINK_BYTES];
    listener process = {.pid = pid};
    if (read_link(pid, "ns/net", its_network) && read_link(getpid(), "ns/net", ours) &&
        strcmp(its_network, ours) != 0)
        find_own_address(&process);
    tt_each_numbered_entry(add_socket, &process, "/proc/%d/fd", pid);
    list_table(&process, "tcp", list, size);
    list_table(&process, "tcp6", list, size);
    tt_buf_free(&process.sockets);
}
