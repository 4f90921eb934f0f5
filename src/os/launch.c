#include "os/launch.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/processes.h"

enum { POLL_MS = 50, PATIENCE_US = 10000000, LAST_READS = 64 };

/* A server whose output nobody reads would block on it. */
static void *listen_to(void *context) {
    tt_launch *launch = context;
    struct pollfd pipes[] = {{launch->child.output, POLLIN}, {launch->child.errors, POLLIN}};
    for (int last_reads = LAST_READS; last_reads && (pipes[0].fd >= 0 || pipes[1].fd >= 0);) {
        bool is_over = launch->is_over;
        if (poll(pipes, TT_COUNT(pipes), is_over ? 0 : POLL_MS) <= 0 && is_over) break;
        last_reads -= is_over;
        for (size_t i = 0; i < TT_COUNT(pipes); i++)
            if (pipes[i].revents && tt_child_read_log(pipes[i].fd, &launch->log) < 0) pipes[i].fd = -1;
    }
    return NULL;
}

bool tt_is_assignment(const char *word) {
    size_t name_bytes = strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return name_bytes && !tt_is_digit(*word) && word[name_bytes] == '=';
}

bool tt_launch_start(tt_launch *launch, const char *const *argv, tt_error *err) {
    size_t count = 1;
    while (argv[count]) count++;
    const char **with_env = tt_alloc(count + 2, sizeof *with_env);
    with_env[0] = "/usr/bin/env";
    memcpy(with_env + 1, argv, count * sizeof *argv);
    int error = tt_child_start(&launch->child, tt_is_assignment(argv[0]) ? with_env : argv);
    free(with_env);
    if (error)
        return tt_fail(err, "check that it is installed and on PATH", "cannot start %s: %s", argv[0],
                       strerror(error));
    launch->is_started = true;
    return launch->is_listened_to = tt_thread_start(&launch->listener, listen_to, launch, err);
}

bool tt_launch_has_exited(const tt_launch *launch) {
    siginfo_t info = {0};
    return launch->is_started &&
           waitid(P_PID, (id_t)launch->child.pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

void tt_launch_stop(tt_launch *launch, tt_buf *how) {
    if (!launch->is_started) return;
    /* A descendant in a process group of its own can be found only while its parent lives. */
    tt_processes family = {.root = launch->child.pid};
    tt_processes_refresh(&family, false);
    for (const tt_process *each = family.items; family.count && each < family.items + family.count; each++)
        if (each->is_server && each->now.pid != family.root) kill(each->now.pid, SIGTERM);
    kill(launch->child.pid, SIGTERM);
    tt_child_stop(&launch->child, PATIENCE_US, how);
    for (const tt_process *each = family.items; family.count && each < family.items + family.count; each++) {
        tt_process_facts now;
        /* Its pid may have passed to a stranger. */
        if (each->is_server && each->now.pid != family.root && tt_read_process(each->now.pid, &now) &&
            strcmp(now.name, each->now.name) == 0 && now.cpu_us >= each->now.cpu_us)
            kill(now.pid, SIGKILL);
    }
    free(family.items);
    launch->is_over = true;
    if (launch->is_listened_to) pthread_join(launch->listener, NULL);
    tt_child_close(&launch->child);
    launch->is_started = false;
}

int tt_free_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0) return 0;
    bool found = bind(fd, (struct sockaddr *)&address, size) == 0 &&
                 getsockname(fd, (struct sockaddr *)&address, &size) == 0;
    close(fd);
    return found ? ntohs(address.sin_port) : 0;
}
