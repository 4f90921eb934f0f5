/* A row for each request. Where there is no room for all, those that went worst come first. */
#include "page/parts.h"

#include <stdlib.h>

#include "analysis/causes/search.h"
#include "render/sign.h"

/* Of the rows, at most one in so many goes to each kind of bad request. */
enum { BAD_ROWS_ONE_IN = 5 };

typedef struct {
    const tt_request *request;
    const tt_wait *wait; /* of a measured one */
    bool is_shown, has_ticks;
} row;

typedef struct {
    const tt_run *run;
    row *rows; /* one for each request of the run */
    size_t rows_left, ticks_left;
    const tt_stall *worst[TT_CAUSE_COUNT]; /* of each cause: the one that its evidence names */
    size_t worst_count;
} choice;

static int64_t start_us(const tt_request *request) {
    bool connects_first = request->late_us < 0 && request->tcp_us >= 0;
    return TT_MAX(request->due_us - (connects_first ? llround(1e3 * tt_connect_ms(request)) : 0), 0);
}

tt_window tt_page_span(const tt_summary *summary) {
    tt_window span = {0, 0};
    for (size_t i = 0; i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        span.from_us = i ? TT_MIN(span.from_us, start_us(request)) : start_us(request);
        span.to_us = TT_MAX(span.to_us, TT_MAX(request->due_us, request->end_us));
        if (request->chunk_count) span.to_us = TT_MAX(span.to_us, tt_last_us(request));
    }
    return span;
}

static row *row_of(const choice *chosen, const tt_request *request) {
    return &chosen->rows[request - chosen->run->requests];
}

static void show(choice *chosen, const tt_request *request) {
    row *its = row_of(chosen, request);
    if (its->is_shown || !chosen->rows_left) return;
    chosen->rows_left--;
    its->is_shown = true;
    its->has_ticks = !request->lacks_gaps && request->chunk_count <= chosen->ticks_left;
    if (its->has_ticks) chosen->ticks_left -= request->chunk_count;
}

static void show_evenly(choice *chosen, const tt_requests *requests, size_t most) {
    size_t count = TT_MIN(most, requests->count);
    for (size_t i = 0; i < count; i++) show(chosen, requests->items[i * requests->count / count]);
}

static int slowest_start_first(const void *left, const void *right) {
    double a = tt_ttft_ms(*(const tt_request *const *)left),
           b = tt_ttft_ms(*(const tt_request *const *)right);
    return (a < b) - (a > b);
}

static void find_worst(choice *chosen, const tt_case *run_case) {
    const tt_gaps *gaps = &run_case->summary->gaps;
    bool is_found[TT_CAUSE_COUNT] = {0};
    for (size_t i = 0; i < gaps->stall_count; i++) {
        tt_confidence confidence;
        tt_sign sign;
        size_t cause = tt_place_of_cause(tt_blame_stall(run_case, &gaps->stalls[i], &confidence, &sign));
        if (!is_found[cause]) chosen->worst[chosen->worst_count++] = &gaps->stalls[i];
        is_found[cause] = true;
    }
}

static void choose(choice *chosen, const tt_summary *summary) {
    for (size_t i = 0; i < chosen->worst_count; i++) show(chosen, chosen->worst[i]->request);
    size_t share = chosen->rows_left / BAD_ROWS_ONE_IN, keep = chosen->rows_left - share;
    for (size_t i = 0; i < summary->gaps.stall_count && chosen->rows_left > keep; i++)
        show(chosen, summary->gaps.stalls[i].request);
    tt_requests slowest = {0}, failed = {0}, rest = {0};
    for (size_t i = 0; i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        if (tt_request_is_measured(request)) tt_requests_add(&slowest, request);
        if (request->outcome == TT_OUTCOME_FAILED || tt_was_given_up(summary, request))
            tt_requests_add(&failed, request);
    }
    if (slowest.count)
        qsort((void *)slowest.items, slowest.count, sizeof *slowest.items, slowest_start_first);
    for (size_t i = 0; i < TT_MIN(slowest.count, share / 4); i++) show(chosen, slowest.items[i]);
    show_evenly(chosen, &failed, share);
    for (size_t i = 0; i < summary->all.count; i++)
        if (!row_of(chosen, summary->all.items[i])->is_shown) tt_requests_add(&rest, summary->all.items[i]);
    show_evenly(chosen, &rest, chosen->rows_left);
    tt_requests_free(&slowest);
    tt_requests_free(&failed);
    tt_requests_free(&rest);
}

static void put_if_any(tt_buf *out, const char *key, double value) {
    if (value > 0) tt_page_put_rounded(out, key, value);
}

