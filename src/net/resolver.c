#include "net/resolver.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/thread.h"

/* The thread closes its end of a pipe when it has the answer. Whichever side is done last frees this. */
typedef struct tt_lookup {
    tt_url place;
    tt_addresses found;
    const char *fault;
    int pipe[2];
    struct event *ended;
    atomic_int holders;
} lookup;

static void let_go(lookup *self) {
    if (--self->holders == 0) free(self);
}

static void *look_up(void *context) {
    lookup *self = context;
    self->fault = tt_resolve(&self->place, &self->found);
    int end = self->pipe[1];
    let_go(self);
    close(end);
    return NULL;
}

void tt_resolver_free(tt_resolver *resolver) {
    lookup *self = resolver->lookup;
    if (!self) return;
    resolver->lookup = NULL;
    event_free(self->ended);
    close(self->pipe[0]);
    let_go(self);
}

static void on_ended(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    tt_resolver *resolver = context;
    const lookup *self = resolver->lookup;
    if (self->holders > 1) return;
    resolver->fault = self->fault;
    if (!self->fault) resolver->addresses = self->found;
    tt_resolver_free(resolver);
    resolver->done(resolver->context);
}

static const char *start_lookup(tt_resolver *resolver) {
    int ends[2];
    if (pipe(ends) != 0) return strerror(errno);
    evutil_make_socket_closeonexec(ends[0]);
    evutil_make_socket_closeonexec(ends[1]);
    lookup *self = resolver->lookup = tt_alloc(1, sizeof *self);
    *self = (lookup){resolver->place, .pipe = {ends[0], ends[1]}, .holders = 2,
                     .ended = event_new(resolver->base, ends[0], EV_READ | EV_PERSIST, on_ended, resolver)};
    event_add(self->ended, NULL);
    pthread_t thread;
    if (tt_thread_start(&thread, look_up, self, &(tt_error){0})) {
        pthread_detach(thread);
        return NULL;
    }
    self->holders = 1;
    close(ends[1]);
    tt_resolver_free(resolver);
    return "no thread could be started to look it up";
}

void tt_resolver_refresh(tt_resolver *resolver, int64_t max_age_us) {
    int64_t now_us = tt_now_us();
    if (resolver->lookup || (resolver->addresses.count && now_us - resolver->asked_us < max_age_us)) return;
    resolver->asked_us = now_us;
    const tt_url *place = &resolver->place;
    struct in_addr address;
    bool is_at_hand = tt_url_is_localhost(place) || strchr(place->host, ':') ||
                      inet_pton(AF_INET, place->host, &address) == 1;
    resolver->fault = is_at_hand ? tt_resolve(place, &resolver->addresses) : start_lookup(resolver);
}
