#include "engine/pacer.h"

int64_t tt_deadline_us(const tt_shared_job *shared) {
    return shared->job->duration_us >= 0 ? shared->start_us + shared->job->duration_us : INT64_MAX;
}

static void give_back(tt_pacer *pacer) {
    long long least = pacer->shared->past_end;
    while (pacer->index < least &&
           !atomic_compare_exchange_weak(&pacer->shared->past_end, &least, pacer->index))
        continue;
    pacer->is_exhausted = true;
    pacer->has_claim = false;
}

/* A thread takes the next visit only with a stream free for it, so that under a cap all share one queue. */
static bool claim(tt_pacer *pacer, int64_t now_us) {
    const tt_job *job = pacer->shared->job;
    if (pacer->has_claim || pacer->is_exhausted) return pacer->has_claim;
    pacer->index = tt_job_first_own_index(job) + pacer->shared->claimed++ * tt_job_stride(job);
    pacer->due_us = TT_UNKNOWN;
    pacer->has_claim = job->end_index < 0 || pacer->index < job->end_index;
    if (pacer->has_claim && job->arrivals.pattern != TT_ARRIVE_CLOSED) {
        if (!pacer->walk.index)
            pacer->first_arrival_us = tt_arrival_us(&job->arrivals, &pacer->walk, job->first_index);
        pacer->due_us = pacer->shared->start_us + tt_arrival_us(&job->arrivals, &pacer->walk, pacer->index) -
                        pacer->first_arrival_us;
    }
    if (!pacer->has_claim || (pacer->due_us < 0 ? now_us : pacer->due_us) >= tt_deadline_us(pacer->shared))
        give_back(pacer);
    return pacer->has_claim;
}

static tt_paced take_claim(tt_pacer *pacer, tt_pace pace) {
    pacer->has_claim = false;
    pacer->active += pace == TT_PACE_START;
    int64_t held_us = pacer->due_us < 0 ? 0 : TT_MAX(pacer->free_since_us - pacer->due_us, 0);
    return (tt_paced){pace, pacer->index, pacer->due_us, held_us};
}

tt_paced tt_pacer_next(tt_pacer *pacer, int64_t now_us, bool may_start) {
    const tt_shared_job *shared = pacer->shared;
    bool is_open = shared->job->arrivals.pattern != TT_ARRIVE_CLOSED,
         is_over = now_us >= tt_deadline_us(shared);
    if (pacer->is_exhausted) return (tt_paced){TT_PACE_DONE};
    if (!is_open && now_us < shared->start_us) return (tt_paced){TT_PACE_SLEEP, .due_us = shared->start_us};
    bool is_blocked = !may_start || (pacer->slots >= 0 && pacer->active >= pacer->slots);
    if (pacer->was_blocked || is_blocked) pacer->free_since_us = now_us;
    pacer->was_blocked = is_blocked;
    if (is_blocked && !is_over) {
        /* With nothing left to take there is no need to wait for a stream. */
        const tt_job *job = shared->job;
        bool all_taken = job->end_index >= 0 && !pacer->has_claim &&
                         shared->claimed * tt_job_stride(job) >= job->end_index - job->first_index;
        return (tt_paced){all_taken && !claim(pacer, now_us) ? TT_PACE_DONE : TT_PACE_BLOCKED};
    }
    if (!claim(pacer, now_us)) return (tt_paced){TT_PACE_DONE};
    if (pacer->due_us > now_us) return (tt_paced){TT_PACE_SLEEP, pacer->index, pacer->due_us};
    return take_claim(pacer, pacer->free_since_us >= tt_deadline_us(shared) ? TT_PACE_UNSENT : TT_PACE_START);
}

tt_paced tt_pacer_next_unsent(tt_pacer *pacer, int64_t now_us) {
    bool is_open = pacer->shared->job->arrivals.pattern != TT_ARRIVE_CLOSED;
    if (is_open && claim(pacer, now_us) && pacer->due_us <= now_us) return take_claim(pacer, TT_PACE_UNSENT);
    if (pacer->has_claim) give_back(pacer);
    return (tt_paced){TT_PACE_DONE};
}

void tt_pacer_visit_ended(tt_pacer *pacer) {
    pacer->active--;
}
