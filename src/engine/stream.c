#include "engine/stream.h"

#include <stdio.h>
#include <stdlib.h>

#include "wire/http.h"
#include "workload/prompt_digest.h"

enum {
    /* Room is made before the send, so that an answer of usual length allocates nothing as it streams. */
    MAX_RESERVED_CHUNKS = 256,
    /* After the last event only the body's end is missing. A good server sends that at once, though Nagle's
     * algorithm can hold it for 40 ms. A server that never does is soon not waited for at all. */
    BODY_END_US = 50000,
    MAX_BODIES_LEFT_OPEN = 2,
    /* After the finish reason, the counts may take a gateway a while. */
    COUNTS_US = 2000000,
    /* A gateway may cut tokens up, so an answer must be far over its cap in both chunks and bytes. */
    RUNAWAY_SPARE_CHUNKS = 100,
    RUNAWAY_BYTES_PER_TOKEN = 10,
    RUNAWAY_SPARE_REASONING = 65536,
};

static void restart_timeout(tt_stream *stream, int64_t now_us) {
    stream->absent_us = TT_MAX(stream->absent_us, tt_loop_absent_us(stream->loop, now_us));
}

static void on_sending(void *context, const tt_sending *sending) {
    tt_stream *stream = context;
    tt_request *request = &stream->request;
    tt_note_sending(request, sending);
    if (!stream->is_scheduled) request->due_us = sending->at_us;
    int64_t absent_before_us = stream->absent_us;
    restart_timeout(stream, sending->at_us);
    if (stream->is_scheduled) request->late_us += stream->absent_us - absent_before_us;
}

static void on_head(void *context, int status, const char *version, tt_span headers,
                    const tt_arrival *arrival) {
    tt_stream *stream = context;
    tt_span_copy(stream->request.http, sizeof stream->request.http, tt_span_of(version));
    if (stream->endpoint->replica_header)
        tt_note_replica(&stream->request, tt_http_header(headers, stream->endpoint->replica_header));
    tt_reply_head(&stream->reply, status, headers, arrival->at_us);
}

static bool walks_away(const tt_stream *stream) {
    return stream->cancel_after && (int64_t)stream->request.chunk_count >= stream->cancel_after &&
           !stream->reply.now.finished && !stream->request.error;
}

/* Some services keep reasoning outside the cap. */
static bool runs_away(tt_stream *stream) {
    tt_request *request = &stream->request;
    int64_t chunks = (int64_t)request->chunk_count, most = 2 * stream->cap + RUNAWAY_SPARE_CHUNKS;
    if (stream->cap <= 0 || chunks <= most || stream->reply.now.finished) return false;
    for (; stream->weighed_chunks < request->chunk_count; stream->weighed_chunks++) {
        const tt_chunk *chunk = &request->chunks[stream->weighed_chunks];
        if (chunk->kind != TT_CHUNK_REASONING)
            stream->answer_chunks++, stream->answer_bytes += chunk->size_bytes;
    }
    if (chunks <= most + RUNAWAY_SPARE_REASONING &&
        (stream->answer_chunks <= most || stream->answer_bytes <= RUNAWAY_BYTES_PER_TOKEN * stream->cap))
        return false;
    tt_request_fail(request, TT_FAIL_RUNAWAY,
                    "the server ignored %s=%lld, so tokentail hung up after %lld chunks",
                    stream->body->cap_path, (long long)stream->cap, (long long)chunks);
    return true;
}

static bool on_body(void *context, tt_span bytes, const tt_arrival *arrival) {
    tt_stream *stream = context;
    size_t chunks_before = stream->request.chunk_count;
    bool goes_on = tt_reply_feed(&stream->reply, bytes, arrival) && !walks_away(stream) &&
                   !runs_away(stream) &&
                   !(stream->reply.now.last_seen && stream->bodies_left_open == MAX_BODIES_LEFT_OPEN);
    if (stream->request.chunk_count > chunks_before) {
        /* An absence that the loop has booked since this output came must not count as a wait for the next.
         */
        stream->heard_us = TT_MAX(arrival->at_us, stream->loop->last_tick_us);
        restart_timeout(stream, stream->heard_us);
    }
    const void **places = tt_link_warm_places(stream->link);
    tt_reply_list_places(&stream->reply, places);
    places[TT_REPLY_PLACES] = &stream->link;
    places[TT_REPLY_PLACES + 1] = &stream->cancel_after;
    return goes_on;
}

static void hand_over(tt_stream *stream) {
    tt_note_connection(&stream->request, stream->link);
    stream->request.clock_stepped = stream->loop->clock_steps != stream->clock_steps_before;
    /* Counted from the last hand-over, since the tick may see a step only after the request that it hit. */
    stream->clock_steps_before = stream->loop->clock_steps;
    stream->busy = false;
    if (!stream->endpoint->keep_text) {
        free(stream->request.answer);
        stream->request.answer = NULL;
    }
    stream->done(stream->context, stream, &stream->request);
}

