/* Reads what --replay takes: a run file, kept bodies, Weka's agent traces, or OpenTelemetry's GenAI spans. */
#pragma once

#include "base/json_scan.h"
#include "workload/lineage.h"
#include "workload/recorded_calls.h"
#include "workload/unsent_calls.h"

/* Whether a file or a folder starts as one of those does. It leaves a pipe unread. */
bool tt_is_replay_file(const char *path);
/* Free the calls whatever the result. A folder stands for its files, in the order of their names. */
bool tt_replay_load(const char *path, const char *encoding, tt_replay_stretch stretch,
                    tt_recorded_calls *calls, tt_error *err);
/* The same for JSON in memory. `name` is for messages. */
bool tt_replay_parse(const char *name, tt_span text, tt_recorded_calls *calls, tt_error *err);

/* The rest is for the readers of each format. */
typedef struct {
    const char *name;
    tt_recorded_calls *calls;
    tt_error *err;
    tt_replay_stretch stretch; /* of run files */
    size_t line;               /* on which the object at hand starts */
    const char *format;        /* of the first object, which all must have */
    uint64_t scope;            /* counts the objects and the runs, whose ids hold only within each */
    tt_id_map places,
        spans; /* of calls, by their ids or their blocks' hashes; and the spans that were seen */
    tt_lineage lineage;
    tt_unsent_calls unsent;
    tt_id_map first_ids; /* of each recording; a lower one may be in a part that was not given */
    size_t repeats;
    int64_t first_run_unix_us;
    uint64_t model;
    bool has_several_models, has_media;
} tt_replay_reader;

bool tt_replay_read_run(tt_replay_reader *in);
bool tt_replay_read_body(tt_replay_reader *in, tt_json line);
bool tt_replay_read_weka(tt_replay_reader *in, tt_json session);
bool tt_replay_read_spans(tt_replay_reader *in, tt_json export);
void tt_replay_note_model(tt_replay_reader *in, tt_span model);
