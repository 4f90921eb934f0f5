#include "engine/engine.h"

#include <signal.h>
#include <stdlib.h>

#include "engine/pacer.h"
#include "os/clock.h"

typedef struct {
    const tt_job *job;
    tt_recorder *recorder;
    tt_progress *progress;
    tt_loop loop;
    tt_pacer pacer;
    tt_stream *streams;
    size_t stream_count;
    tt_stream **free_streams; /* a stack, so that the warm-up's connection is used first */
    size_t free_count;
    struct event *refill;
    tt_prompt prompt;
    int64_t chunks_before, chunks_handed_over;
    tt_end_reason reason;
} engine;

static void stop(engine *self, tt_end_reason reason) {
    self->reason = reason;
    event_base_loopbreak(self->loop.base);
}

static void send_next(engine *self, bool warmup) {
    tt_stream *stream = self->free_streams[--self->free_count];
    tt_request request = tt_request_blank();
    request.id = self->progress->sent++;
    request.protocol = self->job->protocol->id;
    request.stream = stream - self->streams;
    request.warmup = warmup;
    if (!warmup && !self->progress->measuring_since_us)
        self->progress->measuring_since_us = self->loop.origin_us + self->pacer.measuring_since_us;
    int64_t index = (warmup ? self->pacer.warmups_sent : self->pacer.sent) - 1;
    tt_stream_send(stream, &request, self->job->choose(self->job->context, index, warmup, &self->prompt),
                   &self->prompt);
}

static bool first_request_leads(const engine *self) {
    return self->pacer.sent == 1 && self->streams[0].busy &&
           (int64_t)self->streams[0].request.chunk_count < self->job->lead_chunks;
}

/* Waits for the next poll, so that a link is never sent on from inside its own event. */
static void refill_soon(const engine *self) {
    event_add(self->refill, &(struct timeval){0});
}

static void refill(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    /* Reads get their turn between batches, so that a long wave of sends merges no chunks. */
    enum { BATCH_US = 500 };
    engine *self = context;
    for (int64_t began_us = tt_loop_now_us(&self->loop), now_us = began_us; self->free_count;
         now_us = tt_loop_now_us(&self->loop)) {
        if (now_us - began_us > BATCH_US) {
            refill_soon(self);
            return;
        }
        if (first_request_leads(self)) return;
        tt_pace pace = tt_pacer_next(&self->pacer, now_us);
        if (pace == TT_PACE_DONE || pace == TT_PACE_GIVE_UP)
            stop(self, pace == TT_PACE_DONE ? TT_END_DONE : TT_END_GAVE_UP);
        if (pace != TT_PACE_WARM_UP && pace != TT_PACE_SEND) return;
        send_next(self, pace == TT_PACE_WARM_UP);
    }
}

static void on_request_done(void *context, tt_stream *stream, tt_request *request) {
    engine *self = context;
    tt_pacer_ended(&self->pacer, request);
    self->chunks_handed_over += (int64_t)request->chunk_count;
    if (tt_request_is_measured(request)) self->progress->ok++;
    if (!request->warmup && request->outcome == TT_OUTCOME_FAILED) self->progress->failed++;
    tt_recorder_add_request(self->recorder, request);
    self->free_streams[self->free_count++] = stream;
    refill_soon(self);
}

static void on_tick(void *context) {
    engine *self = context;
    int64_t now_us = tt_loop_now_us(&self->loop), chunks_in_flight = 0;
    for (size_t i = 0; i < self->stream_count; i++) {
        tt_stream_check_timeout(&self->streams[i], now_us);
        if (self->streams[i].busy) chunks_in_flight += (int64_t)self->streams[i].request.chunk_count;
    }
    self->progress->chunks = self->chunks_before + self->chunks_handed_over + chunks_in_flight;
    self->progress->is_streaming = self->chunks_handed_over + chunks_in_flight > 0;
    if (self->job->lead_chunks) refill_soon(self);
}

static void on_signal(evutil_socket_t signal_number, short what, void *context) {
    (void)signal_number, (void)what;
    stop(context, TT_END_INTERRUPTED);
}

static void measure(engine *self, tt_end *end) {
    struct event *signals[] = {evsignal_new(self->loop.base, SIGINT, on_signal, self),
                               evsignal_new(self->loop.base, SIGTERM, on_signal, self)};
    for (size_t i = 0; i < TT_COUNT(signals); i++) event_add(signals[i], NULL);
    self->loop.on_tick = on_tick;
    self->loop.tick_context = self;
    self->refill = evtimer_new(self->loop.base, refill, self);
    int64_t began_us = tt_now_us(), cpu_before_us = tt_thread_cpu_us();
    refill_soon(self);
    event_base_dispatch(self->loop.base);
    for (size_t i = 0; i < self->stream_count; i++) tt_stream_cancel(&self->streams[i]);
    self->progress->is_streaming = false;
    end->reason = self->reason;
    end->cpu_us = TT_MAX(end->cpu_us, 0) + tt_thread_cpu_us() - cpu_before_us;
    end->measuring_us = TT_MAX(end->measuring_us, 0) + tt_now_us() - began_us;
    event_free(self->refill);
    for (size_t i = 0; i < TT_COUNT(signals); i++) event_free(signals[i]);
}

bool tt_engine_run(const tt_job *job, tt_recorder *recorder, tt_progress *progress, tt_end *end,
                   tt_error *err) {
    const tt_protocol *protocol = job->protocol;
    engine self = {.job = job,
                   .recorder = recorder,
                   .progress = progress,
                   .chunks_before = progress->chunks,
                   .pacer = {protocol->warmup, protocol->requests, protocol->duration_us},
                   .stream_count = (size_t)protocol->streams};
    tt_client *client = tt_loop_init(&self.loop, tt_recorder_origin_us(recorder), err)
                            ? tt_client_new(&self.loop, job->endpoint->route, err)
                            : NULL;
    if (client) {
        self.streams = tt_alloc(self.stream_count, sizeof *self.streams);
        self.free_streams = tt_alloc(self.stream_count, sizeof(tt_stream *));
        for (size_t i = self.stream_count; i-- > 0;) {
            tt_stream_init(&self.streams[i], client, &self.loop, job->endpoint, on_request_done, &self);
            self.free_streams[self.free_count++] = &self.streams[i];
        }
        measure(&self, end);
        for (size_t i = 0; i < self.stream_count; i++) tt_stream_free(&self.streams[i]);
    }
    bool ran = client != NULL;
    free(self.streams);
    free(self.free_streams);
    tt_prompt_free(&self.prompt);
    tt_client_free(client);
    tt_loop_free(&self.loop);
    return ran;
}
