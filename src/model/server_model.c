#include "model/server_model.h"

#include <math.h>
#include <stdlib.h>

#include "model/fit_scheduler.h"
#include "stats/distribution.h"

enum {
    LEAST_STEPS = 20,

    REPLAYED_TOKENS = 60000,
    LEAST_TRANSIT_US = 200,
    MOST_RECORDINGS = 64
};
enum { TELLING_PREFIX_BYTES = 1000 };
static const double UNSEEN_CACHE_TOKENS = 4e6, MOST_CACHE_TOKENS = 1e8;
static const double LEAST_SPECULATION = 1.1, MOST_REPLAY_ERROR = 0.3;

typedef struct {
    double blocking, sharing, tokens, streams;
} step_counts;

static step_counts count_steps(tt_server_model *model, const tt_steps *all) {
    step_counts sums = {0};
    for (const tt_steps *steps = all; steps < all + model->recordings.count; steps++) {
        model->steps += steps->count;
        for (size_t i = 0; i < steps->count; i++) {
            const tt_rebuilt_step *step = &steps->items[i];
            const tt_step_work *work = &step->work;
            model->most_streams = TT_MAX(model->most_streams, step->held.count);
            model->most_held_tokens =
                fmax(model->most_held_tokens, tt_occupied(&step->held, TT_HOLDS_TOKENS));
            if (work->prompts && step->streaming) *(work->streams ? &sums.sharing : &sums.blocking) += 1;
            if (work->prompts) continue;
            sums.tokens += (double)step->tokens, sums.streams += (double)work->streams;
        }
    }
    return sums;
}

static void survey_requests(tt_server_model *model) {
    tt_samples template_tokens = {0};
    double hits = 0, misses = 0;
    for (const tt_recording *each = model->recordings.items;
         each < model->recordings.items + model->recordings.count; each++) {
        model->requests += each->count;
        for (size_t i = 0; i < each->count; i++) {
            const tt_request *request = each->requests[i];
            model->longest_prompt = TT_MAX(model->longest_prompt, tt_prompt_length(request));
            model->longest_answer_us =
                TT_MAX(model->longest_answer_us,
                       request->chunks[request->chunk_count - 1].at_us - request->chunks->at_us);
            model->mean_answer_tokens += (double)tt_answer_length(request);
            if (request->cached_tokens < 0) continue;
            if (tt_prompts_are_all_new(each->protocol))
                tt_samples_add(&template_tokens, (double)request->cached_tokens);
            hits += request->cached_tokens > 0;
            misses += !request->cached_tokens && request->prefix_bytes >= TELLING_PREFIX_BYTES;
        }
    }
    model->mean_answer_tokens /= (double)model->requests;
    double usual = tt_distribution_take(&template_tokens).p50;
    model->template_cached_tokens = usual > 0 ? llround(usual) : 0;
    model->cache = hits > misses ? TT_CACHE_SEEN : misses > 0 ? TT_CACHE_ABSENT : TT_CACHE_UNTRIED;
    double capacity = model->capacity_was_stated ? model->design.scheduler.capacity : UNSEEN_CACHE_TOKENS;
    model->design.cache_tokens =
        model->cache == TT_CACHE_ABSENT ? 0 : (int64_t)fmin(capacity, MOST_CACHE_TOKENS);
}

static void note_errors(tt_server_model *model, const tt_replay *replays) {
    tt_seen weights = {0};
    tt_samples pauses_us = {0};
    for (const tt_replay *replay = replays; replay < replays + model->recordings.count; replay++) {
        tt_seen played = tt_replay_on(replay, &model->design, 0);
        if (replay->streams > 0) tt_samples_add(&pauses_us, (double)replay->pause_us);
        for (size_t i = 0; i < TT_SEEN_FIGURES; i++) {
            double error = fabs(log(played.values[i] / replay->recorded.values[i]));
            if (!isfinite(error)) continue;
            model->errors.values[i] += error * (double)replay->count;
            weights.values[i] += (double)replay->count;
        }
    }
    for (size_t i = 0; i < TT_SEEN_FIGURES; i++) model->errors.values[i] /= fmax(weights.values[i], 1);
    model->pause_us = llround(fmax(tt_distribution_take(&pauses_us).p50, 0));
}

static bool fit_to_steps(tt_server_model *model, tt_steps *steps, tt_error *err) {
    size_t count = model->recordings.count;
    tt_batch_design *design = &model->design;
    step_counts sums = count_steps(model, steps);
    model->share_in_step = tt_share_in_step(steps, count);
    design->scheduler.prefill_blocks = sums.blocking > sums.sharing;
    for (size_t i = 0; design->scheduler.prefill_blocks && i < count; i++) tt_steps_mend(&steps[i]);
    if (sums.tokens > LEAST_SPECULATION * sums.streams) design->tokens_per_step = sums.tokens / sums.streams;
    model->fit = tt_fit_costs(steps, count, design->scheduler.prefill_blocks);
    if (model->fit.decode_steps < LEAST_STEPS || model->fit.prefills < TT_LEAST_PREFILLS) {
        tt_error_set(
            err, TT_EXIT_UNDECIDED,
            "add a longer run, one with -c 1 above all; or give predict the server's URL",
            "the runs show %zu steps that feed every stream and %zu prefills, and a fit needs %d and %d",
            model->fit.decode_steps, model->fit.prefills, LEAST_STEPS, TT_LEAST_PREFILLS);
        return false;
    }
    design->costs = model->fit.costs;
    design->transit_us =
        TT_MAX(llround(design->costs.prefill.coefficients[TT_PER_ARRIVAL]), LEAST_TRANSIT_US);
    tt_replay *replays = tt_alloc(count, sizeof *replays);
    for (size_t i = 0; i < count; i++)
        replays[i] = tt_replay_of(&model->recordings.items[i], REPLAYED_TOKENS / (int64_t)count);
    tt_fit_scheduler(design, replays, steps, count);
    survey_requests(model);
    note_errors(model, replays);
    free(replays);
    return true;
}

