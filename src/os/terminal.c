#include "os/terminal.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"

enum { CONTROL_L = 12, CONTROL_Z = 26 };

/* The other screen, with no cursor and no wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

bool tt_terminal_take(tt_terminal *terminal) {
    tt_span kind = tt_span_of(getenv("TERM"));
    if (!isatty(STDOUT_FILENO) || !kind.len || tt_span_is(kind, "dumb") ||
        tcgetattr(STDIN_FILENO, &terminal->before) != 0)
        return false;
    struct termios raw = terminal->before;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1, raw.c_cc[VTIME] = 0;
    raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE; /* either would leave the terminal as we have it */
    if (tcsetattr(STDIN_FILENO, TCSANOW, &raw) != 0) return false;
    tt_write_all(STDOUT_FILENO, TT_SPAN(ENTER));
    tt_terminal_measure(terminal);
    return true;
}

void tt_terminal_give_back(const tt_terminal *terminal) {
    tt_write_all(STDOUT_FILENO, TT_SPAN(LEAVE));
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &terminal->before);
}

bool tt_terminal_measure(tt_terminal *terminal) {
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_row || !size.ws_col)
        size = (struct winsize){24, 80};
    bool has_changed = size.ws_row != terminal->rows || size.ws_col != terminal->columns;
    terminal->rows = size.ws_row, terminal->columns = size.ws_col;
    return has_changed;
}

/* Changes of colour take no room, and are all kept. */
static void add_what_fits(tt_buf *out, tt_span line, int columns) {
    bool in_escape = false;
    for (size_t i = 0; i < line.len; i++) {
        in_escape |= line.ptr[i] == '\033';
        columns -= !in_escape && (line.ptr[i] & 0xC0) != 0x80;
        if (in_escape || columns >= 0) tt_buf_putc(out, line.ptr[i]);
        in_escape &= line.ptr[i] != 'm';
    }
}

void tt_terminal_draw(const tt_terminal *terminal, tt_span lines) {
    tt_buf frame = {0};
    for (int row = 1; row <= terminal->rows; row++) {
        /* Cleared first: after a full line, clearing would take its last letter too. */
        tt_buf_printf(&frame, "\033[%dH\033[K", row);
        add_what_fits(&frame, tt_span_cut(&lines, '\n'), terminal->columns);
    }
    tt_write_all(STDOUT_FILENO, tt_buf_span(&frame));
    tt_buf_free(&frame);
}

static int take_key(tt_terminal *terminal) {
    static const struct {
        const char *bytes;
        int key;
    } sequences[] = {{"\033[A", TT_KEY_UP},   {"\033OA", TT_KEY_UP},       {"\033[B", TT_KEY_DOWN},
                     {"\033OB", TT_KEY_DOWN}, {"\033[5~", TT_KEY_PAGE_UP}, {"\033[6~", TT_KEY_PAGE_DOWN},
                     {"\033OP", 'h'}};
    tt_span typed = {terminal->keys, terminal->key_count};
    int key = (unsigned char)*typed.ptr;
    size_t len = 1;
    if (key == TT_KEY_ESCAPE && typed.len > 1) key = TT_KEY_NONE, len = typed.len;
    for (size_t i = 0; i < TT_COUNT(sequences); i++)
        if (tt_span_starts(typed, sequences[i].bytes))
            key = sequences[i].key, len = strlen(sequences[i].bytes);
    memmove(terminal->keys, terminal->keys + len, terminal->key_count -= len);
    return key;
}

int tt_terminal_read_key(tt_terminal *terminal, int patience_ms) {
    if (!terminal->key_count && poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, patience_ms) > 0) {
        ssize_t got = read(STDIN_FILENO, terminal->keys, sizeof terminal->keys);
        if (got <= 0) return 'q';
        terminal->key_count = (size_t)got;
    }
    int key = terminal->key_count ? take_key(terminal) : TT_KEY_NONE;
    if (key != CONTROL_Z) return key;
    tt_terminal_give_back(terminal);
    raise(SIGTSTP);
    tt_terminal_take(terminal);
    return CONTROL_L;
}
