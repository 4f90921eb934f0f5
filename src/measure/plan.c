#include "measure/plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "measure/line_models.h"
#include "measure/plan_media.h"
#include "measure/plan_workload.h"
#include "measure/ranks.h"
#include "os/clock.h"
#include "os/limits.h"

enum {
    DEFAULT_VISITS = 20,
    DEFAULT_SECONDS_OF_RATE = 10,
    SPARE_FILES = 24,
    FILES_PER_THREAD = 6,
    FILES_OF_AN_OPEN_LOOP = 32768,
    /* A round should be mostly steady load, and not its opening wave and its drain. */
    WAVES_PER_ROUND = 4,
    ARRIVALS_PER_ROUND = 50,
    ROUND_US = 10000000,
    MAX_USUAL_ROUNDS = 10,
};
static const double USUAL_BURSTINESS = 0.25;

uint64_t tt_fresh_salt(void) {
    return tt_random_next(&(tt_random){(uint64_t)tt_wall_us() ^ (uint64_t)tt_now_ns() << 20});
}

static bool choose_arrivals(tt_trial *trial, const tt_load *load, tt_error *err) {
    const tt_recorded_calls *recorded = trial->workload.recorded.count ? &trial->workload.recorded : NULL;
    bool has_rate = tt_load_has_rate(load),
         keeps_time = !has_rate &&
                      (recorded ? !recorded->lacks_arrivals && load->streams < 0 : load->trace_path != NULL),
         has_shape = !isnan(load->burstiness);
    tt_arrivals *arrivals = &trial->arrivals;
    *arrivals = (tt_arrivals){.pattern = keeps_time ? TT_ARRIVE_TRACE : TT_ARRIVE_CLOSED,
                              .seed = trial->workload.seed,
                              .trace = &trial->workload.trace,
                              .trace_speed = isnan(load->trace_speed) ? 1 : load->trace_speed,
                              .recorded = recorded};
    if (has_rate) {
        arrivals->pattern = load->pattern ? load->pattern : has_shape ? TT_ARRIVE_BURSTY : TT_ARRIVE_POISSON;
        arrivals->burstiness = has_shape ? load->burstiness : USUAL_BURSTINESS;
        arrivals->rate_per_s = load->rate_per_s;
        arrivals->end_rate_per_s = load->end_rate_per_s;
    }
    return tt_check_is_used(load->pattern != TT_ARRIVE_CLOSED, "arrivals", has_rate, "--rate", err) &&
           tt_check_is_used(has_shape, "burstiness", has_rate, "--rate", err) &&
           tt_check_is_used(has_shape, "burstiness", arrivals->pattern == TT_ARRIVE_BURSTY,
                            "--arrivals bursty", err) &&
           tt_check_is_used(!isnan(load->trace_speed), "trace-speed", keeps_time || recorded,
                            "--replay, or --trace and no --rate", err);
}

static void choose_length(tt_trial *trial, const tt_load *load) {
    tt_arrivals *arrivals = &trial->arrivals;
    double mean_rate = (arrivals->rate_per_s + arrivals->end_rate_per_s) / 2;
    int64_t listed = tt_workload_count(&trial->workload);
    if (load->inputs > 1 && listed > 0) listed = (listed + load->inputs - 1) / load->inputs;
    trial->duration_us = load->duration_us;
    trial->visits = load->requests;
    if (load->requests < 0 && load->duration_us < 0) {
        int64_t usual = TT_MAX(DEFAULT_VISITS, llround(mean_rate * (double)DEFAULT_SECONDS_OF_RATE)),
                least = arrivals->pattern == TT_ARRIVE_CLOSED ? load->streams : 0;
        trial->visits =
            TT_MAX(load->prompts_path || tt_workload_is_recorded(&trial->workload) ? listed : usual, least);
    }
    if (arrivals->pattern == TT_ARRIVE_TRACE)
        trial->visits = trial->visits < 0 ? listed : TT_MIN(trial->visits, listed);
    if (arrivals->rate_per_s != arrivals->end_rate_per_s)
        arrivals->ramp_s = fmin(trial->duration_us > 0 ? tt_ms(trial->duration_us) / 1e3 : INFINITY,
                                trial->visits > 0 ? (double)trial->visits / mean_rate : INFINITY);
}

/* How many of the first `total` fall to this rank. */
static int64_t share_of(const tt_trial *trial, int64_t total) {
    return total < 0 ? total : (total + trial->ranks - 1 - trial->rank) / trial->ranks;
}

static bool choose_streams(tt_trial *trial, const tt_load *load, tt_error *err) {
    bool is_closed = trial->arrivals.pattern == TT_ARRIVE_CLOSED;
    int64_t streams = is_closed ? TT_MAX(load->streams, 1) : load->streams;
    if (is_closed && trial->visits > 0) streams = TT_MIN(streams, trial->visits);
    if (streams > 0 && streams < trial->ranks)
        return tt_fail(err, "-c and -n are for all ranks together; raise them, or give --rate",
                       "%lld ranks cannot share %lld stream%s", (long long)trial->ranks, (long long)streams,
                       tt_plural(streams));
    trial->streams = share_of(trial, streams);
    trial->threads = TT_MAX(load->threads, 1);
    if (load->is_virtual) return true;
    int64_t files = tt_raise_file_limit(), fan_out = tt_spread_most(&trial->workload.session.fan_out),
            sockets = is_closed ? trial->streams * TT_MAX(fan_out, 1) : 0;
    tt_reserve_files(TT_MIN(files, is_closed ? sockets + SPARE_FILES : FILES_OF_AN_OPEN_LOOP));
    if (files < 0 || sockets + SPARE_FILES + (trial->threads - 1) * FILES_PER_THREAD <= files) return true;
    return tt_fail(err, "lower -c, or raise the limit with ulimit -n",
                   "%lld streams need more open files than the limit of %lld", (long long)sockets,
                   (long long)files);
}