static void put_row(const row *shown, const tt_summary *summary, tt_buf *out) {
    static const char *const outcomes[] = {"failed", "ok", "cancelled", "unsent"};
    const tt_request *request = shown->request;
    bool is_awaited = summary->protocol->load.awaited;
    tt_json_open(out, NULL, '{');
    tt_json_put_count(out, "id", request->id);
    tt_json_put_text(out, "outcome", outcomes[request->outcome]);
    if (tt_was_given_up(summary, request)) tt_json_put_bool(out, "given_up", true);
    if (request->warmup) tt_json_put_bool(out, "warmup", true);
    if (request->outcome == TT_OUTCOME_FAILED) tt_json_put_text(out, "error", request->message);
    tt_page_put_rounded(out, "due_ms", tt_ms(TT_MAX(request->due_us, 0)));
    /* The rest count from due. Only an open loop's clock runs while it connects. */
    double connect_ms = tt_connect_ms(request);
    if (connect_ms > 0) {
        tt_page_put_rounded(out, "connect_ms", connect_ms);
        tt_page_put_rounded(out, "connect_at_ms",
                            request->late_us < 0 ? -connect_ms
                                                 : tt_ms(TT_MAX(request->held_us, 0) + request->late_us));
    }
    if (!is_awaited)
        put_if_any(out, "queue_ms", shown->wait ? shown->wait->queue_ms : tt_known_ms(request->held_us));
    if (request->chunk_count) {
        if (!is_awaited) tt_page_put_rounded(out, "ttft_ms", tt_ttft_ms(request));
        put_if_any(out, "reasoning_ms", tt_streamed_reasoning_ms(request));
        tt_page_put_rounded(out, "ttlt_ms", tt_ttlt_ms(request));
        tt_json_put_count(out, "tokens", is_awaited ? request->output_tokens : tt_output_tokens(request));
    }
    if (request->outcome != TT_OUTCOME_OK && request->end_us >= 0)
        put_if_any(out, "end_ms", tt_ms(request->end_us - request->due_us));
    if (shown->has_ticks && !is_awaited && request->chunk_count) {
        tt_json_open(out, "steps_us", '[');
        for (size_t i = 1; i < request->chunk_count; i++)
            tt_json_put_count(out, NULL, request->chunks[i].at_us - request->chunks[i - 1].at_us);
        tt_json_close(out, ']');
    }
    tt_json_close(out, '}');
}

static size_t put_stalls(const tt_case *run_case, const choice *chosen, size_t room, tt_buf *out) {
    const tt_gaps *gaps = &run_case->summary->gaps;
    size_t count = 0, worst = 0;
    tt_buf words = {0};
    tt_json_open(out, "stalls", '[');
    for (size_t i = 0; i < gaps->stall_count; i++) {
        const tt_stall *stall = &gaps->stalls[i];
        bool is_worst = worst < chosen->worst_count && chosen->worst[worst] == stall;
        worst += is_worst;
        if (!row_of(chosen, stall->request)->is_shown || (count >= room && !is_worst)) continue;
        tt_confidence confidence;
        tt_sign sign;
        const tt_cause *cause = tt_blame_stall(run_case, stall, &confidence, &sign);
        tt_buf_truncate(&words, 0);
        tt_word_sign(&sign, &words);
        tt_json_open(out, NULL, '{');
        tt_json_put_count(out, "request", stall->request->id);
        tt_json_put_count(out, "token", stall->token);
        tt_page_put_rounded(out, "at_ms", tt_ms(tt_stall_window(stall).from_us));
        tt_page_put_rounded(out, "ms", stall->ms);
        tt_json_put_text(out, "cause", cause->id);
        if (count++ < room / 10 || is_worst) tt_json_put_text(out, "evidence", tt_buf_text(&words));
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    tt_buf_free(&words);
    return count;
}

void tt_page_put_timeline(const tt_case *run_case, const tt_room *room, tt_buf *out) {
    const tt_summary *summary = run_case->summary;
    choice chosen = {summary->run, tt_alloc(summary->run->request_count, sizeof(row)), room->rows,
                     room->ticks};
    for (size_t i = 0; i < summary->all.count; i++)
        row_of(&chosen, summary->all.items[i])->request = summary->all.items[i];
    for (size_t i = 0; i < run_case->measured->count; i++)
        row_of(&chosen, run_case->measured->items[i])->wait = &run_case->waits[i];
    find_worst(&chosen, run_case);
    choose(&chosen, summary);

    tt_window span = tt_page_span(summary);
    tt_json_open(out, "timeline", '{');
    tt_json_put_bool(out, "has_start_times", run_case->has_start_times);
    tt_page_put_rounded(out, "from_ms", tt_ms(span.from_us));
    tt_page_put_rounded(out, "to_ms", tt_ms(span.to_us));
    tt_json_put_count(out, "request_count", (int64_t)summary->all.count);
    tt_json_open(out, "rows", '[');
    for (size_t i = 0; i < summary->all.count; i++) {
        const row *each = row_of(&chosen, summary->all.items[i]);
        if (each->is_shown) put_row(each, summary, out);
    }
    tt_json_close(out, ']');
    size_t shown = put_stalls(run_case, &chosen, room->stalls, out);
    tt_json_put_count(out, "stalls_left_out", (int64_t)(summary->gaps.stall_count - shown));
    tt_json_close(out, '}');
    free(chosen.rows);
}
