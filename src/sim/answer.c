#include "sim/answer.h"

#include <stdio.h>
#include <stdlib.h>

#include "net/url.h"
#include "sim/media.h"
#include "sim/metrics.h"
#include "sim/words.h"

/* A buffer lets go early at this size, as a real one does when it is full. */
enum { MAX_WRITE_BYTES = 32 * 1024 };

static const char PLANTED_ERROR[] = "the sim failed on purpose, as --fault error asked";

static tt_buf *empty_scratch(tt_sim_stage *stage) {
    tt_buf_truncate(&stage->scratch, 0);
    return &stage->scratch;
}

static tt_span path_of(tt_span target) {
    return tt_span_cut(&target, '?');
}

static void reply_error(tt_sim_stage *stage, const tt_sim_dialect *dialect, int status, const char *headers,
                        const char *message, tt_sim_reply *reply) {
    dialect->write_error(empty_scratch(stage), status, message);
    tt_sim_reply_json(reply, status, headers, tt_buf_span(&stage->scratch));
}

void tt_sim_answer_reject(tt_sim_stage *stage, tt_span target, int status, const char *message,
                          tt_sim_reply *reply) {
    reply->framing.closes = true;
    reply_error(stage, tt_sim_route_of(path_of(target)).dialect, status, "", message, reply);
}

static void refuse(const tt_sim_answer *answer, tt_sim_stage *stage, tt_sim_reply *reply) {
    const tt_fault *fault = answer->call.plan.refusal;
    int status = (int)fault->status;
    char header[48] = "", message[96];
    if (status == 429 || status == 503)
        snprintf(header, sizeof header, "Retry-After: %d\r\n",
                 (int)((fault->wait_us + TT_US_PER_S - 1) / TT_US_PER_S));
    snprintf(message, sizeof message, "%s: the sim refused on purpose, as --fault asked",
             tt_http_status_text(status));
    reply_error(stage, answer->dialect, status, header, message, reply);
}

/* Returns what is wrong with the request, or NULL. */
static const char *read_call(tt_sim_answer *answer, tt_sim_stage *stage, tt_sim_request request,
                             tt_sim_route route) {
    tt_sim_call *call = &answer->call;
    call->received_wall_us = request.received_wall_us;
    call->prompt_tokens = call->wish.cap_tokens = call->wish.min_tokens = TT_UNKNOWN;
    if (tt_json_parse(request.body, &call->body) == TT_JSON_TOO_DEEP)
        return "the body nests deeper than 128 levels";
    if (!tt_json_is_object(call->body)) return "the body must be a JSON object";
    tt_buf *model = empty_scratch(stage);
    tt_json_text(tt_json_get(call->body, "model"), model);
    tt_span_copy(call->model, sizeof call->model, model->len ? tt_buf_span(model) : tt_span_of(stage->model));
    if (route.model.len) tt_url_decode(route.model, call->model, sizeof call->model);
    call->query = tt_span_skip(request.head->target, path_of(request.head->target).len);
    call->wish.streamed = route.streams;
    if (stage->batch && !tt_span_is(tt_json_get(call->body, "cache_prompt").raw, "false"))
        call->prompt.max_blocks = stage->batch->cache.capacity;
    call->api = answer->dialect->api;
    if (!call->api->pooling) tt_sim_read_media(&call->prompt, request.body);
    const char *problem = answer->dialect->read_request(call);
    if (!problem || call->prompt.tokens) call->prompt_tokens = call->prompt.tokens;
    return problem;
}

static void start_truth(tt_sim_answer *answer, int64_t number, const tt_http_head *head) {
    tt_truth_entry *truth = answer->truth = tt_alloc(1, sizeof *truth);
    truth->request = number;
    truth->api = answer->dialect->api->name;
    truth->received_us = answer->received_us;
    truth->prompt_tokens = answer->call.prompt_tokens;
    tt_span_copy(truth->id, sizeof truth->id, tt_http_header(head->headers, "X-Request-Id"));
}

static void open_stream(tt_sim_answer *answer, tt_sim_reply *reply) {
    if (!answer->stream_is_open) tt_sim_reply_open_stream(reply, answer->dialect->stream_type);
    answer->stream_is_open = true;
}

static void add_events(tt_sim_answer *answer, const tt_buf *events, tt_sim_reply *reply) {
    open_stream(answer, reply);
    tt_sim_reply_events(reply, tt_buf_span(events));
}

static void add_role(tt_sim_answer *answer, tt_sim_stage *stage, tt_sim_reply *reply) {
    answer->dialect->write_role(empty_scratch(stage), &answer->call);
    add_events(answer, &stage->scratch, reply);
    answer->wrote_role = true;
}

