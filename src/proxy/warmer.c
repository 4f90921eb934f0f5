#include "proxy/warmer.h"

#include <math.h>
#include <stdlib.h>

#include "base/json_write.h"

#include "wire/body.h"

typedef struct {
    tt_attempt *attempt;
    atomic_bool is_kept; /* a request of ours has come since the last caller's */
} warmed;

struct tt_warmer {
    tt_proxy *proxy;
    warmed upstreams[TT_MAX_UPSTREAMS];

    pthread_mutex_t lock; /* for the rest */
    const tt_api *api;    /* NULL until something is known to ask for */
    bool streams;
    char model[160];
    tt_buf target, extra;
};

tt_warmer *tt_warmer_new(tt_proxy *proxy) {
    tt_warmer *warmer = tt_alloc(1, sizeof *warmer);
    *warmer = (tt_warmer){proxy, .lock = PTHREAD_MUTEX_INITIALIZER};
    const char *model = proxy->config->upstreams->model;
    if (!model) return warmer;
    warmer->api = &tt_api_openai;
    warmer->streams = true;
    tt_span_copy(warmer->model, sizeof warmer->model, tt_span_of(model));
    tt_buf_puts(&warmer->target, tt_api_openai.path);
    return warmer;
}

void tt_warmer_free(tt_warmer *warmer) {
    if (!warmer) return;
    for (size_t i = 0; i < TT_MAX_UPSTREAMS; i++) tt_attempt_release(warmer->upstreams[i].attempt);
    tt_buf_free(&warmer->target);
    tt_buf_free(&warmer->extra);
    free(warmer);
}

/* Ollama loads the model anew when any of these differs from the last request's. */
static void keep_load_options(const tt_observed_ask *ask, tt_buf *extra) {
    static const char *const names[] = {"num_ctx",  "num_batch",  "num_gpu",
                                        "main_gpu", "num_thread", "use_mmap"};
    tt_json values[TT_COUNT(names)];
    tt_json_pick(ask->options, names, TT_COUNT(names), values);
    tt_buf_puts(extra, "{\"options\":{");
    for (size_t i = 0; i < TT_COUNT(names); i++)
        if (tt_json_is_set(values[i])) tt_json_put_raw(extra, names[i], values[i].raw);
    tt_json_close(extra, '}');
    if (tt_json_is_set(ask->keep_alive)) tt_json_put_raw(extra, "keep_alive", ask->keep_alive.raw);
    tt_json_close(extra, '}');
}

void tt_warmer_learn(tt_warmer *warmer, const tt_observed_ask *ask) {
    if (!ask->api->write_settings) return; /* we could not word a request of our own */
    pthread_mutex_lock(&warmer->lock);
    warmer->api = ask->api;
    warmer->streams = ask->streams;
    tt_name_model(ask, warmer->model, sizeof warmer->model);
    tt_buf_truncate(&warmer->target, 0);
    tt_buf_add(&warmer->target, ask->path);
    tt_add_query_without_keys(ask->query, &warmer->target);
    tt_buf_truncate(&warmer->extra, 0);
    if (ask->api->has_load_options) keep_load_options(ask, &warmer->extra);
    pthread_mutex_unlock(&warmer->lock);
}

void tt_warmer_note_use(tt_warmer *warmer, size_t upstream) {
    if (atomic_exchange(&warmer->upstreams[upstream].is_kept, false)) warmer->proxy->counts->kept_warm++;
}

static void ignore_bytes(tt_attempt *attempt, tt_span bytes) {
    (void)attempt, (void)bytes;
}

static void ignore(tt_attempt *attempt) {
    (void)attempt;
}

static void send_one_token(tt_warmer *self, size_t index, int64_t now_us) {
    static const tt_attempt_hooks hooks = {ignore_bytes, ignore_bytes, ignore, ignore};
    tt_proxy *proxy = self->proxy;
    tt_attempt *attempt = self->upstreams[index].attempt =
        tt_attempt_new(&proxy->upstreams[index], &hooks, self);
    tt_ask wish = {self->model, TT_MAX(self->api->least_cap, 1), NAN, .awaited = !self->streams};
    const char *extra = self->extra.ptr;
    tt_body body;
    tt_buf headers = {0};
    /* The attempt's own buffer holds the body for as long as it is in flight. */
    if (tt_body_init(&body, self->api, &wish, &extra, self->extra.len > 0, &(tt_error){0}))
        tt_body_write(&body, TT_SPAN("Hi"), TT_SPAN(""), &attempt->held_body);
    tt_buf_puts(&headers, "Content-Type: application/json\r\nUser-Agent: tokentail-keep-warm\r\n");
    if (self->api->version_header[0])
        tt_buf_printf(&headers, "%s: %s\r\n", self->api->version_header[0], self->api->version_header[1]);
    tt_http_head head = {TT_SPAN("POST"), tt_buf_span(&self->target), .headers = tt_buf_span(&headers)};
    tt_observed_ask ask = tt_read_ask(&head, tt_buf_span(&attempt->held_body), proxy->config->session_header);
    proxy->counts->warm_requests++;
    tt_attempt_send(attempt, proxy->config, &ask, now_us);
    tt_body_free(&body);
    tt_buf_free(&headers);
}

static void count_result(tt_warmer *self, warmed *state) {
    const tt_request *request = &state->attempt->request;
    bool worked = request->status == 200 && (!request->error || request->error == TT_FAIL_NO_OUTPUT);
    if (worked) state->is_kept = true;
    self->proxy->counts->warm_failures += !worked;
    self->proxy->counts->warm_load_us += TT_MAX(request->server_load_us, 0);
    tt_attempt_release(state->attempt);
    state->attempt = NULL;
}

void tt_warmer_check(tt_warmer *warmer, int64_t now_us) {
    const tt_proxy *proxy = warmer->proxy;
    for (size_t i = 0; i < proxy->config->upstream_count; i++) {
        warmed *state = &warmer->upstreams[i];
        if (state->attempt && tt_attempt_silence_us(state->attempt, now_us) > proxy->config->timeout_us)
            tt_attempt_stop(state->attempt, TT_FAIL_TIMEOUT, "");
        if (state->attempt && !state->attempt->is_live) count_result(warmer, state);
        const tt_upstream_use *use = proxy->upstreams[i].use;
        bool is_idle = !use->live_count && now_us - use->last_us >= proxy->config->keep_warm_us;
        if (!is_idle || proxy->is_draining) continue;
        pthread_mutex_lock(&warmer->lock);
        if (warmer->api) send_one_token(warmer, i, now_us);
        pthread_mutex_unlock(&warmer->lock);
    }
}
