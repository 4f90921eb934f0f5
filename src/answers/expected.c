#include "answers/expected.h"

#include <ctype.h>

#include "answers/schema.h"
#include "base/buf.h"

/* With single spaces, and numbers without the commas between their thousands. */
static tt_buf plain(tt_span text, bool keeps_case) {
    tt_buf out = {0};
    text = tt_span_trim(text);
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        size_t digits = 0;
        while (c == ',' && i + 1 + digits < text.len && tt_is_digit(text.ptr[i + 1 + digits])) digits++;
        if (i && tt_is_digit(text.ptr[i - 1]) && digits == 3) continue;
        if (i && tt_is_space(c) && tt_is_space(text.ptr[i - 1])) continue;
        tt_buf_putc(&out, (char)(tt_is_space(c) ? ' ' : keeps_case ? c : tolower((unsigned char)c)));
    }
    return out;
}

/* Whether the word goes on past `edge`, in the direction of `step`. So 42 is not found in 420, 3.42 or -42.
 */
static bool goes_on(tt_span text, const char *edge, int step) {
    size_t room = (size_t)(step > 0 ? text.ptr + text.len - 1 - edge : edge - text.ptr);
    if (!room || !isalnum((unsigned char)*edge)) return false;
    const char *next = edge + step;
    if (isalnum((unsigned char)*next)) return !tt_is_digit(*edge) || tt_is_digit(*next);
    if (!tt_is_digit(*edge)) return false;
    if (*next == '-') return step < 0 && (room == 1 || next[-1] == ' ');
    if (*next != '.' || room == 1 || !tt_is_digit(next[step])) return false;
    const char *fraction = next + 1, *end = text.ptr + text.len;
    while (step > 0 && fraction < end && *fraction == '0') fraction++;
    return fraction < end && tt_is_digit(*fraction);
}

static bool holds_words(tt_span text, tt_span words) {
    if (!words.len) return true;
    for (tt_span rest = text; rest.len;) {
        const char *at = memmem(rest.ptr, rest.len, words.ptr, words.len);
        if (!at) break;
        if (!goes_on(text, at, -1) && !goes_on(text, at + words.len - 1, 1)) return true;
        rest = tt_span_skip(rest, (size_t)(at - rest.ptr) + 1);
    }
    return false;
}

static bool says(tt_span text, const json_t *expected, bool is_whole) {
    tt_buf given = {0};
    if (json_is_number(expected)) tt_buf_printf(&given, "%.15g", json_number_value(expected));
    if (json_is_boolean(expected)) tt_buf_puts(&given, json_is_true(expected) ? "true" : "false");
    tt_buf_add(&given, tt_span_of(json_string_value(expected)));
    /* The choice A is not the article. */
    bool keeps_case = given.len == 1;
    tt_buf words = plain(tt_buf_span(&given), keeps_case), said = plain(text, keeps_case);
    bool ok = is_whole ? tt_span_is(tt_buf_span(&said), tt_buf_text(&words))
                       : holds_words(tt_buf_span(&said), tt_buf_span(&words));
    tt_buf_free(&given);
    tt_buf_free(&words);
    tt_buf_free(&said);
    return ok;
}

/* An object may have further members. */
static bool includes(const json_t *value, const json_t *part) {
    if (!json_is_object(part)) return tt_json_values_equal(value, part);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)part, key, member) {
        if (!includes(json_object_get(value, key), member)) return false;
    }
    return json_is_object(value);
}

static bool calls_tool(const json_t *calls, const json_t *name, const json_t *arguments) {
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        if (json_equal(json_object_get(call, "name"), name) &&
            (!arguments || includes(json_object_get(call, "arguments"), arguments)))
            return true;
    }
    return false;
}

bool tt_is_as_expected(const json_t *expected, tt_span text, const json_t *json, const json_t *calls) {
    for (size_t i = 0; i < json_array_size(expected); i++)
        if (tt_is_as_expected(json_array_get(expected, i), text, json, calls)) return true;
    if (!json_is_object(expected)) return !json_is_array(expected) && says(text, expected, false);
    const json_t *tool = json_object_get(expected, "tool"),
                 *arguments = json_object_get(expected, "arguments"),
                 *whole = json_object_get(expected, "equals"), *value = json_object_get(expected, "json");
    size_t keys = json_object_size(expected);
    if (tool && keys == 1U + (arguments != NULL) && json_array_size(calls))
        return calls_tool(calls, tool, arguments);
    if (whole && keys == 1 && !json_is_object(whole) && !json_is_array(whole)) return says(text, whole, true);
    return includes(json, value && keys == 1 ? value : expected);
}
