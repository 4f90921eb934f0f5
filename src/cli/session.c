#include "cli/session.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/file.h"
#include "observe/model.h"
#include "observe/served_model.h"

bool tt_session_check(tt_session *session, const tt_session_settings *settings, tt_target *target,
                      tt_error *err) {
    *session = (tt_session){
        .run = tt_run_blank(), .settings = settings, .target = target, .metrics_route = target->route};
    session->end = session->run.end;
    if (settings->pid > 0 && kill((pid_t)settings->pid, 0) != 0 && errno == ESRCH)
        return tt_fail(err, "give the pid of the running server", "there is no process %lld",
                       (long long)settings->pid);
    tt_model model;
    return (!settings->output || tt_may_create_file(settings->output, settings->force, err)) &&
           (!settings->metrics_url ||
            tt_url_parse(settings->metrics_url, &session->metrics_route.url, err)) &&
           (!settings->model_file || tt_model_read(settings->model_file, &model, err));
}

static void plan_scrapes(tt_session *session, tt_watch_plan *plan) {
    const tt_target *target = session->target;
    const tt_url *own = &target->route.url,
                 *url = session->settings->metrics_url ? &session->metrics_route.url : own;
    tt_span server = tt_span_of(target->server.name);
    if (url == own && (target->is_paid || tt_span_is(server, "ollama") || tt_span_is(server, "mlx") ||
                       tt_span_is(server, "lmstudio")))
        return;
    if (url == own || !*url->path) {
        tt_buf_printf(&session->metrics_target, "%s/metrics%s", url == own ? target->root : "", url->query);
    } else {
        tt_buf_printf(&session->metrics_target, "%s%s", url->path, url->query);
    }
    plan->metrics_route = url == own ? &target->route : &session->metrics_route;
    plan->metrics_target = session->metrics_target.ptr;
    /* The key goes only to the server that it is for. */
    if (url->is_tls == own->is_tls && strcmp(url->authority, own->authority) == 0)
        plan->metrics_headers = target->endpoint.headers;
    plan->scrape_when_idle = tt_span_is(server, "vllm") || tt_span_is(server, "sglang");
}

bool tt_session_open(tt_session *session, tt_error *err) {
    const tt_session_settings *settings = session->settings;
    session->recorder = tt_recorder_open(
        &(tt_recording){settings->output, settings->force, settings->keep_text, settings->needs_requests},
        err);
    if (!session->recorder) return false;
    session->path = tt_span_dup(tt_span_of(tt_recorder_path(session->recorder)));
    session->target->endpoint.keep_text = settings->keep_text;
    tt_progress_start(&session->progress);
    if (settings->no_watch) return true;
    tt_watch_plan plan = {.watch_host = session->target->server.local || settings->pid > 0,
                          .pid = settings->pid > 0 ? settings->pid : session->target->pid,
                          .port = session->target->route.url.port};
    if (!session->target->route.driver) plan_scrapes(session, &plan);
    session->watch = tt_watch_start(&plan, session->recorder, &session->progress.counts);
    return true;
}

void tt_session_close(tt_session *session, tt_error *err) {
    tt_target *target = session->target;
    tt_progress_stop(&session->progress);
    tt_watched watched = tt_watch_stop(session->watch);
    if (session->progress.counts.ok && !session->has_several_models) {
        if (!target->route.driver) tt_describe_loaded_model(&target->inquiry, &target->server);
        const char *weights = session->settings->model_file ? session->settings->model_file
                              : target->server.local        ? target->inquiry.weights
                                                            : "";
        if (session->watch && *weights)
            tt_size_up_served_model(weights, session->settings->model_file != NULL, &watched,
                                    &target->server);
        tt_recorder_update_servers(session->recorder, &target->server);
    }
    tt_recorder_close(session->recorder, session->end, &session->run, &session->folded, err);
    session->recorder = NULL;
}

void tt_session_free(tt_session *session) {
    tt_summaries_free(&session->run, session->folded);
    tt_run_free(&session->run);
    tt_buf_free(&session->metrics_target);
    free(session->path);
}
