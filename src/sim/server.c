#include "sim/server.h"

#include <event2/event.h>
#include <signal.h>
#include <stdio.h>

#include "net/listen.h"
#include "os/limits.h"
#include "sim/connection.h"

typedef struct {
    tt_sim_clients clients;
    tt_listener *listener;
    struct event *interrupt, *terminate;
    int64_t file_limit;
    bool has_warned;
} server;

static void on_accepted(void *context, int fd) {
    tt_sim_connection_open(&((server *)context)->clients, fd);
}

static void on_paused(void *context, int error_number) {
    server *sim = context;
    if (sim->has_warned) return;
    sim->has_warned = true;
    fprintf(stderr, "tokentail: new connections must wait: %s\n  next: raise ulimit -n, now %s\n",
            strerror(error_number), tt_format_count(sim->file_limit).text);
}

static void on_signal(evutil_socket_t number, short what, void *loop) {
    (void)number, (void)what;
    event_base_loopbreak(loop);
}

static struct event_base *new_loop(void) {
    struct event_config *config = event_config_new();
    if (!config) return NULL;
    /* With a cached time, a timer set late in a busy turn would fire early by the length of that turn. */
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    return loop;
}

static bool fail_loop(tt_error *err) {
    return tt_fail(err, "check the memory and open-file limits", "cannot run an event loop");
}

static bool start(server *sim, const tt_sim_config *config, tt_error *err) {
    struct event_base *loop = sim->clients.loop = new_loop();
    if (!loop || (config->batch && !tt_sim_clients_batch(&sim->clients, config->batch)))
        return fail_loop(err);
    sim->listener =
        tt_listen(loop, config->host, config->port, (tt_listen_hooks){on_accepted, on_paused, sim}, err);
    if (!sim->listener) return false;
    /* After the port, so that a failure to listen overwrites nothing. */
    if (config->truth_path) {
        sim->clients.truth = tt_truth_open(config->truth_path, config->overwrite, err);
        if (!sim->clients.truth) return false;
    }
    sim->interrupt = evsignal_new(loop, SIGINT, on_signal, loop);
    sim->terminate = evsignal_new(loop, SIGTERM, on_signal, loop);
    if (!sim->interrupt || !sim->terminate) return fail_loop(err);
    return (event_add(sim->interrupt, NULL) == 0 && event_add(sim->terminate, NULL) == 0) || fail_loop(err);
}

static bool stop(server *sim, tt_error *err) {
    tt_listener_free(sim->listener);
    tt_sim_connections_close(&sim->clients);
    /* Before the log is closed, so that a second signal can end a wait on a blocked pipe. */
    if (sim->interrupt) event_free(sim->interrupt);
    if (sim->terminate) event_free(sim->terminate);
    if (sim->clients.loop) event_base_free(sim->clients.loop);
    tt_buf_free(&sim->clients.stage.scratch);
    return !sim->clients.truth || tt_truth_close(sim->clients.truth, err);
}

bool tt_sim_serve(const tt_sim_config *config, tt_error *err) {
    server sim = {
        .clients.stage = {.script = &config->script,
                          .model = config->model,
                          .keeps_truth = config->truth_path != NULL},
        .file_limit = tt_raise_file_limit(),
    };
    bool ok = start(&sim, config, err);
    if (ok) {
        config->ready(tt_listener_url(sim.listener));
        ok = event_base_dispatch(sim.clients.loop) == 0 || fail_loop(err);
    }
    return stop(&sim, err) && ok;
}
