/* Decodes one reply into its request's record. Bytes and a time go in; there is no I/O. */
#pragma once

#include "wire/event_pattern.h"
#include "wire/think.h"
#include "wire/unread.h"

enum { TT_MAX_CHUNKS = 10 * 1000 * 1000, TT_MAX_GATHERED_BYTES = 1 << 20 };

/* When the bytes of one read came, and how sure that is. */
typedef struct {
    int64_t at_us;
    bool by_kernel;
    /* Above 0 where we came late to a read that may hold several segments. Only the newest has a
     * stamp, so the earlier ones may have come this much sooner. */
    int64_t window_us;
    bool is_overtaken; /* other streams' bytes follow these in the read, and gave it its stamp */
    bool was_away;     /* so late that a stall of our own could pass for the server's */
} tt_arrival;

/* Start from {0}. One decoder serves request after request, and reuses its buffers. */
typedef struct {
    tt_framer framer;
    tt_event_pattern pattern;
    struct {
        const tt_api *api;
        tt_request *request;
        bool keep_answer;
        bool gathers; /* its text and its calls; this ends at their limit */
        tt_think think;
        bool is_plain_json, refused;
        int64_t event_count, counted_tokens;
        bool finished, last_seen, hid_reasoning;
        bool finish_is_early;   /* output followed it, so it does not show that the answer is whole */
        bool has_closing_count; /* the counts came after the last output, as they do at a proper end */
        int64_t finished_us;    /* when the last event came that said so, or that nothing more would */
        tt_unread unread;
        tt_arrival last_bytes;
        char advice[160];
    } now;
    tt_buf text, reasoning, tool, unwrapped; /* of the event at hand */
    tt_buf stray; /* what was not an event: the body of a refusal, a page, bare JSON */
    tt_buf answer;
    tt_buf gathered;
    tt_calls calls;
} tt_reply;

void tt_reply_begin(tt_reply *reply, const tt_api *api, tt_request *request, bool keep_answer);
void tt_reply_head(tt_reply *reply, int status, tt_span headers, int64_t at_us);
/* Returns false once the request has failed and the rest is not worth reading. */
bool tt_reply_feed(tt_reply *reply, tt_span bytes, const tt_arrival *arrival);
/* Settles the outcome. `broke` is why the body stopped short, with its `message`, or TT_FAIL_NONE. */
void tt_reply_end(tt_reply *reply, const tt_arrival *arrival, tt_failure broke, const char *message);
/* Lists the memory that its next chunk is likely to touch. */
enum { TT_REPLY_PLACES = 14 };
void tt_reply_list_places(const tt_reply *reply, const void **places);
void tt_reply_free(tt_reply *reply);
