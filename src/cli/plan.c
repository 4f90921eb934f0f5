#include "cli/plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/plan_workload.h"
#include "cli/ranks.h"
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
static const double MAX_RATE = 1e6, MIN_BURSTINESS = 0.01, MAX_BURSTINESS = 1000, USUAL_BURSTINESS = 0.25;

uint64_t tt_fresh_salt(void) {
    return tt_random_next(&(tt_random){(uint64_t)tt_wall_us() ^ (uint64_t)tt_now_ns() << 20});
}

static bool choose_salt(const char *text, uint64_t *salt, tt_error *err) {
    *salt = tt_fresh_salt();
    if (!text) return true;
    /* A recorded salt is 16 hex digits; any other word stands for its hash. */
    bool is_recorded = strlen(text) == 16 && strspn(text, "0123456789abcdefABCDEF") == 16;
    *salt = is_recorded ? strtoull(text, NULL, 16) : tt_hash(TT_HASH_START, tt_span_of(text));
    return *text || tt_fail(err, "give the salt of an earlier run, or any word", "--salt is empty");
}

static bool parse_rate(const char *typed, tt_arrivals *arrivals, tt_error *err) {
    tt_span unit = tt_span_of(typed), from = tt_span_trim(tt_span_cut(&unit, '/')), to = from;
    char per[16] = "1";
    tt_span_copy(per + 1, sizeof per - 1, strchr(typed, '/') ? tt_span_trim(unit) : TT_SPAN("s"));
    int64_t per_us = 0;
    bool is_ramp = tt_split_range(from, &from, &to);
    bool ok = !tt_is_digit(per[1]) && tt_parse_duration(tt_span_of(per), &per_us) &&
              tt_parse_number(from, &arrivals->rate_per_s) && tt_parse_number(to, &arrivals->end_rate_per_s);
    arrivals->rate_per_s *= (double)TT_US_PER_S / (double)TT_MAX(per_us, 1);
    arrivals->end_rate_per_s *= (double)TT_US_PER_S / (double)TT_MAX(per_us, 1);
    double most = fmax(arrivals->rate_per_s, arrivals->end_rate_per_s);
    arrivals->ramp_s = is_ramp && arrivals->rate_per_s != arrivals->end_rate_per_s;
    return (ok && most > 0 && most <= MAX_RATE) ||
           tt_fail(err,
                   "give a rate above 0 and up to 1000000, such as 10, 0.5 or 600/m, or a ramp such as 1-50",
                   "--rate cannot be '%s'", typed);
}

static bool choose_pattern(const tt_load_settings *settings, tt_arrivals *arrivals, tt_error *err) {
    arrivals->pattern = settings->burstiness ? TT_ARRIVE_BURSTY : TT_ARRIVE_POISSON;
    if (settings->arrivals) {
        arrivals->pattern = TT_ARRIVE_POISSON;
        while (arrivals->pattern < TT_ARRIVE_TRACE &&
               !tt_span_is_nocase(tt_span_of(settings->arrivals), tt_arrival_names[arrivals->pattern]))
            arrivals->pattern++;
        if (arrivals->pattern == TT_ARRIVE_TRACE)
            return tt_fail(err, "give poisson, constant or bursty", "--arrivals cannot be '%s'",
                           settings->arrivals);
    }
    arrivals->burstiness = USUAL_BURSTINESS;
    if (settings->burstiness &&
        !(tt_parse_number(tt_span_of(settings->burstiness), &arrivals->burstiness) &&
          arrivals->burstiness >= MIN_BURSTINESS && arrivals->burstiness <= MAX_BURSTINESS))
        return tt_fail(err, "give a number from 0.01 to 1000; 1 is Poisson, and less is burstier",
                       "--burstiness cannot be '%s'", settings->burstiness);
    return tt_check_is_used(settings->burstiness != NULL, "burstiness", arrivals->pattern == TT_ARRIVE_BURSTY,
                            "--arrivals bursty", err);
}

static bool choose_arrivals(tt_trial *trial, const tt_load_settings *settings, tt_error *err) {
    tt_arrivals *arrivals = &trial->arrivals;
    *arrivals =
        (tt_arrivals){.seed = trial->workload.seed, .trace = &trial->workload.trace, .trace_speed = 1};
    bool has_rate = settings->rate != NULL, keeps_time = settings->trace_path && !has_rate;
    if (!tt_check_is_used(settings->arrivals != NULL, "arrivals", has_rate, "--rate", err) ||
        !tt_check_is_used(settings->burstiness != NULL, "burstiness", has_rate, "--rate", err) ||
        !tt_check_is_used(settings->trace_speed != NULL, "trace-speed", keeps_time, "--trace (and no --rate)",
                          err))
        return false;
    if (has_rate) return parse_rate(settings->rate, arrivals, err) && choose_pattern(settings, arrivals, err);
    if (keeps_time) arrivals->pattern = TT_ARRIVE_TRACE;
    tt_span speed = tt_span_of(settings->trace_speed);
    speed.len -= tt_span_ends(speed, "x");
    return !settings->trace_speed ||
           (tt_parse_number(speed, &arrivals->trace_speed) && arrivals->trace_speed > 0) ||
           tt_fail(err, "give a number above 0, such as 10 or 0.5", "--trace-speed cannot be '%s'",
                   settings->trace_speed);
}

