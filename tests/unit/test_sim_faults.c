#include "unit.h"

#include <inttypes.h>

#include "base/buf.h"
#include "base/random.h"
#include "sim/faults.h"

static tt_fault parsed(const char *spec) {
    tt_fault fault = {0};
    tt_error err = {0};
    if (!tt_fault_parse(tt_span_of(spec), &fault, &err)) fail_msg("%s: %s", spec, err.cause);
    return fault;
}

static void assert_refused(const char *spec, const char *cause, const char *next_step) {
    tt_fault fault;
    tt_error err = {0};
    if (tt_fault_parse(tt_span_of(spec), &fault, &err)) fail_msg("'%s' was taken", spec);
    assert_int_equal(err.code, TT_EXIT_INPUT);
    assert_contains(err.cause, cause);
    assert_contains(err.next_step, next_step);
}

TEST(a_bare_name_gets_its_defaults) {
    assert_int_equal(parsed("stall").wait_us, 400000);
    assert_int_equal(parsed("stall").at_token, TT_UNKNOWN);
    assert_int_equal(parsed("stall").every_requests, 1);
    assert_int_equal(parsed("buffer").wait_us, 200000);
    assert_int_equal(parsed("tokens-per-chunk").tokens, 4);
    assert_int_equal(parsed("think").tokens, 20);
    assert_int_equal(parsed("429").status, 429);
    assert_int_equal(parsed("429").wait_us, 1000000);
    assert_int_equal(parsed("status").status, 503);
}

TEST(a_status_is_a_fault_or_a_key) {
    assert_int_equal(parsed("status=502").status, 502);
    assert_int_equal(parsed("429,status=503").status, 503);
    assert_int_equal(parsed("429,retry-after=0").wait_us, 0);
}

TEST(a_repeating_stall_starts_after_one_period_unless_told) {
    assert_int_equal(parsed("stall,each=10").at_token, 10);
    assert_int_equal(parsed("stall,each=10,at=3").at_token, 3);
}

TEST(every_picks_the_nth_request) {
    tt_fault fault = parsed("cut,every=3");
    for (int64_t request = 1; request <= 7; request++)
        assert_int_equal(tt_fault_hits(&fault, request), request == 3 || request == 6);
}

TEST(a_mistake_gets_the_right_form) {
    assert_refused("stal=1s", "no fault 'stal'", "did you mean stall?");
    assert_refused("503", "no fault '503'", "status=503");
    assert_refused("", "no fault ''", "--help");
    assert_refused("stall=400", "duration with its unit", "stall[=400ms][,at=TOKEN]");
    assert_refused("stall=", "not ''", "stall[=400ms]");
    assert_refused("error=5", "takes no value", "error[,at=TOKEN]");
    assert_refused("cut,evry=2", "did you mean every?", "cut[,at=TOKEN]");
    assert_refused("think,at=2", "no key 'at'", "think[=20]");
    assert_refused("cut,at", "at needs a whole number", "cut[");
    assert_refused("\x1b[2J", "'?[2J'", "--help");
}

TEST(limits_hold_from_both_sides) {
    assert_int_equal(parsed("stall=1h").wait_us, TT_SIM_MAX_WAIT_US);
    assert_refused("stall=3601s", "up to 1h", "stall");
    assert_refused("stall=0", "above 0", "stall");
    assert_int_equal(parsed("cut,at=1000000").at_token, TT_SIM_MAX_TOKENS);
    assert_refused("cut,at=1000001", "from 1 to 1,000,000", "cut");
    assert_refused("cut,at=0", "from 1", "cut");
    assert_refused("cut,every=0", "from 1", "cut");
    assert_int_equal(parsed("status=400").status, 400);
    assert_refused("status=399", "from 400 to 599", "status");
    assert_refused("status=600", "from 400 to 599", "status");
}

TEST(keys_read_back_in_any_order) {
    static const char *const keys[] = {"at", "each", "every"};
    tt_random random = {1};
    tt_buf spec = {0};
    for (int round = 0; round < 2000; round++) {
        int64_t wait_us = 1 + (int64_t)tt_random_below(&random, TT_SIM_MAX_WAIT_US), values[3];
        size_t start = tt_random_below(&random, 3), stride = 1 + tt_random_below(&random, 2);
        tt_buf_truncate(&spec, 0);
        tt_buf_printf(&spec, "stall=%" PRId64 "us", wait_us);
        for (size_t i = 0; i < 3; i++) {
            size_t key = (start + i * stride) % 3;
            values[key] = 1 + (int64_t)tt_random_below(&random, TT_SIM_MAX_TOKENS);
            tt_buf_printf(&spec, ",%s=%" PRId64, keys[key], values[key]);
        }
        tt_fault fault = parsed(spec.ptr);
        assert_int_equal(fault.wait_us, wait_us);
        assert_int_equal(fault.at_token, values[0]);
        assert_int_equal(fault.each_tokens, values[1]);
        assert_int_equal(fault.every_requests, values[2]);
    }
    tt_buf_free(&spec);
}

TEST(any_spec_is_explained_or_within_bounds) {
    static const char *const names[] = {"stall", "cut", "429", "status", "buffer", "tokens-per-chunk", "x"};
    static const char *const parts[] = {"=", ",",   ",at=", ",each=", ",every=", "0",
                                        "7", "503", "ms",   "h",      "-",       "99999999999"};
    tt_random random = {2};
    tt_buf spec = {0};
    int taken = 0;
    for (int round = 0; round < 50000; round++) {
        tt_buf_truncate(&spec, 0);
        tt_buf_puts(&spec, names[tt_random_below(&random, TT_COUNT(names))]);
        for (size_t left = 1 + tt_random_below(&random, 4); left; left--)
            tt_buf_puts(&spec, parts[tt_random_below(&random, TT_COUNT(parts))]);
        tt_fault fault;
        tt_error err = {0};
        if (!tt_fault_parse(tt_buf_span(&spec), &fault, &err)) {
            assert_true(err.cause[0] && err.next_step[0]);
            continue;
        }
        taken++;
        assert_true(fault.every_requests > 0 && fault.at_token != 0 && fault.each_tokens != 0);
        assert_in_range(fault.wait_us, 0, TT_SIM_MAX_WAIT_US);
        if (fault.kind == TT_FAULT_TOKENS_PER_CHUNK) assert_in_range(fault.tokens, 1, TT_SIM_MAX_TOKENS);
    }
    assert_true(taken > 500);
    tt_buf_free(&spec);
}

RUN_TESTS(T(a_bare_name_gets_its_defaults), T(a_status_is_a_fault_or_a_key),
          T(a_repeating_stall_starts_after_one_period_unless_told), T(every_picks_the_nth_request),
          T(a_mistake_gets_the_right_form), T(limits_hold_from_both_sides), T(keys_read_back_in_any_order),
          T(any_spec_is_explained_or_within_bounds))
