#include "engine/remote_watch.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/say.h"
#include "base/text.h"
#include "os/child.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/thread.h"

enum {
    LOOK_PERIOD_MS = 50,
    PING_PERIOD_US = 500000,
    SILENCE_US = 10000000,
    CONNECTING_US = 15000000,
    INTERRUPTED_PATIENCE_US = 2000000,
    EXIT_PATIENCE_US = 500000,
    FIRST_RETRY_US = 1000000,
    LONGEST_RETRY_US = 30000000,
    NOTABLE_ERROR_US = 10000,
    READ_BYTES = 16384,
};

/* Constant, so that no text of the user's meets a shell there. It reads the same in sh, csh and fish. A
 * shell that ssh starts lacks the folders that a login would add to PATH. */
static const char REMOTE_COMMAND[] =
    "sh -c 'PATH=\"$PATH:$HOME/.local/bin:/usr/local/bin:/opt/homebrew/bin\"; exec tokentail watch'";

static const char SILENT[] = "it did not answer in time";

struct tt_remote_watch {
    tt_remote_plan plan;
    char host[200];
    pthread_t thread;
    bool has_thread;
    atomic_bool has_settled;
    _Atomic(const char *) last_line;
    tt_remote_lines lines;
    bool is_down; /* the user was told so */
};

typedef struct {
    tt_child ssh;
    tt_buf unsent, log;
    int64_t heard_us, pinged_us, pings;
    int64_t finished_us; /* when the last line was sent, or 0 */
    bool has_planned, has_samples, log_has_ended;
} connection;

tt_span tt_ssh_host_of(const char *destination) {
    tt_span rest = tt_span_of(destination);
    bool is_url = tt_span_starts(rest, "ssh://");
    if (is_url) rest = tt_span_skip(rest, strlen("ssh://"));
    const char *at = strrchr(destination, '@');
    if (at) rest = tt_span_of(at + 1);
    if (!is_url) return rest;
    if (!tt_span_starts(rest, "[")) return tt_span_cut(&rest, ':');
    rest = tt_span_skip(rest, 1);
    return tt_span_cut(&rest, ']');
}

bool tt_check_ssh_destination(const char *destination, tt_error *err) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+@:/[]%";
    tt_span host = tt_ssh_host_of(destination);
    if (*destination != '-' && host.len && *host.ptr != '-' && !memchr(host.ptr, '/', host.len) &&
        !destination[strspn(destination, allowed)])
        return true;
    char shown[80];
    tt_text_clean(shown, sizeof shown, tt_span_of(destination));
    return tt_fail(err,
                   "give HOST, USER@HOST or ssh://USER@HOST:PORT, and put ssh's options in ~/.ssh/config",
                   "--host '%s' is not an ssh destination", shown);
}

static int64_t now_us(const tt_remote_watch *self) {
    return tt_now_us() - tt_recorder_origin_us(self->plan.recorder);
}

static const char *ssh_program(void) {
    const char *named = getenv("TOKENTAIL_SSH");
    return named && *named ? named : "ssh";
}

/* It has no terminal to ask a password on. It must neither take the ports that the user's own tunnel holds,
 * nor become a master that stays behind. */
static int start_ssh(const tt_remote_watch *self, tt_child *ssh) {
    // clang-format off
    const char *argv[] = {ssh_program(), "-T", "-a", "-x", "-oBatchMode=yes", "-oConnectTimeout=10",
                          "-oClearAllForwardings=yes", "-oControlMaster=no", "-oRemoteCommand=none",
                          "--", self->plan.destination, REMOTE_COMMAND, NULL};
    // clang-format on
    return tt_child_start(ssh, argv);
}

/* The first round trips follow each other at once, and the watch starts when they have told the offset. */
static void send_what_is_due(tt_remote_watch *self, connection *link) {
    const tt_remote_connection *now = &self->lines.now;
    bool knows_clock = now->clock.trips >= TT_FIRST_ROUND_TRIPS;
    const char *last_line = self->last_line;
    if (link->has_planned && last_line && !link->finished_us) {
        tt_buf_puts(&link->unsent, last_line);
        link->finished_us = now_us(self);
    } else if (knows_clock && !link->has_planned) {
        tt_buf_puts(&link->unsent, self->plan.plan);
        link->has_planned = true;
    } else if (now->has_greeted && !link->unsent.len && !link->finished_us &&
               (knows_clock ? now_us(self) - link->pinged_us >= PING_PERIOD_US
                            : link->pings <= now->clock.trips)) {
        link->pings++;
        link->pinged_us = now_us(self);
        tt_buf_printf(&link->unsent, "{\"kind\":\"ping\",\"sent_us\":%lld}\n", (long long)link->pinged_us);
    }
    ssize_t sent = link->unsent.len ? write(link->ssh.input, link->unsent.ptr, link->unsent.len) : 0;
    if (sent <= 0) return;
    memmove(link->unsent.ptr, link->unsent.ptr + sent, link->unsent.len - (size_t)sent);
    tt_buf_truncate(&link->unsent, link->unsent.len - (size_t)sent);
}

