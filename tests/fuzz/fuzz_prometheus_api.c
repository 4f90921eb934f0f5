/* Any reply gives sources and samples that a run file can hold, and any selector stays inside its braces. */
#include <stdlib.h>

#include "observe/stored_scrapes.h"
#include "record/run_file.h"

static void check_and_free(tt_buf *line) {
    tt_json json;
    if (tt_json_parse(tt_buf_span(line), &json) != TT_JSON_OK) abort();
    tt_buf_free(line);
}

static int64_t add_source(void *context, tt_source *source, tt_part_kind kind) {
    (void)context, (void)kind;
    tt_buf line = {0};
    tt_encode_source(source, &line);
    check_and_free(&line);
    tt_source_free(source);
    return 1;
}

static void add_sample(void *context, int64_t source, const tt_sample *sample) {
    (void)context;
    tt_buf line = {0};
    tt_encode_sample(source, sample, &line);
    check_and_free(&line);
}

static void add_watched(void *context, int64_t source, const tt_watched *watched) {
    (void)context;
    tt_buf line = {0};
    tt_encode_watched(source, watched, &line);
    check_and_free(&line);
}

static int64_t first_server(void *context, const char *addresses, const char *machines) {
    (void)context, (void)addresses, (void)machines;
    return 0;
}

/* In braces it must read as the labels of one line, with nothing left over. */
static void check_selector(tt_span text) {
    tt_buf matchers = {0}, query = {0};
    tt_error err;
    tt_metric_line line;
    if (tt_selector_parse(text, &matchers, &err)) {
        tt_buf_puts(&query, "a{");
        tt_buf_add(&query, tt_buf_span(&matchers));
        tt_buf_puts(&query, "} 1");
        if (!tt_metric_line_parse(tt_buf_span(&query), &line) || line.labels.len != matchers.len ||
            strlen(matchers.ptr) != matchers.len)
            abort();
    }
    tt_buf_free(&matchers);
    tt_buf_free(&query);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span text = {(const char *)data, size};
    /* An argument holds no NUL. */
    if (size && !memchr(data, 0, size)) check_selector(text);
    tt_json reply;
    tt_json_parse(text, &reply);
    tt_stored_matrix matrix = {0};
    tt_stored_scrapes scrapes = {&(tt_source_sink){add_source, add_sample, add_watched}, first_server};
    if (tt_stored_matrix_read(reply, &matrix)) tt_stored_scrapes_add(&scrapes, &matrix);
    tt_stored_scrapes_close(&scrapes);
    tt_stored_matrix_free(&matrix);
    return 0;
}