static void leave_answer_to_check(tt_stream *stream) {
    const tt_reply *reply = &stream->reply;
    tt_request *request = &stream->request;
    if (request->outcome != TT_OUTCOME_OK || !reply->now.gathers) return;
    tt_calls_write(&reply->calls, &stream->calls);
    request->unchecked = tt_answer_new(tt_buf_span(&reply->gathered), tt_buf_span(&stream->calls),
                                       tt_buf_span(&stream->terms));
    request->unchecked->is_forced = stream->body->forces_length;
}

static void end_request(tt_stream *stream, tt_failure broke, const char *message, const tt_arrival *arrival) {
    if (walks_away(stream)) {
        stream->request.outcome = TT_OUTCOME_CANCELLED;
        stream->request.end_us = arrival->at_us;
    } else {
        tt_reply_end(&stream->reply, arrival, broke, message);
        leave_answer_to_check(stream);
    }
    hand_over(stream);
}

static void on_end(void *context, tt_failure broke, const char *message, const tt_arrival *arrival) {
    tt_stream *stream = context;
    if (stream->bodies_left_open < MAX_BODIES_LEFT_OPEN) stream->bodies_left_open = 0;
    end_request(stream, broke, message, arrival);
}

void tt_stream_init(tt_stream *stream, tt_client *client, const tt_loop *loop, const tt_endpoint *endpoint,
                    tt_stream_done *done, void *context) {
    static const tt_link_events events = {on_sending, on_head, on_body, on_end};
    *stream = (tt_stream){.endpoint = endpoint, .loop = loop, .done = done, .context = context};
    stream->link = tt_link_new(client, &events, stream);
}

void tt_stream_free(tt_stream *stream) {
    tt_link_free(stream->link);
    tt_reply_free(&stream->reply);
    tt_buf_free(&stream->headers);
    tt_buf_free(&stream->terms);
    tt_buf_free(&stream->calls);
    tt_buf_free(&stream->payload);
}

static void word_headers(tt_stream *stream) {
    const tt_endpoint *endpoint = stream->endpoint;
    const tt_request *request = &stream->request;
    tt_buf_truncate(&stream->headers, 0);
    tt_buf_add(&stream->headers, endpoint->headers);
    if (!tt_http_header(endpoint->headers, "x-request-id").len)
        tt_buf_printf(&stream->headers, "X-Request-Id: %s-%lld\r\n", endpoint->id_prefix,
                      (long long)request->id);
    if (endpoint->session_header && request->index >= 0)
        tt_buf_printf(&stream->headers, "%s: %s-s%lld\r\n", endpoint->session_header, endpoint->id_prefix,
                      (long long)request->index);
}

static void hold_to_terms(tt_stream *stream, tt_span terms) {
    tt_body_add_terms(stream->body, terms, &stream->payload);
    tt_buf_truncate(&stream->terms, 0);
    tt_buf_truncate(&stream->calls, 0);
    tt_body_all_terms(stream->body, terms, &stream->terms);
    stream->reply.now.gathers = !stream->request.warmup;
}

static void note_attachments(tt_request *request, const tt_attachments *attached) {
    request->inputs = attached->inputs;
    request->images = attached->images;
    request->audio_us = attached->audio_us;
    /* The server counts an image's tokens too, which are no part of the length that was asked for. */
    request->asked_prompt_tokens = attached->asked_tokens;
    if (attached->text_bytes >= 0) request->prompt_bytes = attached->text_bytes;
    if (!request->prompt) return;
    /* The same words after other images are no prefix that a cache could hold. */
    tt_buf told = {0};
    if (attached->inputs < 0)
        tt_buf_printf(&told, "[%016llx]\n%s", (unsigned long long)attached->hash, request->prompt);
    free(request->prompt);
    request->prompt = told.ptr;
}

/* Attachments are sent from where they lie, in the place of the body's mark. */
static void write_payload(tt_stream *stream, const tt_outgoing *message, int64_t own_cap) {
    const tt_body *body = message->body;
    tt_buf_truncate(&stream->payload, 0);
    if (body->api->pooling) {
        tt_write_marked_settings(body, &stream->payload);
        return;
    }
    tt_span text = tt_buf_span(&message->prompt->text), messages = tt_buf_span(&message->prompt->messages);
    tt_buf marked = {0};
    if (message->attachments) tt_mark_messages(body->api, text, messages, &marked);
    if (message->attachments) messages = tt_buf_span(&marked);
    tt_body_write_capped(body, text, messages, own_cap, &stream->payload);
    hold_to_terms(stream, tt_buf_span(&message->prompt->terms));
    tt_buf_free(&marked);
}

