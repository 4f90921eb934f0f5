#include "top/moment.h"

#include <stdlib.h>
#include <time.h>

#include "analysis/timeline.h"
#include "os/clock.h"

/* The present is this long, unless it would hold too few requests to tell anything. */
enum { PRESENT_US = 30000000, LONGEST_PRESENT_US = 120000000, LEAST_REQUESTS = 3 };
/* An answer that has streamed this long counts before it ends. */
enum { LONG_ANSWER_US = 3000000, LEAST_CHUNKS = 8 };

/* The present borrows all but its two lists. */
static void forget_cause(tt_moment *moment) {
    if (moment->diagnosis) tt_diagnosis_free(moment->diagnosis);
    free(moment->present.requests);
    free(moment->present.protocols);
    free(moment->present.following);
    moment->present = (tt_run){0};
    moment->shown.diagnosis = moment->diagnosis = NULL;
}

void tt_moment_free(tt_moment *moment) {
    forget_cause(moment);
    tt_board_free(&moment->board);
    tt_open_requests_free(&moment->open);
    tt_run_free(&moment->recent);
    tt_buf_free(&moment->notes);
}

void tt_moment_take(tt_moment *moment, tt_watching *watching) {
    tt_moment_free(moment);
    moment->recent =
        tt_record_thread_copy_recent(watching->records, tt_now_us() - watching->origin_us - TT_TOP_MEMORY_US);
    if (watching->tap) {
        moment->open = tt_tap_copy_open(watching->tap);
        moment->recent.end.at_us = moment->open.at_us;
    }
    for (size_t i = 0; i < watching->servers.count; i++)
        moment->server_names[i] = watching->observed[i].facts.name;
    moment->board =
        tt_board_of(&moment->recent, watching->servers.count, moment->open.items, moment->open.count);
    struct tm local;
    strftime(moment->time, sizeof moment->time, "%H:%M:%S", localtime_r(&(time_t){time(NULL)}, &local));
    tt_watching_add_notes(watching, &moment->notes);
    moment->shown = (tt_top_moment){
        &moment->board,       NULL, moment->server_names, moment->time, tt_buf_text(&moment->notes),
        watching->tap != NULL};
}

static void add_ended(tt_moment *moment, int64_t server) {
    const tt_run *recent = &moment->recent;
    size_t first = recent->request_count;
    for (size_t taken = 0; first > 0; first--) {
        const tt_request *request = &recent->requests[first - 1];
        if (recent->end.at_us - request->end_us > (taken < LEAST_REQUESTS ? LONGEST_PRESENT_US : PRESENT_US))
            break;
        taken += server < 0 || request->source == server;
    }
    for (size_t i = first; i < recent->request_count; i++)
        if (server < 0 || recent->requests[i].source == server)
            tt_run_add_request(&moment->present, &recent->requests[i]);
}

static int64_t protocol_for(tt_run *run, const tt_observed_server *server, const tt_open_request *open,
                            const tt_api *api) {
    for (const tt_protocol *each = run->protocols; each && each < run->protocols + run->protocol_count;
         each++)
        if (!each->load.awaited && strcmp(each->target.api, api->name) == 0 &&
            strcmp(each->target.model, open->model) == 0)
            return each->id;
    tt_protocol protocol = tt_observed_protocol(TT_SEEN_BY_CAPTURE, server, open->model,
                                                &(tt_observed_call){.request = open->request, .api = api});
    protocol.id = (int64_t)run->protocol_count;
    return tt_run_add_protocol(run, &protocol)->id;
}

static void add_long_answers(tt_moment *moment, const tt_watching *watching, int64_t server) {
    tt_run *present = &moment->present;
    int64_t next_id = present->request_count ? present->requests[present->request_count - 1].id + 1 : 0;
    for (size_t i = 0; i < moment->open.count && present->protocol_count < 2 * (size_t)TT_MAX_GROUPS; i++) {
        const tt_open_request *open = &moment->open.items[i];
        tt_request request = open->request;
        if ((server >= 0 && request.source != server) || request.chunk_count < LEAST_CHUNKS ||
            request.missed_packets || request.error ||
            tt_last_us(&request) - tt_first_us(&request) < LONG_ANSWER_US)
            continue;
        request.id = next_id++, request.outcome = TT_OUTCOME_OK, request.end_us = tt_last_us(&request);
        request.protocol =
            protocol_for(present, &watching->observed[request.source], open, moment->open.apis[i]);
        tt_run_add_request(present, &request);
    }
}

void tt_drop_unused_protocols(tt_run *run) {
    size_t kept = 0;
    for (size_t p = 0; p < run->protocol_count; p++) {
        size_t r = 0;
        while (r < run->request_count && run->requests[r].protocol != run->protocols[p].id) r++;
        if (r < run->request_count) run->protocols[kept++] = run->protocols[p];
    }
    run->protocol_count = kept;
}

void tt_moment_explain(tt_moment *moment, const tt_watching *watching, int64_t server) {
    forget_cause(moment);
    const tt_run *recent = &moment->recent;
    tt_run *present = &moment->present;
    *present = (tt_run){recent->header, .sources = recent->sources, .source_count = recent->source_count,
                        .end = recent->end};
    for (size_t i = 0; i < recent->protocol_count; i++) tt_run_add_protocol(present, &recent->protocols[i]);
    add_ended(moment, server);
    add_long_answers(moment, watching, server);
    tt_drop_unused_protocols(present);
    if (present->protocol_count)
        moment->shown.diagnosis = moment->diagnosis = tt_diagnose(present, NULL, NULL);
}
