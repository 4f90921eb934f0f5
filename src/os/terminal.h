/* The whole terminal, a key at a time. */
#pragma once

#include <termios.h>

#include "base/buf.h"

enum { TT_KEY_NONE = 0, TT_KEY_ESCAPE = 27 };
enum { TT_KEY_UP = 256, TT_KEY_DOWN, TT_KEY_PAGE_UP, TT_KEY_PAGE_DOWN };

typedef struct {
    struct termios before;
    int rows, columns;
    char keys[32];
    size_t key_count;
} tt_terminal;

/* False unless standard input and output are a terminal that can be drawn on. */
bool tt_terminal_take(tt_terminal *terminal);
void tt_terminal_give_back(const tt_terminal *terminal);
/* Returns whether its size has changed. */
bool tt_terminal_measure(tt_terminal *terminal);
/* Lines that do not fit are cut. */
void tt_terminal_draw(const tt_terminal *terminal, tt_span lines);
/* Ctrl-Z is handled here, and comes back as Ctrl-L. */
int tt_terminal_read_key(tt_terminal *terminal, int patience_ms);
