/* Replicas: telling them apart, joining their counters, and naming the one that fares worse. */
#include "scenes.h"

#include <stdlib.h>

#include "analysis/fleet.h"
#include "record/replicas.h"

enum { ANSWERS = 48, STEPS = 1200, ANSWER_STEPS = 40 };

static tt_source *add_part(tt_source_role role, const char *name, const char *addresses,
                           const char *machines) {
    tt_source part = tt_source_blank(role, 0, tt_span_of(name));
    tt_span_copy(part.addresses, sizeof part.addresses, tt_span_of(addresses));
    tt_span_copy(part.machines, sizeof part.machines, tt_span_of(machines));
    return tt_run_add_source(&run, &part);
}

static void put(tt_source *source, tt_counter counter, double when_ms, double value) {
    tt_sample sample = tt_sample_blank(us(when_ms));
    sample.values[counter] = value;
    tt_series_add_sample(source->series, &sample);
}

static void rise(tt_source *source, tt_counter counter, double per_ms) {
    for (int i = 0; i <= 100; i++) put(source, counter, i * end_ms() / 100, i * end_ms() / 100 * per_ms);
}

/* A batching server whose steps wander a little. A request joins every `every_ms`, at the next step. */
static void serve(double step_ms, double every_ms, size_t count, int64_t source) {
    static double step_at_ms[8 * STEPS];
    for (size_t i = 1; i < TT_COUNT(step_at_ms); i++)
        step_at_ms[i] = step_at_ms[i - 1] + step_ms * (0.9 + 0.2 * tt_random_unit(&jitter));
    for (size_t r = 0, first = 1; r < count; r++) {
        double due_ms = (double)r * every_ms;
        while (step_at_ms[first] < due_ms + 2 * step) first++;
        tt_request *request = answer_at(due_ms, step_at_ms[first] - due_ms, ANSWER_STEPS, step_ms);
        for (size_t i = 0; i < ANSWER_STEPS; i++)
            request->end_us = request->chunks[i].at_us =
                us(step_at_ms[first + i] + 0.02 * step * tt_random_unit(&jitter));
        request->source = source;
    }
}

static int by_end(const void *left, const void *right) {
    int64_t a = ((const tt_request *)left)->end_us, b = ((const tt_request *)right)->end_us;
    return (a > b) - (a < b);
}

static void two_replicas(double slowdown, size_t second_count, bool are_named) {
    serve(step, 15 * step, ANSWERS, are_named ? tt_replica_named(&run, 0, "10.0.0.1:80") : TT_UNKNOWN);
    serve(slowdown * step, 15 * step * (double)ANSWERS / (double)second_count, second_count,
          are_named ? tt_replica_named(&run, 0, "http://10.0.0.2:80/") : TT_UNKNOWN);
    qsort(run.requests, run.request_count, sizeof *run.requests, by_end);
}

static tt_replica worst_replica(size_t replicas) {
    tt_fleet fleet = tt_fleet_of(found->summaries);
    assert_int_equal(fleet.count, replicas);
    tt_replica worst = replicas ? *fleet.items : (tt_replica){0};
    tt_fleet_free(&fleet);
    return worst;
}

TEST(even_replicas_are_told_apart_and_are_no_fault) {
    two_replicas(1.1, ANSWERS, false);
    assert_healthy();
    tt_replica first = worst_replica(2);
    assert_int_equal(first.ok, ANSWERS);
    assert_int_equal(first.state, TT_REPLICA_EVEN);
}

TEST(one_batch_is_one_replica) {
    serve(step, 5 * step, ANSWERS, TT_UNKNOWN);
    assert_healthy();
    worst_replica(0);
}

TEST(streams_that_share_no_steps_are_not_a_replica_each) {
    for (int i = 0; i < ANSWERS; i++)
        answer_at(i * 11.3 * step, 10 * step, TOKENS, step * (1 + 0.3 * tt_random_unit(&jitter)));
    diagnose();
    worst_replica(0);
}

TEST(streams_on_a_timer_that_began_in_step_are_no_replicas) {
    for (int i = 0; i < ANSWERS; i++) {
        tt_request *request = answer_at(i * 5 * step / 3, 10 * step, ANSWER_STEPS, step);
        for (size_t at = 0; at < ANSWER_STEPS; at++)
            request->end_us = request->chunks[at].at_us = request->due_us + us((double)(10 + at) * step);
    }
    diagnose();
    worst_replica(0);
}

