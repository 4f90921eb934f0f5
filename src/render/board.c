#include "render/board.h"

#include <stdio.h>

#include "base/say.h"
#include "base/text.h"
#include "render/unseen.h"
#include "render/why.h"

enum { SERVER_FIGURE_COLUMNS = 52, ROW_FIGURE_COLUMNS = 49, LEAST_NAME_COLUMNS = 8, WIDEST = 130 };
static const char *const activity_names[] = {"waiting", "thinking", "writing", "tool",
                                             "STALLED", "awaited",  "unseen"};
static const char *const order_names[TT_ROW_ORDERS] = {"age", "TTFT", "ITL", "stalls", "prompt"};

static const char HELP[] = "Keys\n"
                           "  e, Enter    open or close the evidence for the cause\n"
                           "  Tab         choose a server, or all; the cause and the requests follow\n"
                           "  s, r        sort by age, TTFT, ITL, stalls or prompt; reverse the order\n"
                           "  Up, Down    scroll; PgUp and PgDn by a page\n"
                           "  p, Space    pause the screen; recording goes on\n"
                           "  h, ?        open or close this help\n"
                           "  q           quit\n\n"
                           "A server's row is of now: the requests that wait and run by its own metrics,\n"
                           "its KV cache, the cores and memory of its processes, and the machine's GPUs.\n"
                           "Cache hits and each model's row are of the last 5 minutes.\n\n"
                           "A request's prompt is the size of its body. Its ITL is the median of its last\n"
                           "32 gaps. A stall is a gap over 5 times the median, and 50 ms over it. A request\n"
                           "is awaited if it is not streamed, and unseen if the capture missed a packet.\n\n"
                           "The cause is that of tokentail why, for the last 30 seconds.\n";

/* A name keeps its end, where addresses and models differ. */
static void add_cell(tt_buf *out, tt_span text, int columns) {
    bool is_cut = (int)tt_utf8_count(text) > columns;
    for (uint32_t code; is_cut && (int)tt_utf8_count(text) >= columns && text.len;) {
        size_t len = tt_utf8_decode(text, &code);
        text = tt_span_skip(text, TT_MAX(len, 1));
    }
    tt_buf_printf(out, "%s%.*s%*s", is_cut ? "…" : "", TT_SPAN_ARGS(text),
                  columns - is_cut - (int)tt_utf8_count(text), "");
}

static tt_short_text percent(double share) {
    tt_short_text out = {"-"};
    if (!isnan(share)) snprintf(out.text, sizeof out.text, "%.0f%%", 100 * share);
    return out;
}

static const char *or_dash(double value, const char *text) {
    return isnan(value) ? "-" : text;
}

static int count_lines(const tt_buf *text) {
    int lines = 0;
    for (size_t i = 0; i < text->len; i++) lines += text->ptr[i] == '\n';
    return lines;
}

static void add_heading(tt_screen *screen, const char *first, int columns, const char *rest) {
    tt_screen_styled(screen, TT_FAINT, "%-*s%s", columns, first, rest);
    tt_buf_putc(&screen->text, '\n');
}

static void add_server(const tt_top_moment *moment, size_t index, const tt_top_view *view, int columns,
                       tt_screen *screen) {
    const tt_server_row *row = &moment->board->servers[index];
    tt_buf name = {0}, cell = {0};
    tt_buf_printf(&name, "%s%s%.*s", moment->server_names[index], *moment->server_names[index] ? " " : "",
                  TT_SPAN_ARGS(tt_address_in(row->source->name)));
    add_cell(&cell, tt_buf_span(&name), columns - 1);
    tt_screen_styled(screen, TT_STRONG, "%c%s", view->server == (int64_t)index ? '>' : ' ', cell.ptr);
    tt_buf_printf(&screen->text, "%6s%6s%5s%6s%6s%9s%5s%9s\n", COUNT(row->waiting), COUNT(row->running),
                  percent(row->kv_share).text, percent(row->cache_share).text, NUMBER(row->cores),
                  or_dash(row->resident_bytes, SIZE(row->resident_bytes)), percent(row->gpu_share).text,
                  COUNT(row->watts));
    tt_buf_free(&name);
    tt_buf_free(&cell);
}