static void note_first_samples(tt_remote_watch *self, connection *link) {
    link->has_samples = true;
    if (self->is_down) tt_note(self->plan.notes, "%s is watched from now on", self->host);
    if (!self->has_settled && !self->lines.now.process_count)
        tt_note(self->plan.notes,
                "no model server was found on %s, so only the machine's counters are read; name its process "
                "with --pid",
                self->host);
    self->is_down = false;
    self->has_settled = true;
}

static bool has_waited_enough(const tt_remote_watch *self, const connection *link) {
    if (link->finished_us)
        return now_us(self) - link->finished_us >
               (tt_was_interrupted() ? INTERRUPTED_PATIENCE_US : SILENCE_US);
    if (self->last_line && !link->has_planned) return true;
    return now_us(self) - link->heard_us > (self->lines.now.has_greeted ? SILENCE_US : CONNECTING_US);
}

/* Returns why we gave up on it, or NULL where it ended by itself. */
static const char *converse(tt_remote_watch *self, connection *link) {
    while (!self->lines.now.has_ended) {
        send_what_is_due(self, link);
        struct pollfd fds[] = {{link->ssh.output, POLLIN},
                               {link->log_has_ended ? -1 : link->ssh.errors, POLLIN}};
        poll(fds, TT_COUNT(fds), LOOK_PERIOD_MS);
        if (fds[1].revents) link->log_has_ended = tt_child_read_log(link->ssh.errors, &link->log) < 0;
        char bytes[READ_BYTES];
        ssize_t got = read(link->ssh.output, bytes, sizeof bytes);
        if (!got || (got < 0 && errno != EAGAIN && errno != EINTR)) break;
        if (got > 0) {
            const char *fault =
                tt_remote_lines_feed(&self->lines, (tt_span){bytes, (size_t)got}, now_us(self));
            if (fault) return fault;
            if (self->lines.now.has_greeted) link->heard_us = now_us(self);
            if (self->lines.now.sample_count && !link->has_samples) note_first_samples(self, link);
        }
        if (has_waited_enough(self, link)) return SILENT;
    }
    return NULL;
}

/* Of ssh, or of the watcher, whose next step is for someone at its own terminal. */
static tt_span last_complaint(const tt_buf *log) {
    tt_span last = {0};
    for (tt_span rest = tt_buf_span(log); rest.len;) {
        tt_span line = tt_span_trim(tt_span_cut(&rest, '\n'));
        if (line.len && !tt_span_starts(line, "next:")) last = line;
    }
    return last;
}

/* Returns whether another try can help. A login that was refused is not repeated, since servers ban those. */
static bool explain(const tt_remote_watch *self, const connection *link, const char *how, tt_buf *trouble) {
    static const char install[] =
        "install this release there, or copy this program to ~/.local/bin/tokentail";
    const char *log = tt_buf_text(&link->log);
    bool has_started = self->lines.now.has_greeted;
    if (!has_started && strstr(log, "tokentail: not found")) {
        tt_buf_printf(trouble, "it has no tokentail; %s", install);
        return false;
    }
    if (!has_started && strstr(log, "there is no command 'watch'")) {
        tt_buf_printf(trouble, "its tokentail is too old; %s", install);
        return false;
    }
    char said[120];
    tt_text_clean(said, sizeof said, last_complaint(&link->log));
    tt_buf_printf(trouble, "%s%s", *said ? "" : "ssh ", *said ? said : how);
    if (has_started) return true;
    /* ssh keeps this code for its own failures, and passes on any other. */
    if (tt_span_starts(tt_span_of(how), "exited") && strcmp(how, "exited with code 255") != 0) {
        tt_buf_puts(trouble, "; check that tokentail runs there");
        return false;
    }
    tt_buf_printf(trouble, "; check that ssh %s logs in without a question", self->plan.destination);
    return !strstr(log, "Permission denied") && !strstr(log, "Host key verification failed") &&
           !strstr(log, "Too many authentication failures");
}

