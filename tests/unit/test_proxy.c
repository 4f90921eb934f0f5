/* The proxy's pure parts: hedging, turns, the recent calls, and rotation. */
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "engine/rotation.h"
#include "proxy/hedging.h"
#include "traffic/recent.h"
#include "traffic/turns.h"

TEST(hedges_never_pass_their_share_and_a_calm_time_saves_up_few) {
    tt_hedge_config config = {true, 5000, .most_share = 0.1};
    tt_hedging hedging = {&config};
    int spent = 0;
    for (int i = 1; i <= 1000; i++) {
        assert_int_equal(tt_hedging_arrive(&hedging), 5000);
        spent += tt_hedging_spend(&hedging);
        assert_int_equal(spent, i / 10);
    }
    for (int i = 0; i < 100000; i++) tt_hedging_arrive(&hedging);
    for (spent = 0; tt_hedging_spend(&hedging);) spent++;
    assert_int_equal(spent, 20);
}

/* First tokens take from `least_us` to twice that. Returns the share that would have been hedged. */
static double share_hedged(tt_hedging *hedging, int64_t least_us, int count) {
    tt_random random = {7};
    int late = 0;
    for (int i = 0; i < count; i++) {
        int64_t delay_us = tt_hedging_arrive(hedging),
                took_us = least_us + (int64_t)tt_random_below(&random, (size_t)least_us);
        late += delay_us >= 0 && took_us > delay_us;
        /* A hedge that wins cuts the wait short. */
        tt_hedging_learn(hedging, delay_us < 0 ? took_us : TT_MIN(took_us, delay_us + least_us / 2));
    }
    return (double)late / count;
}

TEST(a_percentile_waits_for_samples_and_follows_a_change) {
    tt_hedge_config config = {true, .percentile = 0.9, .most_share = 1};
    tt_hedging hedging = {&config};
    share_hedged(&hedging, 100000, 19);
    assert_int_equal(tt_hedging_arrive(&hedging), TT_UNKNOWN);
    assert_near(share_hedged(&hedging, 100000, 5000), 0.08, 0.03);
    assert_near((double)tt_hedging_arrive(&hedging), 190000, 7000);
    share_hedged(&hedging, 1000000, 8000);
    assert_near((double)tt_hedging_arrive(&hedging), 1900000, 70000);
    share_hedged(&hedging, 10000, 16000);
    assert_near((double)tt_hedging_arrive(&hedging), 19000, 700);
}

TEST(equal_first_tokens_are_never_hedged) {
    tt_hedge_config config = {true, .percentile = 0.95, .most_share = 1};
    for (int64_t us = 1000; us < 5000000; us += us / 97) {
        tt_hedging hedging = {&config};
        for (int i = 0; i < 20; i++) tt_hedging_learn(&hedging, us);
        assert_in_range(tt_hedging_arrive(&hedging), us, us + us / 25);
    }
}

static tt_request begin(tt_turns *turns, uint64_t key, bool is_trace, int64_t at_us) {
    tt_request request = tt_request_blank();
    request.due_us = at_us;
    tt_turns_begin(turns, key, is_trace, &request);
    return request;
}

static void end(tt_turns *turns, uint64_t key, tt_request *request, int64_t at_us, const char *finish) {
    request->end_us = at_us;
    snprintf(request->finish, sizeof request->finish, "%s", finish);
    tt_turns_end(turns, key, request);
}

TEST(a_session_starts_a_turn_only_after_an_answer_and_a_pause) {
    static const struct {
        int64_t at_us;
        const char *finish;
        int64_t turn, step;
    } calls[] = {{0, "tool_use", 0, 0}, {9000, "stop", 0, 1}, {9109, "stop", 0, 2}, {9219, "stop", 1, 0}};
    for (int is_trace = 0; is_trace <= 1; is_trace++) {
        tt_turns turns = {100};
        for (size_t i = 0; i < TT_COUNT(calls); i++) {
            tt_request request = begin(&turns, 3, is_trace, calls[i].at_us);
            end(&turns, 3, &request, calls[i].at_us + 10, calls[i].finish);
            assert_int_equal(request.session, is_trace ? 0 : calls[i].turn);
            assert_int_equal(request.step, is_trace ? (int64_t)i : calls[i].step);
            assert_int_equal(request.publishes, i > 0);
        }
        tt_turns_free(&turns);
    }
}

TEST(calls_at_once_are_branches_of_one_step) {
    tt_turns turns = {100};
    tt_request first = begin(&turns, 3, true, 0), second = begin(&turns, 3, true, 1),
               stranger = begin(&turns, 5, true, 2);
    assert_true(first.step == 0 && second.step == 0 && second.branch == 1 && stranger.session == 1);
    end(&turns, 3, &first, 5, "stop");
    end(&turns, 3, &second, 6, "stop");
    assert_int_equal(begin(&turns, 3, true, 7).step, 1);
    tt_turns_free(&turns);
}

