#include "cli/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json_write.h"
#include "base/text.h"
#include "render/summary.h"

tt_screen tt_stdout_screen(void) {
    return (tt_screen){.colour = isatty(STDOUT_FILENO) && !tt_span_of(getenv("NO_COLOR")).len &&
                                 !tt_span_is(tt_span_of(getenv("TERM")), "dumb")};
}

void tt_screen_print(tt_screen *screen) {
    fputs(tt_buf_text(&screen->text), stdout);
    tt_buf_free(&screen->text);
}

tt_exit tt_print_summary(const tt_run *run, const char *path, bool as_json, int64_t max_errors) {
    tt_screen screen = tt_stdout_screen();
    bool grouped = run->protocol_count > 1;
    int64_t ok = 0, failed = 0;
    if (as_json && grouped) tt_buf_puts(&screen.text, "{\"groups\":[");
    for (size_t i = 0; i < run->protocol_count; i++) {
        tt_summary summary;
        tt_summarise(run, &run->protocols[i], &summary);
        if (as_json) {
            tt_json_open(&screen.text, NULL, '{');
            tt_render_summary_json(&summary, &screen.text);
            tt_json_close(&screen.text, '}');
        } else {
            if (i) tt_buf_putc(&screen.text, '\n');
            tt_render_summary(&summary, &screen);
        }
        ok += summary.ok;
        failed += summary.failed;
        tt_summary_free(&summary);
    }
    char clean_path[1024];
    tt_text_clean(clean_path, sizeof clean_path, tt_span_of(path));
    if (as_json) {
        tt_buf_puts(&screen.text, grouped ? "]}\n" : "\n");
    } else {
        tt_screen_row(&screen, TT_PLAIN, "file", "%s", clean_path);
    }
    tt_screen_print(&screen);
    if (failed > max_errors || (failed && !ok) || run->end.reason == TT_END_GAVE_UP) return TT_EXIT_TARGET;
    return ok ? TT_EXIT_OK : TT_EXIT_UNDECIDED;
}
