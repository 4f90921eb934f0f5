#include "analysis/folded.h"

#include <stdlib.h>

#include "record/run_file.h"

typedef struct {
    size_t bytes;
    tt_summary_tally **tallies; /* by the protocol's place */
} folder;

static tt_summary_tally *tally_at(folder *self, size_t place) {
    if (!self->tallies[place]) self->tallies[place] = tt_summary_begin();
    return self->tallies[place];
}

static void fold(folder *self, tt_run *run) {
    self->bytes += tt_request_bytes(&run->requests[run->request_count - 1]);
    if (self->bytes <= TT_MAX_KEPT_BYTES) return;
    if (!self->tallies) self->tallies = tt_alloc(TT_MAX_PROTOCOLS, sizeof(tt_summary_tally *));
    for (size_t i = 0; i < run->request_count; i++) {
        const tt_protocol *protocol = tt_run_protocol(run, run->requests[i].protocol);
        tt_summary_add(tally_at(self, (size_t)(protocol - run->protocols)), protocol, &run->requests[i]);
    }
    tt_run_drop_requests(run);
}

bool tt_run_load_or_fold(const char *path, tt_run *run, tt_summary **folded, tt_error *err) {
    folder self = {0};
    tt_run_reader *reader = tt_run_reader_open(path, err);
    while (reader && tt_run_reader_next(reader, run, err)) fold(&self, run);
    bool ok = tt_run_reader_close(reader);
    *folded = self.tallies ? tt_alloc(run->protocol_count, sizeof **folded) : NULL;
    for (size_t i = 0; self.tallies && i < run->protocol_count; i++)
        tt_summary_finish(tally_at(&self, i), run, &run->protocols[i], &(*folded)[i]);
    free(self.tallies);
    return ok;
}
