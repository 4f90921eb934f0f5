#include "traffic/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "os/output.h"
#include "os/thread.h"

enum { PERIOD_US = 100000, MAX_WAITING_BYTES = 8 << 20, PATIENCE_MS = 200 };

struct tt_log {
    int fd;
    const char *path; /* NULL for standard output */
    atomic_bool must_reopen;
    bool is_torn; /* a failed write left half a line */
    atomic_llong *lost;
    tt_ticker *ticker;
    pthread_mutex_t lock; /* never held across I/O */
    tt_buf waiting;
    tt_buf writing; /* the writer's own */
    size_t written;
};

/* Whole lines, and no more than a pipe takes at once, so that a write that poll() allowed cannot block. */
static tt_span next_piece(const tt_log *log) {
    tt_span rest = tt_span_skip(tt_buf_span(&log->writing), log->written),
            piece = tt_span_head(rest, PIPE_BUF);
    size_t whole = piece.len;
    while (whole && piece.ptr[whole - 1] != '\n') whole--;
    return tt_span_head(piece, whole ? whole : piece.len);
}

static void count_as_lost(const tt_log *log, tt_span lines) {
    for (size_t i = 0; i < lines.len; i++) *log->lost += lines.ptr[i] == '\n';
}

static int open_path(const char *path, int more_flags) {
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | more_flags, 0666);
}

/* Goes to the file that now has the name, as after logrotate. Where that cannot be opened, a file that was
 * moved goes on. Returns false if the file is gone, so that what is written would be lost. */
static bool follow_the_name(tt_log *log) {
    bool was_asked = atomic_exchange(&log->must_reopen, false);
    if (!log->path || (!was_asked && log->written == log->writing.len)) return true;
    tt_file_fate fate = tt_fate_of(log->fd, log->path);
    if (fate == TT_FILE_IN_PLACE && !was_asked) return true;
    /* A named pipe with no reader must not be waited for. */
    int fresh = open_path(log->path, O_NONBLOCK);
    if (fresh < 0) return fate != TT_FILE_REMOVED;
    close(log->fd);
    log->fd = fresh;
    log->is_torn &= fate == TT_FILE_IN_PLACE;
    return true;
}

/* Returns how many bytes were written. Half a line is ended first, or it would spoil the next. */
static size_t write_piece(tt_log *log, tt_span piece) {
    if (log->is_torn && !tt_write_all(log->fd, TT_SPAN("\n"))) return 0;
    size_t sent = 0;
    for (ssize_t wrote = 0; sent < piece.len; sent += (size_t)TT_MAX(wrote, 0))
        if ((wrote = write(log->fd, piece.ptr + sent, piece.len - sent)) <= 0 && errno != EINTR) break;
    log->is_torn = sent && sent < piece.len && piece.ptr[sent - 1] != '\n';
    return sent;
}

static void write_lines(void *context) {
    tt_log *log = context;
    if (log->written == log->writing.len) {
        tt_buf spare = log->writing;
        tt_buf_truncate(&spare, 0);
        log->written = 0;
        pthread_mutex_lock(&log->lock);
        log->writing = log->waiting;
        log->waiting = spare;
        pthread_mutex_unlock(&log->lock);
    }
    bool has_a_file = follow_the_name(log);
    for (tt_span piece; (piece = next_piece(log)).len && tt_takes_bytes_within(log->fd, PATIENCE_MS);
         log->written += piece.len)
        count_as_lost(log, tt_span_skip(piece, has_a_file ? write_piece(log, piece) : 0));
}

tt_log *tt_log_open(const char *path, atomic_llong *lost, tt_error *err) {
    int fd = path ? open_path(path, 0) : STDOUT_FILENO;
    if (fd < 0) {
        tt_fail(err, "name a file in a folder that you can write to", "cannot open %s: %s", path,
                strerror(errno));
        return NULL;
    }
    tt_log *log = tt_alloc(1, sizeof *log);
    *log = (tt_log){fd, path, .lost = lost, .lock = PTHREAD_MUTEX_INITIALIZER};
    log->ticker = tt_ticker_start(PERIOD_US, write_lines, log, err);
    if (log->ticker) return log;
    tt_log_close(log);
    return NULL;
}

void tt_log_add(tt_log *log, tt_span line) {
    pthread_mutex_lock(&log->lock);
    bool has_room = log->waiting.len < MAX_WAITING_BYTES;
    if (has_room) tt_buf_add(&log->waiting, line);
    pthread_mutex_unlock(&log->lock);
    *log->lost += !has_room;
}

void tt_log_reopen(tt_log *log) {
    if (log) log->must_reopen = true;
}

void tt_log_close(tt_log *log) {
    if (!log) return;
    tt_ticker_stop(log->ticker);
    write_lines(log);
    write_lines(log);
    count_as_lost(log, tt_span_skip(tt_buf_span(&log->writing), log->written));
    count_as_lost(log, tt_buf_span(&log->waiting));
    if (log->path) close(log->fd);
    tt_buf_free(&log->waiting);
    tt_buf_free(&log->writing);
    free(log);
}
