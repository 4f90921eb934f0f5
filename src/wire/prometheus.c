#include "wire/prometheus.h"

#include <stdlib.h>

#include "base/units.h"

/* The offset of the first `wanted` outside quotes, or the length. */
static size_t find_unquoted(tt_span text, char wanted) {
    bool quoted = false;
    for (size_t at = 0; at < text.len; at++) {
        if (!quoted && text.ptr[at] == wanted) return at;
        if (text.ptr[at] == '"') quoted = !quoted;
        if (quoted && text.ptr[at] == '\\') at++;
    }
    return text.len;
}

static bool is_in_name(char c) {
    return (c >= 'a' && c <= 'z') || c == '_' || (c >= 'A' && c <= 'Z') || tt_is_digit(c) || c == ':';
}

tt_span tt_metric_line_name(tt_span line) {
    size_t len = 0;
    while (len < line.len && is_in_name(line.ptr[len])) len++;
    return tt_span_head(line, len);
}

bool tt_metric_line_parse(tt_span line, tt_metric_line *metric) {
    *metric = (tt_metric_line){tt_metric_line_name(line), TT_SPAN("")};
    size_t name_len = metric->name.len;
    if (name_len < line.len && line.ptr[name_len] != '{' && !tt_is_space(line.ptr[name_len])) return false;
    line = tt_span_trim(tt_span_skip(line, name_len));
    if (tt_span_starts(line, "{")) {
        size_t close = find_unquoted(line, '}');
        metric->labels = tt_span_skip(tt_span_head(line, close), 1);
        line = tt_span_trim(tt_span_skip(line, close + 1));
    }
    char number[64], *end = NULL;
    tt_span_copy(number, sizeof number, line);
    metric->value = strtod(number, &end);
    if (!tt_parse_digits(tt_span_trim(tt_span_of(end)), &metric->unix_ms) ||
        metric->unix_ms > INT64_MAX / 2000)
        metric->unix_ms = 0;
    return name_len && end != number && (!*end || tt_is_space(*end));
}

bool tt_prometheus_next(tt_span *text, tt_metric_line *metric) {
    while (text->len)
        if (tt_metric_line_parse(tt_span_trim(tt_span_cut(text, '\n')), metric)) return true;
    return false;
}

tt_span tt_metric_label(const tt_metric_line *metric, const char *name) {
    for (tt_span rest = metric->labels; rest.len;) {
        tt_span value = tt_span_head(rest, find_unquoted(rest, ','));
        rest = tt_span_skip(rest, value.len + 1);
        if (!tt_span_is(tt_span_trim(tt_span_cut(&value, '=')), name)) continue;
        value = tt_span_trim(value);
        return value.len < 2 ? TT_SPAN("") : (tt_span){value.ptr + 1, value.len - 2};
    }
    return TT_SPAN("");
}
