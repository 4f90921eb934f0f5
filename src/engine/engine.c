#include "engine/engine.h"

#include <stdlib.h>

#include "engine/supply.h"
#include "engine/worker.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/thread.h"

/* So that the first arrivals find their threads running and their prompts made. */
enum { OPEN_LOOP_LEAD_US = 2000, LEAD_US_PER_THREAD = 200 };

struct tt_engine {
    tt_worker *workers; /* the first runs on the caller's thread */
    size_t worker_count;
    tt_shared_job shared;
    int64_t measuring_us;
};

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
    return engine;
}

static void *run_worker(void *worker) {
    tt_worker_run(worker);
    return NULL;
}

static bool run_workers(tt_engine *engine, size_t count, tt_error *err) {
    pthread_t threads[TT_MAX_THREADS];
    size_t started = 1;
    while (started < count && tt_thread_start(&threads[started], run_worker, &engine->workers[started], err))
        started++;
    if (started < count) engine->shared.stop = TT_END_INTERRUPTED;
    tt_worker_run(&engine->workers[0]);
    for (size_t i = 1; i < started; i++) pthread_join(threads[i], NULL);
    return started == count;
}

bool tt_engine_run(tt_engine *engine, const tt_job *job, tt_job_result *result, tt_error *err) {
    *result = (tt_job_result){TT_END_INTERRUPTED, job->first_index, TT_UNKNOWN, TT_UNKNOWN};
    if (tt_was_interrupted()) return true;
    tt_worker *first = &engine->workers[0];
    tt_shared_job *shared = &engine->shared;
    *shared = (tt_shared_job){.job = job, .past_end = INT64_MAX};
    int64_t streams = job->warmup ? 1 : job->streams, count = (int64_t)engine->worker_count;
    if (streams > 0) count = TT_MIN(count, streams);
    for (int64_t i = 0; i < count; i++)
        if (!tt_worker_prepare(&engine->workers[i], shared, streams > 0 ? (streams + i) / count : TT_UNKNOWN,
                               err))
            return false;
    if (tt_job_needs_supply(job) && !(shared->supply = tt_supply_start(job, engine->worker_count, err)))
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
    tt_supply_stop(shared->supply);
    *result = first->result;
    result->reason = shared->stop ? (tt_end_reason)shared->stop : TT_END_DONE;
    result->next_index =
        TT_MIN((int64_t)shared->past_end, job->first_index + shared->claimed * tt_job_stride(job));
    return ran;
}

void tt_engine_close(tt_engine *engine, tt_end *end) {
    if (!engine) return;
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
