#include "model/batches.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "stats/distribution.h"

enum {
    LEAST_TELLING_STEPS = 3,
    LEAST_SHARED_STEPS = 8,
    LONG_OVERLAP_STEPS = 24,
    MOST_STEPS_COMPARED = 96,
    MEMBERS_COMPARED = 6,
    LEAST_REQUESTS = 3
};
/* Tokens are together within this share of a gap. Unrelated ones are so by chance, twice that share of the
 * time. */
static const double TOGETHER_SHARE = 0.12, LEAST_SHARE_IN_STEP = 0.7;
static const double LIKE_PACE = 1.3, MOST_PACE_APART = 2;
static const double LEAST_SHARE_IN_COMPANY = 0.5, LEAST_SHARE_SIDE_BY_SIDE = 0.25;
static const double LEAST_SHARE_ON_BEAT = 0.75, MOST_OFF_BEAT = 0.02;

/* Requests that are linked by shared steps. It ends when its replica next falls idle. */
typedef struct {
    const tt_request *members[MEMBERS_COMPARED]; /* those that end last */
    const tt_request *opener;
    int64_t first_us, last_us;
    size_t size, replica;
    double gaps, gaps_us;
} chain;

static int64_t last_us(const tt_request *request) {
    return request ? request->chunks[request->chunk_count - 1].at_us : INT64_MIN;
}

static double streamed_us(const tt_request *request) {
    return (double)(last_us(request) - request->chunks->at_us);
}

typedef struct {
    size_t steps; /* of the second, while the first streamed too */
    double share; /* of the steps of either that fed both */
} likeness;

static likeness likeness_of(const tt_request *first, const tt_request *second) {
    size_t at = 0, first_at = 0, steps = 0, together = 0;
    for (size_t i = 1; i < second->chunk_count && steps < MOST_STEPS_COMPARED; i++) {
        int64_t now_us = second->chunks[i].at_us;
        if (now_us < first->chunks->at_us) continue;
        while (at + 1 < first->chunk_count && first->chunks[at + 1].at_us <= now_us) at++;
        if (at + 1 == first->chunk_count) break;
        if (!steps++) first_at = at;
        int64_t before_us = first->chunks[at].at_us, after_us = first->chunks[at + 1].at_us;
        int64_t gap_us = TT_MIN(after_us - before_us, now_us - second->chunks[i - 1].at_us);
        together += (double)TT_MIN(now_us - before_us, after_us - now_us) < TOGETHER_SHARE * (double)gap_us;
    }
    return (likeness){steps, steps ? (double)together / (double)TT_MAX(steps, at - first_at) : 0};
}

/* By the member that streamed longest beside the request. */
static likeness likeness_to(const chain *other, const tt_request *request) {
    likeness longest = {0};
    for (size_t m = 0; m < MEMBERS_COMPARED && other->members[m]; m++) {
        likeness own = likeness_of(other->members[m], request);
        if (own.steps > longest.steps) longest = own;
    }
    return longest;
}

static void join(chain *self, const tt_request *request) {
    const tt_request **soonest = self->members;
    for (size_t i = 1; i < MEMBERS_COMPARED; i++)
        if (last_us(self->members[i]) < last_us(*soonest)) soonest = &self->members[i];
    if (last_us(request) > last_us(*soonest)) *soonest = request;
    if (!self->size++) self->opener = request, self->first_us = request->chunks->at_us;
    self->last_us = TT_MAX(self->last_us, last_us(request));
    self->gaps += (double)request->chunk_count - 1;
    self->gaps_us += streamed_us(request);
}

/* Fills the chain of each request, and returns their number; or 0 where too many run side by side. */
static size_t link_requests(const tt_request *const *requests, size_t count, chain *chains,
                            size_t *chain_of) {
    size_t live[2 * TT_MAX_INFERRED_REPLICAS], live_count = 0, chain_count = 0;
    for (size_t r = 0; r < count; r++) {
        size_t kept = 0, best = chain_count;
        double best_share = LEAST_SHARE_IN_STEP;
        for (size_t i = 0; i < live_count; i++) {
            const chain *other = &chains[live[i]];
            if (other->last_us < requests[r]->chunks->at_us) continue;
            for (size_t m = 0; m < MEMBERS_COMPARED && other->members[m]; m++) {
                likeness alike = likeness_of(other->members[m], requests[r]);
                if (alike.steps >= LEAST_SHARED_STEPS && alike.share > best_share)
                    best_share = alike.share, best = live[i];
            }
            live[kept++] = live[i];
        }
        live_count = kept;
        if (best == chain_count && live_count == TT_COUNT(live)) return 0;
        if (best == chain_count) live[live_count++] = chain_count++;
        join(&chains[chain_of[r] = best], requests[r]);
    }
    return chain_count;
}

static double pace_us(const chain *self) {
    return self->gaps_us / fmax(self->gaps, 1);
}

