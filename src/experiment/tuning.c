#include "experiment/tuning.h"

#include <stdlib.h>

#include "base/say.h"
#include "base/text.h"
#include "net/driver.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/launch.h"
#include "render/ranking.h"
#include "target/driver_target.h"

enum {
    READY_POLL_US = 50000,
    READY_TIMEOUT_US = 2000000,
    DYING_US = 200000,
    LOG_LINES = 8,
    USUAL_PORT = 8080
};

typedef struct {
    tt_protocol protocol;
    bool is_recorded;
    int64_t next_index;
} entrant;

typedef struct {
    const tt_tuning *tuning;
    tt_observation *observation;
    tt_recorder *recorder;
    tt_end *end;
    uint64_t salt;
    entrant *entrants;
} runner;

/* One candidate, from its start to its stop. It must not move. */
typedef struct {
    tt_combination combination;
    tt_measurement_settings settings;
    tt_words driver_options;
    tt_launch launch;
    tt_measurement measurement;
    tt_error trouble; /* its own, which ends no other candidate */
} start;

static void choose_settings(const runner *self, size_t index, start *now) {
    tt_measurement_settings *settings = &now->settings;
    *settings = *self->tuning->settings;
    /* The same prompts for all, but each with a salt of its own, in case they share a server's cache. */
    settings->load.has_salt = true;
    settings->load.salt = tt_mix(self->salt, (int64_t)index);
    settings->observation.output = NULL;
    settings->target.extras =
        (tt_words){(const char **)now->combination.extras.words, now->combination.extras.count};
    const tt_words *given = &settings->target.driver.options;
    for (size_t i = 0; i < given->count; i++) tt_words_add(&now->driver_options, given->items[i]);
    for (size_t i = 0; i < now->combination.driver_options.count; i++)
        tt_words_add(&now->driver_options, now->combination.driver_options.words[i]);
    settings->target.driver.options = now->driver_options;
    if (!self->tuning->grid.is_driver) settings->target.wait_us = 0;
}

static bool await_server(const runner *self, start *now, tt_inquiry *inquiry) {
    int64_t wait_us = self->tuning->settings->target.wait_us, deadline_us = tt_now_us() + wait_us;
    while (!tt_launch_has_exited(&now->launch) && tt_sleep_unless_interrupted(READY_POLL_US)) {
        if (tt_server_is_ready(inquiry)) return true;
        if (tt_now_us() > deadline_us)
            return tt_fail(&now->trouble, "", "it was not ready after %s; --wait allows longer",
                           MS(tt_ms(wait_us)));
    }
    return false;
}

/* What is wrong whichever candidate is tried goes in `err`. */
static bool start_server(const runner *self, start *now, tt_error *err) {
    tt_target target;
    bool ok = tt_target_parse(&target, now->combination.target.ptr, &now->settings.target, err);
    if (ok && target.is_paid)
        ok = tt_fail(err, "set such models side by side with tokentail run",
                     "tune is for servers of your own, not hosted services");
    if (ok && now->combination.command.count) {
        tt_inquiry inquiry = {&target.fetcher, target.root, target.route.url.query, READY_TIMEOUT_US};
        ok = tt_fetcher_open(&target.fetcher, &target.route, tt_buf_span(&target.headers), err);
        if (ok && (tt_server_is_ready(&inquiry) || target.fetcher.status))
            ok = tt_fail(err, "stop it, or put {port} in --launch and leave the port to tokentail",
                         "a server already listens at %s, and would be measured instead",
                         target.route.url.authority);
        ok = ok &&
             tt_launch_start(&now->launch, (const char *const *)now->combination.command.words,
                             &now->trouble) &&
             await_server(self, now, &inquiry);
    }
    tt_target_free(&target);
    return ok;
}

static void add_assignment(tt_argv *words, tt_binding binding) {
    tt_buf word = {0};
    tt_buf_printf(&word, "%s=%s", binding.name, binding.value);
    tt_argv_add(words, tt_buf_span(&word));
    tt_buf_free(&word);
}

/* The driver and the options that every candidate has belong in its command too. */
static char *command_to_paste(const tt_tuning *tuning, size_t index) {
    const tt_driver_settings *driver = &tuning->settings->target.driver;
    tt_driver_flags given = tt_driver_flags_of(driver);
    tt_combination shown = tt_grid_combination(&tuning->grid, index,
                                               tuning->port     ? tuning->port
                                               : tuning->recipe ? tuning->recipe->port
                                                                : USUAL_PORT);
    tt_argv varied = shown.driver_options;
    shown.driver_options = (tt_argv){0};
    if (driver->program) add_assignment(&shown.driver_options, (tt_binding){"driver", driver->program});
    for (size_t i = 0; i < given.count; i++) add_assignment(&shown.driver_options, given.items[i]);
    for (size_t i = 0; i < driver->options.count; i++)
        tt_argv_add(&shown.driver_options, tt_span_of(driver->options.items[i]));
    for (size_t i = 0; i < varied.count; i++) tt_argv_add(&shown.driver_options, tt_span_of(varied.words[i]));
    char *command = tt_combination_command(&shown);
    tt_argv_free(&varied);
    tt_combination_free(&shown);
    return command;
}

