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

static tt_overlap_sizes add(tt_overlap *overlap, const char *head, void (*body)(tt_buf *, uint64_t),
                            uint64_t seed, const char *tail) {
    tt_buf text = {0};
    tt_buf_puts(&text, head);
    body(&text, seed);
    tt_buf_puts(&text, tail);
    tt_overlap_sizes sizes = tt_overlap_add(overlap, tt_buf_span(&text));
    tt_buf_free(&text);
    return sizes;
}

#define assert_sizes(sizes, prefix, repeated)                                                                \
    do {                                                                                                     \
        tt_overlap_sizes sizes_ = (sizes);                                                                   \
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
    assert_sizes(tt_overlap_add(&overlap, TT_SPAN("")), 0, 0);
    assert_sizes(tt_overlap_add(&overlap, TT_SPAN("Say hello")), 0, 0);
    assert_sizes(tt_overlap_add(&overlap, TT_SPAN("Say hello")), 9, 9);
    tt_overlap_free(&overlap);
}

RUN_TESTS(T(a_new_ending_keeps_the_prefix_and_a_new_start_does_not),
          T(unrelated_prompts_share_nothing_even_once_the_table_is_full),
          T(a_prompt_that_repeats_itself_was_not_seen_before), T(a_short_prompt_sent_again_is_all_prefix))