/* A step grows no faster than its batch. */
static bool may_be_one(const chain *a, const chain *b) {
    const chain *slower = pace_us(a) > pace_us(b) ? a : b, *quicker = slower == a ? b : a;
    double batches = slower->gaps_us / (double)TT_MAX(slower->last_us - slower->first_us, 1) /
                     fmax(quicker->gaps_us / (double)TT_MAX(quicker->last_us - quicker->first_us, 1), 1);
    return pace_us(slower) <= MOST_PACE_APART * fmax(batches, 1) * pace_us(quicker);
}

/* A chain takes a replica that no other holds meanwhile. Among several, the one whose pace was most like its
 * own. */
static size_t give_replicas(chain *chains, size_t count, size_t known, double *side_by_side) {
    const chain *latest[TT_MAX_INFERRED_REPLICAS];
    size_t replicas = 0;
    for (chain *self = chains; self < chains + count; self++) {
        double nearest = INFINITY;
        self->replica = replicas;
        /* A replica that has not been met yet is likelier than one that changed its pace. */
        if (replicas < known) nearest = log(LIKE_PACE);
        for (size_t i = 0; i < replicas; i++) {
            double shared_us = (double)(TT_MIN(latest[i]->last_us, self->last_us) - self->first_us);
            double distance = fabs(log(fmax(pace_us(self), 1) / fmax(pace_us(latest[i]), 1)));
            likeness alike = likeness_to(latest[i], self->opener);
            /* An overlap that was too short to link them still tells more than their paces. */
            if (alike.steps >= LEAST_TELLING_STEPS)
                distance = alike.share >= LEAST_SHARE_IN_STEP ? -alike.share : distance + 1;
            if (alike.steps >= LEAST_SHARED_STEPS ||
                shared_us > (double)LONG_OVERLAP_STEPS * fmax(pace_us(self), pace_us(latest[i]))) {
                *side_by_side += shared_us;
            } else if (distance < nearest &&
                       (distance < 0 || replicas == known || may_be_one(self, latest[i]))) {
                nearest = distance, self->replica = i;
            }
        }
        if (self->replica == TT_MAX_INFERRED_REPLICAS) return 0;
        if (self->replica == replicas || self->last_us > latest[self->replica]->last_us)
            latest[self->replica] = self;
        replicas += self->replica == replicas;
    }
    return replicas;
}

static double busy_us(const chain *chains, size_t count) {
    int64_t until_us = chains->first_us;
    double total_us = 0;
    for (const chain *self = chains; self < chains + count; self++) {
        total_us += (double)TT_MAX(self->last_us - TT_MAX(self->first_us, until_us), 0);
        until_us = TT_MAX(until_us, self->last_us);
    }
    return total_us;
}

/* A server that paces each stream by a timer has no steps. Its streams are in step if they began in step. */
static bool keep_one_beat(const tt_request *const *requests, size_t count, const chain *chains,
                          size_t chain_count) {
    tt_samples paces_us = {0};
    for (size_t r = 0; r < count; r++)
        if (requests[r]->chunk_count > 1)
            tt_samples_add(&paces_us, streamed_us(requests[r]) / (double)(requests[r]->chunk_count - 1));
    double beat_us = tt_distribution_take(&paces_us).p50, on_beat = 0;
    for (size_t r = 0; r < count; r++)
        on_beat += fabs(streamed_us(requests[r]) - beat_us * (double)(requests[r]->chunk_count - 1)) <
                   TOGETHER_SHARE * beat_us;
    for (const chain *own = chains; own < chains + chain_count; own++)
        if (own->size >= LEAST_REQUESTS && fabs(pace_us(own) / beat_us - 1) > MOST_OFF_BEAT) return false;
    return on_beat >= LEAST_SHARE_ON_BEAT * (double)count;
}

size_t tt_tell_replicas_apart(const tt_request *const *requests, size_t count, size_t known,
                              size_t *replicas) {
    chain *chains = tt_alloc(count, sizeof *chains);
    double side_by_side_us = 0, in_company = 0;
    size_t chain_count = link_requests(requests, count, chains, replicas),
           replica_count = give_replicas(chains, chain_count, known, &side_by_side_us),
           sizes[TT_MAX_INFERRED_REPLICAS] = {0}, batched = 0;
    for (size_t r = 0; replica_count && r < count; r++) {
        const chain *own = &chains[replicas[r]];
        in_company += own->size > 1;
        sizes[replicas[r] = own->replica]++;
    }
    for (size_t i = 0; i < replica_count; i++) batched += sizes[i] >= LEAST_REQUESTS;
    /* A server that does not batch keeps every stream apart, and one stray stream is no second replica. */
    bool are_several = batched >= 2 && 4 * batched >= 3 * replica_count &&
                       in_company >= LEAST_SHARE_IN_COMPANY * (double)count &&
                       side_by_side_us >= LEAST_SHARE_SIDE_BY_SIDE * busy_us(chains, chain_count) &&
                       (known || !keep_one_beat(requests, count, chains, chain_count));
    free(chains);
    return are_several ? replica_count : 0;
}
