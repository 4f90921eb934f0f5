/* The transport whose links all share one driver's pipes. An event's arrival is the driver's own stamp, so it
 * does not matter how late we read it. */
#include "net/transport.h"

#include <stdlib.h>

#include "net/driver.h"

enum { STATUS_OK = 200 };

typedef struct driver_link {
    tt_link base;
    struct driver_link *older, *newer;
    int64_t id; /* 0 while it carries no request */
    int64_t floor_us;
    bool has_head;
} driver_link;

typedef struct {
    tt_client base;
    tt_driver *driver;
    struct event *output, *log, *input;
    /* The busy links. A driver serves the oldest first, so a search is short however many wait. */
    driver_link *oldest, *newest;
} driver_client;

static driver_client *client_of(const driver_link *link) {
    return (driver_client *)link->base.client;
}

static void enlist(driver_client *client, driver_link *link) {
    link->older = client->newest;
    link->newer = NULL;
    *(client->newest ? &client->newest->newer : &client->oldest) = link;
    client->newest = link;
}

static void release(driver_client *client, driver_link *link) {
    *(link->older ? &link->older->newer : &client->oldest) = link->newer;
    *(link->newer ? &link->newer->older : &client->newest) = link->older;
    link->id = 0;
}

static void flush(const driver_client *client) {
    if (!tt_driver_flush(client->driver)) event_add(client->input, NULL);
}

static void cancel(driver_client *client, driver_link *link) {
    tt_driver_write_cancel(&client->driver->outbox, link->id);
    release(client, link);
    flush(client);
}

static void deliver(driver_client *client, driver_link *link, tt_driver_event event, tt_span text,
                    const tt_arrival *arrival) {
    const tt_link_events *events = link->base.events;
    void *context = link->base.context;
    if (!link->has_head) events->head(context, STATUS_OK, "", TT_SPAN(""), arrival);
    link->has_head = true;
    client->driver->failed_requests |= event == TT_DRIVER_ERROR;
    bool is_wanted = events->body(context, text, arrival) && events->body(context, TT_SPAN("\n"), arrival);
    if (event == TT_DRIVER_DONE || event == TT_DRIVER_ERROR) {
        release(client, link);
    } else if (!is_wanted) {
        cancel(client, link);
    } else {
        return;
    }
    events->end(context, TT_FAIL_NONE, "", arrival);
}

static void on_line(void *context, const tt_driver_line *line, tt_span text) {
    driver_client *client = context;
    if (line->event == TT_DRIVER_FAILED) {
        char message[200];
        tt_json_clean_text(tt_json_get(line->json, "message"), message, sizeof message);
        tt_driver_break(client->driver, "the driver failed: %s", message);
    }
    if (line->event < TT_DRIVER_START) return;
    driver_link *link = client->oldest;
    while (link && link->id < line->id) link = link->newer;
    /* The lines of a cancelled request may still be on their way. */
    if (!link || link->id != line->id) return;
    const tt_loop *loop = client->base.loop;
    tt_arrival arrival = {.at_us = line->at_us - loop->origin_us, .by_kernel = true};
    if (arrival.at_us < link->floor_us || arrival.at_us > tt_loop_now_us(loop)) {
        tt_driver_break(client->driver,
                        "the driver's at_us is out of order, or not microseconds of CLOCK_MONOTONIC");
        return;
    }
    link->floor_us = arrival.at_us;
    deliver(client, link, line->event, text, &arrival);
}

static void fail(tt_link *link, const tt_driver *driver) {
    tt_link_fail(link, TT_FAIL_DRIVER, "%s", tt_buf_text(&driver->fault));
}

static void on_output(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    driver_client *client = context;
    tt_driver_read(client->driver, on_line, client);
    if (client->driver->is_running) return;
    event_del(client->output);
    while (client->oldest) {
        driver_link *link = client->oldest;
        release(client, link);
        fail(&link->base, client->driver);
    }
}

static void on_log(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    const driver_client *client = context;
    tt_driver_read_log(client->driver);
    if (client->driver->log_has_ended) event_del(client->log);
}

static void on_room(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    flush(context);
}

static tt_client *new_client(tt_loop *loop, const tt_route *route, tt_error *err) {
    (void)err;
    driver_client *client = tt_alloc(1, sizeof *client);
    const tt_child *child = &route->driver->child;
    client->driver = route->driver;
    client->output = event_new(loop->base, child->output, EV_READ | EV_PERSIST, on_output, client);
    client->log = event_new(loop->base, child->errors, EV_READ | EV_PERSIST, on_log, client);
    client->input = event_new(loop->base, child->input, EV_WRITE, on_room, client);
    if (client->driver->is_running) {
        event_add(client->output, NULL);
        event_add(client->log, NULL);
    }
    return &client->base;
}

static void free_client(tt_client *base) {
    driver_client *client = (driver_client *)base;
    event_free(client->output);
    event_free(client->log);
    event_free(client->input);
    free(client);
}

static tt_link *new_link(void) {
    return tt_alloc(1, sizeof(driver_link));
}

static void send_request(tt_link *base) {
    driver_link *link = (driver_link *)base;
    driver_client *client = client_of(link);
    tt_driver *driver = client->driver;
    if (!driver->is_running) {
        fail(base, driver);
        return;
    }
    link->id = ++driver->last_id;
    link->has_head = false;
    enlist(client, link);
    tt_driver_write_generate(&driver->outbox, link->id, base->call.body);
    link->floor_us = tt_loop_now_us(client->base.loop);
    base->events->sending(base->context, &(tt_sending){link->floor_us, TT_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN});
    flush(client);
}

static void abort_request(tt_link *base) {
    driver_link *link = (driver_link *)base;
    if (!link->id) return;
    client_of(link)->driver->failed_requests = true;
    cancel(client_of(link), link);
}

static void free_link(tt_link *link) {
    free(link);
}

const tt_transport tt_transport_driver = {.name = "driver",
                                          .new_client = new_client,
                                          .free_client = free_client,
                                          .new_link = new_link,
                                          .send = send_request,
                                          .abort = abort_request,
                                          .free_link = free_link};
