/* One stream: a link and a decoder that carry one request at a time, from its send to its record. */
#pragma once

#include "net/endpoint.h"
#include "wire/body.h"
#include "workload/media.h"

typedef struct {
    const tt_body *body;
    const tt_prompt *prompt;
    tt_order order;
    bool needs_answer;                 /* left in the stream's `reply.answer` */
    bool needs_prompt;                 /* left in the request, for the recorder */
    const tt_attachments *attachments; /* or NULL; they are lent until the request ends */
} tt_outgoing;

typedef struct tt_stream tt_stream;

/* Takes over the finished request. It must not send on the same stream before it returns. */
typedef void tt_stream_done(void *context, tt_stream *stream, tt_request *request);

struct tt_stream {
    bool busy;
    tt_request request; /* while busy */
    const tt_body *body;
    void *owner;
    int64_t number;
    size_t chunks_told; /* to the live view */

    const tt_endpoint *endpoint;
    const tt_loop *loop;
    tt_stream_done *done;
    void *context;
    tt_link *link;
    tt_reply reply;
    tt_buf headers, payload;
    tt_buf terms; /* that the answer is held to */
    tt_buf calls; /* that the last answer made, as tt_calls_write has them */
    int64_t clock_steps_before, cancel_after;
    int64_t began_us;  /* when we started to connect or to send */
    int64_t absent_us; /* the loop's, at the last send or output */
    int64_t heard_us;  /* when the wait for the next output began */
    bool is_scheduled;
    int64_t cap;
    size_t weighed_chunks; /* how many of them the next two count */
    int64_t answer_chunks, answer_bytes;
    int bodies_left_open; /* after their last event, in a row */
};

/* It must not move afterwards. */
void tt_stream_init(tt_stream *stream, tt_client *client, const tt_loop *loop, const tt_endpoint *endpoint,
                    tt_stream_done *done, void *context);
void tt_stream_free(tt_stream *stream);
/* Unless `ids` has a due time, it falls due once the connection is ready. */
void tt_stream_send(tt_stream *stream, const tt_request *ids, const tt_outgoing *message);
/* Ends the request if it has waited too long for its next output. */
void tt_stream_check_timeout(tt_stream *stream, int64_t now_us);
void tt_stream_cancel(tt_stream *stream);
