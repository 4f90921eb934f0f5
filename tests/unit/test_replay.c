#include "unit.h"

#include <stdlib.h>

#include "base/spool.h"
#include "workload/playback.h"
#include "workload/replay_file.h"

static tt_error err;

#define CALL(t, took, in, ids)                                                                               \
    "{\"t\":" #t ",\"api_time\":" #took ",\"in\":" #in ",\"out\":9,\"hash_ids\":" ids "}"
#define SUB_AGENT(times, calls) "{\"type\":\"subagent\"," times ",\"requests\":[" calls "]}"
// clang-format off
/* Two sub-agents start at 2 s. One counts from its own start, and the other from the session's. */
static const char WEKA[] = "{\"block_size\":64,\"requests\":["
    CALL(0, 2, 200, "[1,2,3]") ","
    SUB_AGENT("\"t\":9,\"duration_ms\":7000", CALL(0, 1, 130, "[1,7]") "," CALL(4, 3, 260, "[1,7,8,9]")) ","
    SUB_AGENT("\"t\":2", CALL(2, 3, 140, "[1,7]")) ","
    CALL(10, 1, 330, "[1,2,3,4,5]") "]}";

#define SPAN(id, parent, from, to, rest) "{\"traceId\":\"t\",\"spanId\":\"" id "\",\"parentSpanId\":\"" parent "\"," \
    "\"startTimeUnixNano\":\"" #from "000000000\",\"endTimeUnixNano\":\"" #to "000000000\",\"attributes\":[" rest "]}"
#define TEXT(key, text) "{\"key\":\"gen_ai." key "\",\"value\":{\"stringValue\":\"" text "\"}}"
#define USAGE(operation, in, out) TEXT("operation.name", operation) "," \
    "{\"key\":\"gen_ai.usage.input_tokens\",\"value\":{\"intValue\":\"" #in "\"}}," \
    "{\"key\":\"gen_ai.usage.output_tokens\",\"value\":{\"intValue\":" #out "}}"
#define QUESTION "{Please tell me all that you know about the tides of the North Sea}"
static const char SPANS[] = "{\"resourceSpans\":[{\"scopeSpans\":[{\"spans\":["
    SPAN("b", "a", 101, 102, USAGE("chat", 100, 20) "," TEXT("input.messages", "[" QUESTION "]")) ","
    SPAN("a", "root", 101, 102, USAGE("chat", 100, 20)) ","
    SPAN("c", "root", 105, 106, USAGE("chat", 170, 30) "," TEXT("input.messages", "[" QUESTION ",{Much},{Go on}]")) ","
    SPAN("root", "", 100, 107, USAGE("invoke_agent", 270, 50)) "]}]}]}\n{\"resourceMetrics\":[]}\n";
// clang-format on

static tt_workload read_text(const char *text) {
    tt_workload workload = {.replay_speed = 1};
    if (!tt_replay_parse("r", tt_span_of(text), &workload.recorded, &err)) fail_msg("%s", err.cause);
    return workload;
}

static void end_call(tt_playback *playback, size_t place, int64_t at_s, int64_t prompt_tokens,
                     int64_t output_tokens) {
    tt_request request = tt_request_blank();
    request.end_us = at_s * TT_US_PER_S, request.prompt_tokens = prompt_tokens,
    request.output_tokens = output_tokens;
    tt_playback_end(playback, place, &request);
}

static void assert_next(tt_playback *playback, size_t want_place, double want_s) {
    size_t place = 0;
    int64_t due_us = 0;
    assert_true(tt_playback_take_ready(playback, &place, &due_us));
    assert_int_equal(place, want_place);
    assert_int_equal(due_us, llround(want_s * 1e6));
}

static char *prompt_of(const tt_playback *playback, size_t place) {
    tt_prompt prompt = {0}, scratch = {0};
    tt_playback_word(playback, place, &(tt_order){0}, &prompt, &scratch);
    char *text = tt_buf_take(&prompt.text);
    tt_prompt_free(&prompt);
    tt_prompt_free(&scratch);
    return text;
}

