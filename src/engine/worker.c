#include "engine/worker.h"

#include <stdlib.h>

#include "engine/supply.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "workload/playback.h"

enum {
    /* Reads get their turn between batches, so that a long wave of sends merges no chunks. */
    BATCH_US = 300,
    /* Looking at every stream for a timeout costs cache misses, so with many it is done less often. */
    SWEEP_US_PER_STREAM = 100,
    /* A closed loop that goes on sooner than this was not held up. */
    LEAST_IDLE_US = 50000,
    SUPPLY_POLL_US = 250,
};

/* A visit in progress. */
typedef struct tt_caller {
    tt_visit visit;
    size_t lane, pool;  /* the second is its lane's, or its server's where the one lane has several */
    int64_t open;       /* requests of this step that have not ended */
    int64_t *to_resend; /* branches whose parameters the server refused */
    size_t resend_count, resend_capacity;
    int64_t idle_us; /* before this step of a closed loop */
    bool failed;
    tt_attachments *attachments;
    /* Where it had to wait for them: its start, and from when. */
    tt_paced start;
    int64_t waiting_since_us;
    bool has_waited;
    /* The calls of a recorded visit overlap in any way, so each has a caller of its own. */
    tt_playback *playback;
    size_t place;
} caller;

static const tt_job *job_of(const tt_worker *self) {
    return self->shared->job;
}

static bool is_open_loop(const tt_worker *self) {
    return job_of(self)->arrivals.pattern != TT_ARRIVE_CLOSED;
}

static caller *new_caller(const tt_worker *self, int64_t index) {
    const tt_job *job = job_of(self);
    caller *who = tt_alloc(1, sizeof *who);
    who->lane = job->lane_count > 1 ? tt_workload_pick(job->workload, index) : 0;
    who->pool = job->lanes->servers ? (size_t)index % job->lanes->server_count : who->lane;
    tt_visit_begin(&who->visit, job->workload, job->warmup ? -1 - index : index);
    return who;
}

static caller *take_recorded_call(caller *who, tt_playback *playback, size_t place) {
    const tt_recorded_call *call = tt_playback_call(playback, place);
    who->playback = playback;
    who->place = place;
    who->visit.turn = call->turn, who->visit.step = call->step, who->visit.publishes = call->publishes;
    playback->holders++;
    return who;
}

static caller *new_visit(const tt_worker *self, int64_t index) {
    const tt_job *job = job_of(self);
    caller *who = new_caller(self, index);
    return job->workload->recorded.count && !job->warmup
               ? take_recorded_call(who, tt_playback_new(job->workload, index), 0)
               : who;
}

static void book_recorded_calls(tt_worker *self, tt_playback *playback) {
    size_t place = 0;
    for (int64_t due_us = 0; tt_playback_take_ready(playback, &place, &due_us);)
        if (due_us < tt_deadline_us(self->shared) && !self->shared->stop)
            tt_agenda_add(&self->agenda, due_us,
                          take_recorded_call(new_caller(self, playback->index), playback, place));
}

static bool needs_answer(const caller *who) {
    return who->playback ? tt_playback_call(who->playback, who->place)->is_echoed
                         : tt_visit_goes_on(&who->visit);
}

static void word(tt_worker *self, const caller *who, int64_t branch, tt_order *order, tt_prompt *prompt) {
    if (who->playback) {
        tt_playback_word(who->playback, who->place, order, prompt, &self->scratch);
    } else {
        tt_visit_word(&who->visit, branch, order, prompt, &self->scratch);
    }
}

static void free_caller(caller *who) {
    if (!who) return;
    if (who->playback && !--who->playback->holders) tt_playback_free(who->playback);
    tt_visit_free(&who->visit);
    free(who->to_resend);
    free(who);
}

static void end_visit(tt_worker *self, caller *who, int64_t at_us) {
    if (who->playback) book_recorded_calls(self, who->playback);
    if (who->attachments) tt_supply_give_back(self->shared->supply, who->attachments);
    bool goes_on = who->playback && who->playback->holders > 1;
    free_caller(who);
    if (goes_on) return;
    if (!is_open_loop(self)) tt_agenda_add(&self->freed, at_us, NULL);
    tt_pacer_visit_ended(&self->pacer);
    self->progress->visits_ended += !job_of(self)->warmup;
}

