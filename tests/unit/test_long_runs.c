#include "unit.h"

#include <stdlib.h>
#include <time.h>

#include "analysis/episodes.h"
#include "base/random.h"
#include "record/moment.h"
#include "record/run_file.h"
#include "record/thinning.h"

static const int64_t MINUTE_US = 60 * TT_US_PER_S, MONDAY_UNIX_US = 1772409600 * TT_US_PER_S;

/* What the request's line is read as, written out again; or nothing where it is refused. */
static void read_back(const char *opening, tt_span rest, tt_buf *out) {
    tt_buf text = {0};
    tt_buf_printf(&text, "{\"kind\":\"tokentail-run\",\"version\":1}\n{\"kind\":\"protocol\",\"id\":0}\n%s",
                  opening);
    tt_buf_add(&text, rest);
    FILE *file = fmemopen(text.ptr, text.len, "r");
    tt_run run = tt_run_blank();
    if (tt_run_read(file, "test", &run, &(tt_error){0}) && run.request_count)
        tt_encode_request(run.requests, out);
    fclose(file);
    tt_run_free(&run);
    tt_buf_free(&text);
}

static tt_buf random_line(tt_random *random) {
    tt_request request = tt_request_blank();
    request.outcome = TT_OUTCOME_OK;
    request.due_us = (int64_t)tt_random_below(random, 1000);
    size_t count = 1 + tt_random_below(random, 6), most_tokens = 1 + tt_random_below(random, 3);
    for (int64_t at_us = request.due_us; request.chunk_count < count;)
        tt_request_add_chunk(&request,
                             (tt_chunk){at_us += (int64_t)tt_random_below(random, 3000),
                                        (uint32_t)tt_random_below(random, 20),
                                        (uint16_t)tt_random_below(random, most_tokens),
                                        "trc"[tt_random_below(random, 3)], !tt_random_below(random, 4)});
    tt_buf line = {0};
    tt_encode_request(&request, &line);
    tt_request_free(&request);
    return line;
}

TEST(the_quick_reader_of_chunks_agrees_with_the_general_one_on_sound_and_damaged_lines) {
    static const char damage[] = "0019,[]{}\"-. te";
    tt_random random = tt_random_for(1, "lines", 0);
    size_t accepted = 0, trials = 4000;
    for (size_t trial = 0; trial < trials; trial++) {
        tt_buf line = random_line(&random), quick = {0}, general = {0};
        if (trial % 4)
            line.ptr[20 + tt_random_below(&random, line.len - 21)] =
                damage[tt_random_below(&random, sizeof damage - 1)];
        /* The space keeps a line from the quick reader. */
        read_back("{", tt_span_skip(tt_buf_span(&line), 1), &quick);
        read_back("{ ", tt_span_skip(tt_buf_span(&line), 1), &general);
        assert_string_equal(tt_buf_text(&quick), tt_buf_text(&general));
        if (trial % 4 == 0) assert_string_equal(tt_buf_text(&quick), line.ptr);
        accepted += quick.len > 0;
        tt_buf_free(&line), tt_buf_free(&quick), tt_buf_free(&general);
    }
    assert_in_range(accepted, trials / 4, trials * 3 / 4);
}

TEST(thinned_counters_stay_bounded_and_keep_their_rates_and_losses) {
    tt_run run = tt_run_blank();
    tt_source blank = tt_source_blank(TT_SOURCE_SERVER, TT_UNKNOWN, TT_SPAN("a")),
              *source = tt_run_add_source(&run, &blank);
    size_t points = 0, seconds = TT_MAX_HELD_POINTS / TT_COUNTER_COUNT * 3;
    for (size_t second = 0; second < seconds; second++) {
        tt_sample sample = {(int64_t)second * TT_US_PER_S};
        for (size_t i = 0; i < TT_COUNTER_COUNT; i++) sample.values[i] = 3.0 * (double)second;
        sample.values[TT_LOST] = second == 101 ? 1 : second == 102 ? 0 : NAN;
        tt_add_thinned_sample(&run, source, &sample, &points);
    }
    const tt_series *sum = &source->series[TT_TTFT_SUM_S];
    assert_int_equal(run.sample_spacing_us, 4 * TT_US_PER_S);
    assert_int_equal(sum->count, (seconds + 3) / 4);
    for (size_t i = 0; i < sum->count; i++) assert_near(sum->points[i].value, 12.0 * (double)i, 0);
    assert_int_equal(source->series[TT_LOST].count, 2);
    tt_run_free(&run);
}

