#include "cli/commands.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/measurement_options.h"
#include "cli/print.h"
#include "cli/sides.h"
#include "record/run_file.h"
#include "target/operand.h"

/* Enough to bound a p95, in enough rounds to tell drift from a change. */
enum { USUAL_REQUESTS = 60, USUAL_ROUNDS = 12, LEAST_WAVES_A_ROUND = 2 };

typedef struct {
    tt_measurement_options measurement;
    tt_output_settings output;
    tt_words changed;
    const char *tolerance;
    tt_selection selection;
    int64_t max_errors;
    bool allow_untrusted, vs;
} settings;

typedef struct {
    settings chosen;
    tt_words operands, later; /* before and after --vs */
    tt_selection base;        /* and `chosen` has the new side's */
    tt_compare_rules rules;
    tt_verdict_output tables;
} compare_state;

/* A stretch that is given once holds for both sides. */
static void share_selection(tt_selection *base, tt_selection *new) {
    base->group = new->group;
    if (!new->from && !new->to) *new = *base;
    if (!base->from && !base->to) *base = *new;
}

static bool parse(compare_state *state, int argc, char **argv, tt_error *err) {
    settings *chosen = &state->chosen;
    int vs = 0;
    while (vs < argc && strcmp(argv[vs], "--vs") != 0) vs++;
    bool ok = tt_options_parse(&tt_command_compare, vs, argv, chosen, &state->operands, err);
    state->base = chosen->selection;
    chosen->selection.from = chosen->selection.to = NULL;
    ok = ok &&
         (vs == argc ||
          tt_options_parse(&tt_command_compare, argc - vs - 1, argv + vs + 1, chosen, &state->later, err)) &&
         (!chosen->vs || tt_fail(err, "give it once, between the two sides", "--vs is given twice")) &&
         tt_verdict_output_choose_format(&state->tables, &chosen->output, err) &&
         tt_parse_tolerance(chosen->tolerance, &state->rules.tolerance, err);
    for (size_t i = 0; ok && i < chosen->changed.count; i++)
        ok = tt_differences_parse(tt_span_of(chosen->changed.items[i]), &state->rules.changed, err);
    share_selection(&state->base, &chosen->selection);
    state->rules.allow_untrusted = chosen->allow_untrusted;
    return ok;
}

static size_t count_targets(const settings *chosen, const tt_words *operands) {
    size_t count = 0;
    for (size_t i = 0; i < operands->count; i++) {
        const char *operand = operands->items[i];
        count += tt_names_a_model(operand, &chosen->measurement.settings.target.driver) ||
                 (tt_names_a_target(operand) && access(operand, F_OK) != 0);
    }
    return count;
}

static bool check_nothing_shapes_a_run(const settings *chosen, tt_error *err) {
    static const size_t sizes[] = {[TT_OPT_FLAG] = sizeof(bool),        [TT_OPT_TEXT] = sizeof(char *),
                                   [TT_OPT_WORDS] = sizeof(char **),    [TT_OPT_COUNT] = sizeof(int64_t),
                                   [TT_OPT_DURATION] = sizeof(int64_t), [TT_OPT_SIZE] = sizeof(int64_t)};
    const tt_measurement_options usual = TT_MEASUREMENT_DEFAULTS;
    for (const tt_option *option = tt_command_compare.options; option->name; option++)
        if (option->offset < sizeof usual &&
            memcmp((const char *)chosen + option->offset, (const char *)&usual + option->offset,
                   sizes[option->type]) != 0)
            return tt_fail(err,
                           option->letter == 'o' ? "the result goes to standard output, so save it with >"
                                                 : "give it to tokentail run, or to compare with two targets",
                           "--%s shapes a measurement, and cannot change a run file", option->name);
    return true;
}

static bool compare_within(compare_state *state, tt_error *err) {
    tt_side_files side = {0};
    bool ok = tt_side_load(&side, state->operands, &state->base, err) &&
              ((side.count == 1 && side.runs->run.protocol_count > 1 && !state->base.group) ||
               tt_fail(err, "give BASE and NEW, or one run of several targets",
                       "there is nothing to compare %s with", state->operands.items[0]));
    if (ok)
        tt_compare_groups(side.runs->summaries, side.runs->run.protocol_count, state->rules, &state->tables);
    ok = ok && tt_side_was_read(&side, err);
    tt_side_free(&side);
    return ok;
}

static bool compare_files(compare_state *state, tt_error *err) {
    const tt_words *first = &state->operands, *later = &state->later;
    if (!check_nothing_shapes_a_run(&state->chosen, err)) return false;
    if (first->count == 1 && !later->count) return compare_within(state, err);
    if (first->count > 2 && !later->count)
        return tt_fail(err, "put --vs between the two sides, or give two folders",
                       "it is not clear which of %zu files are the base", first->count);
    tt_side_files base = {0}, new = {0};
    bool ok = tt_side_load(&base, later->count ? *first : (tt_words){first->items, 1}, &state->base, err) &&
              tt_side_load(&new, later->count ? *later : (tt_words){first->items + 1, 1},
                           &state->chosen.selection, err) &&
              tt_compare_sides(&base, &new, state->base.group, state->rules, &state->tables, err);
    tt_side_free(&base);
    tt_side_free(&new);
    return ok;
}

