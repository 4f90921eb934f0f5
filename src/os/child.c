#include "os/child.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS declares it nowhere */

enum { INPUT, OUTPUT, ERRORS, LIFELINE, PIPES };
enum { STANDARD_STREAMS = 3, EXIT_POLL_US = 1000, KEPT_LOG_BYTES = 8192, READ_BYTES = 65536 };

/* The child has a process group of its own, so that Ctrl-C reaches only us, and is no crash in the record.
 * This leads the group, and kills it once our end of a pipe closes, which even SIGKILL brings about. */
static const char *const GUARD[] = {"/bin/sh", "-c", "read -r line; kill -s KILL -- -$$", NULL};

/* A stream of -1 is /dev/null. A group of 0 is a new one. */
static int spawn(pid_t *pid, const char *const *argv, const int *streams, pid_t group) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
        if (streams[fd] < 0) {
            posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
        } else {
            posix_spawn_file_actions_adddup2(&files, streams[fd], fd);
        }
    }
    sigset_t none, ignored_by_us;
    sigemptyset(&none);
    sigemptyset(&ignored_by_us);
    sigaddset(&ignored_by_us, SIGPIPE);
    sigaddset(&ignored_by_us, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setpgroup(&attributes, group);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    posix_spawnattr_setsigmask(&attributes, &none);
    int error = posix_spawnp(pid, argv[0], &files, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error) *pid = 0;
    return error;
}

static int open_pipe(bool we_write, int *ours, int *theirs) {
    int ends[2];
    if (pipe(ends) != 0) return errno;
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    fcntl(*ours, F_SETFD, FD_CLOEXEC);
    fcntl(*theirs, F_SETFD, FD_CLOEXEC);
    fcntl(*ours, F_SETFL, O_NONBLOCK);
    return 0;
}

static void close_once(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

int tt_child_start(tt_child *child, const char *const *argv) {
    *child = (tt_child){.input = -1, .output = -1, .errors = -1, .lifeline = -1};
    int *ours[PIPES] = {&child->input, &child->output, &child->errors, &child->lifeline};
    int theirs[PIPES] = {-1, -1, -1, -1}, error = 0;
    /* Where our own parent ignores it, an exit status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    /* Another thread's child must not inherit a lifeline before it is marked to close. */
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&starting);
    for (int i = 0; i < PIPES && !error; i++)
        error = open_pipe(i == INPUT || i == LIFELINE, ours[i], &theirs[i]);
    if (!error) error = spawn(&child->guard, GUARD, (int[]){theirs[LIFELINE], -1, -1}, 0);
    if (!error) error = spawn(&child->pid, argv, theirs, child->guard);
    for (int i = 0; i < PIPES; i++) close_once(&theirs[i]);
    pthread_mutex_unlock(&starting);
    if (error) {
        tt_child_stop(child, 0, NULL);
        tt_child_close(child);
    }
    return error;
}

static int reap(pid_t pid) {
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
    return status;
}

static bool leaves_within(pid_t pid, int64_t patience_us, int *status) {
    for (int64_t deadline_us = tt_now_us() + patience_us; !waitpid(pid, status, WNOHANG);
         tt_sleep_us(EXIT_POLL_US))
        if (tt_now_us() >= deadline_us) return false;
    return true;
}

void tt_child_stop(tt_child *child, int64_t patience_us, tt_buf *how) {
    close_once(&child->input);
    if (!child->guard) return;
    int status = 0;
    bool stayed = child->pid && !leaves_within(child->pid, patience_us, &status);
    kill(-child->guard, SIGKILL);
    if (stayed) {
        kill(child->pid, SIGKILL); /* it may have left the group */
        reap(child->pid);
    }
    reap(child->guard);
    child->pid = child->guard = 0;
    if (!how) return;
    if (stayed) {
        tt_buf_puts(how, "stopped answering");
    } else if (WIFSIGNALED(status)) {
        tt_buf_printf(how, "died of signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else {
        tt_buf_printf(how, "exited with code %d", WEXITSTATUS(status));
    }
}

void tt_child_close(tt_child *child) {
    close_once(&child->output);
    close_once(&child->errors);
    close_once(&child->lifeline);
}

ssize_t tt_child_read_log(int fd, tt_buf *log) {
    char bytes[READ_BYTES];
    ssize_t got = read(fd, bytes, sizeof bytes);
    if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
    tt_buf_add(log, (tt_span){bytes, (size_t)got});
    if (log->len <= 2 * (size_t)KEPT_LOG_BYTES) return got;
    /* From the start of a line, since a key that was cut in two could not be masked. */
    tt_span rest = tt_span_skip(tt_buf_span(log), log->len - KEPT_LOG_BYTES);
    tt_span_cut(&rest, '\n');
    memmove(log->ptr, rest.ptr, rest.len);
    tt_buf_truncate(log, rest.len);
    return got;
}