TEST(a_sketch_is_within_a_few_percent_of_the_exact_percentiles) {
    tt_sketch halves[2] = {{0}};
    for (int i = 1; i <= 10000; i++) tt_sketch_add(&halves[i > 300], i);
    tt_sketch_merge(&halves[1], &halves[0]);
    assert_near(tt_sketch_percentile_ms(&halves[1], 0.5), 5000, 50);
    assert_near(tt_sketch_percentile_ms(&halves[1], 0.95), 9500, 300);
    assert_near(tt_sketch_count_over(&halves[1], 200), 9800, 2);
    tt_sketch_free(&halves[0]), tt_sketch_free(&halves[1]);
}

static int64_t minutes_to(const char *text, int64_t not_before_minute) {
    int64_t unix_us = 0;
    return tt_parse_moment(tt_span_of(text), MONDAY_UNIX_US + not_before_minute * MINUTE_US, &unix_us)
               ? (unix_us - MONDAY_UNIX_US) / MINUTE_US
               : -1;
}

TEST(a_time_of_day_is_the_next_one_and_a_date_is_local_unless_it_has_a_zone) {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    assert_int_equal(minutes_to("2:05", 0), 65);
    assert_int_equal(minutes_to("02:05", 66), 65 + 1440);
    assert_int_equal(minutes_to("2026-03-03", 0), 1380);
    assert_int_equal(minutes_to("2026-03-02 02:05:59.5", 0), 65);
    assert_int_equal(minutes_to("2026-03-02T02:05Z", 0), 125);
    assert_int_equal(minutes_to("2026-03-30T02:00", 0), 28 * 1440);
    static const char *const refused[] = {"",
                                          "14",
                                          "24:00",
                                          "14:60",
                                          "14:05pm",
                                          "2026-02-30",
                                          "2026-03-02T",
                                          "2026-03-02 9",
                                          "2026-03-02 09:00 CET",
                                          "26-03-02"};
    for (size_t i = 0; i < TT_COUNT(refused); i++) assert_int_equal(minutes_to(refused[i], 0), -1);
}

/* What one minute is like on one of three servers. */
typedef struct {
    double requests, ttft_ms, tpot_ms;
} minute;

static tt_episodes episodes_of(int64_t minutes, minute (*shape)(int64_t at, int64_t server)) {
    tt_run run = tt_run_blank();
    tt_protocol protocol = tt_protocol_blank();
    protocol.id = 0;
    tt_run_add_protocol(&run, &protocol);
    tt_course course = {0};
    tt_random random = tt_random_for(1, "minutes", 0);
    tt_chunk chunks[2] = {{.kind = 't'}, {.kind = 't'}};
    tt_request request = tt_request_blank();
    request.outcome = TT_OUTCOME_OK, request.chunks = chunks, request.chunk_count = 2;
    for (int64_t at = 0; at < 3 * minutes; at++) {
        minute now = shape(at / 3, request.source = at % 3);
        for (int64_t left = (int64_t)(now.requests + tt_random_unit(&random)); left > 0; left--) {
            request.due_us = at / 3 * MINUTE_US + (int64_t)tt_random_below(&random, MINUTE_US);
            chunks[0].at_us =
                request.due_us + llround(1e3 * now.ttft_ms * exp(2 * tt_random_unit(&random) - 1));
            request.end_us = chunks[1].at_us =
                chunks[0].at_us + llround(1e3 * now.tpot_ms * (0.9 + 0.2 * tt_random_unit(&random)));
            tt_course_add(&course, &run, &request);
        }
    }
    tt_course_finish(&course);
    assert_int_equal(course.window_us, MINUTE_US);
    tt_episodes found = tt_find_episodes(&course);
    tt_course_free(&course);
    tt_run_free(&run);
    return found;
}

