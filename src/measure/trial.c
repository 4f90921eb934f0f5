#include "measure/trial.h"

#include <math.h>
#include <stdlib.h>

#include "os/clock.h"

enum { SHORT_FIT_TOKENS = 16, LONG_FIT_TOKENS = 256, MAX_VISITS_RECKONED = 100000 };
/* Outside these the server cut the prompt, or does not really count. */
static const double MIN_SLOPE = 0.7, MAX_SLOPE = 4, CLOSE_ENOUGH = 0.005;

typedef struct {
    tt_trial *trial;
    tt_lane *lanes;
    size_t lane_count;
    tt_recorder *recorder;
    tt_engine *engine;
    tt_end *end;
    tt_error *err;
} runner;

static tt_job job_on(const runner *self, tt_lane *lanes, size_t lane_count) {
    return (tt_job){&self->trial->workload,
                    lanes,
                    lane_count,
                    .end_index = TT_UNKNOWN,
                    .duration_us = TT_UNKNOWN,
                    .rank = self->trial->rank,
                    .ranks = self->trial->ranks};
}

static bool alternates(const runner *self) {
    return self->lane_count > 1 && !self->trial->workload.weight_count;
}

/* Two targets may be one server, whose cache would else hand each the other's prefill. */
static void use_salt_of(const tt_lane *lane, tt_workload *workload) {
    workload->salt = strtoull(lane->protocol.load.salt, NULL, 16);
    if (workload->prompts) tt_prompts_resalt(workload->prompts, workload->salt);
}

static bool run_job(runner *self, const tt_job *job, tt_job_result *result) {
    if (alternates(self)) use_salt_of(job->lanes, &self->trial->workload);
    if (!tt_engine_run(self->engine, job, result, self->err)) return false;
    if (result->reason == TT_END_INTERRUPTED) self->end->reason = TT_END_INTERRUPTED;
    return true;
}

/* Every rank sends the same warm-ups, so that each comes to the same fit. */
static bool warm_up(runner *self, tt_lane *lane, int64_t from, int64_t to, tt_job_result *result) {
    tt_job job = job_on(self, lane, 1);
    job.warmup = true;
    job.first_index = from;
    job.end_index = to;
    return run_job(self, &job, result);
}

static bool is_sound(const tt_job_result *result, const tt_server *server) {
    return result->asked_prompt_tokens > 0 && result->counted_prompt_tokens > 0 &&
           !(server->context_tokens > 0 && result->counted_prompt_tokens >= server->context_tokens - 1);
}

static bool has_one_length(const tt_workload *workload) {
    return !tt_workload_is_recorded(workload) && !tt_spread_varies(&workload->prompt_tokens) &&
           !workload->prefix_tokens.count;
}

/* The warm-up gave one point of the line from our count to the server's. One more request gives a second. */
static bool fit_lengths(runner *self, const tt_job_result *usual) {
    tt_workload *workload = &self->trial->workload;
    const tt_server *server = &self->lanes->protocol.server;
    double asked = (double)usual->asked_prompt_tokens, counted = (double)usual->counted_prompt_tokens;
    if (!is_sound(usual, server) || (has_one_length(workload) && fabs(counted / asked - 1) <= CLOSE_ENOUGH))
        return true;
    tt_job_result other;
    workload->calibration_tokens = asked > 8 * SHORT_FIT_TOKENS ? SHORT_FIT_TOKENS : LONG_FIT_TOKENS;
    if (server->context_tokens > 0)
        workload->calibration_tokens = TT_MIN(workload->calibration_tokens, server->context_tokens / 3);
    bool ok = warm_up(self, self->lanes, self->trial->warmup, self->trial->warmup + 1, &other);
    workload->calibration_tokens = 0;
    double slope =
        (counted - (double)other.counted_prompt_tokens) / (asked - (double)other.asked_prompt_tokens);
    if (!ok || !is_sound(&other, server) || !(slope >= MIN_SLOPE && slope <= MAX_SLOPE)) return ok;
    workload->fit = (tt_token_fit){counted - slope * asked, slope};
    for (tt_lane *lane = self->lanes; lane < self->lanes + self->lane_count; lane++) {
        lane->protocol.load.template_tokens = workload->fit.overhead;
        lane->protocol.load.tokens_per_word = slope;
        tt_recorder_amend_protocol(self->recorder, &lane->protocol);
    }
    return true;
}

static bool warm_up_all(runner *self) {
    const tt_trial *trial = self->trial;
    tt_job_result result = {0};
    for (size_t i = 0; trial->warmup && i < self->lane_count; i++) {
        if (!warm_up(self, &self->lanes[i], 0, trial->warmup, &result)) return false;
        /* Targets that are set side by side get the same text, whatever each makes of it. */
        bool may_fit = i == 0 && (self->lane_count == 1 || trial->workload.weight_count);
        if (may_fit && !fit_lengths(self, &result)) return false;
    }
    return true;
}

static tt_job load_on(const runner *self, tt_lane *lanes, size_t lane_count) {
    const tt_trial *trial = self->trial;
    tt_job job = job_on(self, lanes, lane_count);
    job.arrivals = trial->arrivals;
    job.streams = trial->streams;
    job.end_index = trial->visits;
    job.duration_us = trial->duration_us;
    if (trial->start_unix_us > 0) job.start_us = tt_recorder_time_of(self->recorder, trial->start_unix_us);
    return job;
}

