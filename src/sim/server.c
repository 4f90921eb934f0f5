#include "sim/server.h"

#include <event2/event.h>

#include "net/listen.h"
#include "net/loop.h"
#include "os/interrupt.h"
#include "os/limits.h"
#include "sim/connection.h"

typedef struct {
    tt_sim_clients clients;
    tt_listener *listener;
    struct event *tick;
} server;

static void on_accepted(void *context, int fd) {
    tt_sim_connection_open(&((server *)context)->clients, fd);
}

static void on_tick(evutil_socket_t fd, short what, void *loop) {
    (void)fd, (void)what;
    if (tt_was_interrupted()) event_base_loopbreak(loop);
}

static bool fail_loop(tt_error *err) {
    return tt_fail(err, "check the memory and open-file limits", "cannot run an event loop");
}

static bool start_tls(tt_sim_clients *clients, const tt_sim_config *config, tt_error *err) {
    if (!config->certificate && !config->key) return true;
    if (!config->certificate || !config->key)
        return tt_fail(err, "give both", "--cert and --key go together");
    clients->tls = tt_load_tls();
    if (!clients->tls)
        return tt_fail(err, "install it and its headers, and build again", "serving TLS needs OpenSSL 3");
    return (clients->identity = clients->tls->new_server(config->certificate, config->key, err)) != NULL;
}

static bool start(server *sim, const tt_sim_config *config, tt_error *err) {
    if (!start_tls(&sim->clients, config, err)) return false;
    /* With a cached time, a timer set late in a busy turn would fire early by the length of that turn. */
    struct event_base *loop = sim->clients.loop =
        tt_event_base_new(EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME, err);
    if (!loop) return false;
    if (config->batch) tt_sim_clients_batch(&sim->clients, config->batch);
    sim->listener = tt_listen(loop, config->host, config->port, on_accepted, sim, err);
    if (!sim->listener) return false;
    /* After the port, so that a failure to listen overwrites nothing. */
    if (config->truth_path) {
        sim->clients.truth = tt_truth_open(config->truth_path, config->overwrite, err);
        if (!sim->clients.truth) return false;
    }
    tt_catch_interrupts();
    struct timeval period = tt_timeval_of(TT_INTERRUPT_POLL_US);
    sim->tick = event_new(loop, -1, EV_PERSIST, on_tick, loop);
    return event_add(sim->tick, &period) == 0 || fail_loop(err);
}

static bool stop(server *sim, tt_error *err) {
    tt_listener_free(sim->listener);
    tt_sim_connections_close(&sim->clients);
    if (sim->tick) event_free(sim->tick);
    if (sim->clients.loop) event_base_free(sim->clients.loop);
    if (sim->clients.identity) sim->clients.tls->free_peer(sim->clients.identity);
    tt_buf_free(&sim->clients.stage.scratch);
    return !sim->clients.truth || tt_truth_close(sim->clients.truth, err);
}

bool tt_sim_serve(const tt_sim_config *config, tt_error *err) {
    server sim = {
        .clients.stage = {.script = &config->script,
                          .model = config->model,
                          .keeps_truth = config->truth_path != NULL},
    };
    tt_raise_file_limit();
    bool ok = start(&sim, config, err);
    if (ok) {
        tt_buf url = {0};
        tt_buf_printf(&url, "http%s%s", config->key ? "s" : "",
                      tt_listener_url(sim.listener) + strlen("http"));
        config->ready(url.ptr);
        tt_buf_free(&url);
        ok = event_base_dispatch(sim.clients.loop) == 0 || fail_loop(err);
    }
    return stop(&sim, err) && ok;
}