static bool fit(tt_server_model *model, tt_error *err) {
    size_t count = model->recordings.count;
    if (count > MOST_RECORDINGS)
        return tt_fail(err, "name fewer", "the runs hold %zu loads, and a fit takes up to %d", count,
                       MOST_RECORDINGS);
    if (!count)
        return tt_fail(err,
                       "use streamed runs of tokentail or its proxy, or import a result of vllm bench serve "
                       "--save-detailed",
                       "no request has both a start time and a time for each token");
    tt_steps *steps = tt_alloc(count, sizeof *steps);
    for (size_t i = 0; i < count; i++) steps[i] = tt_steps_of(&model->recordings.items[i]);
    bool ok = fit_to_steps(model, steps, err);
    for (size_t i = 0; i < count; i++) tt_steps_free(&steps[i]);
    free(steps);
    return ok;
}

static double setting_of(const tt_source *source, const char *key) {
    tt_json settings;
    char text[32];
    double value = NAN;
    tt_json_parse(tt_span_of(source->settings), &settings);
    tt_json_clean_text(tt_json_get(settings, key), text, sizeof text);
    return tt_parse_number(tt_span_of(text), &value) ? value : NAN;
}

static void take_stated_limits(tt_server_model *model, const tt_run *run) {
    tt_scheduler *rules = &model->design.scheduler;
    if (run->protocols->server.slots > 0) rules->slots = run->protocols->server.slots;
    for (size_t i = 0; i < run->source_count; i++) {
        double tokens =
            setting_of(run->sources[i], "block_size") * setting_of(run->sources[i], "num_gpu_blocks");
        if (tokens > 0) rules->capacity = tokens;
    }
    model->slots_were_stated = rules->slots > 0;
    model->capacity_was_stated = rules->capacity > 0;
}

static bool check_is_one_server(const tt_run *run, const tt_protocol *first, tt_error *err) {
    static const char ONE_AT_A_TIME[] = "give runs of one model on one server, with one set of settings";
    for (const tt_protocol *protocol = run->protocols; protocol < run->protocols + run->protocol_count;
         protocol++) {
        if (protocol->kind == TT_PREDICTED)
            return tt_fail(err, "give the measured runs that it came from", "a run is itself a prediction");
        /* The adapters of a mix share their base model's steps. */
        bool shares_steps = protocol->load.mix_share > 0 && first->load.mix_share > 0;
        if (strcmp(protocol->target.model, first->target.model) != 0 && !shares_steps)
            return tt_fail(err, ONE_AT_A_TIME, "the runs are of several models: %s and %s",
                           first->target.model, protocol->target.model);
        if (protocol->server.slots > 0 && first->server.slots > 0 &&
            protocol->server.slots != first->server.slots)
            return tt_fail(err, ONE_AT_A_TIME, "the server had %lld slots in one run, and %lld in another",
                           (long long)first->server.slots, (long long)protocol->server.slots);
    }
    for (size_t i = 0; i < run->request_count; i++)
        if (tt_source_of(run, &run->requests[i]) != tt_source_of(run, run->requests))
            return tt_fail(err, ONE_AT_A_TIME, "a run holds the requests of several servers");
    return true;
}

bool tt_server_model_fit(tt_server_model *model, const tt_run *runs, size_t run_count, tt_error *err) {
    *model = (tt_server_model){0};
    double failed = 0, all = 0;
    for (const tt_run *run = runs; run < runs + run_count; run++) {
        if (!check_is_one_server(run, runs->protocols, err)) return false;
        take_stated_limits(model, run);
        tt_recordings_add(&model->recordings, run);
        for (size_t i = 0; i < run->request_count; i++)
            failed += run->requests[i].outcome == TT_OUTCOME_FAILED, all++;
    }
    model->failed_share = failed / fmax(all, 1);
    return fit(model, err);
}

bool tt_server_model_fit_recordings(tt_server_model *model, tt_recordings recordings, const tt_run *run,
                                    tt_error *err) {
    *model = (tt_server_model){.recordings = recordings};
    take_stated_limits(model, run);
    return fit(model, err);
}

void tt_server_model_free(tt_server_model *model) {
    tt_recordings_free(&model->recordings);
}

bool tt_shows_a_batch(const tt_server_model *model) {
    return !(model->share_in_step < TT_LEAST_SHARE_IN_STEP);
}

double tt_replay_error(const tt_server_model *model) {
    const double *errors = model->errors.values;
    return expm1(fmax(fmax(errors[TT_SEEN_TTFT_P50], errors[TT_SEEN_TPOT_P50]), errors[TT_SEEN_THROUGHPUT]));
}

bool tt_replays_well(const tt_server_model *model) {
    return tt_replay_error(model) <= MOST_REPLAY_ERROR;
}
