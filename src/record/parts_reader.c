#include "record/parts_reader.h"

#include <math.h>
#include <stdlib.h>

#include "record/moment.h"
#include "record/thinning.h"

/* A restart counts its requests and sessions from 0 again, so each gets a range of its own. */
static const int64_t IDS_OF_A_RECORDING = 1000000000;
/* A call is filed up to a minute after its end, and the next part may have begun by then. */
static const int64_t MOST_FILING_DELAY_US = 600 * TT_US_PER_S;

struct tt_parts_reader {
    const tt_parts *parts;
    tt_parts_rules rules;
    tt_run *run;
    bool failed;
    size_t points, requests;
    int64_t last_end_us;

    /* The first part is read straight into the run, and each later one into `own`. */
    const tt_part *part;
    tt_run_reader *file;
    bool only_its_opening;
    tt_run own;
    int64_t shift_us, first_id;
    size_t joined_sources, joined_protocols;
    int64_t sources[TT_MAX_SOURCES], protocols[TT_MAX_PROTOCOLS]; /* the run's ids, by the places in `own` */
};

static bool is_taken(const int64_t *ids, size_t count, int64_t id) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id) return true;
    return false;
}

static int64_t joined_source(const tt_parts_reader *self, int64_t id) {
    return id >= 0 && (size_t)id < self->joined_sources ? self->sources[id] : TT_UNKNOWN;
}

static int64_t join_source(tt_parts_reader *self, const tt_source *source) {
    int64_t part_of = joined_source(self, source->part_of);
    for (size_t i = 0; i < self->run->source_count; i++) {
        const tt_source *known = self->run->sources[i];
        if (known->role == source->role && known->part_of == part_of &&
            strcmp(known->name, source->name) == 0 && strcmp(known->model, source->model) == 0 &&
            !is_taken(self->sources, self->joined_sources, known->id))
            return known->id;
    }
    if (self->run->source_count == TT_MAX_SOURCES) return TT_UNKNOWN;
    tt_source copy = tt_source_copy(source, 0);
    copy.part_of = part_of;
    return tt_run_add_source(self->run, &copy)->id;
}

static bool is_same_group(const tt_protocol *a, const tt_protocol *b) {
    return a->kind == b->kind && strcmp(a->target.model, b->target.model) == 0 &&
           a->load.awaited == b->load.awaited && strcmp(a->load.pooling, b->load.pooling) == 0 &&
           tt_span_is(tt_span_of(a->labels), b->labels ? b->labels : "");
}

static int64_t join_protocol(tt_parts_reader *self, const tt_protocol *protocol) {
    tt_run *run = self->run;
    int64_t free_id = 0;
    for (const tt_protocol *known = run->protocols; known < run->protocols + run->protocol_count; known++) {
        if (is_same_group(known, protocol) && !is_taken(self->protocols, self->joined_protocols, known->id))
            return known->id;
        free_id = TT_MAX(free_id, known->id + 1);
    }
    if (run->protocol_count == TT_MAX_PROTOCOLS) return TT_UNKNOWN;
    tt_protocol *added = tt_run_add_protocol(run, protocol);
    tt_fields_unshare(tt_protocol_fields, added);
    added->source = joined_source(self, protocol->source);
    return added->id = free_id;
}

static void join_sources(tt_parts_reader *self) {
    for (; self->joined_sources < self->own.source_count; self->joined_sources++)
        self->sources[self->joined_sources] = join_source(self, self->own.sources[self->joined_sources]);
}

/* A protocol's source follows it in the file, so this waits for a request or the end. */
static bool join_openings(tt_parts_reader *self, tt_error *err) {
    join_sources(self);
    for (; self->joined_protocols < self->own.protocol_count; self->joined_protocols++) {
        int64_t id = join_protocol(self, &self->own.protocols[self->joined_protocols]);
        if (id < 0) return tt_fail(err, "name fewer files", "the files have over 10,000 groups between them");
        self->protocols[self->joined_protocols] = id;
    }
    return true;
}

static bool is_first(const tt_parts_reader *self) {
    return self->part == self->parts->items;
}

