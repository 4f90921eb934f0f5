/* Reads JSON in place, with no allocation, for stream events and run files; bench/bench_json.c shows
 * why these do not go through jansson. Bad UTF-8, NaN and Infinity pass, since servers send them. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

enum { TT_JSON_MAX_DEPTH = 128 };

/* One value inside checked text. An absent value is {0}, and every function takes it. */
typedef struct {
    tt_span raw;
} tt_json;

typedef enum { TT_JSON_OK, TT_JSON_INVALID, TT_JSON_TOO_DEEP } tt_json_status;

/* Checks all of `text`. `out` is absent unless that succeeds. */
tt_json_status tt_json_parse(tt_span text, tt_json *out);

static inline bool tt_json_is_object(tt_json value) {
    return value.raw.len && value.raw.ptr[0] == '{';
}

static inline bool tt_json_is_array(tt_json value) {
    return value.raw.len && value.raw.ptr[0] == '[';
}

static inline bool tt_json_is_string(tt_json value) {
    return value.raw.len && value.raw.ptr[0] == '"';
}

static inline bool tt_json_is_true(tt_json value) {
    return value.raw.len && value.raw.ptr[0] == 't';
}

/* Neither absent nor null. */
static inline bool tt_json_is_set(tt_json value) {
    return value.raw.len && value.raw.ptr[0] != 'n';
}

/* A string that is not empty. */
static inline bool tt_json_has_text(tt_json value) {
    return tt_json_is_string(value) && value.raw.len > 2;
}

/* Walks an object's members or an array's items; any other value has none. */
typedef struct {
    const char *at, *end;
    bool in_object;
    tt_json key, value;
} tt_json_walk;

tt_json_walk tt_json_enter(tt_json container);
bool tt_json_next(tt_json_walk *walk);

/* The value at a dotted path of keys, such as "usage.prompt_tokens". */
tt_json tt_json_get(tt_json object, const char *path);
/* Looks `count` keys up in one pass. */
void tt_json_pick(tt_json object, const char *const *keys, size_t count, tt_json *out);
tt_json tt_json_first(tt_json array);

bool tt_json_equals(tt_json string, const char *text);
/* Appends a string's text with its escapes resolved; nothing for any other value. */
void tt_json_text(tt_json string, tt_buf *out);
/* The text of a string, made safe by tt_text_clean. */
void tt_json_clean_text(tt_json string, char *out, size_t size);
/* NAN for anything but a finite number. */
double tt_json_number(tt_json value);
/* A number from 0 to 2^53, rounded; else TT_UNKNOWN. */
int64_t tt_json_count(tt_json value);
