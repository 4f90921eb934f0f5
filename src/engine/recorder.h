/* Keeps a run in memory and in its file. Requests are written on a thread of its own, so that a slow
 * disk never delays a token. */
#pragma once

#include "base/error.h"
#include "record/run.h"

typedef struct tt_recorder tt_recorder;

/* Starts the run's clock and writes the header. With no `path` it picks a new name in this folder. */
tt_recorder *tt_recorder_open(const char *path, bool overwrite, bool keep_prompts, tt_error *err);
const char *tt_recorder_path(const tt_recorder *recorder);
int64_t tt_recorder_origin_us(const tt_recorder *recorder);

/* Takes over what the request owns. Of these functions, it alone is fit for the measuring thread. */
void tt_recorder_add_request(tt_recorder *recorder, const tt_request *request);
/* Gives the protocol the next id, and keeps a copy. */
void tt_recorder_add_protocol(tt_recorder *recorder, tt_protocol *protocol);
/* Gives every protocol what has since been learnt of the server. */
void tt_recorder_update_servers(tt_recorder *recorder, const tt_server *server);

void tt_recorder_add_sample(tt_recorder *recorder, const tt_sample *sample);
void tt_recorder_add_watched(tt_recorder *recorder, const tt_watched *watched);

/* Hands over the whole run, even where the file could not take it all; the result is then false. */
bool tt_recorder_close(tt_recorder *recorder, tt_end end, tt_run *run, tt_error *err);
