/* A copy of what `top` knows now, with its board and its cause. */
#pragma once

#include "render/board.h"
#include "top/watching.h"

/* Start from {0}. It must not move. */
typedef struct {
    tt_top_moment shown;

    tt_run recent, present;
    tt_open_requests open;
    tt_board board;
    tt_diagnosis *diagnosis;
    const char *server_names[TT_MAX_TOP_SERVERS];
    char time[16];
    tt_buf notes;
} tt_moment;

/* Replaces what it held. */
void tt_moment_take(tt_moment *moment, tt_watching *watching);
/* Finds the cause on that server, or on all for TT_UNKNOWN. */
void tt_moment_explain(tt_moment *moment, const tt_watching *watching, int64_t server);
void tt_moment_free(tt_moment *moment);
/* Leaves out the protocols that have no request. */
void tt_drop_unused_protocols(tt_run *run);
