#include "cli/measurement_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spelling.h"
#include "cli/price_arguments.h"
#include "cli/run_files.h"
#include "workload/encoding.h"

static const tt_option rows[] = {TT_SCENARIO_OPTIONS, {0}};

static bool is_given(const tt_option *option, const tt_measurement_options *options) {
    const void *field = (const char *)options + option->offset;
    switch (option->type) {
    case TT_OPT_FLAG: return *(const bool *)field;
    case TT_OPT_TEXT: return *(const char *const *)field != NULL;
    case TT_OPT_WORDS: return ((const tt_words *)field)->count > 0;
    default: return *(const int64_t *)field != TT_UNKNOWN;
    }
}

/* Giving one of a kind on the command line sets all that kind's lines aside. */
static bool is_overruled(const tt_option *option, const tt_measurement_options *typed) {
    static const char *const kinds[] = {" prompt prompts prompt-tokens trace replay ", " requests duration ",
                                        " arrivals burstiness "};
    for (const tt_option *other = rows; other->name; other++) {
        bool is_commands = (typed->makes_own_prompts && other->offset == TT_AT(text.prompt_tokens)) ||
                           (typed->sets_own_count && other->offset == TT_AT(settings.load.requests));
        if (!is_commands && !is_given(other, typed)) continue;
        char ours[40], theirs[40];
        snprintf(ours, sizeof ours, " %s ", option->name);
        snprintf(theirs, sizeof theirs, " %s ", other->name);
        for (size_t i = 0; i < TT_COUNT(kinds); i++)
            if (strstr(kinds[i], ours) && strstr(kinds[i], theirs)) return true;
    }
    return is_given(option, typed);
}

static const tt_option *find_row(const char *name, tt_error *err) {
    tt_guess guess = {.typed = tt_span_of(name)};
    for (const tt_option *option = rows; option->name; option++) {
        if (tt_span_is(tt_unalias(tt_span_of(name)), option->name) || (name[0] == option->letter && !name[1]))
            return option;
        tt_guess_offer(&guess, option->name);
    }
    tt_fail(err,
            tt_guess_advice(&guess, "",
                            "use run's options from --prompt to --seed, and start a title or a remark with #")
                .text,
            "a scenario has no setting '%s'", name);
    return NULL;
}

static bool set_flag(const tt_option *option, const char *value, tt_measurement_options *options,
                     tt_error *err) {
    static const char *const answers[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < TT_COUNT(answers); i++)
        if (tt_span_is_nocase(tt_span_of(value ? value : "yes"), answers[i]))
            return i % 2 == 0 || tt_option_set(option, NULL, options, err);
    return tt_fail(err, "write yes or no", "%s cannot be '%s'", option->name, value);
}

/* A scenario's files lie beside it, wherever it is run from. */
static void find_beside(const char *scenario_path, tt_scenario_setting *setting) {
    const char *slash = strrchr(scenario_path, '/');
    bool is_path = strcmp(setting->name, "prompts") == 0 || strcmp(setting->name, "trace") == 0;
    if (!is_path || !slash || !setting->value || *setting->value == '/') return;
    tt_buf path = {0};
    tt_buf_printf(&path, "%.*s/%s", (int)(slash - scenario_path), scenario_path, setting->value);
    free(setting->value);
    setting->value = tt_buf_take(&path);
}

static bool apply(tt_measurement_options *options, const tt_measurement_options *typed, size_t index,
                  tt_error *err) {
    tt_scenario_setting *setting = &options->scenario.settings[index];
    const tt_option *option = find_row(setting->name, err);
    if (!option) return false;
    for (const tt_scenario_setting *earlier = options->scenario.settings; earlier < setting; earlier++)
        if (option->type != TT_OPT_WORDS && find_row(earlier->name, err) == option)
            return tt_fail(err, "keep one of them", "%s is also set on line %zu", option->name,
                           earlier->line);
    if (is_overruled(option, typed)) return true;
    find_beside(options->scenario_name, setting);
    return (option->type == TT_OPT_FLAG ? set_flag(option, setting->value, options, err)
                                        : tt_option_set(option, setting->value, options, err));
}