/* Of the start that both have. */
static int64_t common_tokens(const char *a, const char *b) {
    int64_t tokens = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        tokens += !tt_is_space(a[i]) && (!a[i + 1] || strchr(" \n.,", a[i + 1]));
    return tokens;
}

TEST(sub_agents_run_side_by_side_and_their_parent_waits_for_both) {
    tt_workload workload = read_text(WEKA);
    workload.replay_speed = 2;
    tt_playback *playback = tt_playback_new(&workload, 0);
    tt_playback_start(playback, 0);
    assert_int_equal(playback->ready.count, 0);
    end_call(playback, 0, 50, 0, 0);
    assert_int_equal(playback->ready.count, 2);
    assert_int_equal(tt_agenda_take(&playback->ready).at_us, 50 * TT_US_PER_S);
    assert_int_equal(tt_agenda_take(&playback->ready).at_us, 50 * TT_US_PER_S);
    end_call(playback, 1, 60, 0, 0);
    assert_next(playback, 3, 61.5);
    end_call(playback, 3, 70, 0, 0);
    assert_int_equal(playback->ready.count, 0);
    end_call(playback, 2, 90, 0, 0);
    assert_next(playback, 4, 90.5);
    tt_playback_free(playback);
    tt_workload_free(&workload);
}

TEST(prompts_have_their_lengths_and_share_what_their_hashes_do) {
    static const int64_t shared[5][5] = {{200, 64, 64, 64, 192},
                                         {0, 130, 128, 128, 64},
                                         {0, 0, 140, 128, 64},
                                         {0, 0, 0, 260, 64},
                                         {0, 0, 0, 0, 330}};
    tt_workload workload = read_text(WEKA);
    tt_playback *playback = tt_playback_new(&workload, 0), *again = tt_playback_new(&workload, 1);
    for (size_t i = 0; i < 5; i++) {
        char *a = prompt_of(playback, i), *later = prompt_of(again, i);
        assert_int_equal(common_tokens(a, later), 0);
        for (size_t k = i; k < 5; k++) {
            char *b = prompt_of(playback, k);
            assert_int_equal(common_tokens(a, b), shared[i][k]);
            free(b);
        }
        free(a);
        free(later);
    }
    tt_playback_free(playback);
    tt_playback_free(again);
    tt_workload_free(&workload);
}

TEST(spans_count_each_call_once_and_a_later_prompt_holds_the_live_answer) {
    tt_workload workload = read_text(SPANS);
    assert_int_equal(workload.recorded.count, 2);
    tt_playback *playback = tt_playback_new(&workload, 0);
    tt_playback_add_answer(playback, 0, TT_SPAN("It is short"));
    end_call(playback, 0, 1, 100, 3);
    assert_next(playback, 1, 4);
    char *first = prompt_of(playback, 0), *second = prompt_of(playback, 1);
    assert_int_equal(common_tokens(first, second), 100);
    assert_contains(second, "\n\nIt is short\n\n");
    assert_int_equal(common_tokens(second, second), 170 - TT_EXCHANGE_TEMPLATE_TOKENS);
    free(first);
    free(second);
    tt_playback_free(playback);
    tt_workload_free(&workload);
}

TEST(a_prompt_is_traced_to_the_one_that_starts_most_alike) {
    tt_lineage lineage = {0};
    const int64_t id = INT64_C(1) << 32;
    assert_int_equal(
        tt_lineage_add(&lineage, id - 1, TT_SPAN("sixteen bytes...and sixteen more, and so on")).id,
        TT_UNKNOWN);
    assert_int_equal(tt_lineage_add(&lineage, id, TT_SPAN("sixteen bytes...but then something else")).bytes,
                     16);
    tt_shared_start shared = tt_lineage_add(&lineage, id + 1, TT_SPAN("sixteen bytes...and sixteen more!"));
    assert_int_equal(shared.id, id - 1);
    assert_int_equal(shared.bytes, 32);
    tt_lineage_free(&lineage);
}

