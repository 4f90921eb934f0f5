/* Keeps `top`'s view fresh, on a terminal or as lines, until the user or the time ends it. */
#pragma once

#include "top/watching.h"

typedef struct {
    int64_t duration_us, interval_us; /* either may be 0 for none, and for the usual */
    bool colour, is_quiet;
} tt_display_settings;

/* `told` gets the notes that it printed to stay. */
void tt_display(tt_watching *watching, const tt_display_settings *settings, tt_buf *told);
/* Prints the lines of `notes` that are not yet in `told` to standard error. */
void tt_tell_new_notes(tt_span notes, tt_buf *told);
