#include "traffic/recent.h"

#include <stdlib.h>

static void forget_the_old(tt_recent *recent, int64_t now_us) {
    tt_run *run = &recent->run;
    for (; recent->forgotten < run->request_count; recent->forgotten++) {
        tt_request *oldest = &run->requests[recent->forgotten];
        size_t count = run->request_count - recent->forgotten;
        bool fits = count <= TT_MAX_RECENT_CALLS && (recent->bytes <= TT_MAX_RECENT_BYTES || count == 1);
        if (fits && now_us - oldest->end_us <= TT_RECENT_US) break;
        recent->bytes -= tt_request_bytes(oldest);
        tt_request_free(oldest);
        *oldest = tt_request_blank();
    }
    /* Moving the rest up is done seldom, so that it costs each call little. */
    if (recent->forgotten < TT_MAX_RECENT_CALLS / 4) return;
    run->request_count -= recent->forgotten;
    memmove(run->requests, run->requests + recent->forgotten, run->request_count * sizeof *run->requests);
    recent->forgotten = 0;
}

void tt_recent_add(tt_recent *recent, const tt_request *request) {
    tt_request copy = tt_request_copy(request);
    recent->bytes += tt_request_bytes(tt_run_add_request(&recent->run, &copy));
    forget_the_old(recent, request->end_us);
}

static bool uses(const tt_run *run, const tt_protocol *protocol) {
    for (size_t i = 0; i < run->request_count; i++)
        if (run->requests[i].protocol == protocol->id) return true;
    return false;
}

tt_run tt_recent_view(tt_recent *recent, int64_t now_us) {
    forget_the_old(recent, now_us);
    const tt_run *all = &recent->run;
    tt_run view = tt_run_blank();
    view.sources = all->sources;
    view.source_count = all->source_count;
    view.header = all->header;
    view.request_count = all->request_count - recent->forgotten;
    view.requests = view.request_count ? all->requests + recent->forgotten : NULL;
    view.end.reason = TT_END_DONE;
    view.end.at_us = now_us;
    for (size_t i = 0; i < all->protocol_count; i++)
        if (uses(&view, &all->protocols[i])) tt_run_add_protocol(&view, &all->protocols[i]);
    return view;
}

tt_run tt_recent_copy(const tt_recent *recent, int64_t since_us) {
    const tt_run *all = &recent->run;
    tt_run copy = tt_run_blank();
    copy.header = all->header;
    copy.end.reason = TT_END_DONE;
    for (size_t i = 0; i < all->protocol_count; i++)
        tt_fields_unshare(tt_protocol_fields, tt_run_add_protocol(&copy, &all->protocols[i]));
    for (size_t i = recent->forgotten; i < all->request_count; i++) {
        if (all->requests[i].end_us < since_us) continue;
        tt_request request = tt_request_copy(&all->requests[i]);
        tt_run_add_request(&copy, &request);
    }
    return copy;
}

void tt_recent_free(tt_recent *recent) {
    tt_run_free(&recent->run);
}