static void add_models(const tt_board *board, const tt_top_view *view, int columns, int room,
                       tt_screen *screen) {
    int shown = 0;
    for (size_t i = 0; i < board->server_count; i++) {
        const tt_server_row *server = &board->servers[i];
        for (size_t m = 0;
             m < server->model_count && shown < room && (view->server < 0 || view->server == (int64_t)i);
             m++) {
            const tt_model_row *row = &server->models[m];
            if (!shown++)
                add_heading(screen, " model (last 5 min, ms)", columns,
                            "    ok failed  TTFT p50     p95   ITL p50       p99");
            tt_buf name = {0};
            tt_buf_puts(&name, row->model);
            if (board->server_count > 1) tt_buf_printf(&name, " %s", strrchr(server->source->name, ':'));
            tt_buf_putc(&screen->text, ' ');
            add_cell(&screen->text, tt_buf_span(&name), columns - 1);
            tt_buf_free(&name);
            if (row->whole_ms.n && !row->ttft_ms.n) {
                tt_buf_printf(&screen->text, "%6s%7s  whole reply: p50 %s, p95 %s%s\n", COUNT(row->ok),
                              COUNT(row->failed), NUMBER(row->whole_ms.p50), NUMBER(row->whole_ms.p95),
                              row->whole_ms.n < tt_samples_to_bound(0.95) ? "*" : "");
                continue;
            }
            tt_buf_printf(&screen->text, "%6s%7s%10s%8s%c%9s%10s%c\n", COUNT(row->ok), COUNT(row->failed),
                          NUMBER(row->ttft_ms.p50), NUMBER(row->ttft_ms.p95),
                          row->ttft_ms.n && row->ttft_ms.n < tt_samples_to_bound(0.95) ? '*' : ' ',
                          NUMBER(row->gap_ms.p50), NUMBER(row->gap_ms.p99),
                          row->gap_ms.n && row->gap_ms.n < tt_samples_to_bound(0.99) ? '*' : ' ');
        }
    }
}

static void add_cause(const tt_top_moment *moment, tt_buf *out) {
    const tt_diagnosis *diagnosis = moment->diagnosis;
    if (!diagnosis) {
        tt_buf_puts(out,
                    moment->sees_requests ? "no request to judge yet" : "not known without the requests");
    } else if (!diagnosis->finding_count) {
        tt_buf_puts(out, tt_saw_it_whole(diagnosis) ? "none found" : "none found in what can be seen");
    } else {
        const tt_finding *top = diagnosis->findings;
        tt_buf_puts(out, top->cause->id);
        if (top->cost_ms <= diagnosis->total_ms && !top->is_of_failures)
            tt_buf_printf(out, ", %s%.0f%% of the time", tt_cost_is_rough(top) ? "about " : "",
                          100 * top->cost_ms / diagnosis->total_ms);
        tt_buf_printf(out, " (%s confidence)", tt_confidence_names[top->confidence]);
        if (top->source && moment->board->server_count > 1)
            tt_buf_printf(out, " at %.*s", TT_SPAN_ARGS(tt_address_in(top->source->name)));
    }
}

static void add_request(const tt_open_row *row, int client_columns, int model_columns, tt_screen *screen) {
    const tt_open_request *open = row->open;
    tt_buf_putc(&screen->text, ' ');
    add_cell(&screen->text, tt_span_of(open->client), client_columns - 2);
    tt_buf_putc(&screen->text, ' ');
    add_cell(&screen->text, tt_span_of(open->model), model_columns);
    double bytes = tt_known(open->request.prompt_bytes);
    tt_buf_printf(&screen->text, "%8s ", or_dash(bytes, SIZE(bytes)));
    tt_screen_styled(screen,
                     row->activity == TT_IS_STALLED ? TT_BAD
                     : row->activity == TT_WAITS    ? TT_WARN
                                                    : TT_PLAIN,
                     "%-8s", activity_names[row->activity]);
    tt_buf_printf(&screen->text, "%7s%7s%6s%6s%6s\n", COUNT(row->age_ms), NUMBER(row->ttft_ms),
                  NUMBER(row->gap_ms), COUNT(open->request.chunk_count), COUNT(row->stalls));
}

static void add_requests(const tt_board *board, tt_top_view *view, int width, tt_screen *screen) {
    int names = TT_MAX(width - ROW_FIGURE_COLUMNS, 2 * LEAST_NAME_COLUMNS),
        client_columns = TT_MIN(names * 3 / 5, 26);
    int count = (int)(view->server < 0 ? (int64_t)board->row_count : board->servers[view->server].open),
        room = TT_MAX(view->rows - count_lines(&screen->text) - 2, 1);
    view->scrolled = TT_MAX(TT_MIN(view->scrolled, count - room), 0);
    tt_screen_styled(screen, TT_FAINT, "%-*s", client_columns, " client");
    add_heading(screen, "model", names - client_columns, "  prompt phase    age ms   TTFT   ITL chunk stall");
    int place = 0;
    for (size_t i = 0; i < board->row_count && place < view->scrolled + room; i++) {
        const tt_open_row *row = &board->rows[view->is_reversed ? board->row_count - 1 - i : i];
        if ((view->server < 0 || row->open->request.source == view->server) && place++ >= view->scrolled)
            add_request(row, client_columns, names - client_columns, screen);
    }
    if (!count) tt_buf_puts(&screen->text, " no request is open\n");
}

