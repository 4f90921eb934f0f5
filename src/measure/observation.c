#include "measure/observation.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/json_write.h"

#include "observe/model.h"
#include "observe/served_model.h"

static void report(tt_observation *self, tt_report what) {
    what.progress = &self->progress;
    self->reporter->report(self->reporter->notes.context, &what);
}

bool tt_observation_check(tt_observation *observation, const tt_observation_settings *settings,
                          tt_target *targets, size_t target_count, const tt_reporter *reporter,
                          tt_error *err) {
    *observation = (tt_observation){.run = tt_run_blank(),
                                    .settings = settings,
                                    .reporter = reporter,
                                    .targets = targets,
                                    .target_count = target_count};
    observation->end = observation->run.end;
    /* With --host, the process and the model's file are that machine's. */
    bool is_here = !settings->hosts.count;
    if (is_here && settings->pid > 0 && kill((pid_t)settings->pid, 0) != 0 && errno == ESRCH)
        return tt_fail(err, "give the pid of the running server", "there is no process %lld",
                       (long long)settings->pid);
    tt_model model;
    return (!settings->output || tt_may_create_file(settings->output, settings->force, err)) &&
           tt_scraping_check(&observation->scraping, &settings->scraping, targets, target_count, err) &&
           tt_hosts_check(&observation->hosts, &settings->hosts, settings->pid, targets, target_count, err) &&
           (!is_here || !settings->model_file || tt_model_read(settings->model_file, &model, err));
}

/* A gateway at one address may put several servers under paths of their own. */
static size_t first_at_its_server(const tt_observation *self, size_t index) {
    const tt_target *target = &self->targets[index], *first = self->targets;
    while (first < target &&
           !(tt_is_same_server(&first->route, &target->route) && strcmp(first->root, target->root) == 0))
        first++;
    return (size_t)(first - self->targets);
}

static char *settings_of(const tt_server *server) {
    tt_buf json = {0};
    tt_json_open(&json, NULL, '{');
    if (*server->name) tt_json_put_text(&json, "name", server->name);
    if (*server->version) tt_json_put_text(&json, "version", server->version);
    if (server->slots > 0) tt_json_put_count(&json, "slots", server->slots);
    tt_json_close(&json, '}');
    return tt_buf_take(&json);
}

static int64_t add_server(tt_observation *self, const tt_target *target) {
    tt_buf name = {0};
    if (target->route.driver) {
        tt_buf_printf(&name, "driver:%s", target->server.model);
    } else {
        tt_url_add_origin(&target->route.url, &name);
        tt_buf_puts(&name, target->root);
    }
    tt_source source =
        tt_source_blank(tt_kind_of_server(&target->server)->is_gateway ? TT_SOURCE_GATEWAY : TT_SOURCE_SERVER,
                        TT_UNKNOWN, tt_buf_span(&name));
    source.settings = settings_of(&target->server);
    tt_buf_free(&name);
    return tt_recorder_add_source(self->recorder, &source);
}

static void watch_host(tt_observation *self, size_t index) {
    const tt_target *target = &self->targets[index];
    int64_t pid = self->settings->hosts.count ? TT_UNKNOWN : self->settings->pid;
    self->watches[self->watch_count++] =
        target->server.local || pid > 0
            ? tt_watch_start(
                  &(tt_watch_plan){self->sources[index], pid > 0 ? pid : target->pid, target->route.url.port},
                  self->recorder)
            : NULL;
}

bool tt_observation_open(tt_observation *observation, tt_error *err) {
    tt_observation *self = observation;
    const tt_observation_settings *settings = self->settings;
    self->recorder = tt_recorder_open(&(tt_recorder_settings){settings->output, settings->force,
                                                              settings->keep_text, settings->needs_requests},
                                      err);
    if (!self->recorder) return false;
    self->path = tt_span_dup(tt_span_of(tt_recorder_path(self->recorder)));
    /* Servers come before their parts, so that every rank gives them the same ids. */
    self->sources = tt_alloc(self->target_count, sizeof *self->sources);
    for (size_t i = 0; i < self->target_count; i++) {
        size_t first = first_at_its_server(self, i);
        self->sources[i] = first < i ? self->sources[first] : add_server(self, &self->targets[i]);
    }
    report(self, (tt_report){TT_BEGAN});
    if (settings->no_watch) return true;
    self->watches = tt_alloc(self->target_count, sizeof(tt_watch *));
    for (size_t i = 0; i < self->target_count; i++)
        if (first_at_its_server(self, i) == i) watch_host(self, i);
    tt_hosts_start(&self->hosts, self->sources, settings->pid, &settings->scraping.urls, self->recorder,
                   &self->reporter->notes);
    tt_scraping_start(&self->scraping, self->sources, self->recorder, &self->progress);

    return true;
}

void tt_observation_expect(tt_observation *observation, tt_expected expected) {
    report(observation, (tt_report){TT_EXPECT, .expected = expected});
}

bool tt_observation_sees_work(tt_observation *observation, int64_t timeout_us) {
    return tt_scraping_sees_work(&observation->scraping, timeout_us);
}

/* Some of it can be seen only while the model is loaded, and the bandwidth only once the load is over. */
static void describe_served_model(tt_observation *self, const tt_watched *watched) {
    tt_target *target = self->targets;
    const char *model_file = self->settings->model_file;
    if (!target->route.driver) tt_describe_loaded_model(&target->inquiry, &target->server);
    const char *weights = model_file ? model_file : target->inquiry.weights;
    if (self->settings->hosts.count)
        tt_hosts_stop(&self->hosts, weights, model_file != NULL, &target->server);
    else if (self->watch_count && *weights && (model_file || target->server.local))
        tt_size_up_served_model(weights, model_file != NULL, watched, &target->server);
    tt_recorder_update_servers(self->recorder, &target->server);
}

void tt_observation_close(tt_observation *observation, tt_error *err) {
    tt_observation *self = observation;
    if (!self->recorder) return;
    report(self, (tt_report){TT_ENDED});
    tt_watched watched = tt_watch_stop(self->watch_count ? self->watches[0] : NULL);
    for (size_t i = 1; i < self->watch_count; i++) tt_watch_stop(self->watches[i]);
    tt_scraping_stop(&self->scraping, &self->reporter->notes);
    if (self->progress.ok && self->target_count == 1) describe_served_model(self, &watched);
    tt_hosts_stop(&self->hosts, "", false, NULL);
    tt_recorder_close(self->recorder, self->end, &self->run, &self->folded, err);
    self->recorder = NULL;
}

void tt_observation_free(tt_observation *observation) {
    tt_summaries_free(&observation->run, observation->folded);
    tt_run_free(&observation->run);
    tt_scraping_free(&observation->scraping);
    free(observation->sources);
    free(observation->watches);
    free(observation->path);
}
