/* Builds a run and its counters in memory, for a model of any speed, and diagnoses it. */
#pragma once

#include "unit.h"

#include <stdio.h>

#include "analysis/diagnosis.h"
#include "base/random.h"
#include "render/lever.h"
#include "render/sign.h"

enum { ROOM = 256, TOKENS = 60, PROMPT_TOKENS = 40 };
#define REQUESTS 10
#define SAMPLE_MS 100

static tt_run run, earlier;
static tt_diagnosis *found;
static tt_random jitter;
/* A healthy gap. Scenes are laid out in these. */
static double step;

static inline int64_t us(double ms) {
    return llround(ms * 1e3);
}

static inline tt_protocol *add_protocol(const char *probe) {
    tt_protocol protocol = tt_protocol_blank();
    protocol.id = (int64_t)run.protocol_count;
    protocol.source = 0;
    protocol.load.streams = 1;
    protocol.server.local = true;
    snprintf(protocol.probe, sizeof protocol.probe, "%s", probe);
    strcpy(protocol.target.clock, "kernel");
    strcpy(protocol.load.prompts, "file");
    return tt_run_add_protocol(&run, &protocol);
}

static inline void begin_run(void) {
    run = tt_run_blank();
    /* So that a request never moves. */
    run.requests = tt_grow(NULL, &run.request_capacity, ROOM, sizeof(tt_request));
    tt_source server = tt_source_blank(TT_SOURCE_SERVER, TT_UNKNOWN, TT_SPAN("server"));
    tt_run_add_source(&run, &server);
    add_protocol("");
}

static inline int set_up(void **state) {
    step = *(const double *)*state;
    jitter = (tt_random){7};
    begin_run();
    return 0;
}

static inline void forget(void) {
    if (found) tt_diagnosis_free(found);
    found = NULL;
}

static inline int tear_down(void **state) {
    (void)state;
    forget();
    tt_run_free(&run);
    tt_run_free(&earlier);
    return 0;
}

/* What was built so far becomes the baseline. */
static inline void keep_as_baseline(void) {
    earlier = run;
    begin_run();
}

static double steps_ms[] = {4, 200};
#define BOTH(name)                                                                                           \
    {#name " (fast)", name, set_up, tear_down, &steps_ms[0]}, {                                              \
#name " (slow)", name, set_up, tear_down, &steps_ms[1]                                               \
    }

static inline double at_ms(const tt_request *request, size_t chunk) {
    return tt_ms(request->chunks[chunk].at_us);
}

static inline double end_ms(void) {
    double last_ms = 0;
    for (size_t i = 0; i < run.request_count; i++)
        if (run.requests[i].chunk_count) last_ms = fmax(last_ms, tt_ms(tt_last_us(&run.requests[i])));
    return last_ms;
}

/* A good request of the last protocol. The server reports nearly all of the wait as prefill. */
static inline tt_request *answer_at(double due_ms, double ttft_ms, size_t tokens, double gap_ms) {
    assert_true(run.request_count < ROOM);
    tt_request request = tt_request_blank();
    request.id = (int64_t)run.request_count;
    request.protocol = (int64_t)run.protocol_count - 1;
    request.outcome = TT_OUTCOME_OK;
    request.due_us = request.sent_us = us(due_ms);
    request.prompt_tokens = PROMPT_TOKENS;
    request.prompt_bytes = 4 * request.prompt_tokens;
    request.cached_tokens = request.prefix_bytes = request.repeated_bytes = 0;
    request.output_tokens = (int64_t)tokens;
    request.server_prefill_us = us(ttft_ms - 1);
    request.rtt_us = 50;
    double now_ms = due_ms + ttft_ms;
    for (size_t i = 0; i < tokens; i++) {
        request.end_us = us(now_ms);
        tt_request_add_chunk(&request, (tt_chunk){us(now_ms), 4, .kind = TT_CHUNK_TEXT});
        now_ms += gap_ms * (0.95 + 0.1 * tt_random_unit(&jitter));
    }
    return tt_run_add_request(&run, &request);
}

/* Sent once all the others have ended. */
static inline tt_request *answer(double ttft_ms, size_t tokens, double gap_ms) {
    return answer_at(end_ms() + 1, ttft_ms, tokens, gap_ms);
}

static inline tt_request *healthy(void) {
    return answer(10 * step, TOKENS, step);
}

static inline void answers(double slowdown) {
    for (int i = 0; i < REQUESTS; i++) answer(10 * step * slowdown, TOKENS, step * slowdown);
}

static inline tt_request *with_prompt(tt_request *request, int64_t tokens) {
    request->prompt_tokens = tokens;
    request->prompt_bytes = 4 * tokens;
    return request;
}

static inline tt_request *failure(tt_failure kind) {
    tt_request request = tt_request_blank();
    request.id = (int64_t)run.request_count;
    request.protocol = (int64_t)run.protocol_count - 1;
    request.due_us = request.sent_us = request.end_us = us(end_ms());
    tt_request_fail(&request, kind, "no");
    return tt_run_add_request(&run, &request);
}

/* This chunk and all after it come later. */
static inline tt_request *delay(tt_request *request, size_t chunk, double ms) {
    for (size_t i = chunk; i < request->chunk_count; i++) request->chunks[i].at_us += us(ms);
    request->end_us += us(ms);
    return request;
}

/* These chunks are made on time, and come with the last of them. */
static inline void hold(tt_request *request, size_t first, size_t last) {
    for (size_t i = first; i < last; i++) request->chunks[i].at_us = request->chunks[last].at_us;
}

