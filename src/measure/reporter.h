/* How a measurement tells its caller what it is doing. It prints nothing itself, and catches no signal. */
#pragma once

#include "base/notes.h"
#include "engine/job.h"

/* What comes next. Either total may be TT_UNKNOWN. */
typedef struct {
    int64_t visits, duration_us;
    bool has_sessions;
    bool goes_on;    /* it is the stretch at hand, made longer */
    bool is_awaited; /* each reply comes whole */
} tt_expected;

typedef struct {
    enum { TT_BEGAN, TT_EXPECT, TT_ENDED } what;
    tt_progress *progress; /* which lasts until TT_ENDED */
    tt_expected expected;
} tt_report;

typedef struct {
    tt_notes notes;
    void (*report)(void *context, const tt_report *report); /* with the notes' context */
} tt_reporter;
