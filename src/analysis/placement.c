#include "analysis/placement.h"

#include <stdio.h>
#include <stdlib.h>

#include "analysis/identity.h"
#include "analysis/page_match.h"
#include "model/batches.h"

typedef struct {
    const tt_run *run;
    tt_run *view; /* NULL until something changes */
} placer;

static void *copy_of(const void *items, size_t count, size_t size) {
    return items ? memcpy(tt_alloc(count, size), items, count * size) : NULL;
}

static tt_run *view_of(placer *self) {
    if (self->view) return self->view;
    const tt_run *run = self->run;
    tt_run *view = self->view = copy_of(run, 1, sizeof *run);
    view->requests = copy_of(run->requests, run->request_count, sizeof *run->requests);
    view->sources = NULL, view->source_count = view->source_capacity = 0;
    for (size_t i = 0; i < run->source_count; i++) {
        tt_source source = *run->sources[i];
        source.first_part = source.next_part = NULL;
        tt_run_add_source(view, &source);
    }
    return view;
}

static void move_to(placer *self, const tt_requests *requests, int64_t source) {
    tt_run *view = view_of(self);
    for (size_t i = 0; i < requests->count; i++)
        view->requests[requests->items[i] - self->run->requests].source = source;
}

static void place_group(placer *self, const tt_source *server, const tt_requests *group, size_t number,
                        const tt_source *page) {
    char name[32];
    snprintf(name, sizeof name, "inferred-%zu", number);
    tt_source blank = tt_source_blank(TT_SOURCE_REPLICA, server->id, tt_span_of(name));
    tt_source *replica = page ? view_of(self)->sources[page->id] : tt_run_add_source(view_of(self), &blank);
    replica->is_inferred = true;
    move_to(self, group, replica->id);
}

static int by_first_chunk(const void *left, const void *right) {
    int64_t a = tt_first_us(*(const tt_request *const *)left),
            b = tt_first_us(*(const tt_request *const *)right);
    return (a > b) - (a < b);
}

/* No prompt is kept, but a session's prompt begins with its earlier ones. */
static void note_what_each_replica_held(placer *self, const tt_requests *requests) {
    enum { MOST_LOOKED_BACK = 2000 };
    tt_request *placed = self->view->requests;
    for (size_t i = 0; i < requests->count; i++) {
        tt_request *request = &placed[requests->items[i] - self->run->requests];
        int64_t held_bytes = request->prefix_bytes;
        for (size_t back = 1; request->session >= 0 && back <= TT_MIN(i, MOST_LOOKED_BACK); back++) {
            const tt_request *earlier = &placed[requests->items[i - back] - self->run->requests];
            if (earlier->session != request->session || earlier->protocol != request->protocol) continue;
            held_bytes = earlier->source == request->source ? earlier->prompt_bytes : earlier->prefix_bytes;
            if (earlier->source == request->source) break;
        }
        if (request->session >= 0) request->replica_prefix_bytes = TT_MIN(held_bytes, request->prefix_bytes);
    }
}

static void place_by_steps(placer *self, const tt_source *server, tt_requests *requests, size_t known) {
    qsort(requests->items, requests->count, sizeof(tt_request *), by_first_chunk);
    size_t *replicas = tt_alloc(requests->count, sizeof *replicas),
           count = tt_tell_replicas_apart(requests->items, requests->count, known, replicas);
    tt_requests groups[TT_MAX_INFERRED_REPLICAS] = {0};
    for (size_t i = 0; count && i < requests->count; i++)
        tt_requests_add(&groups[replicas[i]], requests->items[i]);
    const tt_source *pages[TT_MAX_INFERRED_REPLICAS] = {0};
    if (count) tt_match_pages(self->run, server, groups, count, true, pages);
    /* Where there are pages, they must bear the groups out. Else the pages alone say more. */
    bool holds = count > 0;
    for (size_t i = 0; known && i < count; i++) holds &= pages[i] != NULL;
    for (size_t i = 0; holds && i < count; i++) place_group(self, server, &groups[i], i + 1, pages[i]);
    if (holds) note_what_each_replica_held(self, requests);
    for (size_t i = 0; i < count; i++) tt_requests_free(&groups[i]);
    free(replicas);
}

/* A header may call a replica something that its page does not know. */
static void place_named(placer *self, const tt_source *server, const tt_requests *by_source) {
    tt_requests groups[TT_MAX_INFERRED_REPLICAS];
    const tt_source *named[TT_MAX_INFERRED_REPLICAS];
    size_t count = 0;
    for (const tt_source *part = server->first_part; part; part = part->next_part) {
        if (!by_source[part->id].count) continue;
        if (count == TT_COUNT(groups) || tt_counters_of(self->run, part->id, "").has_metrics) return;
        named[count] = part, groups[count++] = by_source[part->id];
    }
    const tt_source *pages[TT_MAX_INFERRED_REPLICAS] = {0};
    if (count) tt_match_pages(self->run, server, groups, count, false, pages);
    for (size_t i = 0; i < count; i++) {
        if (!pages[i]) continue;
        tt_source *replica = view_of(self)->sources[pages[i]->id];
        tt_span page = tt_span_head(tt_short_name(self->run, pages[i]), 100);
        snprintf(replica->name, sizeof replica->name, "%.90s (%.*s)", named[i]->name, TT_SPAN_ARGS(page));
        move_to(self, &groups[i], replica->id);
    }
}

static size_t count_pages(const tt_source *server) {
    size_t count = 0;
    for (const tt_source *part = server->first_part; part; part = part->next_part)
        count += part->series[TT_RUNNING].count > 0;
    return count;
}

static bool may_be_several(const tt_run *run, const tt_source *server, const tt_request *request) {
    tt_counters counters =
        tt_counters_of(run, server->id, tt_run_protocol(run, request->protocol)->target.model);
    return counters.untold_replicas || (!counters.page && !tt_computes(counters.series[TT_SERVER_CPU_US]));
}

static bool shows_steps(const tt_run *run, const tt_request *request) {
    const tt_protocol *protocol = tt_run_protocol(run, request->protocol);
    return request->chunk_count && tt_request_is_placed(request) && !request->lacks_gaps &&
           !protocol->load.awaited && !*protocol->probe && !protocol->candidate.setting &&
           (protocol->kind == TT_LOAD_ON_SERVER || protocol->kind == TT_SEEN_BY_PROXY ||
            protocol->kind == TT_SEEN_BY_CAPTURE);
}

const tt_run *tt_place_on_replicas(const tt_run *run) {
    placer self = {run};
    tt_requests *by_source = tt_alloc(run->source_count, sizeof *by_source);
    for (const tt_request *request = run->requests; request && request < run->requests + run->request_count;
         request++)
        if (shows_steps(run, request) && tt_run_source(run, tt_source_of(run, request)))
            tt_requests_add(&by_source[tt_source_of(run, request)], request);
    for (size_t i = 0; i < run->source_count; i++) {
        const tt_source *server = run->sources[i];
        if (server->part_of >= 0) continue;
        place_named(&self, server, by_source);
        if (by_source[i].count && may_be_several(run, server, *by_source[i].items))
            place_by_steps(&self, server, &by_source[i], count_pages(server));
    }
    for (size_t i = 0; i < run->source_count; i++) tt_requests_free(&by_source[i]);
    free(by_source);
    return self.view ? self.view : run;
}

void tt_placement_free(const tt_run *placed, const tt_run *run) {
    if (placed == run) return;
    for (size_t i = 0; i < placed->source_count; i++) free(placed->sources[i]);
    free(placed->sources);
    free(placed->requests);
    free((tt_run *)placed);
}