static void join_batch(tt_sim_answer *answer, tt_sim_stage *stage, void *owner) {
    tt_sim_call *call = &answer->call;
    const tt_sim_plan *plan = &call->plan;
    /* The next turn's prompt holds this answer, but not its reasoning. */
    if (call->prompt.max_blocks && !plan->reasoning_tokens) {
        tt_sim_add_tokens(empty_scratch(stage), plan, 1, plan->tokens_before_end);
        tt_sim_read_text(&call->prompt, tt_buf_span(&stage->scratch));
    }
    answer->sequence = tt_alloc(1, sizeof *answer->sequence);
    *answer->sequence =
        (tt_sequence){call->prompt_tokens, tt_sim_last_token(plan), call->prompt.blocks, owner};
    call->prompt.blocks = (tt_blocks){0};
    tt_batch_join(stage->batch, answer->sequence, answer->received_us);
}

static void begin_generating(tt_sim_answer *answer, tt_sim_stage *stage, tt_sim_request request,
                             tt_sim_route route, tt_sim_reply *reply) {
    const tt_sim_dialect *dialect = answer->dialect;
    tt_sim_call *call = &answer->call;
    const char *problem = read_call(answer, stage, request, route);
    stage->request_count++;
    if (stage->keeps_truth) start_truth(answer, stage->request_count, request.head);
    answer->outcome = "refused";
    if (problem) {
        reply_error(stage, dialect, 400, "", problem, reply);
        return;
    }
    call->plan = tt_sim_plan_answer(stage->script, stage->request_count, call->wish);
    if (call->plan.refusal) {
        refuse(answer, stage, reply);
        return;
    }
    answer->has_more = true;
    answer->step = tt_sim_step_after(&call->plan, (tt_sim_step){0});
    call->first_token_us = TT_UNKNOWN;
    if (stage->batch) join_batch(answer, stage, request.owner);
    if (dialect->write_event_start) dialect->write_event_start(&call->event_start, call);
    if (!call->plan.streamed) return;
    if (!dialect->head_waits_for_output) open_stream(answer, reply);
    if (call->plan.early_role) add_role(answer, stage, reply);
}

void tt_sim_answer_begin(tt_sim_answer *answer, tt_sim_stage *stage, tt_sim_request request,
                         tt_sim_reply *reply) {
    tt_span method = request.head->method, path = path_of(request.head->target);
    tt_sim_route route = tt_sim_route_of(path);
    const tt_sim_dialect *dialect = answer->dialect = route.dialect;
    const tt_sim_page *page = tt_sim_page_of(dialect, path);
    bool generates = route.generates, reads = tt_span_is(method, "GET") || tt_span_is(method, "HEAD");
    answer->received_us = request.received_us;
    if (tt_span_is(method, "OPTIONS")) {
        tt_sim_reply_preflight(reply, request.head);
    } else if (generates && tt_span_is(method, "POST")) {
        begin_generating(answer, stage, request, route, reply);
    } else if (stage->batch && reads && tt_span_is(path, "/metrics")) {
        tt_sim_write_metrics(stage->batch, empty_scratch(stage));
        tt_sim_reply_text(reply, tt_buf_span(&stage->scratch));
    } else if (page && reads) {
        page->write(empty_scratch(stage), stage->model);
        tt_sim_reply_json(reply, 200, "", tt_buf_span(&stage->scratch));
    } else if (page || generates) {
        reply_error(stage, dialect, 405, page ? "Allow: GET, HEAD\r\n" : "Allow: POST\r\n",
                    page ? "this route takes GET" : "this route takes POST", reply);
    } else {
        reply_error(stage, dialect, 404, "", "the sim has no such route; tokentail sim --help lists them",
                    reply);
    }
}

static void note_chunk(tt_truth_entry *truth, int64_t tokens, const tt_sim_reply *reply) {
    if (!truth || !tokens) return;
    truth->chunks =
        tt_grow(truth->chunks, &truth->chunk_capacity, truth->chunk_count + 1, sizeof *truth->chunks);
    truth->chunks[truth->chunk_count++] = (tt_truth_chunk){.tokens = tokens, .end_offset = reply->bytes.len};
}

