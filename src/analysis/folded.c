#include "analysis/folded.h"

#include <math.h>
#include <stdlib.h>

#include "record/parts_reader.h"

typedef struct {
    tt_fold_rules rules;
    tt_run *run;
    tt_tape_file *briefs;
    size_t bytes;
    tt_summary_tally **tallies; /* by the protocol's place, once it folds */
} folder;

static void price(tt_protocol *protocol, const tt_protocol *priced) {
    if (priced && !isnan(priced->prices.in)) protocol->prices = priced->prices;
    if (priced && !isnan(priced->gpu_price_per_hour))
        protocol->gpu_price_per_hour = priced->gpu_price_per_hour;
}

void tt_take_prices(tt_run *run, const tt_protocol *priced) {
    for (size_t i = 0; i < run->protocol_count; i++) price(&run->protocols[i], priced);
}

static tt_summary_tally *tally_at(folder *self, size_t place) {
    if (self->tallies[place]) return self->tallies[place];
    tt_summary_tally *tally = self->tallies[place] = tt_summary_begin();
    if (self->rules.into == TT_INTO_BRIEFS)
        tt_summary_keep_briefs(tally, tt_briefs_begin(self->briefs, self->rules.deadlines));
    return tally;
}

static bool must_fold(const folder *self) {
    /* Causes need every sample, so whoever wants only them has no use for a run with thinned ones. */
    return self->bytes > self->rules.max_bytes || (self->run->sample_spacing_us && self->rules.hear);
}

static void fold(folder *self, tt_parts_reader *reader) {
    tt_run *run = self->run;
    if (!self->tallies && !must_fold(self)) return;
    if (!self->tallies && self->rules.into == TT_INTO_NOTHING) tt_parts_reader_keep(reader, TT_NO_SAMPLES);
    if (!self->tallies) self->tallies = tt_alloc(TT_MAX_PROTOCOLS, sizeof(tt_summary_tally *));
    for (size_t i = 0; self->rules.into != TT_INTO_NOTHING && i < run->request_count; i++) {
        tt_protocol *protocol = tt_run_protocol(run, run->requests[i].protocol);
        price(protocol, self->rules.priced);
        tt_summary_add(tally_at(self, (size_t)(protocol - run->protocols)), protocol, &run->requests[i]);
    }
    tt_run_drop_requests(run);
}

static bool read_all(folder *self, const tt_parts *parts, tt_error *err) {
    tt_run *run = self->run;
    if (!self->rules.max_bytes) self->rules.max_bytes = TT_MAX_KEPT_BYTES;
    tt_parts_rules rules = {self->rules.max_bytes == SIZE_MAX ? TT_ALL_SAMPLES : TT_THINNED_SAMPLES};
    tt_parts_reader *reader = tt_parts_reader_open(parts, rules, run);
    while (tt_parts_reader_next(reader, err)) {
        const tt_request *request = &run->requests[run->request_count - 1];
        if (self->rules.hear) self->rules.hear(self->rules.listener, run, request);
        if (!self->bytes && self->rules.may_fold && !self->rules.may_fold(run)) {
            self->rules.max_bytes = SIZE_MAX;
            tt_parts_reader_keep(reader, TT_ALL_SAMPLES);
        }
        self->bytes += tt_request_bytes(request);
        fold(self, reader);
    }
    return tt_parts_reader_close(reader);
}

static tt_summary *finish(folder *self) {
    tt_run *run = self->run;
    tt_take_prices(run, self->rules.priced);
    bool has_summaries = self->tallies && self->rules.into != TT_INTO_NOTHING;
    tt_summary *summaries = has_summaries ? tt_alloc(run->protocol_count, sizeof *summaries) : NULL;
    for (size_t i = 0; summaries && i < run->protocol_count; i++)
        tt_summary_finish(tally_at(self, i), run, &run->protocols[i], &summaries[i]);
    free(self->tallies);
    return summaries;
}

bool tt_fold(const tt_parts *parts, tt_fold_rules rules, tt_folded_run *folded, tt_error *err) {
    *folded = (tt_folded_run){tt_run_blank()};
    folder self = {rules, &folded->run, &folded->briefs};
    bool ok = read_all(&self, parts, err);
    folded->is_folded = self.tallies != NULL;
    folded->summaries = finish(&self);
    return ok && tt_tape_file_check(&folded->briefs, err);
}

const tt_summary *tt_summaries_of(tt_folded_run *folded) {
    if (!folded->summaries) folded->summaries = tt_summarise_all(&folded->run);
    return folded->summaries;
}

void tt_folded_run_free(tt_folded_run *folded) {
    tt_summaries_free(&folded->run, folded->summaries);
    folded->summaries = NULL;
    tt_run_free(&folded->run);
    tt_tape_file_close(&folded->briefs);
}

bool tt_run_load_or_fold(const char *path, tt_run *run, tt_summary **folded, tt_error *err) {
    tt_parts parts = tt_parts_blank();
    tt_parts_add(&parts, (tt_part){path});
    folder self = {.run = run};
    bool ok = read_all(&self, &parts, err);
    *folded = finish(&self);
    tt_parts_free(&parts);
    return ok;
}
