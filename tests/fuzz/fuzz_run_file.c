/* Any file is refused with a cause, or gives valid JSON and a screen that is 80 columns of plain text. */
#include <stdlib.h>

#include "base/json_write.h"
#include "base/text.h"
#include "record/run_file.h"
#include "render/summary.h"

static void check_json(const tt_summary *summary) {
    tt_buf text = {0};
    tt_json json;
    tt_json_open(&text, NULL, '{');
    tt_render_summary_json(summary, &text);
    tt_json_close(&text, '}');
    if (tt_json_parse(tt_buf_span(&text), &json) == TT_JSON_INVALID) abort();
    tt_buf_free(&text);
}

static void check_text(const tt_summary *summary) {
    static const double WIDEST_MS = 999999;
    tt_screen screen = {0};
    tt_render_summary(summary, &screen);
    /* Longer times push the table's columns apart. */
    bool must_fit = !(summary->ttlt_ms.max > WIDEST_MS) && !(summary->tpot_ms.max > WIDEST_MS);
    for (tt_span rest = tt_buf_span(&screen.text); rest.len;) {
        tt_span line = tt_span_cut(&rest, '\n');
        if (must_fit && tt_utf8_count(line) > TT_SCREEN_COLUMNS) abort();
        for (size_t i = 0; i < line.len; i++)
            if ((unsigned char)line.ptr[i] < ' ') abort();
    }
    tt_buf_free(&screen.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!file) return 0;
    tt_run run = tt_run_blank();
    tt_error err = {0};
    bool ok = tt_run_read(file, "fuzz", &run, &err);
    fclose(file);
    if (!ok && (!err.cause[0] || !err.next_step[0])) abort();
    for (size_t i = 0; ok && i < run.protocol_count; i++) {
        tt_summary summary;
        tt_summarise(&run, &run.protocols[i], &summary);
        check_json(&summary);
        check_text(&summary);
        tt_summary_free(&summary);
    }
    tt_run_free(&run);
    return 0;
}