void tt_stream_send(tt_stream *stream, const tt_request *ids, const tt_outgoing *message) {
    const tt_endpoint *endpoint = stream->endpoint;
    const tt_body *body = message->body;
    tt_span text = tt_buf_span(&message->prompt->text);
    tt_request *request = &stream->request;
    *request = *ids;
    stream->busy = true;
    stream->chunks_told = 0;
    stream->body = body;
    stream->cancel_after = message->order.cancel_after;
    stream->is_scheduled = request->due_us >= 0;
    /* The body's own cap is the largest. */
    int64_t own_cap = message->order.max_tokens < body->max_tokens ? message->order.max_tokens : 0,
            cap = own_cap ? own_cap : body->max_tokens;
    stream->cap = body->cap_path ? cap : 0;
    stream->weighed_chunks = 0;
    stream->answer_chunks = stream->answer_bytes = 0;
    if (own_cap) request->max_tokens = own_cap;
    if (message->order.prompt_tokens) request->asked_prompt_tokens = message->order.prompt_tokens;
    request->prompt_bytes = (int64_t)text.len;
    tt_request_reserve(request, (size_t)(cap > 0 ? TT_MIN(cap, MAX_RESERVED_CHUNKS) : MAX_RESERVED_CHUNKS));
    if (message->needs_prompt && !message->attachments) {
        tt_leave_prompt_to_digest(message->prompt, request);
    } else if (message->needs_prompt || endpoint->keep_text) {
        request->prompt = tt_span_dup(text);
    }
    tt_reply_begin(&stream->reply, body->api, request, endpoint->keep_text || message->needs_answer);

    if (message->attachments) note_attachments(request, message->attachments);
    write_payload(stream, message, own_cap);
    word_headers(stream);
    tt_call call = {endpoint->target, tt_buf_span(&stream->headers), tt_buf_span(&stream->payload)};
    if (message->attachments) {
        call.lends_body = true;
        call.replaced = tt_find_mark(call.body);
        call.replacement = tt_buf_span(&message->attachments->json);
    }

    stream->began_us = tt_loop_now_us(stream->loop);
    restart_timeout(stream, stream->began_us);
    if (stream->is_scheduled) {
        request->late_us = TT_MAX(stream->began_us - request->due_us - TT_MAX(request->held_us, 0), 0);
    } else {
        request->due_us = stream->began_us;
    }
    tt_link_send(stream->link, &call);
    if (!call.lends_body && !tt_link_borrows_body(stream->link)) tt_buf_free(&stream->payload);
}

/* How long to wait for the rest of a reply whose answer is whole; or TT_UNKNOWN while it is not. */
static int64_t linger_us(const tt_stream *stream) {
    if (stream->reply.now.last_seen) return BODY_END_US;
    bool is_whole =
        stream->reply.now.finished && !stream->reply.now.finish_is_early && stream->request.chunk_count > 1;
    return is_whole ? COUNTS_US : TT_UNKNOWN;
}

void tt_stream_check_timeout(tt_stream *stream, int64_t now_us) {
    if (!stream->busy) return;
    const tt_request *request = &stream->request;
    int64_t timeout_us = stream->endpoint->timeout_us, rest_us = linger_us(stream);
    int64_t since_us = rest_us >= 0           ? stream->reply.now.finished_us
                       : request->chunk_count ? stream->heard_us
                                              : TT_MAX(stream->began_us, request->sent_us);
    /* While we were away, output may have come unread, or the server may have waited for us. */
    int64_t waited_us = now_us - since_us - (tt_loop_absent_us(stream->loop, now_us) - stream->absent_us);
    if (waited_us < (rest_us >= 0 ? TT_MIN(timeout_us, rest_us) : timeout_us)) return;
    bool connected = request->sent_us >= 0;
    char message[96];
    snprintf(message, sizeof message, "no %s for %s", connected ? "output" : "connection",
             tt_format_ms(tt_ms(timeout_us)).text);
    tt_link_abort(stream->link);
    stream->bodies_left_open += stream->reply.now.last_seen;
    end_request(stream,
                rest_us >= 0 ? TT_FAIL_NONE
                : connected  ? TT_FAIL_TIMEOUT
                             : TT_FAIL_UNREACHABLE,
                message, &(tt_arrival){.at_us = now_us});
}

void tt_stream_cancel(tt_stream *stream) {
    if (!stream->busy) return;
    tt_link_abort(stream->link);
    if (!stream->request.error) stream->request.outcome = TT_OUTCOME_CANCELLED;
    stream->request.end_us = tt_loop_now_us(stream->loop);
    hand_over(stream);
}
