/* The screen of `top`, and its lines for a pipe. */
#pragma once

#include "analysis/board.h"
#include "analysis/diagnosis.h"
#include "render/screen.h"

typedef enum { TT_SHOWS_BOARD, TT_SHOWS_EVIDENCE, TT_SHOWS_HELP } tt_top_page;

/* What the user has chosen. */
typedef struct {
    tt_top_page page;
    tt_row_order order;
    bool is_reversed, is_paused;
    int64_t server; /* TT_UNKNOWN for all */
    int scrolled;   /* lines of the evidence, or rows of requests */
    int rows, columns;
} tt_top_view;

typedef struct {
    const tt_board *board;
    const tt_diagnosis *diagnosis; /* NULL where no request is recent */
    const char *const *server_names;
    const char *time, *notes; /* the notes are a line each */
    bool sees_requests;
} tt_top_moment;

/* It keeps `view->scrolled` within what there is. */
void tt_render_top(const tt_top_moment *moment, tt_top_view *view, tt_screen *screen);
void tt_render_top_lines(const tt_top_moment *moment, tt_buf *out);
