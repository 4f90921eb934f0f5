#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

typedef struct {
    const char *name;
    double scale;
} unit;

static const double MAX_SIZE_BYTES = 1e18;

bool tt_parse_digits(tt_span text, int64_t *out) {
    int64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        int digit = text.ptr[i] - '0';
        if (!tt_is_digit(text.ptr[i]) || value > (INT64_MAX - digit) / 10) return false;
        value = value * 10 + digit;
    }
    if (text.len) *out = value;
    return text.len > 0;
}

bool tt_parse_count(tt_span text, int64_t *out) {
    char digits[24];
    size_t len = 0;
    text = tt_trim_pasted(text);
    for (size_t i = 0; i < text.len; i++) {
        bool groups_thousands = i > 0 && (text.len - i) % 4 == 0;
        if (groups_thousands && (text.ptr[i] == ',' || text.ptr[i] == '_')) continue;
        if (len == sizeof digits) return false;
        digits[len++] = text.ptr[i];
    }
    return tt_parse_digits((tt_span){digits, len}, out);
}

static bool parse_scaled(tt_span text, const unit *units, size_t unit_count, double most, double *out) {
    double digits = 0, divisor = 1;
    bool past_point = false, has_digit = false;
    for (text = tt_trim_pasted(text); text.len; text = tt_span_skip(text, 1)) {
        if (text.ptr[0] == '.' && !past_point) {
            past_point = true;
            continue;
        }
        if (!tt_is_digit(text.ptr[0])) break;
        has_digit = true;
        digits = digits * 10 + (text.ptr[0] - '0');
        if (past_point) divisor *= 10;
    }
    for (size_t i = 0; has_digit && i < unit_count; i++) {
        if (!tt_span_is_nocase(tt_trim_pasted(text), units[i].name)) continue;
        *out = digits * units[i].scale / divisor;
        return *out <= most;
    }
    return false;
}

bool tt_parse_duration(tt_span text, int64_t *out_us) {
    static const unit units[] = {{"us", 1},    {"µs", 1},   {"ms", 1e3},   {"s", 1e6},
                                 {"sec", 1e6}, {"m", 60e6}, {"min", 60e6}, {"h", 3600e6}};
    double us = 0;
    if (!tt_span_is(text, "0") &&
        !parse_scaled(text, units, TT_COUNT(units), (double)TT_MAX_DURATION_US, &us))
        return false;
    *out_us = llround(us);
    return true;
}

bool tt_parse_size(tt_span text, int64_t *out_bytes) {
    static const unit units[] = {{"", 1},         {"B", 1},       {"kB", 1e3},     {"MB", 1e6},
                                 {"GB", 1e9},     {"TB", 1e12},   {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                 {"GiB", 0x1p30}, {"TiB", 0x1p40}};
    double bytes = 0;
    if (!parse_scaled(text, units, TT_COUNT(units), MAX_SIZE_BYTES, &bytes)) return false;
    *out_bytes = llround(bytes);
    return true;
}

bool tt_parse_number(tt_span text, double *out) {
    return parse_scaled(text, &(unit){"", 1}, 1, MAX_SIZE_BYTES, out);
}

bool tt_parse_share(tt_span text, double *out) {
    static const unit units[] = {{"", 1}, {"%", 0.01}};
    return parse_scaled(text, units, TT_COUNT(units), 1, out);
}

bool tt_split_range(tt_span text, tt_span *from, tt_span *to) {
    for (size_t i = 0; i < text.len; i++) {
        tt_span rest = tt_span_skip(text, i);
        size_t width = tt_span_starts(rest, "-") ? 1 : tt_span_starts(rest, "..") ? 2 : 0;
        if (tt_span_starts(rest, "–")) width = strlen("–");
        if (!width) continue;
        *from = tt_span_head(text, i);
        *to = tt_span_skip(rest, width);
        return true;
    }
    return false;
}

tt_short_text tt_format_count(int64_t count) {
    char digits[24];
    tt_short_text out = {0};
    size_t len = (size_t)snprintf(digits, sizeof digits, "%" PRId64, count), at = 0;
    for (size_t i = 0; i < len; i++) {
        if (i > 0 && digits[i - 1] != '-' && (len - i) % 3 == 0) out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    return out;
}

tt_short_text tt_format_number(double value) {
    tt_short_text out = {"-"};
    if (!(fabs(value) < 1e18)) return out;
    if (fabs(value) >= 99.95) return tt_format_count(llround(value));
    snprintf(out.text, sizeof out.text, "%.*f", fabs(value) >= 9.995 ? 1 : 2, value);
    return out;
}

static tt_short_text with_unit(double value, const char *name) {
    tt_short_text out;
    snprintf(out.text, sizeof out.text, "%.30s %s", tt_format_number(value).text, name);
    return out;
}

tt_short_text tt_format_ms(double ms) {
    return fabs(ms) >= 999.5 ? with_unit(ms / 1e3, "s") : with_unit(ms, "ms");
}

tt_short_text tt_format_size(double bytes) {
    static const char *const names[] = {"B", "kB", "MB", "GB", "TB"};
    size_t step = 0;
    for (; bytes >= 999.5 && step + 1 < TT_COUNT(names); step++) bytes /= 1e3;
    return with_unit(bytes, names[step]);
}

tt_short_text tt_format_money(double amount) {
    tt_short_text out = tt_format_number(amount);
    if (amount > 0 && amount < 1)
        snprintf(out.text, sizeof out.text, "%.*f", 2 - (int)fmax(floor(log10(amount)), -9), amount);
    return out;
}
