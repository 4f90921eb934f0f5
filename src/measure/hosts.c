#include "measure/hosts.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "base/word_list.h"
#include "net/addresses.h"
#include "observe/server_processes.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/listeners.h"

enum { MAX_HOSTS = 64, SETTLING_US = 30000000, SETTLING_POLL_US = 5000 };

typedef struct tt_remote_host {
    const tt_hosts *hosts;
    size_t index;
    tt_remote_watch *watch;
    bool is_unassigned; /* the user was told so */
} remote_host;

static bool is_one_server(const tt_target *targets, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (targets[i].route.driver || targets[i].route.url.port != targets->route.url.port ||
            strcmp(targets[i].route.url.host, targets->route.url.host) != 0)
            return false;
    return true;
}

static bool check_destinations(const tt_words *destinations, int64_t pid, tt_error *err) {
    if (destinations->count > MAX_HOSTS)
        return tt_fail(err, "read a larger fleet with --prometheus", "--host is given over %d times",
                       MAX_HOSTS);
    if (destinations->count > 1 && pid > 0)
        return tt_fail(err, "leave --pid out, or give one --host", "--pid names a process of one machine");
    for (size_t i = 0; i < destinations->count; i++) {
        if (!tt_check_ssh_destination(destinations->items[i], err)) return false;
        for (size_t before = 0; before < i; before++)
            if (strcmp(destinations->items[before], destinations->items[i]) == 0)
                return tt_fail(err, "give it once; all its servers are found", "--host %s is given twice",
                               destinations->items[i]);
    }
    return true;
}

bool tt_hosts_check(tt_hosts *hosts, const tt_words *destinations, int64_t pid, tt_target *targets,
                    size_t target_count, tt_error *err) {
    *hosts = (tt_hosts){.destinations = destinations, .targets = targets, .target_count = target_count};
    if (!destinations->count) return true;
    if (!check_destinations(destinations, pid, err)) return false;
    bool has_url = false, is_alone = is_one_server(targets, target_count);
    for (tt_target *target = targets; target < targets + target_count; target++) {
        if (target->route.driver) continue;
        has_url = true;
        /* One of several may really be here, to be compared with a server elsewhere. */
        target->server.local =
            target->server.local && !is_alone && tt_is_port_of_model_server(target->route.url.port);
    }
    return has_url || tt_fail(err, "leave it out, or start tokentail on that machine",
                              "--host watches the server of a URL, and this command runs its models here");
}

static bool is_first_remote(const tt_hosts *self, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (self->sources[i] == self->sources[index]) return false;
    return !self->targets[index].server.local;
}

/* Being on the target's machine counts for more than having its port. */
static int likeness(const tt_hosts *self, size_t index, const tt_source *process) {
    bool is_there = false;
    for (tt_span names = tt_span_of(self->target_names[index]); names.len;)
        is_there |= tt_word_list_has(process->machines, tt_span_cut(&names, ' '));
    char port[16];
    snprintf(port, sizeof port, "*:%d", self->targets[index].route.url.port);
    return 2 * is_there + tt_word_list_has(process->addresses, tt_span_of(port));
}

/* Counters of the wrong machine would name a wrong cause, so a process that fits several belongs to none. */
static int64_t choose_server(void *context, const tt_source *process) {
    remote_host *host = context;
    const tt_hosts *self = host->hosts;
    size_t servers = 0, best = 0, equals = 0, in_order = 0;
    int most = -1;
    for (size_t i = 0; i < self->target_count; i++) {
        if (!is_first_remote(self, i)) continue;
        if (servers++ == host->index) in_order = i;
        int own = likeness(self, i, process);
        if (own > most) most = own, best = i, equals = 0;
        equals += own == most;
    }
    if (equals == 1) return self->sources[best];
    if (servers == self->destinations->count && likeness(self, in_order, process) == most)
        return self->sources[in_order];
    if (!host->is_unassigned)
        tt_note(self->notes,
                "cannot tell which target runs on %s, so its counters explain none; give one --host for each "
                "target, in their order",
                self->destinations->items[host->index]);
    host->is_unassigned = true;
    return TT_UNKNOWN;
}

static void list_target_names(tt_hosts *self) {
    self->target_names = tt_alloc(self->target_count, sizeof *self->target_names);
    for (size_t i = 0; self->target_count > 1 && i < self->target_count; i++) {
        const tt_url *url = &self->targets[i].route.url;
        tt_addresses found = {0};
        if (!is_first_remote(self, i) || tt_url_is_loopback(url)) continue;
        tt_word_list_add(self->target_names[i], sizeof *self->target_names, tt_span_of(url->host));
        tt_resolve(url, &found);
        for (size_t k = 0; k < found.count; k++)
            tt_list_ip_address((const void *)&found.items[k].any, self->target_names[i],
                               sizeof *self->target_names);
    }
}

