#include "wire/prometheus_api.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"

static const char EXAMPLE[] = "write it as job=vllm,namespace=prod or pod=~\"llm-.*\"";

static void add_quoted(tt_buf *out, tt_span text) {
    tt_buf_putc(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '"' || text.ptr[i] == '\\' || text.ptr[i] == '\n') tt_buf_putc(out, '\\');
        tt_buf_putc(out, text.ptr[i] == '\n' ? 'n' : text.ptr[i]);
    }
    tt_buf_putc(out, '"');
}

static tt_span label_name_in(tt_span text) {
    tt_span name = tt_metric_line_name(text);
    return name.len && !tt_is_digit(*name.ptr) ? tt_span_cut(&name, ':') : TT_SPAN("");
}

/* Takes the value and its comma off `rest`. In quotes a backslash escapes only a quote or itself, so that a
 * regular expression may be written either way. */
static bool take_value(tt_span *rest, tt_buf *value) {
    if (!tt_span_starts(*rest, "\"") && !tt_span_starts(*rest, "'")) {
        tt_buf_add(value, tt_span_trim(tt_span_cut(rest, ',')));
        return true;
    }
    size_t at = 1;
    for (char quote = *rest->ptr; at < rest->len && rest->ptr[at] != quote; at++) {
        at += rest->ptr[at] == '\\' && at + 1 < rest->len &&
              (rest->ptr[at + 1] == quote || rest->ptr[at + 1] == '\\');
        tt_buf_putc(value, rest->ptr[at]);
    }
    bool is_closed = at < rest->len;
    *rest = tt_span_skip(*rest, at + 1);
    return is_closed && !tt_span_trim(tt_span_cut(rest, ',')).len;
}

static bool take_matcher(tt_span *rest, tt_buf *matchers) {
    static const char *const signs[] = {"=~", "!~", "!=", "="};
    tt_span name = label_name_in(*rest), after = tt_span_trim(tt_span_skip(*rest, name.len));
    size_t sign = 0;
    while (sign < TT_COUNT(signs) && !tt_span_starts(after, signs[sign])) sign++;
    if (!name.len || sign == TT_COUNT(signs)) return false;
    *rest = tt_span_trim(tt_span_skip(after, strlen(signs[sign])));
    tt_buf value = {0};
    bool ok = take_value(rest, &value);
    tt_buf_printf(matchers, ",%.*s%s", TT_SPAN_ARGS(name), signs[sign]);
    add_quoted(matchers, tt_buf_span(&value));
    tt_buf_free(&value);
    *rest = tt_span_trim(*rest);
    return ok;
}

bool tt_selector_parse(tt_span text, tt_buf *matchers, tt_error *err) {
    if (text.len > TT_MAX_SELECTOR_BYTES)
        return tt_fail(err, "shorten it with a regular expression",
                       "--selector is over the limit of %d bytes", TT_MAX_SELECTOR_BYTES);
    tt_span rest = tt_span_trim(text);
    if (tt_span_starts(rest, "{") && tt_span_ends(rest, "}"))
        rest = tt_span_trim((tt_span){rest.ptr + 1, rest.len - 2});
    bool ok = rest.len > 0;
    while (ok && rest.len) ok = take_matcher(&rest, matchers);
    return ok || tt_fail(err, EXAMPLE, "--selector is not a list of labels and their values");
}

static void read_labels(tt_json labels, tt_stored_series *series) {
    static const char *const target_labels[] = {"job", "instance", "metrics_path"};
    tt_buf key = {0}, value = {0};
    for (tt_json_walk walk = tt_json_enter(labels); tt_json_is_object(labels) && tt_json_next(&walk);) {
        tt_buf_truncate(&key, 0);
        tt_buf_truncate(&value, 0);
        tt_json_text(walk.key, &key);
        tt_json_text(walk.value, tt_span_is(tt_buf_span(&key), "__name__") ? &series->name : &value);
        if (!value.len || !key.len || label_name_in(tt_buf_span(&key)).len != key.len) continue;
        tt_buf_printf(&series->labels, "%s%s=", series->labels.len ? "," : "", key.ptr);
        add_quoted(&series->labels, tt_buf_span(&value));
    }
    tt_metric_line metric = {.labels = tt_buf_span(&series->labels)};
    series->target = TT_HASH_START;
    for (size_t i = 0; i < TT_COUNT(target_labels); i++)
        series->target = tt_mix(tt_hash(series->target, tt_metric_label(&metric, target_labels[i])), 0);
    tt_buf_free(&key);
    tt_buf_free(&value);
}

/* Each is [seconds, "value"]. */
static void read_points(tt_json points, tt_stored_series *series) {
    for (tt_json_walk walk = tt_json_enter(points); tt_json_next(&walk);) {
        tt_json_walk pair = tt_json_enter(walk.value);
        double seconds = tt_json_next(&pair) ? tt_json_number(pair.value) : NAN;
        if (!(seconds > 0 && seconds < 1e11) || !tt_json_next(&pair) || !tt_json_has_text(pair.value))
            continue;
        char number[64], *end = NULL;
        tt_span_copy(number, sizeof number, tt_span_skip(pair.value.raw, 1));
        tt_stored_point point = {llround(seconds * 1e3), strtod(number, &end)};
        if (*end != '"' || (series->count && point.unix_ms <= series->points[series->count - 1].unix_ms))
            continue;
        series->points = tt_grow(series->points, &series->capacity, series->count + 1, sizeof point);
        series->points[series->count++] = point;
    }
}

static int by_target_and_name(const void *left, const void *right) {
    const tt_stored_series *a = left, *b = right;
    if (a->target != b->target) return a->target < b->target ? -1 : 1;
    int order = strcmp(tt_buf_text(&a->name), tt_buf_text(&b->name));
    return order ? order : strcmp(tt_buf_text(&a->labels), tt_buf_text(&b->labels));
}

bool tt_stored_matrix_read(tt_json reply, tt_stored_matrix *matrix) {
    tt_json data = tt_json_get(reply, "data");
    if (!tt_json_equals(tt_json_get(reply, "status"), "success") ||
        !tt_json_equals(tt_json_get(data, "resultType"), "matrix"))
        return false;
    for (tt_json_walk walk = tt_json_enter(tt_json_get(data, "result")); tt_json_next(&walk);) {
        tt_stored_series series = {0};
        read_points(tt_json_get(walk.value, "values"), &series);
        if (!series.count) continue;
        read_labels(tt_json_get(walk.value, "metric"), &series);
        matrix->items = tt_grow(matrix->items, &matrix->capacity, matrix->count + 1, sizeof series);
        matrix->items[matrix->count++] = series;
    }
    if (matrix->count) qsort(matrix->items, matrix->count, sizeof *matrix->items, by_target_and_name);
    return true;
}

void tt_stored_matrix_free(tt_stored_matrix *matrix) {
    for (size_t i = 0; i < matrix->count; i++) {
        tt_buf_free(&matrix->items[i].name);
        tt_buf_free(&matrix->items[i].labels);
        free(matrix->items[i].points);
    }
    free(matrix->items);
    *matrix = (tt_stored_matrix){0};
}

tt_metric_line tt_stored_metric(const tt_stored_series *series, size_t point) {
    return (tt_metric_line){tt_buf_span(&series->name), tt_buf_span(&series->labels),
                            series->points[point].value};
}