static tt_request new_request(const tt_worker *self, const caller *who) {
    const tt_job *job = job_of(self);
    const tt_visit *visit = &who->visit;
    tt_request request = tt_request_blank();
    request.id = self->progress->sent++ * TT_MAX(job->ranks, 1) + job->rank;
    request.protocol = job->lanes[who->lane].protocol.id;
    if (job->lanes->servers) request.source = job->lanes->servers[who->pool].source;
    request.round = job->round;
    request.rank = job->rank;
    request.warmup = job->warmup;
    if (job->warmup) return request;
    request.index = visit->index;
    if (!tt_workload_has_sessions(job->workload)) return request;
    request.session = visit->index;
    request.turn = visit->turn;
    request.step = visit->step;
    request.publishes = visit->publishes;
    const tt_recorded_call *call = who->playback ? tt_playback_call(who->playback, who->place) : NULL;
    if (call && call->has_siblings) request.branch = call->branch;
    return request;
}

static void on_request_done(void *context, tt_stream *stream, tt_request *request);

/* Sends the worker's order and prompt. `due_us` is TT_UNKNOWN for "once the connection is ready". */
static void send_worded(tt_worker *self, caller *who, int64_t branch, int64_t due_us, int64_t held_us) {
    const tt_job *job = job_of(self);
    const tt_lane *lane = &job->lanes[who->lane];
    tt_stream *stream = tt_pool_take(self->job_pools[who->pool], on_request_done, self);
    tt_request request = new_request(self, who);
    request.stream = stream->number * self->worker_count + self->number;
    request.due_us = due_us;
    if (held_us) request.held_us = held_us;
    if (who->idle_us >= LEAST_IDLE_US || (who->has_waited && who->idle_us && !who->visit.step))
        request.idle_us = who->idle_us;
    if (who->visit.branches > 1) request.branch = branch;
    if (lane->cap_rule == TT_CAP_OF_BODY) self->order.max_tokens = 0;
    stream->owner = who;
    self->in_flight++;
    self->progress->in_flight++;
    tt_stream_send(stream, &request,
                   &(tt_outgoing){tt_lane_body(lane), &self->prompt, self->order,
                                  .attachments = who->attachments, .needs_answer = needs_answer(who),
                                  .needs_prompt = !tt_prompts_are_all_new(&lane->protocol)});
}

static void send_branch(tt_worker *self, caller *who, int64_t branch, int64_t due_us, int64_t held_us) {
    word(self, who, branch, &self->order, &self->prompt);
    send_worded(self, who, branch, due_us, held_us);
}

/* A request can end before its send returns, so the step is held open until all are out. */
static void leave_step(tt_worker *self, caller *who, int64_t now_us) {
    if (--who->open) return;
    const tt_visit *visit = &who->visit;
    bool is_stopped = self->shared->stop != TT_END_NONE;
    if (who->resend_count && !is_stopped) {
        tt_agenda_add(&self->agenda, now_us, who);
    } else if (who->failed || is_stopped || who->playback || !tt_visit_goes_on(visit)) {
        end_visit(self, who, now_us);
    } else {
        bool is_new_turn = visit->publishes;
        int64_t at_us = now_us + tt_visit_advance(&who->visit, &self->scratch);
        if (is_new_turn && at_us >= tt_deadline_us(self->shared)) {
            end_visit(self, who, now_us);
        } else {
            tt_agenda_add(&self->agenda, at_us, who);
        }
    }
}

static void send_step(tt_worker *self, caller *who, int64_t due_us, int64_t held_us) {
    int64_t branch = 0;
    who->open = 1 + who->visit.branches;
    if (who == self->ahead) {
        tt_prompt spare = self->prompt;
        self->prompt = self->ahead_prompt;
        self->ahead_prompt = spare;
        self->order = self->ahead_order;
        self->ahead = NULL;
        send_worded(self, who, branch++, due_us, held_us);
    }
    for (; branch < who->visit.branches; branch++) send_branch(self, who, branch, due_us, held_us);
    leave_step(self, who, tt_loop_now_us(&self->loop));
}

