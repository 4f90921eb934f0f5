/* Keeps a run in memory and in its file. Requests are written on a thread of its own, so that a slow
 * disk never delays a token. */
#pragma once

#include "base/error.h"
#include "record/run.h"

typedef struct tt_recorder tt_recorder;

/* Starts the run's clock and writes the header. With no `path` it picks a new name in this folder. */
tt_recorder *tt_recorder_open(const char *path, bool overwrite, tt_error *err);
const char *tt_recorder_path(const tt_recorder *recorder);
int64_t tt_recorder_origin_us(const tt_recorder *recorder);

/* Takes over what the request owns. Of these three, it alone is fit for the measuring thread. */
void tt_recorder_add_request(tt_recorder *recorder, const tt_request *request);
/* Gives the protocol the next id, and keeps a copy. */
void tt_recorder_add_protocol(tt_recorder *recorder, tt_protocol *protocol);
void tt_recorder_update_server(tt_recorder *recorder, int64_t protocol, const tt_server *server);

/* Hands over the whole run, even where the file could not take it all; the result is then false. */
bool tt_recorder_close(tt_recorder *recorder, tt_end end, tt_run *run, tt_error *err);
