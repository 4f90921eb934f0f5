#include "engine/recorder_sink.h"

#include "record/run_file.h"

/* A file with too many would not open, and others add sources too. */
enum { MOST_SOURCES = TT_MAX_SOURCES - 1000 };

static int64_t add_source(void *context, tt_source *source, tt_part_kind kind) {
    (void)kind;
    tt_recorder_sink *self = context;
    if (self->is_full) {
        tt_source_free(source);
        return TT_UNKNOWN;
    }
    int64_t id = tt_recorder_add_source(self->recorder, source);
    self->is_full = id >= MOST_SOURCES;
    return id;
}

static void add_sample(void *context, int64_t source, const tt_sample *sample) {
    tt_recorder_add_sample(((tt_recorder_sink *)context)->recorder, source, sample);
}

static void add_watched(void *context, int64_t source, const tt_watched *watched) {
    tt_recorder_add_watched(((tt_recorder_sink *)context)->recorder, source, watched);
}

void tt_recorder_sink_init(tt_recorder_sink *sink, tt_recorder *recorder) {
    *sink = (tt_recorder_sink){{add_source, add_sample, add_watched, sink}, recorder};
}
