#include "measure/measurement.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/say.h"
#include "base/secrets.h"
#include "measure/answer_cap.h"
#include "measure/line_models.h"
#include "measure/plan_media.h"
#include "measure/plan_workload.h"
#include "measure/ranks.h"
#include "measure/usage.h"
#include "os/clock.h"
#include "target/operand.h"

enum { MAX_MIX_COUNTED = 10000000 };

static char *labels_as_json(const tt_words *labels) {
    if (!labels->count) return NULL;
    tt_buf json = {0}, masked = {0};
    tt_json_open(&json, NULL, '{');
    for (size_t i = 0; i < labels->count; i++) {
        tt_buf_truncate(&masked, 0);
        tt_buf_puts(&masked, strchr(labels->items[i], '=') ? "" : "label=");
        tt_secrets_mask(&masked, tt_span_of(labels->items[i]));
        tt_span value = tt_buf_span(&masked);
        char *name = tt_span_dup(tt_span_cut(&value, '='));
        tt_json_put_span(&json, name, value);
        free(name);
    }
    tt_json_close(&json, '}');
    tt_buf_free(&masked);
    return tt_buf_take(&json);
}

static bool make_body(const tt_measurement *self, const tt_target *target, tt_body *body,
                      tt_cap_rule *cap_rule, tt_error *err) {
    const tt_load *load = &self->settings->load;
    const tt_words *extras = &target->settings->extras;
    tt_ask ask = tt_target_ask(target, self->plan.ask, load->has_temperature);
    const tt_api *api = target->api ? target->api : &tt_api_openai;
    if (!tt_check_api_takes(api, &self->plan.trial.workload, load, err) ||
        !tt_body_init(body, api, &ask, extras->items, extras->count, err) ||
        !tt_choose_cap_rule(load, &self->plan.trial.workload, body, self->rival_count == 1, cap_rule, err))
        return false;
    return !(ask.awaited && load->cancel_share > 0) ||
           tt_fail(err, "give one of them", "--cancel hangs up in mid-stream, which --no-stream has none of");
}

static bool parse_target(tt_measurement *self, size_t index, const char *operand, tt_error *err) {
    const tt_plan *plan = &self->plan;
    tt_target_settings *settings = &self->target_settings[index];
    *settings = self->settings->target;
    settings->target_count = self->rival_count;
    settings->notes = tt_notes_of(self);
    settings->streams =
        TT_MAX(plan->trial.streams, 0) * TT_MAX(tt_spread_most(&plan->trial.workload.session.fan_out), 1);
    settings->streams = TT_MAX(settings->streams, self->settings->target.streams);
    bool is_mix = self->settings->load.mix_count > 0,
         names_model = strchr(operand, '#') || tt_names_a_model(operand, &settings->driver);
    const char *of_lines = tt_line_model(&plan->trial.workload, index);
    if (of_lines && !is_mix && !names_model && (!settings->model || plan->trial.workload.mixes_by_line)) {
        char **kept = &self->models[plan->trial.workload.mixes_by_line ? index : 0];
        settings->model = *kept = *kept ? *kept : tt_span_dup(tt_span_of(of_lines));
    }
    if (is_mix && (settings->model || names_model))
        return tt_fail(err, "name a server, and its models in --mix alone",
                       "--mix cannot go with another choice of model");
    if (is_mix) settings->model = self->models[index] = tt_span_dup(self->settings->load.mix[index].model);
    tt_target *target = &self->targets[self->count++];
    tt_body body = {0};
    tt_cap_rule cap_rule;
    bool ok =
        tt_target_parse(target, operand, settings, err) && make_body(self, target, &body, &cap_rule, err);
    tt_body_free(&body);
    return ok && (!target->route.driver || plan->trial.threads == 1 ||
                  tt_fail(err, "for the threads that run the model, give --model-threads",
                          "--threads counts tokentail's own event loops, and a driver needs one"));
}

