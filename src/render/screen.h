/* Text for 80 columns. It reads the same without colour. */
#pragma once

#include "base/buf.h"

enum { TT_SCREEN_COLUMNS = 80, TT_LABEL_COLUMNS = 8 };

typedef enum { TT_PLAIN, TT_STRONG, TT_FAINT, TT_GOOD, TT_WARN, TT_BAD } tt_style;

typedef struct {
    tt_buf text;
    bool colour;
    /* Hears each row before it is wrapped, for an output that is no terminal. May be NULL. */
    void (*on_row)(void *listener, const char *label, const char *text);
    void *listener;
} tt_screen;

void tt_screen_styled(tt_screen *screen, tt_style style, const char *format, ...) TT_PRINTF(3, 4);
/* A paragraph, wrapped at spaces. With a label, the style goes to the label and the text hangs beside it. */
void tt_screen_row(tt_screen *screen, tt_style style, const char *label, const char *format, ...)
    TT_PRINTF(4, 5);
/* Appends to a list whose parts stand apart by " · ". */
void tt_add_part(tt_buf *list, const char *format, ...) TT_PRINTF(2, 3);
/* Prints such a list as a row, unless it is empty, and frees it. */
void tt_screen_parts(tt_screen *screen, tt_style style, const char *label, tt_buf *list);
/* `share` of `columns`, padded to that width. Any share above 0 shows. */
void tt_screen_bar(tt_screen *screen, tt_style style, double share, int columns);
