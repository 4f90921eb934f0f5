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

static void add_summaries_json(const tt_run *run, tt_buf *out, int64_t *ok, int64_t *failed) {
    bool grouped = run->protocol_count > 1;
    if (grouped) tt_buf_puts(out, "{\"groups\":[");
    for (size_t i = 0; i < run->protocol_count; i++) {
        tt_summary summary;
        tt_summarise(run, &run->protocols[i], &summary);
        tt_json_open(out, NULL, '{');
        tt_render_summary_json(&summary, out);
        tt_json_close(out, '}');
        *ok += summary.ok;
        *failed += summary.failed;
        tt_summary_free(&summary);
    }
    tt_buf_puts(out, grouped ? "]}\n" : "\n");
}

static void add_summaries(const tt_run *run, const char *path, tt_screen *screen, int64_t *ok,
                          int64_t *failed) {
    tt_diagnosis *diagnosis = tt_diagnose(run, NULL, NULL);
    for (size_t i = 0; i < run->protocol_count; i++) {
        if (i) tt_buf_putc(&screen->text, '\n');
        tt_render_summary(&diagnosis->summaries[i], screen);
    }
    *ok = diagnosis->ok;
    *failed = diagnosis->failed;
    if (*ok) tt_render_top_cause(diagnosis, screen);
    add_file(screen, path, *ok ? "why" : NULL);
    tt_diagnosis_free(diagnosis);
}

tt_exit tt_print_summary(const tt_run *run, const char *path, bool as_json, int64_t max_errors) {
    tt_screen screen = tt_stdout_screen();
    int64_t ok = 0, failed = 0;
    if (as_json) {
        add_summaries_json(run, &screen.text, &ok, &failed);
    } else {
        add_summaries(run, path, &screen, &ok, &failed);
    }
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