bool tt_refuse_scenario(const char *name, tt_error *err) {
    tt_guess guess = {.typed = tt_span_of(name)};
    for (const tt_shipped_scenario *shipped = tt_shipped_scenarios; shipped->name; shipped++)
        tt_guess_offer(&guess, shipped->name);
    return tt_fail(
        err, tt_guess_advice(&guess, "", "check the path; tokentail scenario lists the shipped ones").text,
        "there is no scenario '%s'", name);
}

static bool read_scenario(const char *name, const char *encoding, tt_scenario *scenario, tt_error *err) {
    const tt_shipped_scenario *shipped = tt_shipped_scenario_named(name);
    if (shipped) return tt_scenario_parse(name, tt_span_of(shipped->text), scenario, err);
    if (access(name, F_OK) != 0) return tt_refuse_scenario(name, err);
    tt_buf bytes = {0};
    bool ok = tt_read_file(name, TT_MAX_SCENARIO_BYTES, &bytes, err) &&
              tt_convert_text(name, encoding, &bytes, err) &&
              tt_scenario_parse(name, tt_buf_span(&bytes), scenario, err);
    tt_buf_free(&bytes);
    return ok;
}

static bool apply_scenario(tt_measurement_options *options, tt_error *err) {
    if (!options->scenario_name) return true;
    if (!read_scenario(options->scenario_name, options->settings.load.encoding, &options->scenario, err))
        return false;
    const tt_measurement_options typed = *options;
    for (size_t i = 0; i < options->scenario.count; i++) {
        tt_error fault = {0};
        if (!apply(options, &typed, i, &fault))
            return tt_fail(err, fault.next_step, "%s line %zu: %s", options->scenario_name,
                           options->scenario.settings[i].line, fault.cause);
    }
    return true;
}

static bool choose_replay_stretch(tt_measurement_options *options, tt_error *err) {
    const tt_selection selection = {options->replay_from, options->replay_to, .option_prefix = "replay-"};
    tt_load *load = &options->settings.load;
    if (!tt_selects(&selection)) return true;
    if (!load->replay_path)
        return tt_fail(err, "name the recording with --replay",
                       "--replay-from and --replay-to need a replay");
    tt_run_files files = {0};
    bool ok = tt_find_one_run(&files, &(tt_words){.items = &load->replay_path, .count = 1}, &selection, err);
    const tt_parts *parts = files.runs;
    if (ok && parts->items->started_unix_us <= 0)
        ok = tt_fail(
            err, "leave them out, and limit the replay with -n or --duration",
            "--replay-from and --replay-to need a run file that says when it began, and %s is not one",
            parts->items->path);
    if (ok && parts->from_us > INT64_MIN)
        load->replay_stretch.from_unix_us = parts->items->started_unix_us + parts->from_us;
    if (ok && parts->to_us < INT64_MAX)
        load->replay_stretch.to_unix_us = parts->items->started_unix_us + parts->to_us;
    tt_run_files_free(&files);
    return ok;
}

bool tt_measurement_options_settle(tt_measurement_options *options, tt_error *err) {
    tt_measurement_settings *settings = &options->settings;
    settings->reporter = tt_progress_reporter(&options->progress);
    settings->prices = options->parsed_prices = tt_alloc(options->prices.count, sizeof(tt_prices));
    settings->price_count = options->prices.count;
    for (size_t i = 0; i < options->prices.count; i++)
        if (!tt_prices_parse(options->prices.items[i], &options->parsed_prices[i], err)) return false;
    return tt_parse_gpu_price(options->gpu_price, &settings->gpu_price_per_hour, err) &&
           apply_scenario(options, err) && choose_replay_stretch(options, err) &&
           tt_load_parse(&options->text, &settings->load, err);
}

void tt_measurement_options_free(tt_measurement_options *options) {
    tt_scenario_free(&options->scenario);
    free(options->parsed_prices);
}