TEST(a_slow_replica_is_found_by_its_steps_and_matched_to_its_page) {
    two_replicas(3, ANSWERS, false);
    tt_source *pages[] = {add_part(TT_SOURCE_REPLICA, "quick", "a:1", ""),
                          add_part(TT_SOURCE_REPLICA, "tardy", "b:1", "")};
    for (int at = 0; at <= 50; at++) {
        double running[2] = {0}, when_ms = at * end_ms() / 50;
        for (const tt_request *request = run.requests; request < run.requests + run.request_count; request++)
            running[tt_tpot_ms(request) > 2 * step] +=
                request->due_us <= us(when_ms) && us(when_ms) <= request->end_us;
        for (size_t i = 0; i < 2; i++) put(pages[i], TT_RUNNING, when_ms, running[i]);
    }
    assert_first("uneven-replicas");
    assert_string_equal(found->findings->source->name, "tardy");
    assert_int_equal(worst_replica(2).state, TT_REPLICA_SLOW);
    assert_int_equal(worst_replica(2).ok, ANSWERS);
    assert_int_equal(run.requests->source, TT_UNKNOWN);
}

TEST(a_replica_that_is_slower_with_more_work_is_overloaded) {
    two_replicas(2, 3 * (size_t)ANSWERS, true);
    assert_first("uneven-replicas");
    assert_int_equal(worst_replica(2).state, TT_REPLICA_OVERLOADED);
    assert_true(isnan(found->findings->remedy.ttlt));
}

TEST(a_replica_that_is_only_slower_in_its_larger_batches_is_overloaded) {
    int64_t even = tt_replica_named(&run, 0, "even"), heaped = tt_replica_named(&run, 0, "heaped");
    for (int i = 0; i < 6; i++) {
        double due_ms = end_ms() + 1;
        for (int stream = 0; stream < 4; stream++) {
            answer_at(due_ms + stream * 45 * step, step, ANSWER_STEPS, step)->source = even;
            answer_at(stream < 3 ? due_ms : due_ms + 130 * step, step, ANSWER_STEPS,
                      stream < 3 ? 3 * step : step)
                ->source = heaped;
        }
    }
    diagnose();
    assert_string_equal(worst_replica(2).name, "heaped");
    assert_int_equal(worst_replica(2).state, TT_REPLICA_OVERLOADED);
}

TEST(a_slow_replicas_own_host_gives_its_cause) {
    two_replicas(2, ANSWERS, true);
    for (int i = 0; i < 2; i++) {
        tt_source *host = add_part(TT_SOURCE_HOST, "box", "*:80", i ? "box2 10.0.0.2" : "box1 10.0.0.1");
        rise(host, TT_SERVER_CPU_US, i ? 500 : 1000);
        rise(host, TT_SERVER_WAIT_US, i ? 500 : 0);
        rise(host, TT_BUSY_US, 1000);
    }
    assert_causes("uneven-replicas cpu-contention");
    assert_non_null(strstr(evidence(), "the cause there is cpu-contention"));
    assert_string_equal(found->findings[1].source->addresses, "10.0.0.2:80");
}

TEST(a_gain_on_one_replica_is_a_part_of_the_whole) {
    int64_t ids[] = {tt_replica_named(&run, 0, "a"), tt_replica_named(&run, 0, "b")};
    for (int i = 0; i < 16; i++) {
        tt_request *request = healthy();
        request->source = ids[i % 2];
        if (i % 2) delay(request, 0, 1000 + 60 * step)->server_load_us = us(1000 + 60 * step);
    }
    diagnose();
    double all_ms = found->summaries->ttlt_ms.mean, loading_ms = (1000 + 60 * step) / 2;
    assert_string_equal(found->findings[1].source->name, "b");
    assert_about(-found->findings[1].remedy.ttlt, loading_ms / all_ms);
}

TEST(a_replica_that_fails_is_named) {
    int64_t ids[] = {tt_replica_named(&run, 0, "a"), tt_replica_named(&run, 0, "b")};
    for (int i = 0; i < 6; i++) healthy()->source = ids[0], failure(TT_FAIL_UNREACHABLE)->source = ids[1];
    assert_causes("uneven-replicas");
    assert_contains(evidence(), "b failed 6 of its 6 requests");
}

