#include "base/date.h"

#include <time.h>

#include "base/units.h"

static bool take_mark(tt_span *text, const char *marks) {
    bool found = text->len && text->ptr[0] && strchr(marks, text->ptr[0]);
    *text = tt_span_skip(*text, found);
    return found;
}

static bool take_digits(tt_span *text, size_t width, int least, int most, int *out) {
    int64_t value = 0;
    if (text->len < width || !tt_parse_digits(tt_span_head(*text, width), &value)) return false;
    *text = tt_span_skip(*text, width);
    *out = (int)value;
    return value >= least && value <= most;
}

static int64_t take_fraction_us(tt_span *text) {
    int64_t us = 0;
    if (!take_mark(text, ".,")) return 0;
    for (int64_t scale = TT_US_PER_S / 10; text->len && tt_is_digit(*text->ptr); scale /= 10) {
        us += (*text->ptr - '0') * scale;
        *text = tt_span_skip(*text, 1);
    }
    return us;
}

static bool parse_zone(tt_span text, int *east_s) {
    int hours = 0, minutes = 0, sign = tt_span_starts(text, "-") ? -1 : 1;
    *east_s = 0;
    if (!text.len || tt_span_is_nocase(text, "Z") || tt_span_is_nocase(text, "UTC")) return true;
    if (!take_mark(&text, "+-") || !take_digits(&text, 2, 0, 14, &hours)) return false;
    take_mark(&text, ":");
    if (text.len && !take_digits(&text, 2, 0, 59, &minutes)) return false;
    *east_s = sign * (hours * 60 + minutes) * 60;
    return !text.len;
}

bool tt_parse_date(tt_span text, int64_t *unix_us) {
    struct tm date = {0};
    int east_s = 0;
    if (!(take_digits(&text, 4, 1970, 2200, &date.tm_year) && take_mark(&text, "-/") &&
          take_digits(&text, 2, 1, 12, &date.tm_mon) && take_mark(&text, "-/") &&
          take_digits(&text, 2, 1, 31, &date.tm_mday) && take_mark(&text, "Tt ") &&
          take_digits(&text, 2, 0, 23, &date.tm_hour) && take_mark(&text, ":") &&
          take_digits(&text, 2, 0, 59, &date.tm_min) && take_mark(&text, ":") &&
          take_digits(&text, 2, 0, 59, &date.tm_sec)))
        return false;
    int64_t fraction_us = take_fraction_us(&text);
    if (!parse_zone(tt_span_trim(text), &east_s)) return false;
    int day = date.tm_mday;
    date.tm_year -= 1900;
    date.tm_mon--;
    *unix_us = ((int64_t)timegm(&date) - east_s) * TT_US_PER_S + fraction_us;
    return date.tm_mday == day;
}