static void take_sample(void *context, const tt_source *source, const tt_sample *sample) {
    tt_parts_reader *self = context;
    if (!is_first(self)) join_sources(self);
    tt_source *joined =
        tt_run_source(self->run, is_first(self) ? source->id : joined_source(self, source->id));
    if (!joined) return;
    tt_sample shifted = *sample;
    shifted.at_us += self->shift_us;
    if (self->rules.samples == TT_ALL_SAMPLES) {
        tt_series_add_sample(joined->series, &shifted);
    } else {
        tt_add_thinned_sample(self->run, joined, &shifted, &self->points);
    }
}

static void shift(int64_t *value, int64_t by) {
    if (*value >= 0) *value += by;
}

static void join_request(tt_parts_reader *self) {
    tt_request *request = tt_run_add_request(self->run, self->own.requests);
    self->own.request_count = 0;
    int64_t source = joined_source(self, tt_source_of(&self->own, request));
    request->protocol = self->protocols[tt_run_protocol(&self->own, request->protocol) - self->own.protocols];
    request->source = source;
    int64_t *ids[] = {&request->id, &request->session, &request->shared_with},
            *times[] = {&request->due_us, &request->sent_us, &request->head_us, &request->end_us,
                        &request->slow_client_us};
    for (size_t i = 0; i < TT_COUNT(ids); i++) shift(ids[i], self->first_id);
    for (size_t i = 0; self->shift_us && i < request->chunk_count; i++)
        request->chunks[i].at_us += self->shift_us;
    for (size_t i = 0; i < TT_COUNT(times); i++) shift(times[i], self->shift_us);
}

static bool is_wanted(const tt_parts_reader *self, const tt_request *request) {
    const tt_parts *parts = self->parts;
    int64_t until_us = self->rules.takes_earlier ? TT_MAX(request->due_us, request->end_us) : request->due_us;
    return !tt_parts_are_cut(parts) ||
           (request->due_us >= 0 && until_us >= parts->from_us && request->due_us < parts->to_us);
}

/* All that is filed after a request that was open then fell due after the wanted stretch. */
static int64_t last_of_interest_us(const tt_parts *parts) {
    return parts->longest_us < 0 ? INT64_MAX : parts->to_us + parts->longest_us + MOST_FILING_DELAY_US;
}

/* The opening of a later part names every group and source of the earlier ones, so they need not be read for
 * that. */
static bool has_a_later_part(const tt_parts_reader *self) {
    return self->part + 1 < self->parts->items + self->parts->count &&
           tt_are_of_one_recording(self->part, self->part + 1);
}

static bool holds_nothing_wanted(const tt_parts_reader *self) {
    const tt_part *part = self->part, *next = part + 1;
    if (!has_a_later_part(self)) return false;
    return (next->first_id >= 0 &&
            next->opened_us + self->shift_us + MOST_FILING_DELAY_US < self->parts->from_us) ||
           (part->first_id >= 0 && part->opened_us + self->shift_us > last_of_interest_us(self->parts));
}

static int64_t on_own_clock(const tt_parts_reader *self, int64_t at_us) {
    return at_us == INT64_MIN || at_us == INT64_MAX ? at_us : at_us - self->shift_us;
}

static void divert_samples(tt_parts_reader *self) {
    bool wants_none = self->rules.samples == TT_NO_SAMPLES || self->only_its_opening;
    tt_run_reader_divert_samples(self->file, wants_none ? NULL : take_sample, self);
}

static bool open_part(tt_parts_reader *self, tt_error *err) {
    const tt_parts *parts = self->parts;
    if (!(self->file = tt_run_reader_open(self->part->path, err))) return false;
    self->shift_us = tt_part_shift_us(parts, self->part);
    if (!is_first(self) && !tt_are_of_one_recording(self->part - 1, self->part))
        self->first_id += IDS_OF_A_RECORDING;
    self->only_its_opening = holds_nothing_wanted(self);
    bool may_stop = has_a_later_part(self) || self->part + 1 == parts->items + parts->count;
    if (tt_parts_are_cut(parts) && !self->only_its_opening)
        tt_run_reader_narrow(self->file, on_own_clock(self, parts->from_us), on_own_clock(self, parts->to_us),
                             may_stop ? on_own_clock(self, last_of_interest_us(parts)) : INT64_MAX);
    divert_samples(self);
    return true;
}