static void describe_mix(const tt_trial *trial, size_t index, tt_protocol *protocol) {
    const tt_workload *workload = &trial->workload;
    double total = 0;
    for (size_t i = 0; i < workload->weight_count; i++) total += workload->weights[i];
    protocol->load.mix_share = workload->weights[index] / total;
    int64_t *visits = tt_visits_of(protocol);
    *visits = trial->visits < 0 || trial->visits > MAX_MIX_COUNTED ? TT_UNKNOWN : 0;
    for (int64_t i = trial->rank; *visits >= 0 && i < trial->visits; i += trial->ranks)
        *visits += tt_workload_pick(workload, i) == index;
}

static bool make_lane(tt_measurement *self, size_t index, tt_error *err) {
    tt_target *target = &self->targets[index];
    tt_lane *lane = &self->lanes[index];
    tt_lane_free(lane);
    tt_lane_init(lane, &target->endpoint);
    const tt_body *body = lane->bodies;
    if (!make_body(self, target, lane->bodies, &lane->cap_rule, err)) return false;
    lane->notes = tt_notes_of(self);

    tt_protocol *protocol = &lane->protocol;
    *protocol = self->plan.protocol;
    tt_fields_unshare(tt_protocol_fields, protocol);
    tt_target_describe(target, protocol);
    if (index && self->rival_count > 1)
        snprintf(protocol->load.salt, sizeof protocol->load.salt, "%016" PRIx64,
                 tt_mix(self->plan.trial.workload.salt, (int64_t)index));
    protocol->server.was_asleep &= !self->observation.recorder;
    protocol->labels = labels_as_json(&self->settings->labels);
    tt_describe_body(body, protocol);
    protocol->load.awaited = target->settings->awaited || target->api->pooling;
    tt_describe_pooling(target->api, &self->plan.trial.workload, &protocol->load);
    if (body->extra_to_keep) protocol->load.extra = tt_span_dup(tt_span_of(body->extra_to_keep));
    if (self->plan.trial.workload.weight_count) describe_mix(&self->plan.trial, index, protocol);
    const tt_load *load = &self->settings->load;
    tt_span_copy(protocol->target.replica_header, sizeof protocol->target.replica_header,
                 tt_span_of(load->replica_header));
    if (load->is_spread) lane->servers = self->servers, lane->server_count = self->count;
    for (size_t i = index; i < (load->is_spread ? self->count : index + 1); i++) {
        tt_endpoint *endpoint = &self->targets[i].endpoint;
        endpoint->id_prefix = protocol->load.salt;
        endpoint->session_header = load->session_header;
        endpoint->replica_header = load->replica_header;
        endpoint->keep_text = self->settings->observation.keep_text;
        if (load->is_spread) self->servers[i].endpoint = endpoint;
    }
    if (self->settings->gpu_price_per_hour > 0)
        protocol->gpu_price_per_hour = self->settings->gpu_price_per_hour;
    if (self->settings->gpus > 0) protocol->gpus = self->settings->gpus;
    if (self->settings->price_count)
        protocol->prices = self->settings->prices[self->settings->price_count > 1 ? index : 0];
    return true;
}

static bool make_plan(tt_measurement *self, tt_error *err) {
    tt_plan_free(&self->plan);
    return tt_plan_make(&self->plan, &self->settings->load, self->rival_count, self->plans++, err);
}

static bool make_lanes(tt_measurement *self, tt_error *err) {
    /* Each server of a spread load is warmed up. */
    if (self->settings->load.is_spread) self->plan.trial.warmup *= (int64_t)self->count;
    for (size_t i = 0; i < self->lane_count; i++)
        if (!make_lane(self, i, err)) return false;
    return true;
}

