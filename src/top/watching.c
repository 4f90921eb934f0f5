#include "top/watching.h"

#include <stdlib.h>

#include "base/file.h"
#include "capture/untimed.h"
#include "os/clock.h"
#include "os/privilege.h"

enum { MOST_NOTED_BYTES = 2000 };

static void keep_note(void *context, const char *line) {
    tt_watching *self = context;
    pthread_mutex_lock(&self->notes_lock);
    if (self->noted.len < MOST_NOTED_BYTES) tt_buf_printf(&self->noted, "%s\n", line);
    pthread_mutex_unlock(&self->notes_lock);
}

/* Only a failure that the user's own option caused is an error. */
static bool open_capture(tt_watching *self, const tt_top_settings *settings, tt_error *err) {
    for (size_t i = 0; i < self->servers.count; i++) {
        const tt_url *url = &self->servers.items[i].target.route.url;
        if (self->servers.items[i].is_silent)
            tt_note(&self->notes, "nothing answered at %s as top began; check the URL", url->authority);
        if (url->is_tls)
            tt_note(&self->notes, "%s uses TLS, which top cannot see inside; " TT_CANNOT_SEE_INSIDE_TLS,
                    url->authority);
    }
    tt_buf filter = {0}, command = {0};
    tt_add_capture_filter(&self->servers, &filter);
    tt_live_capture how = {settings->interface, filter.ptr};
    tt_error fault = {0};
    if (filter.len && !settings->no_capture) self->packets = tt_packets_open_live(&how, &fault);
    if (how.was_denied) {
        tt_add_command_to_allow_capture(&command);
        tt_note(&self->notes, "requests are not shown, for want of the right to capture. To grant it: %s",
                command.ptr);
    } else if (fault.code && settings->interface) {
        *err = fault;
    } else if (fault.code) {
        tt_note(&self->notes, "requests are not shown: %s; %s", fault.cause, fault.next_step);
    }
    tt_buf_free(&filter);
    tt_buf_free(&command);
    return !err->code;
}

/* Only a server with one model has facts that hold for every call. */
static tt_observed_server observed_as(const tt_top_server *server) {
    const tt_target *target = &server->target;
    tt_observed_server observed = {target->route.url, target->server};
    tt_span_copy(observed.url.path, sizeof observed.url.path, tt_span_of(target->root));
    if (!tt_kind_of_server(&target->server)->serves_any_name) {
        observed.facts = tt_server_blank();
        memcpy(observed.facts.name, target->server.name, sizeof observed.facts.name);
        memcpy(observed.facts.version, target->server.version, sizeof observed.facts.version);
    }
    observed.facts.was_asleep = false;
    observed.facts.local = server->is_here || server->pid;
    return observed;
}

static tt_scrape_plan *plan_scrapes(tt_watching *self) {
    for (size_t i = 0; i < self->servers.count; i++) {
        const tt_target *target = &self->servers.items[i].target;
        if (!tt_kind_of_server(&target->server)->lacks_metrics)
            tt_metrics_pages_add_own(&self->pages, i, &target->route, target->root);
    }
    tt_scrape_plan *plans = tt_alloc(self->pages.count, sizeof *plans);
    for (size_t i = 0; i < self->pages.count; i++) {
        const tt_metrics_page *page = &self->pages.items[i];
        const tt_target *target = &self->servers.items[page->server].target;
        bool is_own = page->is_at_server && page->route.url.is_tls == target->route.url.is_tls;
        /* With no packets, nothing else tells when it is at work. */
        bool is_unheard = !self->packets || target->route.url.is_tls;
        plans[i] = (tt_scrape_plan){(int64_t)page->server, page,
                                    is_own ? tt_buf_span(&target->headers) : TT_SPAN(""),
                                    is_unheard || tt_kind_of_server(&target->server)->scrape_when_idle};
    }
    return plans;
}