TEST(a_spool_too_large_for_memory_gives_all_back) {
    enum { BLOCKS = 5000, EACH = 512 };
    tt_spool spool = {0};
    for (int64_t i = 0; i < BLOCKS; i++)
        assert_true(tt_spool_add(&spool, (int64_t[EACH]){i}, EACH * sizeof i, &err));
    void *items = NULL;
    assert_true(tt_spool_finish(&spool, &items, &err));
    assert_non_null(spool.file);
    for (int64_t i = 0; i < BLOCKS; i++) assert_int_equal(((int64_t *)items)[i * EACH], i);
    tt_spool_free(&spool);
}

/* Every call must come due, once, whatever the times and the sharing. */
static void play_all(const tt_workload *workload) {
    size_t sent = 0;
    for (size_t visit = 0; visit < workload->recorded.visit_count; visit++) {
        tt_playback *playback = tt_playback_new(workload, (int64_t)visit);
        tt_playback_start(playback, 0);
        size_t place = 0;
        do {
            if (tt_playback_call(playback, place)->prompt_tokens < 5000) {
                char *text = prompt_of(playback, place);
                assert_true(*text);
                free(text);
            }
            end_call(playback, place, (int64_t)++sent, 0, 0);
        } while (tt_playback_take_ready(playback, &place, &(int64_t){0}));
        tt_playback_free(playback);
    }
    assert_int_equal(sent, workload->recorded.count);
}

TEST(any_recording_is_played_to_its_end) {
    tt_random random = {5};
    for (int round = 0; round < 300; round++) {
        tt_workload workload = {.replay_speed = 1, .fit = {round % 40, round % 2 * 1.3}};
        for (int64_t i = 0; i < 20; i++) {
#define BELOW(limit) ((int64_t)tt_random_below(&random, (size_t)(limit)))
            tt_call_facts facts = {.base = BELOW(i + 1) - 1};
            facts.due_us = BELOW(30);
            facts.end_us = facts.due_us + BELOW(5);
            facts.prompt_tokens = 1 + BELOW(300);
            facts.answer_tokens = 1 + BELOW(40);
            facts.session = (uint64_t)BELOW(3);
            facts.sub_agent = (int32_t)BELOW(round % 3 + 1);
            facts.prompt_bytes = BELOW(900);
            *(round % 4 ? &facts.shared_bytes : &facts.shared_tokens) = BELOW(900);
            assert_true(tt_recorded_calls_add(&workload.recorded, facts, "r", &err));
        }
        tt_recorded_calls_finish(&workload.recorded);
        play_all(&workload);
        tt_workload_free(&workload);
    }
}

TEST(a_damaged_file_is_played_or_refused_with_a_next_step) {
    tt_random random = {7};
    for (int round = 0; round < 600; round++) {
        tt_buf text = {0};
        tt_buf_puts(&text, round % 4 ? WEKA : SPANS);
        size_t from = tt_random_below(&random, text.len);
        text.ptr[tt_random_below(&random, text.len)] = text.ptr[from];
        tt_workload workload = {.replay_speed = 1};
        err = (tt_error){0};
        if (tt_replay_parse("r", tt_buf_span(&text), &workload.recorded, &err)) {
            play_all(&workload);
        } else {
            assert_true(*err.cause && *err.next_step);
        }
        tt_workload_free(&workload);
        tt_buf_free(&text);
    }
}

RUN_TESTS(T(sub_agents_run_side_by_side_and_their_parent_waits_for_both),
          T(prompts_have_their_lengths_and_share_what_their_hashes_do),
          T(spans_count_each_call_once_and_a_later_prompt_holds_the_live_answer),
          T(a_prompt_is_traced_to_the_one_that_starts_most_alike),
          T(a_spool_too_large_for_memory_gives_all_back), T(any_recording_is_played_to_its_end),
          T(a_damaged_file_is_played_or_refused_with_a_next_step))
