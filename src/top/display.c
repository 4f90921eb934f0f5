#include "top/display.h"

#include <stdio.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/interrupt.h"
#include "os/output.h"
#include "os/terminal.h"
#include "top/moment.h"

/* However much traffic there is, the view takes at most a twentieth of a core. */
enum {
    SCREEN_INTERVAL_US = 500000,
    LINES_INTERVAL_US = 2000000,
    REST_PER_REFRESH = 19,
    KEY_PATIENCE_MS = 100
};

typedef struct {
    tt_watching *watching;
    const tt_display_settings *settings;
    tt_moment moment;
    tt_top_view view;
    int64_t due_us, end_us;
} display;

static bool goes_on(const display *self) {
    return !tt_was_interrupted() && tt_now_us() < self->end_us;
}

static void refresh(display *self, int64_t usual_interval_us) {
    int64_t began_us = tt_now_us(), cpu_before_us = tt_thread_cpu_us(),
            interval_us = self->settings->interval_us ? self->settings->interval_us : usual_interval_us;
    tt_moment_take(&self->moment, self->watching);
    tt_moment_explain(&self->moment, self->watching, self->view.server);
    int64_t rest_us = REST_PER_REFRESH * (tt_thread_cpu_us() - cpu_before_us);
    self->due_us = began_us + TT_MAX(interval_us, rest_us);
}

static void turn_to(tt_top_view *view, tt_top_page page) {
    view->page = view->page == page ? TT_SHOWS_BOARD : page;
    view->scrolled = 0;
}

/* Returns false to quit. */
static bool obey(display *self, int key) {
    tt_top_view *view = &self->view;
    switch (key) {
    case 'q': return false;
    case 'e':
    case '\n': turn_to(view, TT_SHOWS_EVIDENCE); break;
    case 'h':
    case '?': turn_to(view, TT_SHOWS_HELP); break;
    case TT_KEY_ESCAPE: turn_to(view, TT_SHOWS_BOARD); break;
    case 's': view->order = (view->order + 1) % TT_ROW_ORDERS; break;
    case 'r': view->is_reversed = !view->is_reversed; break;
    case 'p':
    case ' ': view->is_paused = !view->is_paused; break;
    case 'k':
    case TT_KEY_UP: view->scrolled--; break;
    case 'j':
    case TT_KEY_DOWN: view->scrolled++; break;
    case TT_KEY_PAGE_UP: view->scrolled -= view->rows / 2; break;
    case TT_KEY_PAGE_DOWN: view->scrolled += view->rows / 2; break;
    case '\t':
        view->server =
            view->server + 1 == (int64_t)self->watching->servers.count ? TT_UNKNOWN : view->server + 1;
        tt_moment_explain(&self->moment, self->watching, view->server);
        break;
    default: break;
    }
    return true;
}

static void draw(display *self, const tt_terminal *terminal) {
    tt_screen screen = {.colour = self->settings->colour};
    self->view.rows = terminal->rows, self->view.columns = terminal->columns;
    tt_sort_board(&self->moment.board, self->view.order);
    tt_render_top(&self->moment.shown, &self->view, &screen);
    tt_terminal_draw(terminal, tt_buf_span(&screen.text));
    tt_buf_free(&screen.text);
}

static void show_screen(display *self, tt_terminal *terminal) {
    for (int key = TT_KEY_NONE; goes_on(self) && obey(self, key);
         key = tt_terminal_read_key(terminal, KEY_PATIENCE_MS)) {
        bool is_due = !self->due_us || (!self->view.is_paused && tt_now_us() >= self->due_us);
        if (is_due) refresh(self, SCREEN_INTERVAL_US);
        if (tt_terminal_measure(terminal) || is_due || key) draw(self, terminal);
    }
    tt_terminal_give_back(terminal);
}

/* A note that only counts on is not told again. */
void tt_tell_new_notes(tt_span notes, tt_buf *told) {
    while (notes.len) {
        tt_span note = tt_span_cut(&notes, '\n');
        tt_buf key = {0};
        for (size_t i = 0; i < note.len; i++)
            if (!tt_is_digit(note.ptr[i]) && !strchr(",s", note.ptr[i])) tt_buf_putc(&key, note.ptr[i]);
        if (!strstr(tt_buf_text(told), tt_buf_text(&key))) {
            fprintf(stderr, "note: %.*s\n", TT_SPAN_ARGS(note));
            tt_buf_printf(told, "%s\n", key.ptr);
        }
        tt_buf_free(&key);
    }
}

static void print_lines(display *self, tt_buf *told) {
    for (bool is_read = true; is_read && goes_on(self);) {
        tt_buf lines = {0};
        if (self->settings->is_quiet) {
            tt_watching_add_notes(self->watching, &lines);
            tt_tell_new_notes(tt_buf_span(&lines), told);
            self->due_us = tt_now_us() + LINES_INTERVAL_US;
        } else {
            refresh(self, LINES_INTERVAL_US);
            tt_tell_new_notes(tt_buf_span(&self->moment.notes), told);
            tt_render_top_lines(&self->moment.shown, &lines);
            is_read = tt_write_unless_stuck(STDOUT_FILENO, tt_buf_span(&lines));
        }
        tt_buf_free(&lines);
        if (is_read) tt_sleep_unless_interrupted(TT_MIN(self->due_us, self->end_us) - tt_now_us());
    }
}

void tt_display(tt_watching *watching, const tt_display_settings *settings, tt_buf *told) {
    display self = {watching, settings, .view.server = TT_UNKNOWN,
                    .end_us = settings->duration_us ? tt_now_us() + settings->duration_us : INT64_MAX};
    tt_terminal terminal = {0};
    if (!settings->is_quiet && tt_terminal_take(&terminal)) {
        show_screen(&self, &terminal);
    } else {
        print_lines(&self, told);
    }
    tt_moment_free(&self.moment);
}