static int64_t usual_rounds(const tt_trial *trial) {
    const tt_arrivals *arrivals = &trial->arrivals;
    if (arrivals->ramp_s > 0 || arrivals->pattern == TT_ARRIVE_TRACE) return 1;
    bool is_closed = arrivals->pattern == TT_ARRIVE_CLOSED;
    if (is_closed && trial->streams == 1 && trial->duration_us < 0) return trial->visits;
    int64_t rounds = trial->duration_us > 0 ? TT_MAX(trial->duration_us / ROUND_US, 2)
                                            : trial->visits / (is_closed ? WAVES_PER_ROUND * trial->streams
                                                                         : ARRIVALS_PER_ROUND);
    return TT_MIN(TT_MAX(rounds, 1), MAX_USUAL_ROUNDS);
}

static bool choose_rounds(tt_trial *trial, const tt_load *load, size_t target_count, tt_error *err) {
    bool are_several = target_count > 1;
    if (are_several && (load->mix_count || trial->ranks > 1))
        return tt_fail(err, "measure each target in a run of its own", "several targets cannot go with %s",
                       load->mix_count ? "--mix" : "several ranks");
    trial->rounds = !are_several ? 1 : load->rounds > 0 ? load->rounds : usual_rounds(trial);
    if (trial->visits > 0) trial->rounds = TT_MIN(trial->rounds, trial->visits);
    trial->cool_down_us = load->cool_down_us;
    return tt_check_is_used(load->rounds > 0, "rounds", are_several, "a second target", err) &&
           tt_check_is_used(load->cool_down_us > 0, "cool-down", are_several, "a second target", err);
}

static void describe_load(const tt_trial *trial, tt_protocol *protocol) {
    const tt_arrivals *arrivals = &trial->arrivals;
    snprintf(protocol->load.salt, sizeof protocol->load.salt, "%016" PRIx64, trial->workload.salt);
    protocol->load.seed = (int64_t)trial->workload.seed;
    *tt_visits_of(protocol) = share_of(trial, trial->visits);
    protocol->load.duration_us = trial->duration_us;
    protocol->load.streams = trial->streams;
    protocol->load.warmup = trial->warmup;
    protocol->load.start_unix_us = trial->start_unix_us;
    snprintf(protocol->load.arrivals, sizeof protocol->load.arrivals, "%s",
             tt_arrival_names[arrivals->pattern]);
    if (arrivals->pattern == TT_ARRIVE_TRACE || arrivals->recorded)
        protocol->load.trace_speed = arrivals->trace_speed;
    if (arrivals->end_rate_per_s + arrivals->rate_per_s > 0) protocol->load.rate_per_s = arrivals->rate_per_s;
    if (arrivals->ramp_s > 0) protocol->load.end_rate_per_s = arrivals->end_rate_per_s;
    if (arrivals->pattern == TT_ARRIVE_BURSTY) protocol->load.burstiness = arrivals->burstiness;
    if (trial->threads > 1) protocol->load.threads = trial->threads;
    if (trial->ranks > 1) protocol->load.rank = trial->rank, protocol->load.ranks = trial->ranks;
}

bool tt_plan_make(tt_plan *plan, const tt_load *load, size_t target_count, int64_t number, tt_error *err) {
    *plan = (tt_plan){.protocol = tt_protocol_blank()};
    tt_trial *trial = &plan->trial;
    tt_workload *workload = &trial->workload;
    workload->seed = (uint64_t)TT_MAX(load->seed, 0);
    trial->warmup = load->warmup < 0 ? 1 : load->warmup;
    workload->salt = load->has_salt ? load->salt : tt_fresh_salt();
    if (!tt_choose_rank(load, trial, &workload->salt, err)) return false;
    if (number) workload->salt = tt_mix(workload->salt, number);
    if (!tt_plan_workload(workload, load, &plan->protocol.load, err) ||
        !tt_plan_media(workload, load, &plan->protocol.load, err) || !choose_arrivals(trial, load, err))
        return false;
    tt_plan_line_models(workload, load, target_count);
    plan->ask = (tt_ask){.max_tokens = tt_workload_most_tokens(workload),
                         .temperature = load->temperature,
                         .fixed_length = plan->protocol.load.fixed_length,
                         .marks_cache = load->marks_cache,
                         .stops = load->stops.items,
                         .stop_count = load->stops.count};
    choose_length(trial, load);
    if (!choose_streams(trial, load, err) || !choose_rounds(trial, load, target_count, err)) return false;
    describe_load(trial, &plan->protocol);
    if (target_count > 1) plan->protocol.load.rounds = trial->rounds;
    return true;
}

void tt_plan_free(tt_plan *plan) {
    tt_plan_media_free(&plan->trial.workload);
    tt_workload_free(&plan->trial.workload);
    tt_fields_free(tt_protocol_fields, &plan->protocol);
    *plan = (tt_plan){0};
}