TEST(an_end_that_is_told_late_still_comes_before_the_next_step) {
    tt_turns turns = {100};
    tt_request first = begin(&turns, 3, true, 0), left = begin(&turns, 3, true, 11),
               right = begin(&turns, 3, true, 12);
    end(&turns, 3, &first, 10, "tool_calls");
    tt_request third = begin(&turns, 3, true, 13);
    end(&turns, 3, &right, 20, "tool_calls");
    end(&turns, 3, &third, 21, "tool_calls");
    tt_request last = begin(&turns, 3, true, 23);
    end(&turns, 3, &left, 22, "tool_calls");
    end(&turns, 3, &last, 30, "stop");
    const tt_request *calls[] = {&first, &left, &right, &third, &last};
    static const int64_t steps[] = {0, 1, 1, 1, 2}, branches[] = {TT_UNKNOWN, TT_UNKNOWN, 1, 2, TT_UNKNOWN};
    for (size_t i = 0; i < TT_COUNT(calls); i++) {
        assert_int_equal(calls[i]->step, steps[i]);
        assert_int_equal(calls[i]->branch, branches[i]);
    }
    tt_turns_free(&turns);
}

TEST(a_long_call_keeps_its_turn_while_others_come_and_go) {
    tt_turns turns = {100};
    tt_request slow = begin(&turns, 3, true, 1);
    tt_random random = {1};
    for (int64_t i = 2; i < 100000; i++) {
        uint64_t key = tt_random_next(&random) | 1;
        tt_request other = begin(&turns, key, true, i);
        end(&turns, key, &other, i, "stop");
    }
    end(&turns, 3, &slow, 100000, "tool_calls");
    assert_int_equal(begin(&turns, 3, true, 100001).session, slow.session);
    tt_turns_free(&turns);
}

static void add_call(tt_recent *recent, int64_t id, int64_t protocol, size_t chunks) {
    tt_request request = tt_request_blank();
    request.id = request.end_us = id;
    request.protocol = protocol;
    for (size_t i = 0; i < chunks; i++) tt_request_add_chunk(&request, (tt_chunk){id});
    tt_recent_add(recent, &request);
    tt_request_free(&request);
}

TEST(the_recent_calls_are_bounded_by_count_size_and_age) {
    tt_recent recent = {tt_run_blank()};
    tt_protocol protocol = tt_protocol_blank();
    for (protocol.id = 0; protocol.id < 2; protocol.id++) tt_run_add_protocol(&recent.run, &protocol);
    for (int64_t id = 0; id < 20000; id++) add_call(&recent, id, id > 100, 1);
    tt_run view = tt_recent_view(&recent, 20000);
    assert_true(view.request_count == TT_MAX_RECENT_CALLS && view.requests->id == 15000);
    assert_true(view.protocol_count == 1 && view.protocols->id == 1);
    free(view.protocols);
    for (int64_t id = 20000; id < 20030; id++) add_call(&recent, id, 0, 60000);
    assert_in_range(recent.bytes, TT_MAX_RECENT_BYTES / 10 * 9, TT_MAX_RECENT_BYTES);
    view = tt_recent_view(&recent, 20028 + TT_RECENT_US);
    assert_int_equal(view.request_count, 2);
    free(view.protocols);
    assert_int_equal(tt_recent_view(&recent, INT64_MAX).request_count, 0);
    assert_int_equal(recent.bytes, 0);
    tt_recent_free(&recent);
}

static void expect_and_remove(const char *folder, const char *name, const char *start) {
    char path[128], text[256] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY);
    assert_true(fd >= 0 && read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    assert_true(tt_span_starts(tt_span_of(text), start));
    assert_int_equal(unlink(path), 0);
}

TEST(a_files_age_runs_from_its_first_call) {
    char folder[] = "/tmp/tokentail-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/run.jsonl", folder);
    int fd = tt_create_file(path, false, &(tt_error){0});
    tt_rotation rotation = {path, .max_age_us = 100};
    tt_buf_puts(&rotation.opening, "head\n");
    static const struct {
        const char *lines;
        int64_t at_us;
    } writes[] = {{"", 0},    {"a\n", 500},  {"b\n", 599}, {"c\n", 600},
                  {"", 5000}, {"d\n", 9000}, {"e\n", 9099}};
    for (size_t i = 0; i < TT_COUNT(writes); i++)
        assert_true(tt_rotation_write(&rotation, &fd, tt_span_of(writes[i].lines), writes[i].at_us));
    close(fd);
    tt_rotation_free(&rotation);
    expect_and_remove(folder, "run.000001.jsonl", "head\na\nb\n{\"kind\":\"end\"");
    expect_and_remove(folder, "run.000002.jsonl", "head\nc\n{\"kind\":\"end\"");
    expect_and_remove(folder, "run.jsonl", "head\nd\ne\n");
    assert_int_equal(rmdir(folder), 0);
}

RUN_TESTS(T(hedges_never_pass_their_share_and_a_calm_time_saves_up_few),
          T(a_percentile_waits_for_samples_and_follows_a_change), T(equal_first_tokens_are_never_hedged),
          T(a_session_starts_a_turn_only_after_an_answer_and_a_pause),
          T(calls_at_once_are_branches_of_one_step),
          T(an_end_that_is_told_late_still_comes_before_the_next_step),
          T(a_long_call_keeps_its_turn_while_others_come_and_go),
          T(the_recent_calls_are_bounded_by_count_size_and_age), T(a_files_age_runs_from_its_first_call))
