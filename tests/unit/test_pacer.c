#include "unit.h"

#include "engine/pacer.h"

static tt_pacer counted(int64_t warmup, int64_t requests) {
    return (tt_pacer){warmup, requests, TT_UNKNOWN};
}

static void end_one(tt_pacer *pacer, tt_failure error) {
    tt_pacer_ended(pacer,
                   &(tt_request){.outcome = error ? TT_OUTCOME_FAILED : TT_OUTCOME_OK, .error = error});
}

/* One stream, whose every request takes `each_us` and fails. Returns how many it sent before it gave up. */
static int64_t fail_until_it_gives_up(tt_pacer *pacer, tt_failure error, int64_t each_us) {
    int64_t count = 0;
    tt_pace pace;
    for (; (pace = tt_pacer_next(pacer, count * each_us)) == TT_PACE_SEND || pace == TT_PACE_WARM_UP; count++)
        tt_pacer_ended(pacer, &(tt_request){.warmup = pace == TT_PACE_WARM_UP,
                                            .outcome = TT_OUTCOME_FAILED,
                                            .error = error,
                                            .due_us = count * each_us,
                                            .end_us = (count + 1) * each_us});
    assert_int_equal(pace, TT_PACE_GIVE_UP);
    return count;
}

static tt_pacer after_one_success(void) {
    tt_pacer pacer = counted(0, 1000);
    tt_pacer_next(&pacer, 0);
    end_one(&pacer, TT_FAIL_NONE);
    return pacer;
}

TEST(warm_ups_go_alone_and_are_not_counted) {
    tt_pacer pacer = counted(2, 2);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_WARM_UP);
        assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_WAIT);
        end_one(&pacer, TT_FAIL_NONE);
    }
    for (int i = 0; i < 2; i++) assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_SEND);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_WAIT);
        end_one(&pacer, TT_FAIL_NONE);
    }
    assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_DONE);
}

TEST(a_duration_starts_after_the_warm_up_and_lets_streams_finish) {
    tt_pacer pacer = {.warmup = 1, .requests = TT_UNKNOWN, .duration_us = 100};
    assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_WARM_UP);
    end_one(&pacer, TT_FAIL_NONE);
    assert_int_equal(tt_pacer_next(&pacer, 5000), TT_PACE_SEND);
    assert_int_equal(tt_pacer_next(&pacer, 5099), TT_PACE_SEND);
    assert_int_equal(tt_pacer_next(&pacer, 5100), TT_PACE_WAIT);
    end_one(&pacer, TT_FAIL_NONE);
    end_one(&pacer, TT_FAIL_NONE);
    assert_int_equal(tt_pacer_next(&pacer, 9000), TT_PACE_DONE);
}

TEST(a_run_in_which_everything_fails_stops_after_five) {
    tt_pacer pacer = counted(3, 20);
    assert_int_equal(fail_until_it_gives_up(&pacer, TT_FAIL_AUTH, 1000), 5);
    assert_int_equal(pacer.warmups_sent, 1);
}

TEST(slow_failures_stop_it_sooner_but_one_is_not_enough) {
    tt_pacer pacer = counted(0, 20);
    assert_int_equal(fail_until_it_gives_up(&pacer, TT_FAIL_TIMEOUT, 10 * TT_US_PER_S), 4);
    pacer = counted(0, 20);
    assert_int_equal(fail_until_it_gives_up(&pacer, TT_FAIL_TIMEOUT, 60 * TT_US_PER_S), 2);
}

TEST(a_server_that_has_answered_gets_patience_unless_it_is_gone) {
    tt_pacer pacer = after_one_success();
    assert_int_equal(fail_until_it_gives_up(&pacer, TT_FAIL_RATE_LIMIT, 1000), 100);
    pacer = after_one_success();
    assert_int_equal(fail_until_it_gives_up(&pacer, TT_FAIL_TIMEOUT, 60 * TT_US_PER_S), 5);
    pacer = after_one_success();
    assert_int_equal(fail_until_it_gives_up(&pacer, TT_FAIL_UNREACHABLE, 1000), 5);
}

TEST(an_answer_in_flight_outweighs_quick_refusals) {
    tt_pacer pacer = counted(0, 20);
    for (int i = 0; i < 6; i++) assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_SEND);
    for (int i = 0; i < 5; i++) end_one(&pacer, TT_FAIL_RATE_LIMIT);
    assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_WAIT);
    end_one(&pacer, TT_FAIL_NONE);
    assert_int_equal(tt_pacer_next(&pacer, 0), TT_PACE_SEND);
}

RUN_TESTS(T(warm_ups_go_alone_and_are_not_counted),
          T(a_duration_starts_after_the_warm_up_and_lets_streams_finish),
          T(a_run_in_which_everything_fails_stops_after_five),
          T(slow_failures_stop_it_sooner_but_one_is_not_enough),
          T(a_server_that_has_answered_gets_patience_unless_it_is_gone),
          T(an_answer_in_flight_outweighs_quick_refusals))
