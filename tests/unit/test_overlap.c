#include "unit.h"

#include "base/buf.h"
#include "base/random.h"
#include "workload/overlap.h"

#define BODY_BYTES 6000

static void add_words(tt_buf *out, uint64_t seed) {
    tt_random random = {seed};
    for (int i = 0; i < BODY_BYTES / 6; i++) tt_buf_printf(out, "%05zu ", tt_random_below(&random, 99999));
}

static void add_unspaced(tt_buf *out, uint64_t seed) {
    tt_random random = {seed};
    for (int i = 0; i < BODY_BYTES / 3; i++)
        tt_buf_printf(out, "\xE5%c%c", 0x80 + (int)tt_random_below(&random, 64),
                      0x80 + (int)tt_random_below(&random, 64));
}

static tt_request note(tt_overlap *overlap, tt_span prompt) {
    tt_request request = tt_request_blank();
    request.outcome = TT_OUTCOME_OK;
    tt_overlap_note(overlap, &request, prompt, 0, false);
    return request;
}

static tt_request add(tt_overlap *overlap, const char *head, void (*body)(tt_buf *, uint64_t), uint64_t seed,
                      const char *tail) {
    tt_buf text = {0};
    tt_buf_puts(&text, head);
    body(&text, seed);
    tt_buf_puts(&text, tail);
    tt_request sizes = note(overlap, tt_buf_span(&text));
    tt_buf_free(&text);
    return sizes;
}

#define assert_sizes(sizes, prefix, repeated)                                                                \
    do {                                                                                                     \
        tt_request sizes_ = (sizes);                                                                         \
        assert_near((double)sizes_.prefix_bytes, prefix, 0.01 * (prefix));                                   \
        assert_near((double)sizes_.repeated_bytes, repeated, 0.01 * (repeated));                             \
    } while (0)

TEST(a_new_ending_keeps_the_prefix_and_a_new_start_does_not) {
    for (int i = 0; i < 2; i++) {
        void (*body)(tt_buf *, uint64_t) = i ? add_words : add_unspaced;
        tt_overlap overlap = {0};
        assert_sizes(add(&overlap, "Monday", body, 1, "Who?"), 0, 0);
        assert_sizes(add(&overlap, "Monday", body, 1, "Where?"), BODY_BYTES, BODY_BYTES);
        assert_sizes(add(&overlap, "Wednesday", body, 1, "Who?"), 0, BODY_BYTES);
        tt_overlap_free(&overlap);
    }
}

TEST(unrelated_prompts_share_nothing_even_once_the_table_is_full) {
    tt_overlap overlap = {0};
    for (uint64_t seed = 0; seed < 400; seed++)
        assert_true(add(&overlap, "", add_words, seed, "").repeated_bytes <= 6);
    tt_overlap_free(&overlap);
}

TEST(a_prompt_that_repeats_itself_was_not_seen_before) {
    tt_overlap overlap = {0};
    tt_buf twice = {0};
    add_words(&twice, 1);
    assert_sizes(add(&overlap, twice.ptr, add_words, 1, ""), 0, 0);
    tt_buf_free(&twice);
    tt_overlap_free(&overlap);
}

TEST(a_short_prompt_sent_again_is_all_prefix) {
    tt_overlap overlap = {0};
    assert_sizes(note(&overlap, TT_SPAN("")), 0, 0);
    assert_sizes(note(&overlap, TT_SPAN("Say hello")), 0, 0);
    assert_sizes(note(&overlap, TT_SPAN("Say hello")), 9, 9);
    tt_overlap_free(&overlap);
}

/* What ended the prefix of the second of two prompts, each a system prompt that opens with that line. */
static const char *change_between(const char *first, const char *second) {
    static tt_request request;
    tt_overlap overlap = {0};
    for (int i = 0; i < 2; i++) {
        tt_buf text = {0};
        tt_buf_printf(&text, "You help. %s\n", i ? second : first);
        add_words(&text, 1);
        request = tt_request_blank();
        request.outcome = TT_OUTCOME_OK, request.system_bytes = (int64_t)text.len;
        tt_overlap_note(&overlap, &request, tt_buf_span(&text), 0, false);
        tt_buf_free(&text);
    }
    tt_overlap_free(&overlap);
    return request.prefix_break;
}

TEST(times_and_ids_are_told_from_other_changes) {
    static const char *const cases[][3] = {
        {"2031-03-07T09:41:00.123+01:00", "2031-03-08T10:02:59.9+01:00", "time"},
        {"Friday, March 7th, 2031 at 9:59 AM", "Saturday, April 12th, 2031 at 12:00 PM", "time"},
        {"7 Mar 2031", "18 Apr 2031", "time"},
        {"{\"now\":1930000000.5}", "{\"now\":1930000017.25}", "time"},
        {"3/7/31", "12/24/31", "time"},
        {"run 0b9e6c1a-77d2-4c3e-9a01-5f2e8d7c6b4a", "run f3a1d2c4-0e5b-4a6f-8c7d-1b2a3c4d5e6f", "id"},
        {"req_8Kq2ZpLm91 at 09:41", "req_X7tR4vBn0s at 09:42", "id"},
        {"The user is Ann.", "The user is Bob.", "system-prompt"},
        {"Open src/v2/main.c, price 123456.70", "Open src/v3/util.c, price 223456.75", "system-prompt"},
        {"At 09:41 Ann asks.", "At 09:42 Bob asks.", "system-prompt"},
        {"The same.", "The same.", ""},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        assert_string_equal(change_between(cases[i][0], cases[i][1]), cases[i][2]);
}

TEST(only_a_prompt_that_goes_on_from_another_has_rewritten_history) {
    tt_overlap overlap = {0};
    add(&overlap, "Who wrote this? ", add_words, 1, "");
    assert_string_equal(add(&overlap, "Is this true? ", add_words, 1, "").prefix_break, "other-change");
    assert_string_equal(
        add(&overlap, "In short: ", add_words, 1, "and here is what the next tool said").prefix_break,
        "history");
    tt_overlap_free(&overlap);
}

TEST(any_bytes_give_sizes_in_order) {
    static const char alphabet[] = "19:-/. \nMay\0\xE5[{";
    tt_overlap overlap = {0};
    tt_random random = {7};
    char text[4000] = "";
    for (int i = 0; i < 500; i++) {
        for (int changes = i ? 3 : 4000; changes--;)
            text[tt_random_below(&random, sizeof text)] = alphabet[tt_random_below(&random, sizeof alphabet)];
        tt_span prompt = {text, tt_random_below(&random, sizeof text)};
        tt_request request = note(&overlap, prompt);
        assert_true(0 <= request.prefix_bytes && request.prefix_bytes <= request.repeated_bytes &&
                    request.repeated_bytes <= (int64_t)prompt.len);
    }
    tt_overlap_free(&overlap);
}

RUN_TESTS(T(times_and_ids_are_told_from_other_changes),
          T(only_a_prompt_that_goes_on_from_another_has_rewritten_history), T(any_bytes_give_sizes_in_order),
          T(a_new_ending_keeps_the_prefix_and_a_new_start_does_not),
          T(unrelated_prompts_share_nothing_even_once_the_table_is_full),
          T(a_prompt_that_repeats_itself_was_not_seen_before), T(a_short_prompt_sent_again_is_all_prefix))