TEST(pages_alone_name_the_slow_replica) {
    answers(1);
    for (int i = 0; i < 3; i++) {
        char name[8];
        snprintf(name, sizeof name, "pod-%d", i);
        tt_source *page = add_part(TT_SOURCE_REPLICA, name, name, "");
        put(page, TT_RUNNING, 0, 1);
        rise(page, TT_GAP_COUNT, 200 / end_ms());
        rise(page, TT_GAP_SUM_S, 200 / end_ms() * step / 1e3 * (i == 1 ? 2 : 1));
    }
    assert_first("uneven-replicas");
    assert_string_equal(found->findings->source->name, "pod-1");
    assert_confidence(TT_MEDIUM);
}

TEST(a_page_that_a_balancer_passes_around_is_no_evidence) {
    answers(1);
    gauge(TT_RUNNING, 9);
    for (int i = 0; i < 10; i++) put(run.sources[0], TT_PROMPT_TOKENS, i * 100, i % 2 ? 5000 + i : i);
    assert_healthy();
    assert_non_null(found->unseen[TT_UNSEEN_REPLICA]);
}

TEST(nothing_is_known_of_a_hole) {
    healthy();
    tt_source *host = add_part(TT_SOURCE_HOST, "box", "", "box");
    put(host, TT_BUSY_US, 0, 0), put(host, TT_BUSY_US, 1000, 1e6), put(host, TT_BUSY_US, 9000, 9e6);
    put(host, TT_LOST, 1100, 1), put(host, TT_LOST, 9000, 0);
    diagnose();
    const tt_summary *summary = found->summaries;
    assert_near(tt_rate_per_us(&summary->counters, TT_BUSY_US, (tt_window){0, us(9000)}), 1, 1e-9);
    assert_true(isnan(tt_rate_per_us(&summary->counters, TT_BUSY_US, (tt_window){us(2000), us(3000)})));
    assert_string_equal(summary->warnings[summary->warning_count - 1].id, "lost-readings");
}

/* As node_exporter shows a machine of two cores, during the run and after it. */
static void machine(double waiting_share, double busy, double busy_after) {
    answers(2);
    tt_source *node = add_part(TT_SOURCE_HOST, "node", "", "box");
    put(node, TT_MACHINE_CORES, 0, 2);
    rise(node, TT_CPU_PRESSURE_US, 1e3 * waiting_share);
    rise(node, TT_BUSY_US, 1e3 * busy);
    for (int i = 1; i <= 2; i++)
        put(node, TT_BUSY_US, end_ms() + 500 * i, 1e3 * (busy * end_ms() + busy_after * 500 * i));
}

TEST(a_machine_that_stays_busy_without_us_has_a_neighbour) {
    machine(0.9, 2, 1);
    assert_causes("cpu-contention");
    assert_confidence(TT_MEDIUM);
}

TEST(a_machine_that_rests_without_us_was_filled_by_the_server) {
    machine(0.9, 2, 0.02);
    assert_causes("too-many-threads");
}

TEST(tasks_that_wait_beside_idle_cores_have_a_quota) {
    machine(0.7, 0.5, 0.02);
    assert_causes("cpu-quota");
}

TEST(a_busy_machine_where_nothing_waits_is_healthy) {
    machine(0.05, 1.9, 0.9);
    assert_healthy();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH(even_replicas_are_told_apart_and_are_no_fault),
        BOTH(one_batch_is_one_replica),
        BOTH(streams_that_share_no_steps_are_not_a_replica_each),
        BOTH(streams_on_a_timer_that_began_in_step_are_no_replicas),
        BOTH(a_slow_replica_is_found_by_its_steps_and_matched_to_its_page),
        BOTH(a_replica_that_is_slower_with_more_work_is_overloaded),
        BOTH(a_slow_replicas_own_host_gives_its_cause),
        BOTH(a_replica_that_is_only_slower_in_its_larger_batches_is_overloaded),
        BOTH(a_gain_on_one_replica_is_a_part_of_the_whole),
        BOTH(a_replica_that_fails_is_named),
        BOTH(pages_alone_name_the_slow_replica),
        BOTH(a_page_that_a_balancer_passes_around_is_no_evidence),
        BOTH(nothing_is_known_of_a_hole),
        BOTH(a_machine_that_stays_busy_without_us_has_a_neighbour),
        BOTH(a_machine_that_rests_without_us_was_filled_by_the_server),
        BOTH(tasks_that_wait_beside_idle_cores_have_a_quota),
        BOTH(a_busy_machine_where_nothing_waits_is_healthy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