static void resend(tt_worker *self, caller *who) {
    size_t count = who->resend_count;
    int64_t *branches = who->to_resend;
    who->to_resend = NULL;
    who->resend_count = who->resend_capacity = 0;
    who->open = 1 + (int64_t)count;
    for (size_t i = 0; i < count; i++) send_branch(self, who, branches[i], TT_UNKNOWN, 0);
    free(branches);
    leave_step(self, who, tt_loop_now_us(&self->loop));
}

/* Reasoning is not sent back to a model. */
static void keep_answer(caller *who, const tt_stream *stream, const tt_request *request) {
    bool keeps_calls =
        tt_visit_add_calls(&who->visit, TT_MAX(request->branch, 0), tt_buf_span(&stream->calls));
    tt_span rest = tt_buf_span(&stream->reply.answer);
    for (const tt_chunk *chunk = request->chunks; chunk < request->chunks + request->chunk_count; chunk++) {
        bool is_text = chunk->kind != TT_CHUNK_REASONING && !(keeps_calls && chunk->kind == TT_CHUNK_TOOL);
        tt_span text = tt_span_head(rest, is_text ? chunk->size_bytes : 0);
        if (who->playback) {
            tt_playback_add_answer(who->playback, who->place, text);
        } else {
            tt_visit_add_answer(&who->visit, TT_MAX(request->branch, 0), text);
        }
        rest = tt_span_skip(rest, chunk->size_bytes);
    }
}

static void record(tt_worker *self, caller *who, tt_stream *stream, tt_request *request) {
    bool failed = request->outcome == TT_OUTCOME_FAILED;
    who->failed |= failed;
    if (!failed && needs_answer(who)) keep_answer(who, stream, request);
    if (!failed && who->playback) tt_playback_end(who->playback, who->place, request);
    tt_patience_note(&self->job_pools[0]->patience, request, is_open_loop(self));
    self->result.asked_prompt_tokens = tt_for_each_input(request, request->asked_prompt_tokens);
    self->result.counted_prompt_tokens =
        failed || request->truncated ? TT_UNKNOWN : tt_for_each_input(request, request->prompt_tokens);
    self->chunks_ended += (int64_t)request->chunk_count;
    tt_pulse_add_chunks(&self->progress->pulse, request, &stream->chunks_told, TT_UNKNOWN);
    if (failed) tt_pulse_add_failure(&self->progress->pulse, request);
    self->progress->ok += tt_request_is_measured(request);
    self->progress->failed += failed && !request->warmup;
    tt_recorder_add_request(self->recorder, request);
}

static void on_request_done(void *context, tt_stream *stream, tt_request *request) {
    tt_worker *self = context;
    caller *who = stream->owner;
    int64_t end_us = request->end_us;
    self->in_flight--;
    self->progress->in_flight--;
    if (tt_lane_adapt(&job_of(self)->lanes[who->lane], stream->body, request, self->recorder)) {
        who->to_resend =
            tt_grow(who->to_resend, &who->resend_capacity, who->resend_count + 1, sizeof(int64_t));
        who->to_resend[who->resend_count++] = TT_MAX(request->branch, 0);
        tt_request_free(request);
    } else {
        record(self, who, stream, request);
    }
    tt_pool_give(self->job_pools[who->pool], stream);
    leave_step(self, who, end_us);
    /* After the next poll, so that a link is never sent on from inside its own event. */
    tt_loop_wake_soon(&self->loop);
}

static caller *caller_for(tt_worker *self, int64_t index) {
    return self->ahead && self->ahead->visit.index == index ? self->ahead : new_visit(self, index);
}

/* The wait counts against us: in an open loop the request is late, and in a closed one its stream is idle. */
static void send_once_supplied(tt_worker *self, caller *who, int64_t now_us) {
    tt_supply *supply = self->shared->supply;
    who->attachments =
        tt_supply_take(supply, who->visit.index < 0 ? -1 - who->visit.index : who->visit.index);
    if (!who->attachments) {
        who->has_waited = true;
        if (who == self->ahead) self->ahead = NULL;
        tt_agenda_add(&self->agenda, now_us + SUPPLY_POLL_US, who);
        return;
    }
    if (!is_open_loop(self)) who->idle_us += now_us - who->waiting_since_us;
    send_step(self, who, who->start.due_us, who->start.held_us);
    tt_supply_restock(supply);
}