static bool prepare(tt_measurement *measurement, tt_measurement_options *options, const tt_words *targets,
                    tt_error *err) {
    tt_measurement_settings *chosen = &options->settings;
    bool is_counted = chosen->load.requests >= 0;
    chosen->observation.needs_requests = true;
    if (!tt_measurement_options_settle(options, err) ||
        !tt_measurement_check(measurement, chosen, targets, err) ||
        !tt_measurement_identify(measurement, err))
        return false;
    tt_trial *trial = &measurement->plan.trial;
    if (is_counted || trial->duration_us >= 0) return true;
    bool is_closed = trial->arrivals.pattern == TT_ARRIVE_CLOSED;
    if (chosen->load.rounds < 0 && is_closed && trial->streams > 1) chosen->load.rounds = USUAL_ROUNDS;
    return tt_measure_at_least(
        measurement,
        TT_MAX(USUAL_REQUESTS, is_closed ? trial->streams * USUAL_ROUNDS * LEAST_WAVES_A_ROUND : 0), err);
}

static tt_exit compare_live(compare_state *state, tt_error *err) {
    const char *pair[] = {state->operands.items[0],
                          state->later.count ? state->later.items[0] : state->operands.items[1]};
    tt_measurement measurement = {0};
    tt_observation *observation = &measurement.observation;
    bool ran = prepare(&measurement, &state->chosen.measurement, &(tt_words){pair, 2}, err) &&
               tt_measurement_run(&measurement, err);
    tt_observation_close(observation, err);
    tt_exit code = TT_EXIT_INPUT;
    if (ran) {
        tt_summary *summaries = tt_summarise_all(&observation->run);
        tt_compare_groups(summaries, observation->run.protocol_count, state->rules, &state->tables);
        code = tt_requests_exit(&observation->run, summaries, state->chosen.max_errors);
        tt_verdict_output_add_file(&state->tables, observation->path);
        tt_summaries_free(&observation->run, summaries);
    }
    tt_measurement_free(&measurement);
    return code;
}

static tt_exit fill_tables(compare_state *state, tt_error *err) {
    size_t targets =
        count_targets(&state->chosen, &state->operands) + count_targets(&state->chosen, &state->later);
    if (!targets) return compare_files(state, err) ? TT_EXIT_OK : TT_EXIT_INPUT;
    if (state->base.from || state->base.to) {
        tt_fail(err, "give them with run files", "--from and --to choose a stretch of a run file");
        return TT_EXIT_INPUT;
    }
    if (targets == 2 && state->operands.count + state->later.count == 2) return compare_live(state, err);
    tt_fail(err, "give two targets, or only run files; tokentail run takes any number of targets",
            "compare cannot measure %zu target%s%s", targets, tt_plural((int64_t)targets),
            targets < state->operands.count + state->later.count ? " against a file" : "");
    return TT_EXIT_INPUT;
}

static tt_exit compare(int argc, char **argv, tt_error *err) {
    compare_state state = {.chosen.measurement = TT_MEASUREMENT_DEFAULTS};
    tt_exit code = parse(&state, argc, argv, err) ? fill_tables(&state, err) : TT_EXIT_INPUT;
    if (code != TT_EXIT_INPUT) tt_verdict_output_print(&state.tables, "compare");
    tt_verdict_output_free(&state.tables);
    free(state.later.items);
    tt_options_free(&tt_command_compare, &state.chosen, &state.operands);
    tt_measurement_options_free(&state.chosen.measurement);
    return tt_graver_exit(code, tt_verdict_exit(state.tables.verdict));
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"tolerance", 0, TT_OPT_TEXT, AT(tolerance), "SHARE", "how much worse a metric may be (5%)"},
    {"changed", 0, TT_OPT_WORDS, AT(changed), "WHAT", "allow the two sides to differ in this"},
    {"vs", 0, TT_OPT_FLAG, AT(vs), NULL, "separates the base's run files from the new ones"},
    TT_SELECTION_OPTIONS(AT(selection), "compare only this group of each file (all)"),
    TT_UNTRUSTED_OPTION(AT(allow_untrusted)),
    TT_OUTPUT_OPTIONS(settings, "text, json, markdown or junit"),
    TT_ROUND_OPTIONS,
    {"max-errors", 0, TT_OPT_COUNT, AT(max_errors), "N", "do not exit 3 for up to N failed requests", 0,
     INT32_MAX},
    TT_MEASUREMENT_OPTIONS,
    {0},
};

const tt_command tt_command_compare = {
    .name = "compare",
    .operands = "BASE NEW",
    .summary = "Say whether a change made things worse, or better, and by how much.",
    .examples = "  tokentail compare http://localhost:8080 http://localhost:8081\n"
                "  tokentail compare before.jsonl after.jsonl --tolerance 10%\n"
                "  tokentail compare before/ after/ --format markdown\n"
                "  tokentail compare a1.jsonl a2.jsonl --vs b1.jsonl b2.jsonl\n"
                "  tokentail compare two-targets.jsonl\n"
                "  tokentail compare calls/ --to 14:00 --vs calls/ --from 14:00\n",
    .details = "BASE and NEW are run files, folders of run files, or two targets to measure now.\n"
               "Targets take turns on the same prompts, 60 or more each unless -n or --duration\n"
               "is given. The options from --rounds on apply only to targets.\n"
               "Runs of different workloads are refused unless --changed names the difference.\n"
               "WHAT is prompts, max-tokens, load, warmup, temperature or sessions.\n"
               "It exits with 0 on a pass, 1 on a regression, 4 if undecided or not comparable,\n"
               "and 3 if a target's requests failed. examples/latency-gate.yml uses it in CI.\n",
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = compare,
};
