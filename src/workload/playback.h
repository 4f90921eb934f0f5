/* One recorded visit as it is sent again: which call goes next, and its prompt. No clock or socket. */
#pragma once

#include "base/agenda.h"
#include "record/request.h"
#include "workload/visit.h"

typedef struct {
    const tt_workload *workload;
    int64_t index; /* of the visit; past the recording's end it starts again, with new text */
    struct tt_played_call *calls;
    size_t count, first_waiting;
    tt_agenda ready;
    int64_t holders; /* for the caller, who frees it when none is left */
} tt_playback;

/* Its first call, at place 0, is the caller's to send. */
tt_playback *tt_playback_new(const tt_workload *workload, int64_t index);
void tt_playback_free(tt_playback *playback);
const tt_recorded_call *tt_playback_call(const tt_playback *playback, size_t place);

/* Tells when the first call fell due. */
void tt_playback_start(tt_playback *playback, int64_t now_us);
void tt_playback_add_answer(tt_playback *playback, size_t place, tt_span text);
/* For a call that did not fail. What waits for a failed one is never sent. */
void tt_playback_end(tt_playback *playback, size_t place, const tt_request *request);
/* Takes a call that waits for no other any more, with the end of its pause. */
bool tt_playback_take_ready(tt_playback *playback, size_t *place, int64_t *due_us);

/* `scratch` is reused memory. */
void tt_playback_word(const tt_playback *playback, size_t place, tt_order *order, tt_prompt *prompt,
                      tt_prompt *scratch);
/* As tt_visit_sizes. */
void tt_playback_sizes(const tt_workload *workload, int64_t index,
                       void (*take)(void *context, const tt_visit *visit, tt_call_size size), void *context);