static void start_visit(tt_worker *self, const tt_paced *paced, int64_t now_us) {
    caller *who = caller_for(self, paced->index);
    if (self->freed.count) who->idle_us = now_us - tt_agenda_take(&self->freed).at_us;
    self->started++;
    if (who->playback) {
        tt_playback_start(who->playback, now_us);
        book_recorded_calls(self, who->playback);
    }
    who->start = *paced;
    who->waiting_since_us = now_us;
    if (self->shared->supply) {
        send_once_supplied(self, who, now_us);
    } else {
        send_step(self, who, paced->due_us, paced->held_us);
    }
}

static void record_unsent(tt_worker *self, const tt_paced *paced) {
    caller *who = new_visit(self, paced->index);
    tt_request request = new_request(self, who);
    request.outcome = TT_OUTCOME_UNSENT;
    request.due_us = paced->due_us;
    request.end_us = tt_loop_now_us(&self->loop);
    tt_recorder_add_request(self->recorder, &request);
    free_caller(who);
}

/* A long prompt takes a while to make, which must not make it late. */
static void word_ahead(tt_worker *self, int64_t index) {
    if (self->ahead) return;
    self->ahead = new_visit(self, index);
    word(self, self->ahead, 0, &self->ahead_order, &self->ahead_prompt);
}

static bool may_start(const tt_worker *self) {
    const tt_pool *pool = self->job_pools[0];
    if (self->started == 1 && self->in_flight && job_of(self)->lead_chunks)
        return (int64_t)pool->streams[0]->request.chunk_count >= job_of(self)->lead_chunks;
    return !(job_of(self)->warmup ? pool->patience.failures_in_a_row : pool->patience.holding);
}

static bool breaks_off(tt_worker *self) {
    if (tt_was_interrupted()) self->shared->stop = TT_END_INTERRUPTED;
    if (self->shared->stop) event_base_loopbreak(self->loop.base);
    return self->shared->stop;
}

/* Does one thing that is due. Returns when the next is, or INT64_MAX for when a request ends. */
static int64_t do_next(tt_worker *self, int64_t now_us) {
    if (breaks_off(self)) return INT64_MAX;
    int64_t booked_us = self->agenda.count ? self->agenda.items[0].at_us : INT64_MAX;
    if (booked_us <= now_us) {
        caller *who = tt_agenda_take(&self->agenda).what;
        if (self->shared->supply && !who->attachments) {
            send_once_supplied(self, who, now_us);
            return now_us;
        }
        who->idle_us = is_open_loop(self) ? 0 : now_us - booked_us;
        if (who->resend_count) {
            resend(self, who);
        } else {
            send_step(self, who, is_open_loop(self) ? booked_us : TT_UNKNOWN, 0);
        }
        return now_us;
    }
    /* A stream that is held back on purpose is not idle through our fault. */
    if (!may_start(self)) self->freed.count = 0;
    tt_paced paced = tt_pacer_next(&self->pacer, now_us, may_start(self));
    switch (paced.pace) {
    case TT_PACE_START: start_visit(self, &paced, now_us); return now_us;
    case TT_PACE_UNSENT: record_unsent(self, &paced); return now_us;
    case TT_PACE_SLEEP:
        if (is_open_loop(self)) word_ahead(self, paced.index);
        return TT_MIN(booked_us, paced.due_us);
    case TT_PACE_BLOCKED:
        if (!self->pacer.active && !job_of(self)->warmup) self->shared->stop = TT_END_GAVE_UP;
        booked_us = TT_MIN(booked_us, tt_deadline_us(self->shared));
        break;
    case TT_PACE_DONE: break;
    }
    if (!self->pacer.active) event_base_loopbreak(self->loop.base);
    return booked_us;
}

