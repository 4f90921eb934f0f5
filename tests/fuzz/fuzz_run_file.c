/* Any file is refused with a cause, or gives valid JSON and a screen that is 80 columns of plain text. */
#include <stdlib.h>

#include "base/json_write.h"
#include "base/text.h"
#include "record/run_file.h"
#include "render/lever.h"
#include "render/summary.h"
#include "render/why.h"

/* Both checks free what they are given. */
static void check_json(tt_buf *open_object) {
    tt_json json;
    tt_json_close(open_object, '}');
    if (tt_json_parse(tt_buf_span(open_object), &json) == TT_JSON_INVALID) abort();
    tt_buf_free(open_object);
}

static void check_text(tt_screen *screen, bool must_fit) {
    for (tt_span rest = tt_buf_span(&screen->text); rest.len;) {
        tt_span line = tt_span_cut(&rest, '\n');
        if (must_fit && tt_utf8_count(line) > TT_SCREEN_COLUMNS) abort();
        for (size_t i = 0; i < line.len; i++)
            if ((unsigned char)line.ptr[i] < ' ') abort();
    }
    tt_buf_free(&screen->text);
}

/* Longer times push a table's columns apart. */
static const double WIDEST_MS = 999999;

static void check_summary(const tt_summary *summary) {
    tt_screen screen = {0};
    tt_json_open(&screen.text, NULL, '{');
    tt_render_summary_json(summary, &screen.text);
    check_json(&screen.text);
    tt_render_summary(summary, &screen);
    check_text(&screen, !(summary->ttlt_ms.max > WIDEST_MS) && !(summary->tpot_ms.max > WIDEST_MS));
}

static void check_why(const tt_diagnosis *diagnosis) {
    double spent_ms = 0;
    for (tt_spent kind = 0; kind < TT_SPENT_KINDS; kind++) spent_ms += diagnosis->spent_ms[kind];
    if (!(fabs(spent_ms - diagnosis->total_ms) <= 1e-6 * (1 + diagnosis->total_ms))) abort();
    for (size_t i = 0; i < diagnosis->listed_count; i++) {
        tt_buf lever = {0};
        tt_add_lever(diagnosis, &diagnosis->findings[i], &lever);
        if (!diagnosis->findings[i].signs.count || !lever.len) abort();
        tt_buf_free(&lever);
    }
    tt_screen screen = {0};
    tt_json_open(&screen.text, NULL, '{');
    tt_render_why_json(diagnosis, &screen.text);
    check_json(&screen.text);
    tt_render_why(diagnosis, &screen);
    tt_render_top_cause(diagnosis, &screen);
    check_text(&screen, diagnosis->total_ms <= WIDEST_MS);
}

static void check_run(const tt_run *run, bool with_limits) {
    tt_budget budget;
    if (!tt_budget_parse(TT_SPAN("chat,ttft.max<1ms,gap.p50<1ms,ttlt.p50<20ms"), &budget, &(tt_error){0}))
        abort();
    tt_diagnosis *diagnosis = tt_diagnose(run, with_limits ? &budget : NULL, with_limits ? run : NULL);
    for (size_t i = 0; i < run->protocol_count; i++) check_summary(&diagnosis->summaries[i]);
    check_why(diagnosis);
    tt_diagnosis_free(diagnosis);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!file) return 0;
    tt_run run = tt_run_blank();
    tt_error err = {0};
    bool ok = tt_run_read(file, "fuzz", &run, &err);
    fclose(file);
    if (!ok && (!err.cause[0] || !err.next_step[0])) abort();
    if (ok) check_run(&run, size % 2);
    tt_run_free(&run);
    return 0;
}
