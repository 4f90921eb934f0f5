#include "unit.h"

#include "cli/options.h"

typedef struct {
    bool json;
    const char *model;
    tt_words headers;
    int64_t requests, timeout_us, size_bytes;
} settings;

static const tt_option options[] = {
    {"json", 'j', TT_OPT_FLAG, offsetof(settings, json)},
    {"model", 'm', TT_OPT_TEXT, offsetof(settings, model), "NAME"},
    {"header", 'H', TT_OPT_WORDS, offsetof(settings, headers), "LINE"},
    {"requests", 'n', TT_OPT_COUNT, offsetof(settings, requests), "N", .min = 1, .max = 5000},
    {"timeout", 0, TT_OPT_DURATION, offsetof(settings, timeout_us), "D", .min = 1},
    {"size", 0, TT_OPT_SIZE, offsetof(settings, size_bytes), "SIZE"},
    {0},
};
static const tt_command command = {
    .name = "try", .operands = "URL", .options = options, .min_operands = 1, .max_operands = 1};

static struct {
    settings settings;
    tt_words operands;
    tt_error err;
} last;

static int count_words(char **argv) {
    int count = 0;
    while (argv[count]) count++;
    return count;
}

static bool parse(char **argv) {
    tt_options_free(&command, &last.settings, &last.operands);
    memset(&last, 0, sizeof last);
    last.settings.requests = 20;
    return tt_options_parse(&command, count_words(argv), argv, &last.settings, &last.operands, &last.err);
}

static bool asks_for_help(char **argv) {
    return tt_options_ask_for_help(&command, count_words(argv), argv);
}

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static void assert_refused(char **argv, const char *cause, const char *next_step) {
    assert_false(parse(argv));
    assert_int_equal(last.err.code, TT_EXIT_INPUT);
    assert_contains(last.err.cause, cause);
    assert_contains(last.err.next_step, next_step);
}

TEST(each_type_reaches_its_field_and_the_rest_keep_their_defaults) {
    assert_true(parse(WORDS("--json", "url", "--model=a=b", "--timeout", "1.5s", "--size", "2KiB")));
    assert_true(last.settings.json);
    assert_string_equal(last.settings.model, "a=b");
    assert_int_equal(last.settings.timeout_us, 1500000);
    assert_int_equal(last.settings.size_bytes, 2048);
    assert_int_equal(last.settings.requests, 20);
    assert_string_equal(last.operands.items[0], "url");
}

TEST(a_value_may_be_attached_or_apart) {
    char **forms[] = {WORDS("url", "-n5"), WORDS("url", "-n=5"), WORDS("url", "-n", "5"),
                      WORDS("--requests=5", "url"), WORDS("-n", "9", "--requests", "5", "url")};
    for (size_t i = 0; i < TT_COUNT(forms); i++) {
        assert_true(parse(forms[i]));
        assert_int_equal(last.settings.requests, 5);
    }
}

TEST(a_repeatable_option_keeps_every_value_in_order) {
    assert_true(parse(WORDS("-H", "a: 1", "url", "--header=b: 2")));
    assert_int_equal(last.settings.headers.count, 2);
    assert_string_equal(last.settings.headers.items[1], "b: 2");
}

TEST(a_lone_dash_and_all_after_two_are_operands) {
    assert_true(parse(WORDS("-")));
    assert_true(parse(WORDS("--", "--json")));
    assert_string_equal(last.operands.items[0], "--json");
    assert_false(last.settings.json);
}

TEST(a_bad_value_is_refused_with_what_would_do) {
    assert_refused(WORDS("url", "-n", "0"), "--requests cannot be '0'", "from 1 to 5,000");
    assert_refused(WORDS("url", "-n", "5001"), "'5001'", "from 1 to 5,000");
    assert_refused(WORDS("url", "--timeout", "20"), "'20'", "with its unit");
    assert_refused(WORDS("url", "--timeout", "0"), "'0'", "above 0");
    assert_refused(WORDS("url", "--size", "big"), "'big'", "500MB");
    assert_refused(WORDS("url", "--json=no"), "takes no value", "alone");
    assert_refused(WORDS("url", "--model"), "--model needs NAME", "after the option");
}

TEST(a_forgotten_value_does_not_swallow_the_next_option) {
    assert_refused(WORDS("url", "--model", "--json"), "--model needs NAME", "--model=--json");
    assert_true(parse(WORDS("url", "--model=--json")));
    assert_true(parse(WORDS("url", "--model", "-not an option")));
}

TEST(an_unknown_option_gets_a_guess_and_its_value_is_not_repeated) {
    assert_refused(WORDS("url", "--modle=private"), "no option --modle", "did you mean --model?");
    assert_null(strstr(last.err.cause, "private"));
    assert_refused(WORDS("url", "-timeout"), "no option -timeout", "did you mean --timeout?");
    assert_refused(WORDS("url", "--num-prompts", "3"), "no option --num-prompts", "did you mean --requests?");
    assert_refused(WORDS("url", "--banana"), "no option --banana", "tokentail try --help");
}

TEST(a_long_name_after_one_dash_is_not_a_letter_and_its_value) {
    assert_refused(WORDS("url", "-model=x"), "no option -model", "did you mean --model?");
    assert_true(parse(WORDS("url", "-mllama")));
    assert_string_equal(last.settings.model, "llama");
}

TEST(operands_are_counted_and_a_surplus_one_is_not_repeated) {
    assert_refused(WORDS("--json"), "try needs URL", "--help");
    assert_refused(WORDS("url", "-H", "Authorization:", "private"), "is a quote missing?", "--help");
    assert_null(strstr(last.err.cause, "private"));
}

TEST(help_is_not_asked_for_by_a_value_or_an_operand) {
    assert_true(asks_for_help(WORDS("--banana", "--json", "-h")));
    assert_true(asks_for_help(WORDS("--model=x", "--help")));
    assert_false(asks_for_help(WORDS("--model", "--help")));
    assert_false(asks_for_help(WORDS("--", "--help")));
}

RUN_TESTS(T(each_type_reaches_its_field_and_the_rest_keep_their_defaults),
          T(a_value_may_be_attached_or_apart), T(a_repeatable_option_keeps_every_value_in_order),
          T(a_lone_dash_and_all_after_two_are_operands), T(a_bad_value_is_refused_with_what_would_do),
          T(a_forgotten_value_does_not_swallow_the_next_option),
          T(an_unknown_option_gets_a_guess_and_its_value_is_not_repeated),
          T(a_long_name_after_one_dash_is_not_a_letter_and_its_value),
          T(operands_are_counted_and_a_surplus_one_is_not_repeated),
          T(help_is_not_asked_for_by_a_value_or_an_operand))