static void on_wake(void *context) {
    tt_worker *self = context;
    int64_t began_us = tt_loop_now_us(&self->loop), now_us = began_us, next_us = now_us;
    for (; next_us <= now_us && now_us - began_us < BATCH_US; now_us = tt_loop_now_us(&self->loop))
        next_us = do_next(self, now_us);
    if (next_us <= now_us) {
        tt_loop_wake_soon(&self->loop);
    } else if (next_us < INT64_MAX) {
        tt_loop_wake_at(&self->loop, next_us);
    }
}

static void sweep_streams(tt_worker *self, int64_t now_us) {
    int64_t chunks = 0, streams = 0;
    for (const tt_pool *pool = self->pools; pool; pool = pool->next) {
        for (size_t i = 0; i < pool->count; i++, streams++) {
            tt_stream *stream = pool->streams[i];
            tt_stream_check_timeout(stream, now_us);
            if (!stream->busy) continue;
            chunks += (int64_t)stream->request.chunk_count;
            tt_pulse_add_chunks(&self->progress->pulse, &stream->request, &stream->chunks_told, now_us);
        }
    }
    chunks += self->chunks_ended;
    if (chunks > self->chunks_told) self->progress->is_streaming = true;
    self->progress->chunks += chunks - self->chunks_told;
    self->chunks_told = chunks;
    self->next_sweep_us = now_us + streams * SWEEP_US_PER_STREAM;
}

static void on_tick(void *context) {
    tt_worker *self = context;
    int64_t now_us = tt_loop_now_us(&self->loop);
    if (breaks_off(self)) return;
    if (now_us >= self->next_sweep_us) sweep_streams(self, now_us);
    if (job_of(self)->lead_chunks) tt_loop_wake_soon(&self->loop);
}

bool tt_worker_init(tt_worker *worker, tt_error *err) {
    if (!tt_loop_init(&worker->loop, tt_recorder_origin_us(worker->recorder), err)) return false;
    worker->loop.on_tick = on_tick;
    worker->loop.on_wake = on_wake;
    worker->loop.tick_context = worker;
    return true;
}

void tt_worker_free(tt_worker *worker) {
    tt_pools_free(worker->pools);
    tt_agenda_free(&worker->agenda);
    tt_agenda_free(&worker->freed);
    tt_prompt_free(&worker->prompt);
    tt_prompt_free(&worker->ahead_prompt);
    tt_prompt_free(&worker->scratch);
    tt_loop_free(&worker->loop);
}

bool tt_worker_prepare(tt_worker *worker, tt_shared_job *shared, int64_t slots, tt_error *err) {
    worker->shared = shared;
    worker->pacer = (tt_pacer){shared, slots};
    worker->started = 0;
    worker->freed.count = 0;
    worker->result = (tt_job_result){.asked_prompt_tokens = TT_UNKNOWN, .counted_prompt_tokens = TT_UNKNOWN};
    const tt_lane *lanes = shared->job->lanes;
    for (size_t i = 0; i < (lanes->servers ? lanes->server_count : shared->job->lane_count); i++) {
        const tt_endpoint *endpoint = lanes->servers ? lanes->servers[i].endpoint : lanes[i].endpoint;
        worker->job_pools[i] = tt_pool_for(&worker->pools, endpoint, &worker->loop, err);
        if (!worker->job_pools[i]) return false;
    }
    return true;
}

static void wind_down(tt_worker *self) {
    int64_t now_us = tt_loop_now_us(&self->loop);
    for (const tt_pool *pool = self->pools; pool; pool = pool->next)
        for (size_t i = 0; i < pool->count; i++) tt_stream_cancel(pool->streams[i]);
    while (self->agenda.count) end_visit(self, tt_agenda_take(&self->agenda).what, now_us);
    for (tt_paced paced; (paced = tt_pacer_next_unsent(&self->pacer, now_us)).pace == TT_PACE_UNSENT;)
        record_unsent(self, &paced);
    free_caller(self->ahead);
    self->ahead = NULL;
    sweep_streams(self, now_us);
}

void tt_worker_run(tt_worker *worker) {
    int64_t cpu_before_us = tt_thread_cpu_us();
    tt_loop_wake_soon(&worker->loop);
    event_base_dispatch(worker->loop.base);
    wind_down(worker);
    worker->cpu_us += tt_thread_cpu_us() - cpu_before_us;
}
