#include "engine/supply.h"

#include <stdlib.h>

#include "os/background.h"
#include "os/interrupt.h"
#include "os/thread.h"

/* The stock holds two waves of streams, or a burst of arrivals, as far as memory allows. */
enum { LEAST_STOCK = 64, MAX_STOCK_MIB = 512, POLL_US = 1000 };

typedef struct item {
    tt_attachments attachments;
    int64_t index;
    struct item *next;
} item;

struct tt_supply {
    const tt_job *job;
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t has_room;
    int64_t next_index, making, stock;
    size_t stock_bytes;
    item *made, **end_of_made, *spare;
    bool stops;
};

bool tt_job_needs_supply(const tt_job *job) {
    return tt_has_attachments(job->workload, job->lanes->bodies[0].api);
}

static bool has_work(const tt_supply *self) {
    const tt_job *job = self->job;
    return (job->end_index < 0 || self->next_index < job->end_index) &&
           self->stock + self->making < TT_MAX(2 * job->streams, LEAST_STOCK) &&
           self->stock_bytes < MAX_STOCK_MIB * TT_MIB;
}

/* It lets go of the lock meanwhile. */
static void make_next(tt_supply *self) {
    const tt_job *job = self->job;
    item *next = self->spare;
    if (next) self->spare = next->next;
    int64_t index = self->next_index;
    self->next_index += tt_job_stride(job);
    self->making++;
    pthread_mutex_unlock(&self->lock);

    if (!next) next = tt_alloc(1, sizeof *next);
    const tt_lane *lane = &job->lanes[job->lane_count > 1 ? tt_workload_pick(job->workload, index) : 0];
    tt_attachments_make(job->workload, lane->bodies[0].api, job->warmup ? -1 - index : index,
                        &next->attachments);
    next->index = index;
    next->next = NULL;

    pthread_mutex_lock(&self->lock);
    *self->end_of_made = next;
    self->end_of_made = &next->next;
    self->making--;
    self->stock++;
    self->stock_bytes += next->attachments.json.len;
}

static void *keep_stock(void *context) {
    tt_supply *self = context;
    tt_work_in_background();
    pthread_mutex_lock(&self->lock);
    while (!self->stops) {
        if (has_work(self)) {
            make_next(self);
        } else {
            pthread_cond_wait(&self->has_room, &self->lock);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static bool is_stocked(tt_supply *self) {
    pthread_mutex_lock(&self->lock);
    bool is_full = !has_work(self) && !self->making;
    pthread_mutex_unlock(&self->lock);
    return is_full;
}

tt_supply *tt_supply_start(const tt_job *job, size_t thread_count, tt_error *err) {
    tt_supply *self = tt_alloc(1, sizeof *self);
    *self = (tt_supply){job,
                        tt_alloc(thread_count, sizeof(pthread_t)),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .has_room = PTHREAD_COND_INITIALIZER,
                        .next_index = tt_job_first_own_index(job),
                        .end_of_made = &self->made};
    for (; self->thread_count < thread_count; self->thread_count++) {
        if (tt_thread_start(&self->threads[self->thread_count], keep_stock, self, err)) continue;
        tt_supply_stop(self);
        return NULL;
    }
    while (!is_stocked(self) && tt_sleep_unless_interrupted(POLL_US)) continue;
    return self;
}

static void free_items(item *each) {
    while (each) {
        item *next = each->next;
        tt_buf_free(&each->attachments.json);
        free(each);
        each = next;
    }
}

void tt_supply_stop(tt_supply *self) {
    if (!self) return;
    pthread_mutex_lock(&self->lock);
    self->stops = true;
    pthread_cond_broadcast(&self->has_room);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; i < self->thread_count; i++) pthread_join(self->threads[i], NULL);
    free_items(self->made);
    free_items(self->spare);
    free(self->threads);
    free(self);
}

tt_attachments *tt_supply_take(tt_supply *self, int64_t index) {
    pthread_mutex_lock(&self->lock);
    item **place = &self->made;
    while (*place && (*place)->index != index) place = &(*place)->next;
    item *found = *place;
    if (found) {
        *place = found->next;
        if (!found->next) self->end_of_made = place;
        self->stock--;
        self->stock_bytes -= found->attachments.json.len;
    }
    pthread_mutex_unlock(&self->lock);
    return found ? &found->attachments : NULL;
}

void tt_supply_restock(tt_supply *self) {
    pthread_cond_broadcast(&self->has_room);
}

void tt_supply_give_back(tt_supply *self, tt_attachments *attachments) {
    item *used = (item *)attachments;
    pthread_mutex_lock(&self->lock);
    used->next = self->spare;
    self->spare = used;
    pthread_mutex_unlock(&self->lock);
}