static void enter(runner *self, size_t index, const tt_protocol *known) {
    const tt_tuning *tuning = self->tuning;
    entrant *who = &self->entrants[index];
    tt_protocol *protocol = &who->protocol;
    if (who->is_recorded) return;
    *protocol = known ? *known : tt_protocol_blank();
    tt_fields_unshare(tt_protocol_fields, protocol);
    protocol->candidate.command = command_to_paste(tuning, index);
    protocol->candidate.setting = tt_grid_setting(&tuning->grid, index);
    protocol->aim = tt_aim_to_json(&tuning->aim);
    tt_source server = tt_source_blank(TT_SOURCE_SERVER, TT_UNKNOWN,
                                       tt_span_of(tt_name_setting(protocol->candidate.setting).text));
    protocol->source = tt_recorder_add_source(self->recorder, &server);
    protocol->load.rounds = 0;
    protocol->load.requests = protocol->load.sessions = protocol->load.duration_us = TT_UNKNOWN;
    tt_recorder_add_protocol(self->recorder, protocol);
    who->is_recorded = true;
}

static bool measure(runner *self, size_t index, int64_t round, start *now, tt_error *err) {
    entrant *who = &self->entrants[index];
    tt_lane *lane = now->measurement.lanes;
    tt_trial *trial = &now->measurement.plan.trial;
    enter(self, index, &lane->protocol);
    tt_fields_free(tt_protocol_fields, &lane->protocol);
    lane->protocol = who->protocol;
    tt_fields_unshare(tt_protocol_fields, &lane->protocol);
    tt_observation_expect(self->observation,
                          (tt_expected){trial->visits, trial->duration_us, lane->protocol.load.has_sessions,
                                        .is_awaited = lane->protocol.load.awaited});
    tt_stint plan = {round, trial->warmup, who->next_index,
                     trial->visits < 0 ? TT_UNKNOWN : who->next_index + trial->visits, trial->duration_us};
    if (!tt_run_stint(trial, plan, lane, self->recorder, &self->observation->progress, self->end,
                      &who->next_index, err))
        return false;
    tt_fields_free(tt_protocol_fields, &who->protocol);
    who->protocol = lane->protocol;
    tt_fields_unshare(tt_protocol_fields, &who->protocol);
    who->protocol.load.rounds += self->end->reason != TT_END_INTERRUPTED;
    if (self->end->reason != TT_END_INTERRUPTED) *tt_visits_of(&who->protocol) = who->next_index;
    return true;
}

/* Stops the candidate, and notes it if it had broken. */
static void stop(runner *self, size_t index, start *now, bool was_ready, bool lost_requests) {
    tt_driver *driver = now->measurement.count ? now->measurement.targets->route.driver : NULL;
    /* Its sockets close a moment before it is seen to be gone. */
    if (lost_requests && now->launch.is_started) tt_sleep_us(DYING_US);
    bool has_exited = tt_launch_has_exited(&now->launch),
         was_interrupted = self->end->reason == TT_END_INTERRUPTED;
    tt_buf how = {0}, crash = {0};
    tt_launch_stop(&now->launch, &how);
    if (driver) tt_driver_stop(driver);
    if (has_exited) {
        tt_buf_printf(&crash, "it %s %s", tt_buf_text(&how),
                      was_ready ? "under load" : "before it was ready");
    } else if (now->trouble.code || (driver && driver->fault.len)) {
        tt_buf_puts(&crash, now->trouble.code ? now->trouble.cause : driver->fault.ptr);
    }
    if (crash.len && !was_interrupted) {
        enter(self, index, NULL);
        tt_protocol *protocol = &self->entrants[index].protocol;
        tt_text_clean(protocol->candidate.crash, sizeof protocol->candidate.crash, tt_buf_span(&crash));
        protocol->candidate.crash_log =
            tt_last_lines(tt_buf_span(driver ? &driver->log : &now->launch.log), LOG_LINES);
        tt_note(&self->tuning->settings->reporter->notes, "  %s", protocol->candidate.crash);
    }
    tt_buf_free(&how);
    tt_buf_free(&crash);
}

