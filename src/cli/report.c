#include "cli/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json_write.h"
#include "base/text.h"
#include "render/summary.h"
#include "render/why.h"

tt_screen tt_stdout_screen(void) {
    return (tt_screen){.colour = isatty(STDOUT_FILENO) && !tt_span_of(getenv("NO_COLOR")).len &&
                                 !tt_span_is(tt_span_of(getenv("TERM")), "dumb")};
}

void tt_screen_print(tt_screen *screen) {
    fputs(tt_buf_text(&screen->text), stdout);
    tt_buf_free(&screen->text);
}

/* `command` is what to run on the file next, or NULL only to name it. */
static void add_file(tt_screen *screen, const char *path, const char *command) {
    char clean[1024];
    tt_text_clean(clean, sizeof clean, tt_span_of(path));
    if (!command) {
        tt_screen_row(screen, TT_PLAIN, "file", "%s", clean);
        return;
    }
    /* Quoted for a shell, since the line is there to be pasted. */
    bool is_plain =
        !clean[strspn(clean, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./")];
    tt_buf quoted = {0};
    for (const char *c = clean; *c; c++) tt_buf_add(&quoted, *c == '\'' ? TT_SPAN("'\\''") : (tt_span){c, 1});
    tt_screen_row(screen, TT_PLAIN, "next", is_plain ? "tokentail %s %s" : "tokentail %s '%s'", command,
                  tt_buf_text(&quoted));
    tt_buf_free(&quoted);
}

static void add_summaries_json(const tt_run *run, const tt_summary *summaries, tt_buf *out) {
    bool grouped = run->protocol_count > 1;
    if (grouped) tt_buf_puts(out, "{\"groups\":[");
    for (size_t i = 0; i < run->protocol_count; i++) {
        tt_json_open(out, NULL, '{');
        tt_render_summary_json(&summaries[i], out);
        tt_json_close(out, '}');
    }
    tt_buf_puts(out, grouped ? "]}\n" : "\n");
}

static void add_summaries(const tt_run *run, const tt_summary *summaries, tt_screen *screen) {
    for (size_t i = 0; i < run->protocol_count; i++) {
        if (i) tt_buf_putc(&screen->text, '\n');
        tt_render_summary(&summaries[i], screen);
    }
    if (run->protocol_count < 2 || !(run->protocols->rounds > 0 || run->protocols->mix_share > 0)) return;
    tt_buf_putc(&screen->text, '\n');
    tt_render_side_by_side(summaries, run->protocol_count, screen);
}

tt_exit tt_print_summary(const tt_run *run, const tt_summary *folded, const char *path, bool as_json,
                         int64_t max_errors) {
    tt_screen screen = tt_stdout_screen();
    /* Causes need every request at hand, so for a long run they are left to `why`. */
    tt_diagnosis *diagnosis = folded || as_json ? NULL : tt_diagnose(run, NULL, NULL);
    tt_summary *own = folded || diagnosis ? NULL : tt_summarise_all(run);
    const tt_summary *summaries = folded ? folded : diagnosis ? diagnosis->summaries : own;
    int64_t ok = 0, failed = 0;
    for (size_t i = 0; i < run->protocol_count; i++) {
        ok += summaries[i].ok;
        failed += summaries[i].failed;
    }
    if (as_json) {
        add_summaries_json(run, summaries, &screen.text);
    } else {
        add_summaries(run, summaries, &screen);
        if (ok && diagnosis) tt_render_top_cause(diagnosis, &screen);
        add_file(&screen, path, ok ? "why" : NULL);
    }
    if (diagnosis) tt_diagnosis_free(diagnosis);
    tt_summaries_free(run, own);
    tt_screen_print(&screen);
    if (failed > max_errors || (failed && !ok) || run->end.reason == TT_END_GAVE_UP) return TT_EXIT_TARGET;
    return ok ? TT_EXIT_OK : TT_EXIT_UNDECIDED;
}

void tt_print_why(const tt_diagnosis *diagnosis, const char *path, bool is_new, bool as_json) {
    tt_screen screen = tt_stdout_screen();
    if (as_json) {
        tt_json_open(&screen.text, NULL, '{');
        tt_render_why_json(diagnosis, &screen.text);
        tt_json_put_text(&screen.text, "file", path);
        tt_buf_puts(&screen.text, "}\n");
    } else {
        tt_render_why(diagnosis, &screen);
        if (is_new) add_file(&screen, path, NULL);
    }
    tt_screen_print(&screen);
}