static bool check_are_replicas(const tt_measurement *self, tt_error *err) {
    const tt_target *first = self->targets;
    for (size_t i = 1; i < self->count; i++) {
        const tt_target *other = &self->targets[i];
        /* One that did not answer has no model, and its requests will say why. */
        if (other->model && first->model && *other->model && *first->model &&
            (other->api != first->api || strcmp(other->model, first->model) != 0))
            return tt_fail(
                err, "choose one with --model and --api, or leave out --spread to set them side by side",
                "--spread needs one model on one API, but target 1 has %s on %s, and target %zu has %s on %s",
                first->model, first->api->name, i + 1, other->model, other->api->name);
    }
    return true;
}

static bool check_observation(tt_measurement *self, tt_error *err) {
    tt_observation_settings *settings = &self->settings->observation;
    if (self->plan.trial.ranks > 1)
        settings->output = self->rank_file = tt_rank_file_name(settings->output, &self->plan.trial);
    if ((self->rival_count > 1 || self->settings->load.is_spread) &&
        (settings->pid > 0 || settings->model_file))
        return tt_fail(err, "measure that target in a run of its own",
                       "--pid and --model-file describe one server");
    /* One rank is enough to read the server's counters. */
    settings->no_watch |= self->plan.trial.rank > 0;
    return tt_observation_check(&self->observation, settings, self->targets, self->count,
                                self->settings->reporter, err);
}

bool tt_measurement_check(tt_measurement *measurement, tt_measurement_settings *settings,
                          const tt_words *operands, tt_error *err) {
    tt_measurement *self = measurement;
    self->settings = settings;
    bool is_spread = settings->load.is_spread;
    self->rival_count = is_spread ? 1 : operands->count;
    if (is_spread && (operands->count < 2 || settings->load.mix_count))
        return tt_fail(err, "give two or more URLs of one model, and no --mix",
                       "--spread shares one load among the replicas of one service");
    settings->load.may_mix &=
        !strchr(*operands->items, '#') && !tt_names_a_model(*operands->items, &settings->target.driver);
    if (!make_plan(self, err)) return false;
    size_t mixed = self->plan.trial.workload.weight_count, count = mixed ? mixed : operands->count;
    self->lane_count = is_spread ? 1 : count;
    if (settings->price_count > 1 && settings->price_count != self->lane_count)
        return tt_fail(err, "give it once, or once for each target or model in their order",
                       "--price is given %zu times for %zu target%s", settings->price_count, self->lane_count,
                       tt_plural((int64_t)self->lane_count));
    self->target_settings = tt_alloc(count, sizeof *self->target_settings);
    self->targets = tt_alloc(count, sizeof *self->targets);
    self->lanes = tt_alloc(count, sizeof *self->lanes);
    for (size_t i = 0; i < count; i++)
        if (!parse_target(self, i, operands->items[mixed ? 0 : i], err)) return false;
    return check_observation(self, err);
}

bool tt_measurement_identify(tt_measurement *measurement, tt_error *err) {
    const tt_load *load = &measurement->settings->load;
    for (tt_target *target = measurement->targets; target < measurement->targets + measurement->count;
         target++) {
        if (!tt_target_identify(target, err)) return false;
        if (load->session.calls_tools && !(target->api->takes_tools && !target->route.driver))
            return tt_fail(err, "choose a chat API with --api, or leave --tool-calls out",
                           "this target takes no tools");
        if (target == measurement->targets)
            tt_note_line_settings(&measurement->plan.trial.workload, target->api, target->model,
                                  tt_notes_of(measurement));
        bool ignores_it = tt_kind_of_server(&target->server)->ignores_fixed_length;
        if (measurement->plan.ask.fixed_length && (ignores_it || !target->api->fixes_length))
            tt_note(tt_notes_of(measurement),
                    "%s cannot hold an answer to a fixed length; the summary will tell if any fell short",
                    ignores_it ? target->server.name : "this API");
    }
    return (!load->is_spread || check_are_replicas(measurement, err)) && make_lanes(measurement, err);
}