static int64_t share_through(int64_t total, int64_t round, int64_t rounds) {
    return total < 0 ? total : total / rounds * round + total % rounds * round / rounds;
}

static bool goes_on(const runner *self, const tt_job_result *results, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (results[i].reason != TT_END_DONE) return false;
    return self->trial->go_on && self->trial->go_on(self->trial->context);
}

static bool run_rounds(runner *self) {
    const tt_trial *trial = self->trial;
    tt_job_result *results = tt_alloc(self->lane_count, sizeof *results);
    bool ok = true;
    for (int64_t round = 0;
         ok && !self->end->reason && (round < trial->rounds || goes_on(self, results, self->lane_count));
         round++) {
        for (size_t place = 0; ok && place < self->lane_count; place++) {
            /* Each goes first in turn. */
            size_t at = (place + (size_t)round) % self->lane_count;
            if (results[at].reason == TT_END_GAVE_UP) continue;
            tt_job job = load_on(self, &self->lanes[at], 1);
            job.round = round;
            job.first_index = results[at].next_index;
            job.end_index = share_through(trial->visits, round + 1, trial->rounds);
            job.duration_us = share_through(trial->duration_us, 1, trial->rounds);
            if (round || place)
                job.start_us = trial->cool_down_us > 0
                                   ? tt_now_us() - tt_recorder_origin_us(self->recorder) + trial->cool_down_us
                                   : 0;
            ok = run_job(self, &job, &results[at]);
        }
    }
    for (size_t i = 0; i < self->lane_count && !self->end->reason; i++)
        if (results[i].reason == TT_END_GAVE_UP) self->end->reason = TT_END_GAVE_UP;
    free(results);
    return ok;
}

static bool run_load(runner *self) {
    if (alternates(self)) return run_rounds(self);
    tt_job_result result = {0};
    bool ok = true;
    for (int64_t round = 0; ok && (!round || goes_on(self, &result, 1)); round++) {
        tt_job job = load_on(self, self->lanes, self->lane_count);
        job.round = round;
        job.first_index = result.next_index;
        ok = run_job(self, &job, &result);
    }
    if (result.reason == TT_END_GAVE_UP) self->end->reason = TT_END_GAVE_UP;
    return ok;
}

bool tt_trial_run(tt_trial *trial, tt_lane *lanes, size_t lane_count, tt_recorder *recorder,
                  tt_progress *progress, tt_end *end, tt_error *err) {
    for (size_t i = 0; i < lane_count; i++) tt_recorder_add_protocol(recorder, &lanes[i].protocol);
    runner self = {
        trial, lanes, lane_count, recorder, tt_engine_open(recorder, progress, trial->threads, err),
        end,   err};
    end->reason = TT_END_NONE;
    bool ok = self.engine && warm_up_all(&self) && run_load(&self);
    if (!end->reason) end->reason = ok ? TT_END_DONE : TT_END_GAVE_UP;
    tt_engine_close(self.engine, end);
    return ok;
}

bool tt_run_stint(tt_trial *trial, tt_stint plan, tt_lane *lane, tt_recorder *recorder, tt_progress *progress,
                  tt_end *end, int64_t *next_index, tt_error *err) {
    runner self = {trial, lane, 1, recorder, tt_engine_open(recorder, progress, trial->threads, err),
                   end,   err};
    tt_job job = load_on(&self, lane, 1);
    job.round = plan.round;
    job.first_index = plan.first_index;
    job.end_index = plan.end_index;
    job.duration_us = plan.duration_us;
    tt_job_result result = {0};
    bool ok = self.engine && (!plan.warmup || warm_up(&self, lane, 0, plan.warmup, &result)) &&
              run_job(&self, &job, &result);
    end->reason = ok ? result.reason : TT_END_GAVE_UP;
    *next_index = ok ? result.next_index : plan.first_index;
    tt_engine_close(self.engine, end);
    return ok;
}

int64_t tt_trial_visits(const tt_trial *trial) {
    if (trial->go_on) return trial->most_visits;
    if (trial->duration_us < 0 || trial->arrivals.pattern == TT_ARRIVE_CLOSED) return trial->visits;
    tt_arrival_walk walk = {0};
    int64_t count = 0;
    while (count != trial->visits && tt_arrival_us(&trial->arrivals, &walk, count) < trial->duration_us)
        count++;
    /* Each round starts with an arrival of its own. */
    return trial->visits >= 0 ? TT_MIN(count + trial->rounds - 1, trial->visits) : count + trial->rounds - 1;
}

tt_usage tt_trial_most_usage(const tt_trial *trial) {
    int64_t visits = tt_trial_visits(trial),
            reckoned = visits < 0 ? 1000 : TT_MIN(visits, MAX_VISITS_RECKONED);
    tt_usage usage = {0};
    for (int64_t i = 0; i < reckoned; i++) tt_add_most_usage(&trial->workload, i, &usage);
    double scale = (double)(visits < 0 ? 1 : visits) / (double)reckoned;
    usage = (tt_usage){usage.requests * scale, usage.prompt_tokens * scale, usage.output_tokens * scale};
    int64_t warmups = trial->warmup + (trial->warmup && tt_workload_is_sized(&trial->workload));
    tt_usage warmup = {0};
    if (visits >= 0) tt_add_most_usage(&trial->workload, -1, &warmup);
    return (tt_usage){usage.requests + warmup.requests * (double)warmups,
                      usage.prompt_tokens + warmup.prompt_tokens * (double)warmups,
                      usage.output_tokens + warmup.output_tokens * (double)warmups};
}
