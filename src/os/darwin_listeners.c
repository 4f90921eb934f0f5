#include "os/listeners.h"

#include <libproc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "base/word_list.h"

enum { MAX_DESCRIPTORS = 4096 };

/* The kernel gives the count of arguments, the program's path, padding, the arguments, and the environment.
 */
static tt_span arguments_in(tt_span block) {
    int count = 0;
    if (block.len < sizeof count) return TT_SPAN("");
    memcpy(&count, block.ptr, sizeof count);
    tt_span rest = tt_span_skip(block, sizeof count);
    tt_span_cut(&rest, '\0');
    while (rest.len && !*rest.ptr) rest = tt_span_skip(rest, 1);
    tt_span arguments = rest;
    for (; count > 0 && rest.len; count--) tt_span_cut(&rest, '\0');
    return tt_span_head(arguments, arguments.len - rest.len);
}

tt_span tt_read_command_line(int pid, tt_buf *scratch) {
    int name[] = {CTL_KERN, KERN_PROCARGS2, pid};
    long most = sysconf(_SC_ARG_MAX);
    size_t size = most > 0 ? (size_t)most : 1;
    char *block = tt_alloc(size, 1);
    tt_buf_truncate(scratch, 0);
    if (sysctl(name, TT_COUNT(name), block, &size, NULL, 0) == 0)
        tt_buf_add(scratch, arguments_in((tt_span){block, size}));
    free(block);
    return tt_buf_span(scratch);
}

void tt_list_listening_addresses(int pid, char *list, size_t size) {
    struct proc_fdinfo *descriptors = tt_alloc(MAX_DESCRIPTORS, sizeof *descriptors);
    int bytes = proc_pidinfo(pid, PROC_PIDLISTFDS, 0, descriptors, MAX_DESCRIPTORS * sizeof *descriptors);
    for (int i = 0; i < bytes / (int)sizeof *descriptors; i++) {
        struct socket_fdinfo info;
        if (descriptors[i].proc_fdtype != PROX_FDTYPE_SOCKET ||
            proc_pidfdinfo(pid, descriptors[i].proc_fd, PROC_PIDFDSOCKETINFO, &info, sizeof info) !=
                (int)sizeof info)
            continue;
        const struct tcp_sockinfo *tcp = &info.psi.soi_proto.pri_tcp;
        if (info.psi.soi_kind != SOCKINFO_TCP || tcp->tcpsi_state != TSI_S_LISTEN) continue;
        char word[16];
        snprintf(word, sizeof word, "*:%d", ntohs((uint16_t)tcp->tcpsi_ini.insi_lport));
        tt_word_list_add(list, size, tt_span_of(word));
    }
    free(descriptors);
}