static bool start_records(tt_watching *self, const tt_top_settings *settings, tt_error *err) {
    tt_watch_plan watches[TT_MAX_TOP_SERVERS];
    tt_record_thread_config config = {TT_SEEN_BY_CAPTURE,
                                      self->observed,
                                      self->servers.count,
                                      TT_USUAL_TURN_GAP_US,
                                      &self->notes,
                                      {settings->output ? settings->output : "/dev/null", settings->force,
                                       .is_endless = true, .samples_kept_us = TT_TOP_MEMORY_US},
                                      settings->log,
                                      settings->log != NULL,
                                      watches,
                                      .otlp = settings->otlp_url ? &self->otlp : NULL,
                                      .bodies_path = settings->bodies};
    for (size_t i = 0; i < self->servers.count; i++) {
        const tt_top_server *server = &self->servers.items[i];
        self->observed[i] = observed_as(server);
        if (self->observed[i].facts.local)
            watches[config.watch_count++] =
                (tt_watch_plan){(int64_t)i, server->pid ? server->pid : TT_UNKNOWN,
                                server->target.route.url.port, .is_shown_live = true};
    }
    tt_scrape_plan *scrapes = plan_scrapes(self);
    config.scrapes = scrapes, config.scrape_count = self->pages.count;
    self->records = tt_record_thread_start(&config, self->origin_us, &self->counts, err);
    free(scrapes);
    if (!self->records || settings->metrics_port < 0) return self->records;
    self->port =
        tt_metrics_port_open(settings->listen_host, (uint16_t)settings->metrics_port, self->records, err);
    if (self->port) tt_note(&self->notes, "Prometheus can read %s/metrics", tt_metrics_port_url(self->port));
    return self->port;
}

static bool check_settings(tt_watching *self, const tt_words *urls, const tt_top_settings *settings,
                           tt_error *err) {
    if ((settings->output && !tt_may_create_file(settings->output, settings->force, err)) ||
        (settings->otlp_url && !tt_otlp_settings_read(&self->otlp, settings->otlp_url, err)) ||
        !tt_top_servers_find(&self->servers, urls, &settings->target, err))
        return false;
    const tt_route *routes[TT_MAX_TOP_SERVERS];
    for (size_t i = 0; i < self->servers.count; i++) routes[i] = &self->servers.items[i].target.route;
    return tt_metrics_pages_parse(&self->pages, &settings->metrics_urls, routes, self->servers.count, false,
                                  err);
}

bool tt_watching_start(tt_watching *self, const tt_words *urls, const tt_top_settings *settings,
                       tt_error *err) {
    pthread_mutex_init(&self->notes_lock, NULL);
    self->notes = (tt_notes){keep_note, self};
    self->otlp.route = (tt_route){.ca_file = settings->target.ca_file, .insecure = settings->target.insecure};
    if (!check_settings(self, urls, settings, err)) return false;
    self->origin_us = tt_now_us();
    if (!open_capture(self, settings, err)) return false;
    if (!self->packets)
        return (tt_is_bare_root() || tt_give_up_privilege(err)) && start_records(self, settings, err);
    /* Nobody could not create root's files. Any other user should own them. */
    bool is_ready = tt_is_bare_root() ? start_records(self, settings, err) && tt_give_up_privilege(err)
                                      : tt_give_up_privilege(err) && start_records(self, settings, err);
    return is_ready && (self->tap = tt_tap_start(&(tt_tap_config){self->packets, &self->servers,
                                                                  self->records, &self->counts,
                                                                  settings->session_header, self->origin_us},
                                                 err));
}

void tt_watching_add_notes(tt_watching *self, tt_buf *out) {
    pthread_mutex_lock(&self->notes_lock);
    tt_buf_add(out, tt_buf_span(&self->noted));
    pthread_mutex_unlock(&self->notes_lock);
    if (self->tap) tt_tap_add_notes(self->tap, out);
    long long lost = self->counts.lost_calls + self->counts.lost_records;
    if (lost)
        tt_buf_printf(out, "%lld calls are not in the run file, since the disk did not keep up\n", lost);
}

void tt_watching_stop(tt_watching *self, tt_run *last, tt_buf *notes) {
    tt_tap_stop(self->tap);
    tt_metrics_port_close(self->port);
    if (self->records) tt_record_thread_stop(self->records, last);
    tt_watching_add_notes(self, notes);
    tt_tap_free(self->tap);
    tt_packets_close(self->packets);
    tt_metrics_pages_free(&self->pages);
    tt_otlp_settings_free(&self->otlp);
    tt_top_servers_free(&self->servers);
    tt_buf_free(&self->noted);
}