static void write_ending(tt_sim_answer *answer, tt_sim_stage *stage, tt_sim_reply *reply) {
    const tt_sim_dialect *dialect = answer->dialect;
    tt_sim_call *call = &answer->call;
    tt_sim_step_kind kind = answer->step.kind;
    tt_buf *text = empty_scratch(stage);
    answer->has_more = false;
    answer->outcome = kind == TT_STEP_FINISH ? "ok" : kind == TT_STEP_ERROR ? "error" : "cut";
    if (kind == TT_STEP_CUT) {
        reply->framing.closes = true;
    } else if (call->plan.streamed) {
        if (kind == TT_STEP_FINISH) dialect->write_finish(text, call);
        if (kind == TT_STEP_ERROR) dialect->write_stream_error(text, call, PLANTED_ERROR);
        add_events(answer, text, reply);
        tt_sim_reply_close_stream(reply);
    } else if (kind == TT_STEP_FINISH) {
        dialect->write_whole(text, call);
        char header[48] = "";
        if (dialect->counts_in_head)
            snprintf(header, sizeof header, "X-Compute-Tokens: %lld\r\n", (long long)call->prompt_tokens);
        tt_sim_reply_json(reply, 200, header, tt_buf_span(text));
        note_chunk(answer->truth, call->plan.tokens, reply);
    } else {
        reply_error(stage, dialect, 500, "", PLANTED_ERROR, reply);
    }
}

int64_t tt_sim_answer_due_us(const tt_sim_answer *answer) {
    const tt_sequence *sequence = answer->sequence;
    if (!sequence) return answer->received_us + answer->step.due_us;
    size_t token = (size_t)(answer->step.kind == TT_STEP_OUTPUT ? answer->step.last_token : sequence->tokens);
    return token <= sequence->made ? sequence->made_us[token - 1] + answer->step.due_us : TT_NEVER;
}

/* The first token may have been held; it counts as made on time, plus however late this write is. */
static void note_first_token(tt_sim_answer *answer, int64_t late_us) {
    tt_sim_call *call = &answer->call;
    call->first_token_us = tt_sim_token_due_us(&call->plan, 1) + late_us;
    if (!answer->sequence) return;
    const tt_batch_account *account = &answer->sequence->account;
    call->load_us = account->load_us;
    call->waited_us = account->load_us + account->queue_us;
    call->cached_tokens = account->cached_tokens;
    call->first_token_us += call->waited_us + account->prefill_us;
}

void tt_sim_answer_advance(tt_sim_answer *answer, tt_sim_stage *stage, int64_t now_us, tt_sim_reply *reply) {
    tt_sim_call *call = &answer->call;
    int64_t due_us = tt_sim_answer_due_us(answer);
    call->elapsed_us = now_us - answer->received_us;
    if (call->first_token_us == TT_UNKNOWN) note_first_token(answer, now_us - due_us);
    if (call->plan.streamed && answer->dialect->needs_role && !answer->wrote_role)
        add_role(answer, stage, reply);
    while (answer->step.kind == TT_STEP_OUTPUT) {
        tt_sim_step step = answer->step;
        answer->dialect->write_output(empty_scratch(stage), call, step);
        add_events(answer, &stage->scratch, reply);
        note_chunk(answer->truth, step.last_token - step.first_token + 1, reply);
        answer->step = tt_sim_step_after(&call->plan, step);
        /* The ending shares the last token's write: on its own, it would move that token's receive stamp. */
        bool shares_write = call->plan.buffer_us || answer->step.kind != TT_STEP_OUTPUT;
        if (!shares_write || tt_sim_answer_due_us(answer) != due_us || reply->bytes.len >= MAX_WRITE_BYTES)
            return;
    }
    write_ending(answer, stage, reply);
}

void tt_sim_answer_wrote(tt_sim_answer *answer, size_t sent_bytes, int64_t before_us, int64_t after_us) {
    tt_truth_entry *truth = answer->truth;
    for (; truth && truth->written_count < truth->chunk_count; truth->written_count++) {
        tt_truth_chunk *chunk = &truth->chunks[truth->written_count];
        if (chunk->end_offset > sent_bytes) return;
        chunk->written_us = before_us;
        chunk->returned_us = after_us;
    }
}

tt_truth_entry *tt_sim_answer_end(tt_sim_answer *answer, tt_sim_stage *stage, const char *outcome,
                                  int64_t now_us) {
    tt_truth_entry *truth = answer->truth;
    if (truth) truth->outcome = outcome;
    if (answer->sequence) {
        if (truth) truth->was_batched = true, truth->account = answer->sequence->account;
        tt_batch_leave(stage->batch, answer->sequence, now_us);
        free(answer->sequence);
    }
    free(answer->call.prompt.blocks.hashes);
    tt_buf_free(&answer->call.event_start);
    tt_buf_free(&answer->call.form.json);
    *answer = (tt_sim_answer){0};
    return truth;
}