static void choose_length(tt_trial *trial, const tt_load_settings *settings) {
    tt_arrivals *arrivals = &trial->arrivals;
    double mean_rate = (arrivals->rate_per_s + arrivals->end_rate_per_s) / 2;
    int64_t listed = tt_workload_count(&trial->workload);
    trial->duration_us = settings->duration_us;
    trial->visits = settings->requests;
    if (settings->requests < 0 && settings->duration_us < 0) {
        int64_t usual = TT_MAX(DEFAULT_VISITS, llround(mean_rate * (double)DEFAULT_SECONDS_OF_RATE)),
                least = arrivals->pattern == TT_ARRIVE_CLOSED ? settings->streams : 0;
        trial->visits = TT_MAX(settings->prompts_path || settings->trace_path ? listed : usual, least);
    }
    if (arrivals->pattern == TT_ARRIVE_TRACE)
        trial->visits = trial->visits < 0 ? listed : TT_MIN(trial->visits, listed);
    if (arrivals->ramp_s > 0)
        arrivals->ramp_s = fmin(trial->duration_us > 0 ? tt_ms(trial->duration_us) / 1e3 : INFINITY,
                                trial->visits > 0 ? (double)trial->visits / mean_rate : INFINITY);
}

/* How many of the first `total` fall to this rank. */
static int64_t share_of(const tt_trial *trial, int64_t total) {
    return total < 0 ? total : (total + trial->ranks - 1 - trial->rank) / trial->ranks;
}

static bool choose_streams(tt_trial *trial, const tt_load_settings *settings, tt_error *err) {
    bool is_closed = trial->arrivals.pattern == TT_ARRIVE_CLOSED;
    int64_t streams = is_closed ? TT_MAX(settings->streams, 1) : settings->streams;
    if (is_closed && trial->visits > 0) streams = TT_MIN(streams, trial->visits);
    if (streams > 0 && streams < trial->ranks)
        return tt_fail(err, "-c and -n are for all ranks together; raise them, or give --rate",
                       "%lld ranks cannot share %lld stream%s", (long long)trial->ranks, (long long)streams,
                       tt_plural(streams));
    trial->streams = share_of(trial, streams);
    trial->threads = TT_MAX(settings->threads, 1);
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

static bool choose_rounds(tt_trial *trial, const tt_load_settings *settings, size_t target_count,
                          tt_error *err) {
    bool are_several = target_count > 1;
    if (are_several && (settings->mix.count || trial->ranks > 1))
        return tt_fail(err, "measure each target in a run of its own", "several targets cannot go with %s",
                       settings->mix.count ? "--mix" : "several ranks");
    trial->rounds = !are_several ? 1 : settings->rounds > 0 ? settings->rounds : usual_rounds(trial);
    if (trial->visits > 0) trial->rounds = TT_MIN(trial->rounds, trial->visits);
    trial->cool_down_us = settings->cool_down_us;
    return tt_check_is_used(settings->rounds > 0, "rounds", are_several, "a second target", err) &&
           tt_check_is_used(settings->cool_down_us > 0, "cool-down", are_several, "a second target", err);
}

static void describe_load(const tt_trial *trial, tt_protocol *protocol) {
    const tt_arrivals *arrivals = &trial->arrivals;
    snprintf(protocol->salt, sizeof protocol->salt, "%016" PRIx64, trial->workload.salt);
    protocol->seed = (int64_t)trial->workload.seed;
    *(protocol->has_sessions ? &protocol->sessions : &protocol->requests) = share_of(trial, trial->visits);
    protocol->duration_us = trial->duration_us;
    protocol->streams = trial->streams;
    protocol->warmup = trial->warmup;
    protocol->start_unix_us = trial->start_unix_us;
    snprintf(protocol->arrivals, sizeof protocol->arrivals, "%s", tt_arrival_names[arrivals->pattern]);
    if (arrivals->pattern == TT_ARRIVE_TRACE) protocol->trace_speed = arrivals->trace_speed;
    if (arrivals->end_rate_per_s + arrivals->rate_per_s > 0) protocol->rate_per_s = arrivals->rate_per_s;
    if (arrivals->ramp_s > 0) protocol->end_rate_per_s = arrivals->end_rate_per_s;
    if (arrivals->pattern == TT_ARRIVE_BURSTY) protocol->burstiness = arrivals->burstiness;
    if (trial->threads > 1) protocol->threads = trial->threads;
    if (trial->ranks > 1) protocol->rank = trial->rank, protocol->ranks = trial->ranks;
}

bool tt_plan_make(tt_plan *plan, const tt_load_settings *settings, size_t target_count, int64_t number,
                  tt_error *err) {
    *plan = (tt_plan){.protocol = tt_protocol_blank()};
    tt_trial *trial = &plan->trial;
    tt_workload *workload = &trial->workload;
    workload->seed = (uint64_t)TT_MAX(settings->seed, 0);
    trial->warmup = settings->warmup < 0 ? 1 : settings->warmup;
    if (!choose_salt(settings->salt, &workload->salt, err) ||
        !tt_choose_rank(settings, trial, &workload->salt, err))
        return false;
    if (number) workload->salt = tt_mix(workload->salt, number);
    if (!tt_plan_workload(plan, settings, err) || !choose_arrivals(trial, settings, err)) return false;
    choose_length(trial, settings);
    if (!choose_streams(trial, settings, err) || !choose_rounds(trial, settings, target_count, err))
        return false;
    describe_load(trial, &plan->protocol);
    if (target_count > 1) plan->protocol.rounds = trial->rounds;
    return true;
}

void tt_plan_free(tt_plan *plan) {
    for (size_t i = 0; i < plan->trial.workload.weight_count; i++) free(plan->models[i]);
    tt_workload_free(&plan->trial.workload);
    tt_fields_free(tt_protocol_fields, &plan->protocol);
    *plan = (tt_plan){0};
}
