/* Any page gives samples that lie within it, and counters that a run file can hold. */
#include <stdlib.h>

#include "observe/metrics.h"
#include "record/run_file.h"
#include "wire/prometheus.h"

static bool lies_in(tt_span part, tt_span whole) {
    return !part.len || (part.ptr >= whole.ptr && part.ptr + part.len <= whole.ptr + whole.len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span page = {(const char *)data, size}, rest = page;
    for (tt_metric_line metric; tt_prometheus_next(&rest, &metric);)
        if (!metric.name.len || !lies_in(metric.name, page) || !lies_in(metric.labels, page) ||
            !lies_in(tt_metric_label(&metric, "tp_rank"), metric.labels))
            abort();
    tt_scrape scrape = tt_read_metrics(page);
    tt_buf line = {0};
    for (size_t i = 0; i < scrape.count; i++) {
        tt_json json;
        tt_buf_truncate(&line, 0);
        tt_encode_sample(0, &scrape.parts[i].sample, &line);
        if (tt_json_parse(tt_buf_span(&line), &json) != TT_JSON_OK) abort();
        const tt_buf *settings = &scrape.parts[i].settings;
        if (settings->len && tt_json_parse(tt_buf_span(settings), &json) != TT_JSON_OK) abort();
    }
    tt_scrape_free(&scrape);
    tt_buf_free(&line);
    return 0;
}