static bool close_part(tt_parts_reader *self, tt_error *err) {
    bool ok = tt_run_reader_close(self->file) && join_openings(self, err);
    for (size_t i = 0; ok && i < self->own.source_count; i++) {
        const tt_watched *watched = &self->own.sources[i]->watched;
        tt_source *joined = tt_run_source(self->run, self->sources[i]);
        if (joined && (*watched->process || *watched->gpu || *watched->trouble)) joined->watched = *watched;
    }
    if (!is_first(self)) {
        self->run->end = self->own.end;
        shift(&self->run->end.at_us, self->shift_us);
    }
    tt_run_free(&self->own);
    self->joined_sources = self->joined_protocols = 0;
    self->file = NULL;
    self->part++;
    return ok;
}

/* Whether it added a wanted request. */
static bool read_on(tt_parts_reader *self, tt_error *err) {
    tt_run *run = self->run;
    self->failed = !self->file && !open_part(self, err);
    if (self->failed) return false;
    if (!tt_run_reader_next(self->file, is_first(self) ? run : &self->own, err)) {
        self->failed = !close_part(self, err);
        return false;
    }
    self->failed = !join_openings(self, err);
    if (self->failed) return false;
    if (!is_first(self)) join_request(self);
    tt_request *request = &run->requests[run->request_count - 1];
    if (!self->only_its_opening && is_wanted(self, request)) {
        self->requests++;
        self->last_end_us = TT_MAX(self->last_end_us, request->end_us);
        return true;
    }
    tt_request_free(request);
    run->request_count--;
    if (self->only_its_opening) self->failed = !close_part(self, err);
    return false;
}

static bool fail_for_no_request(const tt_parts *parts, const tt_run *run, tt_error *err) {
    if (parts->items->first_id >= 0 && parts->items->first_due_us < 0)
        return tt_fail(err, "leave out --from and --to", "%s does not say when its requests were sent",
                       parts->items->path);
    return tt_fail(
        err, "give a stretch within the run; tokentail why lists what happened when",
        "no request fell due between --from and --to; the run starts at %s",
        tt_format_moment(&run->header, tt_parts_start_us(parts), TT_WITH_DATE | TT_WITH_SECONDS).text);
}

static bool finish(tt_parts_reader *self, tt_error *err) {
    const tt_parts *parts = self->parts;
    tt_run *run = self->run;
    tt_run_link_requests(run);
    run->starts_midway = parts->from_us > 0 || tt_parts_start_us(parts) > 0;
    for (size_t i = 0; run->starts_midway && i < run->protocol_count; i++)
        run->protocols[i].server.was_asleep = false;
    if (!tt_parts_are_cut(parts)) return true;
    tt_trim_samples(run, parts->from_us, self->last_end_us);
    /* Else those outside the stretch would count as unsent. */
    for (size_t i = 0; i < run->protocol_count; i++)
        run->protocols[i].load.requests = run->protocols[i].load.sessions = TT_UNKNOWN;
    return self->requests || fail_for_no_request(parts, run, err);
}

tt_parts_reader *tt_parts_reader_open(const tt_parts *parts, tt_parts_rules rules, tt_run *run) {
    tt_parts_reader *self = tt_alloc(1, sizeof *self);
    self->parts = parts, self->rules = rules, self->run = run;
    self->part = parts->items;
    self->own = tt_run_blank();
    return self;
}

bool tt_parts_reader_next(tt_parts_reader *reader, tt_error *err) {
    while (!reader->failed && reader->part < reader->parts->items + reader->parts->count)
        if (read_on(reader, err)) return true;
    reader->failed = reader->failed || !finish(reader, err);
    return false;
}

void tt_parts_reader_keep(tt_parts_reader *reader, tt_kept_samples samples) {
    reader->rules.samples = samples;
    if (samples == TT_NO_SAMPLES) tt_trim_samples(reader->run, INT64_MAX, INT64_MAX);
    if (reader->file) divert_samples(reader);
}

bool tt_parts_reader_close(tt_parts_reader *reader) {
    bool ok = !reader->failed;
    tt_run_reader_close(reader->file);
    tt_run_free(&reader->own);
    free(reader);
    return ok;
}

bool tt_parts_load(const tt_parts *parts, tt_run *run, tt_error *err) {
    tt_parts_reader *reader = tt_parts_reader_open(parts, (tt_parts_rules){TT_ALL_SAMPLES}, run);
    while (tt_parts_reader_next(reader, err)) continue;
    return tt_parts_reader_close(reader);
}