bool tt_measurement_plan_again(tt_measurement *measurement, tt_error *err) {
    return make_plan(measurement, err) && make_lanes(measurement, err);
}

bool tt_measure_at_least(tt_measurement *measurement, int64_t visits, tt_error *err) {
    const tt_trial *trial = &measurement->plan.trial;
    if (trial->duration_us >= 0 || trial->visits >= visits) return true;
    measurement->settings->load.requests = visits;
    /* It is still the run's first plan, with the salt that the user may have given. */
    measurement->plans = 0;
    return tt_measurement_plan_again(measurement, err);
}

bool tt_measurement_open(tt_measurement *measurement, tt_error *err) {
    tt_observation *observation = &measurement->observation;
    if (!observation->recorder) {
        tt_note_workload_file(&measurement->plan.trial.workload, &measurement->settings->load,
                              tt_notes_of(measurement));
        tt_note_media_files(&measurement->plan.trial.workload, tt_notes_of(measurement));
        if (!tt_observation_open(observation, err)) return false;
    }
    for (size_t i = 0; i < measurement->lane_count; i++)
        measurement->lanes[i].protocol.source = observation->sources[i];
    for (size_t i = 0; i < measurement->lanes->server_count; i++)
        measurement->servers[i].source = observation->sources[i];
    return true;
}

static tt_expected expected_of(const tt_measurement *self, int64_t visits) {
    int64_t targets = (int64_t)self->rival_count;
    return (tt_expected){visits * targets, self->plan.trial.duration_us * targets,
                         self->plan.protocol.load.has_sessions,
                         .is_awaited = self->lanes->protocol.load.awaited};
}

bool tt_measurement_run(tt_measurement *measurement, tt_error *err) {
    tt_observation *observation = &measurement->observation;
    tt_trial *trial = &measurement->plan.trial;
    for (size_t i = 0; i < measurement->lane_count; i++)
        if (measurement->targets[i].is_paid || measurement->settings->price_count)
            tt_note_most_usage(trial, &measurement->lanes[i], tt_notes_of(measurement));
    if (trial->start_unix_us > 0 && !trial->rank)
        tt_note(tt_notes_of(measurement), "starting in %s", MS(tt_ms(trial->start_unix_us - tt_wall_us())));
    tt_observation_expect(observation, expected_of(measurement, *tt_visits_of(&measurement->plan.protocol)));
    return tt_measurement_open(measurement, err) &&
           tt_trial_run(trial, measurement->lanes, measurement->lane_count, observation->recorder,
                        &observation->progress, &observation->end, err);
}

void tt_measurement_double(tt_measurement *measurement) {
    tt_trial *trial = &measurement->plan.trial;
    bool has_rounds = measurement->rival_count > 1;
    trial->visits *= 2;
    if (has_rounds) trial->rounds *= 2;
    tt_expected longer = expected_of(measurement, trial->visits);
    longer.goes_on = true;
    tt_observation_expect(&measurement->observation, longer);
    for (size_t i = 0; i < measurement->lane_count; i++) {
        tt_protocol *protocol = &measurement->lanes[i].protocol;
        *tt_visits_of(protocol) = trial->visits;
        if (trial->workload.weight_count) describe_mix(trial, i, protocol);
        if (has_rounds) protocol->load.rounds = trial->rounds;
        tt_recorder_amend_protocol(measurement->observation.recorder, protocol);
    }
}

void tt_measurement_free(tt_measurement *measurement) {
    tt_observation_free(&measurement->observation);
    for (size_t i = 0; i < measurement->count; i++) {
        tt_lane_free(&measurement->lanes[i]);
        tt_target_free(&measurement->targets[i]);
    }
    for (size_t i = 0; i < TT_MAX_MIX; i++) free(measurement->models[i]);
    tt_plan_free(&measurement->plan);
    free(measurement->lanes);
    free(measurement->targets);
    free(measurement->target_settings);
    free(measurement->rank_file);
}
