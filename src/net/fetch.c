#include "net/fetch.h"

#include "base/text.h"
#include "os/clock.h"

static void on_sending(void *context, const tt_sending *sending) {
    (void)context, (void)sending;
}

static void on_head(void *context, int status, const char *version, tt_span headers,
                    const tt_arrival *arrival) {
    (void)version, (void)arrival;
    tt_fetcher *fetcher = context;
    fetcher->status = status;
    tt_buf_add(&fetcher->headers, headers);
}

static bool on_body(void *context, tt_span bytes, const tt_arrival *arrival) {
    (void)arrival;
    tt_fetcher *fetcher = context;
    tt_buf_add(&fetcher->body, bytes);
    if (fetcher->body.len > TT_MAX_FETCH_BYTES) fetcher->broke = TT_FAIL_TOO_LARGE;
    return !fetcher->broke;
}

static void on_end(void *context, tt_failure broke, const char *message, const tt_arrival *arrival) {
    (void)arrival;
    tt_fetcher *fetcher = context;
    tt_text_clean(fetcher->message, sizeof fetcher->message, tt_span_of(message));
    if (broke) fetcher->broke = broke;
    fetcher->done = true;
}

bool tt_fetcher_open(tt_fetcher *fetcher, const tt_route *route, tt_span headers, tt_error *err) {
    static const tt_link_events events = {on_sending, on_head, on_body, on_end};
    *fetcher = (tt_fetcher){.request_headers = headers};
    if (!tt_loop_init(&fetcher->loop, tt_now_us(), err)) return false;
    fetcher->client = tt_client_new(&fetcher->loop, route, err);
    if (fetcher->client) fetcher->link = tt_link_new(fetcher->client, &events, fetcher);
    return fetcher->link != NULL;
}

void tt_fetcher_close(tt_fetcher *fetcher) {
    tt_link_free(fetcher->link);
    tt_client_free(fetcher->client);
    tt_loop_free(&fetcher->loop);
    tt_buf_free(&fetcher->headers);
    tt_buf_free(&fetcher->body);
    *fetcher = (tt_fetcher){0};
}

static bool is_called_off(const tt_fetcher *fetcher) {
    return (fetcher->give_up && *fetcher->give_up) || (fetcher->last_us && tt_now_us() >= *fetcher->last_us);
}

bool tt_fetch(tt_fetcher *fetcher, const char *target, int64_t timeout_us) {
    return tt_fetch_post(fetcher, target, (tt_span){0}, timeout_us);
}

bool tt_fetch_post(tt_fetcher *fetcher, const char *target, tt_span body, int64_t timeout_us) {
    fetcher->status = 0;
    fetcher->broke = TT_FAIL_NONE;
    fetcher->done = false;
    fetcher->message[0] = '\0';
    tt_buf_truncate(&fetcher->headers, 0);
    tt_buf_truncate(&fetcher->body, 0);
    int64_t deadline_us = tt_now_us() + timeout_us;
    tt_link_send(fetcher->link,
                 &(tt_call){.target = target, .headers = fetcher->request_headers, .body = body});
    /* The loop's own tick wakes us to look at the deadline. */
    while (!fetcher->done && tt_now_us() < deadline_us && !is_called_off(fetcher))
        event_base_loop(fetcher->loop.base, EVLOOP_ONCE);
    if (!fetcher->done) {
        tt_link_abort(fetcher->link);
        fetcher->broke = TT_FAIL_TIMEOUT;
    }
    return fetcher->status == 200 && !fetcher->broke;
}