static bool run_candidate(runner *self, size_t index, int64_t round, tt_error *err) {
    const tt_tuning *tuning = self->tuning;
    start *now = tt_alloc(1, sizeof *now);
    now->combination = tt_grid_combination(
        &tuning->grid, index, tuning->port || !tuning->grid.uses_port ? tuning->port : tt_free_port());
    choose_settings(self, index, now);
    char *setting = tt_grid_setting(&tuning->grid, index);
    tt_note(&self->tuning->settings->reporter->notes, "round %s of %s: %s", COUNT(round + 1),
            COUNT(tuning->rounds), tt_name_setting(setting).text);
    free(setting);
    tt_observation_expect(self->observation, (tt_expected){TT_UNKNOWN, TT_UNKNOWN});
    const char *operand = tt_buf_text(&now->combination.target);
    int64_t failed_before = self->observation->progress.failed;
    bool is_ready =
        (tuning->grid.is_driver || start_server(self, now, err)) &&
        tt_measurement_check(&now->measurement, &now->settings, &(tt_words){&operand, 1}, &now->trouble) &&
        tt_measurement_identify(&now->measurement, &now->trouble);
    if (is_ready && !tt_was_interrupted()) measure(self, index, round, now, err);
    if (tt_was_interrupted()) self->end->reason = TT_END_INTERRUPTED;
    stop(self, index, now, is_ready, self->observation->progress.failed > failed_before);
    if (self->entrants[index].is_recorded)
        tt_recorder_amend_protocol(self->recorder, &self->entrants[index].protocol);
    /* The writer masks keys, so it must be idle while the next candidate adds its own. */
    tt_recorder_hold(self->recorder);
    tt_recorder_release(self->recorder);
    tt_measurement_free(&now->measurement);
    tt_combination_free(&now->combination);
    tt_buf_free(&now->launch.log);
    free(now->driver_options.items);
    free(now);
    return !err->code;
}

static bool is_in(const entrant *who) {
    return !who->protocol.candidate.was_dropped && !*who->protocol.candidate.crash;
}

/* Returns whether a further round could change anything. */
static bool drop_losers(runner *self, bool *is_out) {
    const tt_run *run = tt_recorder_hold(self->recorder);
    tt_summary *summaries = tt_summarise_all(run);
    tt_ranking ranking = tt_ranking_of(run, summaries);
    size_t left = 0;
    for (const tt_candidate *each = ranking.candidates; each < ranking.candidates + ranking.count; each++) {
        size_t index = (size_t)(each->summary - summaries);
        tt_protocol *protocol = &self->entrants[index].protocol;
        protocol->candidate.was_dropped |= each->is_hopeless && !self->tuning->keeps_losers;
        is_out[index] = each->is_broken || !is_in(&self->entrants[index]);
        left += !is_out[index];
    }
    bool goes_on =
        left > 1 || (left && (!ranking.is_clear || ranking.candidates->check.verdict == TT_UNDECIDED));
    tt_ranking_free(&ranking);
    tt_summaries_free(run, summaries);
    tt_recorder_release(self->recorder);
    for (size_t i = 0; i < self->tuning->grid.count; i++)
        if (self->entrants[i].protocol.candidate.was_dropped)
            tt_recorder_amend_protocol(self->recorder, &self->entrants[i].protocol);
    return goes_on;
}

static bool run_rounds(runner *self, tt_error *err) {
    const tt_tuning *tuning = self->tuning;
    size_t count = tuning->grid.count;
    bool is_out[TT_MAX_CANDIDATES] = {0};
    for (int64_t round = 0; round < tuning->rounds && (!round || drop_losers(self, is_out)); round++) {
        for (size_t place = 0; place < count; place++) {
            /* Every other round runs backwards, so that a steady drift favours none. */
            size_t index = round % 2 ? count - 1 - place : place;
            if (is_out[index]) continue;
            if (!tt_sleep_unless_interrupted(round || place ? tuning->cool_down_us : 0))
                self->end->reason = TT_END_INTERRUPTED;
            if (self->end->reason == TT_END_INTERRUPTED) return true;
            if (!run_candidate(self, index, round, err)) return false;
            if (self->end->reason == TT_END_INTERRUPTED) return true;
        }
    }
    self->end->reason = TT_END_DONE;
    return true;
}

bool tt_tuning_run(tt_tuning *tuning, tt_error *err) {
    const tt_load *load = &tuning->settings->load;
    tt_observation *observation = &tuning->observation;
    if (!tt_observation_open(observation, err)) return false;
    runner self = {tuning,
                   observation,
                   observation->recorder,
                   &observation->end,
                   load->has_salt ? load->salt : tt_fresh_salt(),
                   tt_alloc(tuning->grid.count, sizeof *self.entrants)};
    bool ok = run_rounds(&self, err);
    if (!ok) observation->end.reason = TT_END_GAVE_UP;
    for (size_t i = 0; i < tuning->grid.count; i++)
        tt_fields_free(tt_protocol_fields, &self.entrants[i].protocol);
    free(self.entrants);
    return ok;
}

void tt_tuning_free(tt_tuning *tuning) {
    tt_observation_free(&tuning->observation);
    tt_grid_free(&tuning->grid);
}
