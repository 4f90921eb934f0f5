#include "engine/engine.h"

#include <signal.h>
#include <stdlib.h>

#include "engine/worker.h"
#include "os/clock.h"
#include "os/thread.h"

/* So that the first arrivals find their threads running and their prompts made. */
enum { OPEN_LOOP_LEAD_US = 2000, LEAD_US_PER_THREAD = 200 };

struct tt_engine {
    tt_worker *workers; /* the first runs on the caller's thread */
    size_t worker_count;
    struct event *signals[2];
    tt_shared_job shared;
    bool was_interrupted;
    int64_t measuring_us;
};

static void on_signal(evutil_socket_t signal_number, short what, void *context) {
    (void)signal_number, (void)what;
    tt_engine *engine = context;
    engine->was_interrupted = true;
    engine->shared.stop = TT_END_INTERRUPTED;
    event_base_loopbreak(engine->workers[0].loop.base);
}

tt_engine *tt_engine_open(tt_recorder *recorder, tt_progress *progress, int64_t threads, tt_error *err) {
    tt_engine *engine = tt_alloc(1, sizeof *engine);
    engine->workers = tt_alloc((size_t)threads, sizeof *engine->workers);
    for (int64_t i = 0; i < threads; i++) {
        tt_worker *worker = &engine->workers[engine->worker_count++];
        *worker =
            (tt_worker){.recorder = recorder, .progress = progress, .number = i, .worker_count = threads};
        if (tt_worker_init(worker, err)) continue;
        tt_engine_close(engine, &(tt_end){0});
        return NULL;
    }
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < TT_COUNT(signals); i++) {
        engine->signals[i] = evsignal_new(engine->workers[0].loop.base, signals[i], on_signal, engine);
        event_add(engine->signals[i], NULL);
    }
    return engine;
}

typedef struct {
    tt_worker *worker;
    pthread_t thread;
    atomic_int *running;
} helper;

static void *run_worker(void *context) {
    helper *self = context;
    tt_worker_run(self->worker);
    --*self->running;
    return NULL;
}

static bool run_workers(tt_engine *engine, size_t count, tt_error *err) {
    helper helpers[TT_MAX_THREADS];
    atomic_int running = 0;
    size_t started = 1;
    for (; started < count; started++) {
        helpers[started] = (helper){&engine->workers[started], .running = &running};
        running++;
        if (tt_thread_start(&helpers[started].thread, run_worker, &helpers[started], err)) continue;
        running--;
        engine->shared.stop = TT_END_INTERRUPTED;
        break;
    }
    tt_worker_run(&engine->workers[0]);
    /* Only this loop hears Ctrl-C, so it turns on until the others have ended. */
    while (running) event_base_loop(engine->workers[0].loop.base, EVLOOP_ONCE);
    for (size_t i = 1; i < started; i++) pthread_join(helpers[i].thread, NULL);
    return started == count;
}

bool tt_engine_run(tt_engine *engine, const tt_job *job, tt_job_result *result, tt_error *err) {
    *result = (tt_job_result){TT_END_INTERRUPTED, job->first_index, TT_UNKNOWN, TT_UNKNOWN};
    if (engine->was_interrupted) return true;
    tt_worker *first = &engine->workers[0];
    tt_shared_job *shared = &engine->shared;
    *shared = (tt_shared_job){.job = job, .past_end = INT64_MAX};
    int64_t streams = job->warmup ? 1 : job->streams, count = (int64_t)engine->worker_count;
    if (streams > 0) count = TT_MIN(count, streams);
    for (int64_t i = 0; i < count; i++)
        if (!tt_worker_prepare(&engine->workers[i], shared, streams > 0 ? (streams + i) / count : TT_UNKNOWN,
                               err))
            return false;
    int64_t began_us = tt_loop_now_us(&first->loop),
            lead_us = job->arrivals.pattern == TT_ARRIVE_CLOSED
                          ? 0
                          : OPEN_LOOP_LEAD_US + count * LEAD_US_PER_THREAD;
    shared->start_us = job->start_us ? job->start_us : began_us + lead_us;
    if (!job->warmup && !first->progress->measuring_since_us)
        first->progress->measuring_since_us = first->loop.origin_us + shared->start_us;
    bool ran = run_workers(engine, (size_t)count, err);
    first->progress->is_streaming = false;
    engine->measuring_us += tt_loop_now_us(&first->loop) - TT_MAX(began_us, shared->start_us - lead_us);
    *result = first->result;
    result->reason = shared->stop ? (tt_end_reason)shared->stop : TT_END_DONE;
    result->next_index =
        TT_MIN((int64_t)shared->past_end, job->first_index + shared->claimed * tt_job_stride(job));
    return ran;
}

void tt_engine_close(tt_engine *engine, tt_end *end) {
    if (!engine) return;
    for (size_t i = 0; i < TT_COUNT(engine->signals); i++)
        if (engine->signals[i]) event_free(engine->signals[i]);
    int64_t cpu_us = 0;
    for (size_t i = 0; i < engine->worker_count; i++) {
        cpu_us = TT_MAX(cpu_us, engine->workers[i].cpu_us);
        tt_worker_free(&engine->workers[i]);
    }
    end->cpu_us = TT_MAX(end->cpu_us, 0) + cpu_us;
    end->measuring_us = TT_MAX(end->measuring_us, 0) + TT_MAX(engine->measuring_us, 0);
    free(engine->workers);
    free(engine);
}