static void add_board(const tt_top_moment *moment, tt_top_view *view, tt_screen *screen) {
    const tt_board *board = moment->board;
    int width = TT_MIN(view->columns, WIDEST),
        columns = TT_MAX(width - SERVER_FIGURE_COLUMNS, LEAST_NAME_COLUMNS), room = TT_MAX(view->rows / 4, 1);
    add_heading(screen, " server", columns, " queue batch   KV cache cores   memory  GPU    watts");
    size_t first = (size_t)TT_MAX(view->server + 1 - room, 0);
    for (size_t i = first; i < TT_MIN(board->server_count, first + (size_t)room); i++)
        add_server(moment, i, view, columns, screen);
    add_models(board, view, columns, room, screen);
    tt_buf cause = {0};
    add_cause(moment, &cause);
    tt_screen_row(screen, moment->diagnosis && moment->diagnosis->finding_count ? TT_BAD : TT_GOOD, " cause",
                  "%s", cause.ptr);
    tt_buf_free(&cause);
    for (tt_span notes = tt_span_of(moment->notes); notes.len;) {
        tt_span note = tt_span_cut(&notes, '\n');
        tt_screen_row(screen, TT_WARN, " note", "%.*s", TT_SPAN_ARGS(note));
    }
    if (moment->sees_requests) add_requests(board, view, width, screen);
}

static void add_scrolled(tt_span text, tt_top_view *view, tt_screen *screen) {
    int room = TT_MAX(view->rows - 2, 1), lines = 0;
    for (tt_span rest = text; rest.len; tt_span_cut(&rest, '\n')) lines++;
    view->scrolled = TT_MAX(TT_MIN(view->scrolled, lines - room), 0);
    for (int line = 0; text.len && line < view->scrolled + room; line++) {
        tt_span one = tt_span_cut(&text, '\n');
        if (line >= view->scrolled) tt_buf_printf(&screen->text, "%.*s\n", TT_SPAN_ARGS(one));
    }
}

void tt_render_top(const tt_top_moment *moment, tt_top_view *view, tt_screen *screen) {
    tt_screen_styled(screen, TT_STRONG, "tokentail top");
    tt_buf_printf(&screen->text, " · %s · %zu server%s", moment->time, moment->board->server_count,
                  tt_plural((int64_t)moment->board->server_count));
    if (moment->sees_requests) tt_buf_printf(&screen->text, " · %s open", COUNT(moment->board->row_count));
    if (view->is_paused) tt_screen_styled(screen, TT_WARN, " · paused");
    tt_buf_putc(&screen->text, '\n');
    tt_screen evidence = {.colour = screen->colour};
    if (view->page == TT_SHOWS_EVIDENCE && moment->diagnosis) tt_render_why(moment->diagnosis, &evidence);
    if (view->page == TT_SHOWS_EVIDENCE && !moment->diagnosis)
        tt_buf_puts(&evidence.text, "No recent request was timed, so there is no evidence.");
    if (view->page == TT_SHOWS_BOARD) {
        add_board(moment, view, screen);
    } else {
        add_scrolled(view->page == TT_SHOWS_HELP ? tt_span_of(HELP) : tt_buf_span(&evidence.text), view,
                     screen);
    }
    tt_buf_free(&evidence.text);
    for (int line = count_lines(&screen->text); line < view->rows - 1; line++)
        tt_buf_putc(&screen->text, '\n');
    tt_screen_styled(screen, TT_FAINT, "e evidence  Tab server  s sort (%s%s)  p pause  h help  q quit",
                     order_names[view->order], view->is_reversed ? ", reversed" : "");
}

static void add_pair(tt_buf *out, const char *key, double value) {
    if (!isnan(value)) tt_buf_printf(out, " %s=%.*f", key, value == round(value) ? 0 : 2, value);
}

void tt_render_top_lines(const tt_top_moment *moment, tt_buf *out) {
    for (const tt_server_row *row = moment->board->servers;
         row < moment->board->servers + moment->board->server_count; row++) {
        const char *const keys[] = {"open",  "queue",        "batch", "kv",        "cache",
                                    "cores", "memory_bytes", "gpu",   "gpu_bytes", "watts"};
        const double values[] = {moment->sees_requests ? (double)row->open : NAN,
                                 row->waiting,
                                 row->running,
                                 row->kv_share,
                                 row->cache_share,
                                 row->cores,
                                 row->resident_bytes,
                                 row->gpu_share,
                                 row->gpu_bytes,
                                 row->watts};
        tt_buf_printf(out, "%s server %s", moment->time, row->source->name);
        for (size_t i = 0; i < TT_COUNT(keys); i++) add_pair(out, keys[i], values[i]);
        for (const tt_model_row *model = row->models; model < row->models + row->model_count; model++) {
            tt_buf_printf(out, "\n%s model %s ok=%lld failed=%lld", moment->time, row->source->name,
                          (long long)model->ok, (long long)model->failed);
            add_pair(out, "ttft_p50_ms", model->ttft_ms.p50);
            add_pair(out, "ttft_p95_ms", model->ttft_ms.p95);
            add_pair(out, "itl_p50_ms", model->gap_ms.p50);
            add_pair(out, "itl_p99_ms", model->gap_ms.p99);
            if (model->whole_ms.n) add_pair(out, "whole_p50_ms", model->whole_ms.p50);
            if (model->whole_ms.n) add_pair(out, "whole_p95_ms", model->whole_ms.p95);
            tt_buf_printf(out, " name=%s", model->model);
        }
        tt_buf_putc(out, '\n');
    }
    if (!moment->diagnosis) return;
    tt_buf_printf(out, "%s cause ", moment->time);
    add_cause(moment, out);
    tt_buf_putc(out, '\n');
}
