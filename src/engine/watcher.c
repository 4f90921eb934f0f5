#include "engine/watcher.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_write.h"
#include "base/say.h"
#include "engine/watch.h"
#include "observe/served_model.h"
#include "observe/server_processes.h"
#include "os/clock.h"
#include "os/listeners.h"
#include "os/thread.h"
#include "record/run_file.h"

/* The recorder takes an origin of 0 for "now", so this is the nearest to the bare monotonic clock. */
enum { ORIGIN_US = 1, MAX_PORT = 65535, READ_BYTES = 4096, STUCK_S = 30 };

typedef struct {
    /* Under sshd standard output may be a socket, which the recorder could not open by name. It also takes
     * pongs, which must not fall inside a line. So the recorder writes to a pipe, and a thread copies that.
     */
    int recorded[2];
    pthread_mutex_t output_lock;
    tt_recorder *recorder;
    tt_watch *watches[TT_MAX_SERVER_PROCESSES];
    size_t watch_count;
    bool has_finished;
} watcher;

static void send_lines(watcher *self, tt_span lines) {
    pthread_mutex_lock(&self->output_lock);
    tt_write_all(STDOUT_FILENO, lines);
    pthread_mutex_unlock(&self->output_lock);
}

/* Reads once, and hands on each line that is then whole. False at the end, or for a line that is too long. */
static bool read_lines(watcher *self, int fd, tt_buf *line, void (*take)(watcher *, tt_span)) {
    char bytes[READ_BYTES];
    ssize_t got = read(fd, bytes, sizeof bytes);
    for (ssize_t i = 0; i < got; i++) {
        tt_buf_putc(line, bytes[i]);
        if (bytes[i] != '\n') continue;
        take(self, tt_buf_span(line));
        tt_buf_truncate(line, 0);
    }
    return (got > 0 || (got < 0 && errno == EINTR)) && line->len <= TT_MAX_WATCHER_LINE_BYTES;
}

static void *copy_recorded_lines(void *context) {
    watcher *self = context;
    tt_buf line = {0};
    while (read_lines(self, self->recorded[0], &line, send_lines)) continue;
    tt_buf_free(&line);
    return NULL;
}

static void answer_ping(watcher *self, tt_json ping) {
    tt_buf pong = {0};
    tt_buf_printf(&pong, "{\"kind\":\"pong\",\"sent_us\":%lld,\"at_us\":%lld}\n",
                  (long long)tt_json_count(tt_json_get(ping, "sent_us")),
                  (long long)(tt_now_us() - ORIGIN_US));
    send_lines(self, tt_buf_span(&pong));
    tt_buf_free(&pong);
}

static int port_in(tt_json number) {
    int64_t port = tt_json_count(number);
    return port > 0 && port <= MAX_PORT ? (int)port : 0;
}

static void find_servers(tt_json plan, tt_server_processes *found) {
    int64_t pid = tt_json_count(tt_json_get(plan, "pid"));
    if (pid > 0) {
        tt_add_server_process(found, pid);
        return;
    }
    for (tt_json_walk each = tt_json_enter(tt_json_get(plan, "servers")); tt_json_next(&each);) {
        char name[32];
        tt_json_clean_text(tt_json_get(each.value, "name"), name, sizeof name);
        tt_add_servers_behind(found, port_in(tt_json_get(each.value, "port")), name);
    }
    for (tt_json_walk each = tt_json_enter(tt_json_get(plan, "metrics_ports")); tt_json_next(&each);)
        tt_add_server_at(found, port_in(each.value));
}

static void start_watches(watcher *self, tt_json plan) {
    tt_server_processes found = {0};
    find_servers(plan, &found);
    /* With no server, the machine's own counters are still read. */
    for (size_t i = 0; i < TT_MAX(found.count, 1); i++) {
        const tt_server_process *process = &found.items[i];
        tt_source server =
            tt_source_blank(TT_SOURCE_SERVER, TT_UNKNOWN, process->pid ? TT_SPAN("process") : TT_SPAN(""));
        tt_span_copy(server.addresses, sizeof server.addresses, tt_span_of(process->addresses));
        tt_list_machine_names(server.machines, sizeof server.machines);
        tt_watch_plan watch = {.server = tt_recorder_add_source(self->recorder, &server),
                               .pid = process->pid ? process->pid : TT_UNKNOWN};
        self->watches[self->watch_count++] = tt_watch_start(&watch, self->recorder);
    }
}

/* Says who the first one watched. */
static tt_watched stop_watches(watcher *self) {
    tt_watched first = tt_watch_stop(self->watch_count ? self->watches[0] : NULL);
    for (size_t i = 1; i < self->watch_count; i++) tt_watch_stop(self->watches[i]);
    self->watch_count = 0;
    return first;
}

static void finish(watcher *self, tt_json request) {
    self->has_finished = true;
    tt_watched watched = stop_watches(self);
    tt_buf weights = {0}, line = {0};
    tt_json_text(tt_json_get(request, "weights"), &weights);
    if (weights.len && watched.pid > 0) {
        tt_protocol protocol = tt_protocol_blank();
        tt_fields_read(tt_server_fields, &protocol.server, tt_json_get(request, "server"));
        protocol.server.local = true;
        tt_size_up_served_model(weights.ptr, tt_json_is_true(tt_json_get(request, "named_by_user")), &watched,
                                &protocol.server);
        tt_encode_server(&protocol, &line);
        send_lines(self, tt_buf_span(&line));
    }
    tt_buf_free(&weights);
    tt_buf_free(&line);
}

static void obey(watcher *self, tt_span text) {
    tt_json line;
    tt_json_parse(tt_span_trim(text), &line);
    tt_json kind = tt_json_get(line, "kind");
    if (self->has_finished) return;
    if (tt_json_equals(kind, "ping")) answer_ping(self, line);
    if (tt_json_equals(kind, "plan") && !self->watch_count) start_watches(self, line);
    if (tt_json_equals(kind, "finish")) finish(self, line);
}

static bool obey_until_the_end(watcher *self, int64_t silence_us, tt_error *err) {
    tt_buf line = {0};
    int ready = 0;
    do {
        /* It ends us where a write to a dead connection, or a driver, never returns. */
        alarm((unsigned)(silence_us / TT_US_PER_S) + STUCK_S);
        ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1,
                     (int)TT_MIN(silence_us / TT_US_PER_MS, INT32_MAX));
    } while (ready && read_lines(self, STDIN_FILENO, &line, obey) && !self->has_finished);
    tt_buf_free(&line);
    return ready || tt_fail(err, "give --host to tokentail run, which starts this command through ssh",
                            "standard input was silent for %s", MS(tt_ms(silence_us)));
}

bool tt_serve_as_watcher(int64_t silence_us, tt_error *err) {
    watcher self = {.output_lock = PTHREAD_MUTEX_INITIALIZER};
    if (pipe(self.recorded) != 0)
        return tt_fail(err, "raise the limit on open files (ulimit -n)", "cannot open a pipe: %s",
                       strerror(errno));
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", self.recorded[1]);
    self.recorder = tt_recorder_open(
        &(tt_recorder_settings){.path = path, .is_endless = true, .origin_us = ORIGIN_US}, err);
    close(self.recorded[1]);
    pthread_t copier;
    bool is_copied = self.recorder && tt_thread_start(&copier, copy_recorded_lines, &self, err);
    bool ok = is_copied && obey_until_the_end(&self, silence_us, err);
    stop_watches(&self);
    if (self.recorder) tt_recorder_finish(self.recorder);
    if (is_copied) pthread_join(copier, NULL);
    close(self.recorded[0]);
    alarm(0);
    return ok;
}
