#include "record/moment.h"

#include <stdio.h>
#include <time.h>

#include "base/date.h"

tt_short_text tt_format_moment(const tt_header *header, int64_t at_us, unsigned form) {
    tt_short_text out = {""};
    time_t unix_s = (time_t)((header->started_unix_us + at_us) / TT_US_PER_S);
    struct tm local;
    if (header->started_unix_us <= 0 || !localtime_r(&unix_s, &local)) {
        snprintf(out.text, sizeof out.text, "+%llds", (long long)(at_us / TT_US_PER_S));
        return out;
    }
    size_t len = form & TT_WITH_DATE ? strftime(out.text, sizeof out.text, "%Y-%m-%d ", &local) : 0;
    len += strftime(out.text + len, sizeof out.text - len, "%H:%M", &local);
    if (form & TT_WITH_SECONDS) len += strftime(out.text + len, sizeof out.text - len, ":%S", &local);
    if (form & TT_WITH_ZONE) strftime(out.text + len, sizeof out.text - len, " %Z", &local);
    return out;
}

/* Returns what follows the time, or NULL. */
static const char *take_time(const char *text, struct tm *date) {
    const char *rest = tt_is_digit(*text) ? strptime(text, "%H:%M", date) : NULL;
    date->tm_sec = 0;
    return rest && *rest == ':' ? strptime(rest, ":%S", date) : rest;
}

static int64_t local_unix_us(struct tm date) {
    date.tm_isdst = -1;
    return (int64_t)mktime(&date) * TT_US_PER_S;
}

static bool parse_time_of_day(const char *text, int64_t not_before_unix_us, int64_t *unix_us) {
    time_t from_s = (time_t)(not_before_unix_us / TT_US_PER_S);
    struct tm date;
    const char *rest = localtime_r(&from_s, &date) ? take_time(text, &date) : NULL;
    if (!rest || *rest) return false;
    if (local_unix_us(date) < not_before_unix_us) date.tm_mday++;
    *unix_us = local_unix_us(date);
    return true;
}

static bool parse_date(const char *text, int64_t *unix_us) {
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    if (rest && *rest) rest = strchr("Tt ", *rest) ? take_time(rest + 1, &date) : NULL;
    if (!rest) return false;
    char whole[128];
    size_t len = strftime(whole, sizeof whole, "%Y-%m-%dT%H:%M:%S", &date);
    tt_span_copy(whole + len, sizeof whole - len, tt_span_of(rest));
    if (!tt_parse_date(tt_span_of(whole), unix_us)) return false;
    tt_span zone = tt_span_trim(tt_span_of(rest + (*rest == '.' ? 1 + strspn(rest + 1, "0123456789") : 0)));
    if (!zone.len) *unix_us = local_unix_us(date) + *unix_us % TT_US_PER_S;
    return true;
}

bool tt_parse_moment(tt_span text, int64_t not_before_unix_us, int64_t *unix_us) {
    char copy[64];
    text = tt_span_trim(text);
    if (text.len >= sizeof copy) return false;
    tt_span_copy(copy, sizeof copy, text);
    return parse_time_of_day(copy, not_before_unix_us, unix_us) || parse_date(copy, unix_us);
}