static void assert_episode(const tt_episode *episode, size_t from, size_t to, int64_t source) {
    assert_in_range(episode->from, from - 1, from + 1);
    assert_in_range(episode->to, to - 1, to + 1);
    assert_int_equal(episode->source, source);
}

static minute rhythm(int64_t at, int64_t server __attribute__((unused))) {
    double load = pow(sin(M_PI * (double)at / 1440), 4);
    return (minute){0.02 + 20 * load, 100 + 300 * load, 10 + 20 * load};
}

TEST(a_peak_that_triples_the_latencies_and_a_night_with_few_requests_are_no_episodes) {
    tt_episodes found = episodes_of(1440, rhythm);
    assert_true(found.could_tell);
    assert_int_equal(found.count, 0);
}

static minute closed_loop(int64_t at, int64_t server __attribute__((unused))) {
    return at >= 200 ? (minute){10, 100, 40} : (minute){20, 100, 20};
}

TEST(a_slowdown_that_halves_the_load_and_lasts_most_of_the_run_is_an_episode) {
    tt_episodes found = episodes_of(600, closed_loop);
    assert_int_equal(found.count, 1);
    assert_episode(found.items, 200, 600, TT_UNKNOWN);
    assert_near(found.items->shifts[TT_WATCH_PACE].value, 40, 1);
    assert_near(found.items->shifts[TT_WATCH_PACE].usual, 20, 0.5);
    free(found.items);
}

static minute nested(int64_t at, int64_t server) {
    return (minute){10, server == 0 && at >= 200 && at < 215 ? 900 : 100,
                    server == 2 && at >= 100 && at < 300 ? 40 : 20};
}

TEST(a_short_episode_on_one_server_is_told_within_a_long_one_on_another) {
    tt_episodes found = episodes_of(600, nested);
    assert_int_equal(found.count, 2);
    assert_episode(&found.items[0], 100, 300, 2);
    assert_episode(&found.items[1], 200, 215, 0);
    free(found.items);
}

static minute nightly(int64_t at, int64_t server __attribute__((unused))) {
    bool is_habit = at % 1440 < 300, is_job = at % 1440 >= 720 && at % 1440 < 740;
    return (minute){is_habit ? 2 : 4, is_job ? 900 : is_habit ? 280 : 100, 20};
}

TEST(other_work_all_night_is_a_habit_and_a_short_job_each_day_is_an_episode_each_day) {
    tt_episodes found = episodes_of(INT64_C(4) * 1440, nightly);
    assert_int_equal(found.count, 4);
    for (size_t i = 0; i < found.count; i++) assert_in_range(found.items[i].from % 1440, 719, 721);
    free(found.items);
}

static minute trickle(int64_t at, int64_t server __attribute__((unused))) {
    return (minute){0.2, at > 500 ? 900 : 100, 20};
}

TEST(a_few_hundred_requests_cannot_tell_what_is_usual) {
    assert_false(episodes_of(600, trickle).could_tell);
}

RUN_TESTS(T(the_quick_reader_of_chunks_agrees_with_the_general_one_on_sound_and_damaged_lines),
          T(thinned_counters_stay_bounded_and_keep_their_rates_and_losses),
          T(a_sketch_is_within_a_few_percent_of_the_exact_percentiles),
          T(a_time_of_day_is_the_next_one_and_a_date_is_local_unless_it_has_a_zone),
          T(a_peak_that_triples_the_latencies_and_a_night_with_few_requests_are_no_episodes),
          T(a_slowdown_that_halves_the_load_and_lasts_most_of_the_run_is_an_episode),
          T(a_short_episode_on_one_server_is_told_within_a_long_one_on_another),
          T(other_work_all_night_is_a_habit_and_a_short_job_each_day_is_an_episode_each_day),
          T(a_few_hundred_requests_cannot_tell_what_is_usual))