static void write_plan(tt_hosts *self, int64_t pid, const tt_words *metrics_urls) {
    tt_buf *out = &self->plan;
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "kind", "plan");
    if (pid > 0) tt_json_put_count(out, "pid", pid);
    tt_json_open(out, "servers", '[');
    for (size_t i = 0; i < self->target_count; i++) {
        if (!is_first_remote(self, i)) continue;
        tt_json_open(out, NULL, '{');
        tt_json_put_count(out, "port", self->targets[i].route.url.port);
        tt_json_put_text(out, "name", self->targets[i].server.name);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    tt_json_open(out, "metrics_ports", '[');
    char listed[400] = "";
    for (size_t i = 0; i < metrics_urls->count; i++) {
        tt_url url;
        char port[16];
        if (!tt_url_parse(metrics_urls->items[i], &url, &(tt_error){0})) continue;
        snprintf(port, sizeof port, "%d", url.port);
        if (!tt_word_list_has(listed, tt_span_of(port))) tt_json_put_count(out, NULL, url.port);
        tt_word_list_add(listed, sizeof listed, tt_span_of(port));
    }
    tt_buf_puts(out, "]}\n");
}

void tt_hosts_start(tt_hosts *hosts, const int64_t *sources, int64_t pid, const tt_words *metrics_urls,
                    tt_recorder *recorder, const tt_notes *notes) {
    tt_hosts *self = hosts;
    size_t count = self->destinations->count;
    if (!count) return;
    self->sources = sources, self->notes = notes;
    list_target_names(self);
    write_plan(self, pid, metrics_urls);
    self->items = tt_alloc(count, sizeof *self->items);
    for (size_t i = 0; i < count; i++) {
        remote_host *host = &self->items[i];
        *host = (remote_host){self, i};
        host->watch = tt_remote_watch_start(&(tt_remote_plan){self->destinations->items[i], self->plan.ptr,
                                                              choose_server, host, recorder, notes});
    }
    int64_t deadline_us = tt_now_us() + SETTLING_US;
    for (size_t i = 0; i < count; i++)
        while (!tt_remote_watch_has_settled(self->items[i].watch) && tt_now_us() < deadline_us &&
               tt_sleep_unless_interrupted(SETTLING_POLL_US))
            continue;
}

static void write_last_line(const char *weights, bool named_by_user, const tt_server *server, tt_buf *out) {
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "kind", "finish");
    if (*weights) {
        tt_json_put_text(out, "weights", weights);
        tt_json_put_bool(out, "named_by_user", named_by_user);
        tt_json_open(out, "server", '{');
        tt_fields_write(tt_server_fields, server, out);
        tt_json_close(out, '}');
    }
    tt_buf_puts(out, "}\n");
}

static void take_weights(tt_server *server, const tt_server *read) {
    server->model_bytes = read->model_bytes;
    server->parameters = read->parameters;
    server->bytes_per_token = read->bytes_per_token;
    server->kv_bytes_per_token = read->kv_bytes_per_token;
    memcpy(server->quantisation, read->quantisation, sizeof server->quantisation);
}

void tt_hosts_stop(tt_hosts *hosts, const char *weights, bool named_by_user, tt_server *server) {
    tt_hosts *self = hosts;
    if (!self->items) return;
    tt_buf last_line = {0};
    write_last_line(weights, named_by_user, server, &last_line);
    size_t count = self->destinations->count;
    for (size_t i = 0; i < count; i++) tt_remote_watch_finish(self->items[i].watch, last_line.ptr);
    /* A floor must not be too high: the fastest machine sets it, and one that is not known leaves it open. */
    int64_t fastest = TT_UNKNOWN;
    bool knows_all = true;
    for (size_t i = 0; i < count; i++) {
        tt_server read = tt_server_blank();
        tt_remote_watch_free(self->items[i].watch, &read);
        if (*weights && read.bytes_per_token > 0) take_weights(server, &read);
        fastest = TT_MAX(fastest, read.bandwidth_bytes_per_s);
        knows_all &= read.bandwidth_bytes_per_s > 0;
    }
    if (*weights && knows_all) server->bandwidth_bytes_per_s = fastest;
    if (*weights && named_by_user && server->bytes_per_token <= 0)
        tt_note(self->notes,
                "no machine of --host could read %s, so the run has no floor; give its path there", weights);
    tt_buf_free(&last_line);
    tt_buf_free(&self->plan);
    free(self->target_names);
    free(self->items);
    self->items = NULL;
}