/* Stops every stream for `ms`, from `from_ms`. */
static inline void freeze(double from_ms, double ms) {
    for (tt_request *request = run.requests; request < run.requests + run.request_count; request++) {
        size_t chunk = 0;
        while (chunk < request->chunk_count && at_ms(request, chunk) <= from_ms) chunk++;
        if (chunk < request->chunk_count) delay(request, chunk, ms);
    }
}

/* A gap that anyone would call a stall. */
static inline double long_ms(void) {
    return 500 + 20 * step;
}

/* The counters span the requests, so add them last. This one moves evenly from `first` to `last`. */
static inline void ramp(tt_counter counter, double first, double last) {
    int count = (int)(end_ms() / SAMPLE_MS) + 1;
    for (int i = 0; i <= count; i++) {
        tt_sample sample = tt_sample_blank(us(i * SAMPLE_MS));
        sample.values[counter] = first + (last - first) * i / count;
        tt_series_add_sample(run.sources[0]->series, &sample);
    }
}

static inline void gauge(tt_counter counter, double value) {
    ramp(counter, value, value);
}

static inline void rate(tt_counter counter, double per_second) {
    ramp(counter, 0, per_second * (floor(end_ms() / SAMPLE_MS) + 1) * SAMPLE_MS / 1e3);
}

/* A total of time, rising by so many cores. */
static inline void cores(tt_counter counter, double count) {
    rate(counter, 1e6 * count);
}

/* Adds to a counter from that moment on. */
static inline void jump(tt_counter counter, double from_ms, double amount) {
    for (size_t i = 0; i < run.sources[0]->series[counter].count; i++)
        if (run.sources[0]->series[counter].points[i].at_us >= us(from_ms))
            run.sources[0]->series[counter].points[i].value += amount;
}

/* A machine of two cores. */
static inline void cpu(double running, double waiting, double others) {
    gauge(TT_SERVER_CORES, 2);
    cores(TT_SERVER_CPU_US, running);
    cores(TT_SERVER_WAIT_US, waiting);
    cores(TT_BUSY_US, running + others);
}

static inline const char *evidence_of(size_t finding) {
    static char text[2048];
    tt_buf words = {0};
    tt_word_signs(&found->findings[finding].signs, &words);
    tt_span_copy(text, sizeof text, tt_buf_span(&words));
    tt_buf_free(&words);
    return text;
}

static inline const char *lever_of(size_t finding) {
    static char text[1024];
    tt_buf words = {0};
    tt_add_lever(found, &found->findings[finding], &words);
    tt_span_copy(text, sizeof text, tt_buf_span(&words));
    tt_buf_free(&words);
    return text;
}

/* Every diagnosis must split the whole time, and give each cause its evidence and lever. */
static inline void diagnose_against(const tt_budget *budget) {
    forget();
    found = tt_diagnose(&run, budget, earlier.protocol_count ? &earlier : NULL);
    double sum_ms = 0;
    for (tt_spent kind = 0; kind < TT_SPENT_KINDS; kind++) {
        assert_true(found->spent_ms[kind] > -1e-6);
        sum_ms += found->spent_ms[kind];
    }
    assert_near(sum_ms, found->total_ms, 1e-3);
    double booked_ms = 0;
    for (tt_owner owner = 0; owner < TT_OWNERS; owner++) {
        assert_true(found->ledger_ms[owner] > -1e-6);
        booked_ms += found->ledger_ms[owner];
    }
    if (!found->failed && !found->given_up)
        assert_near(booked_ms,
                    found->total_ms -
                        (found->spent_ms[TT_SPENT_CONNECTION] - found->ledger_ms[TT_BY_CONNECTION]),
                    1e-3);
    for (size_t i = 0; i < found->listed_count; i++)
        assert_true(*evidence_of(i) && *lever_of(i) && found->findings[i].cost_ms >= 0);
}

static inline void diagnose(void) {
    diagnose_against(NULL);
}

static inline void diagnose_with_limit(const char *figure, double most_ms) {
    char text[64];
    tt_budget budget;
    tt_error err = {0};
    snprintf(text, sizeof text, "%s<%.3fms", figure, most_ms);
    assert_true(tt_budget_parse(tt_span_of(text), &budget, &err));
    diagnose_against(&budget);
}

/* The ids in order, with spaces between. */
static inline const char *listed_as(tt_standing standing) {
    static char text[1024];
    size_t len = 0;
    *text = '\0';
    for (size_t i = 0; i < found->listed_count; i++)
        if (found->findings[i].standing == standing)
            len += (size_t)snprintf(text + len, sizeof text - len, "%s%s", len ? " " : "",
                                    found->findings[i].cause->id);
    return text;
}

static inline const char *causes(void) {
    return listed_as(TT_A_FAULT);
}

static inline const char *first_cause(void) {
    return found->finding_count ? found->findings[0].cause->id : "";
}

static inline const char *evidence(void) {
    return evidence_of(0);
}

#define assert_causes(ids) (diagnose(), assert_string_equal(causes(), ids))
#define assert_first(id) (diagnose(), assert_string_equal(first_cause(), id))
#define assert_healthy() assert_causes("")
#define assert_confidence(level) assert_int_equal(found->findings[0].confidence, level)
/* Within a tenth. */
#define assert_about(got, want) assert_near(got, want, 0.1 * (want))