/* Leaves `trouble` empty where all went well. Returns whether to try again. */
static bool connect_once(tt_remote_watch *self, tt_buf *trouble) {
    connection link = {.heard_us = now_us(self)};
    tt_remote_lines_begin(&self->lines, link.heard_us);
    int error = start_ssh(self, &link.ssh);
    if (error) {
        tt_buf_printf(trouble, "cannot start %s: %s; install ssh, or name it in TOKENTAIL_SSH", ssh_program(),
                      strerror(error));
        return false;
    }
    const char *fault = converse(self, &link);
    tt_buf how = {0};
    tt_child_stop(&link.ssh, fault ? 0 : EXIT_PATIENCE_US, &how);
    tt_child_read_log(link.ssh.errors, &link.log);
    tt_child_close(&link.ssh);
    bool may_retry = true, was_cut_short = self->last_line && !link.has_planned && *self->lines.trouble;
    if (was_cut_short || (link.finished_us && self->lines.now.has_ended)) {
        may_retry = false;
    } else if (fault == SILENT) {
        tt_buf_printf(trouble, "%s; check the network, and that ssh %s logs in without a question", fault,
                      self->plan.destination);
    } else if (fault) {
        tt_buf_printf(trouble, "%s; check that ssh %s tokentail --version answers, and with this release",
                      fault, self->plan.destination);
    } else {
        may_retry = explain(self, &link, tt_buf_text(&how), trouble);
    }
    tt_buf_free(&how);
    tt_buf_free(&link.unsent);
    tt_buf_free(&link.log);
    return may_retry;
}

static void report_trouble(tt_remote_watch *self, const char *trouble) {
    tt_remote_lines_lose(&self->lines, trouble);
    if (!self->is_down)
        tt_note(self->plan.notes, "%s %s, and the run goes on: %s",
                self->lines.source_count ? "lost the connection to" : "cannot watch", self->host, trouble);
    self->is_down = true;
    self->has_settled = true;
}

static void *keep_watching(void *context) {
    tt_remote_watch *self = context;
    int64_t pause_us = FIRST_RETRY_US;
    for (bool goes_on = true; goes_on; goes_on &= !self->last_line) {
        tt_buf trouble = {0};
        goes_on = connect_once(self, &trouble);
        if (trouble.len) report_trouble(self, trouble.ptr);
        tt_buf_free(&trouble);
        bool has_lasted = self->lines.now.sample_count && now_us(self) - self->lines.now.began_us > pause_us;
        if (has_lasted) pause_us = FIRST_RETRY_US;
        for (int64_t until_us = now_us(self) + pause_us;
             goes_on && !self->last_line && now_us(self) < until_us;)
            tt_sleep_us(LOOK_PERIOD_MS * TT_US_PER_MS);
        pause_us = TT_MIN(2 * pause_us, LONGEST_RETRY_US);
    }
    return NULL;
}

tt_remote_watch *tt_remote_watch_start(const tt_remote_plan *plan) {
    tt_remote_watch *self = tt_alloc(1, sizeof *self);
    self->plan = *plan;
    tt_span_copy(self->host, sizeof self->host, tt_ssh_host_of(plan->destination));
    self->lines.recorder = plan->recorder;
    self->lines.host = self->host;
    self->lines.choose = plan->choose;
    self->lines.context = plan->context;
    tt_error err = {0};
    self->has_thread = tt_thread_start(&self->thread, keep_watching, self, &err);
    if (!self->has_thread) report_trouble(self, err.cause);
    return self;
}

bool tt_remote_watch_has_settled(const tt_remote_watch *watch) {
    return watch->has_settled;
}

void tt_remote_watch_finish(tt_remote_watch *watch, const char *line) {
    watch->last_line = line;
}

void tt_remote_watch_free(tt_remote_watch *watch, tt_server *floor) {
    if (watch->has_thread) pthread_join(watch->thread, NULL);
    if (watch->lines.excess_error_us > NOTABLE_ERROR_US)
        tt_note(watch->plan.notes,
                "round trips to %s grew slower, so some of its samples may be %s further off than the run "
                "file says",
                watch->host, MS(tt_ms(watch->lines.excess_error_us)));
    tt_remote_lines_end(&watch->lines);
    if (watch->lines.has_floor) *floor = watch->lines.floor;
    free(watch);
}
