#include "record/fields.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/units.h"

void tt_fields_reset(const tt_field *fields, void *record) {
    for (const tt_field *field = fields; field->name; field++) {
        void *member = (char *)record + field->offset;
        if (field->type == TT_FIELD_COUNT) *(int64_t *)member = TT_UNKNOWN;
        if (field->type == TT_FIELD_NUMBER) *(double *)member = NAN;
    }
}

static const char *text_of(const tt_field *field, const void *member) {
    if (field->type == TT_FIELD_ENUM) return field->names[*(const unsigned *)member];
    return field->type == TT_FIELD_TEXT ? member : *(char *const *)member;
}

static void write_field(const tt_field *field, const void *member, tt_buf *out) {
    if (field->type == TT_FIELD_COUNT) {
        if (*(const int64_t *)member >= 0) tt_json_put_count(out, field->name, *(const int64_t *)member);
    } else if (field->type == TT_FIELD_NUMBER) {
        if (isfinite(*(const double *)member)) tt_json_put_number(out, field->name, *(const double *)member);
    } else if (field->type == TT_FIELD_FLAG) {
        if (*(const bool *)member) tt_json_put_bool(out, field->name, true);
    } else {
        tt_span text = tt_span_of(text_of(field, member));
        if (text.len)
            (field->type == TT_FIELD_JSON ? tt_json_put_raw : tt_json_put_span)(out, field->name, text);
    }
}

void tt_fields_write(const tt_field *fields, const void *record, tt_buf *out) {
    for (const tt_field *field = fields; field->name; field++)
        write_field(field, (const char *)record + field->offset, out);
}

static unsigned enum_value(const char *const *names, tt_json name) {
    for (unsigned i = 0; names[i]; i++)
        if (tt_json_equals(name, names[i])) return i;
    return tt_span_of(names[0]).len ? 0 : 1;
}

/* Our scanner lets NaN and bad UTF-8 pass, and this text is printed again as it stands. */
static bool is_strict_json(tt_json value) {
    json_t *parsed = json_loadb(value.raw.ptr, value.raw.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    bool is_strict = parsed != NULL;
    json_decref(parsed);
    return is_strict;
}

static void read_field(const tt_field *field, void *member, tt_json value) {
    tt_buf text = {0};
    switch (field->type) {
    case TT_FIELD_COUNT: *(int64_t *)member = tt_json_count(value); return;
    case TT_FIELD_NUMBER: *(double *)member = tt_json_number(value); return;
    case TT_FIELD_FLAG: *(bool *)member = tt_json_is_true(value); return;
    case TT_FIELD_TEXT: tt_json_clean_text(value, member, field->size); return;
    case TT_FIELD_ENUM: *(unsigned *)member = enum_value(field->names, value); return;
    case TT_FIELD_STRING: tt_json_text(value, &text); break;
    case TT_FIELD_JSON: tt_buf_add(&text, is_strict_json(value) ? value.raw : TT_SPAN("")); break;
    }
    free(*(char **)member);
    *(char **)member = tt_buf_take(&text);
}

static const tt_field *field_named(tt_json key, const tt_field *from) {
    for (const tt_field *field = from; field->name; field++)
        if (key.raw.ptr[1] == *field->name && tt_json_equals(key, field->name)) return field;
    return NULL;
}

void tt_fields_read(const tt_field *fields, void *record, tt_json object) {
    /* Members are written in the table's order, so each search starts where the last one ended. */
    const tt_field *last = fields;
    for (tt_json_walk walk = tt_json_enter(object); walk.in_object && tt_json_next(&walk);) {
        const tt_field *field = field_named(walk.key, last);
        if (!field) field = field_named(walk.key, fields);
        if (!field) continue;
        last = field;
        if (tt_json_is_set(walk.value)) read_field(field, (char *)record + field->offset, walk.value);
    }
}

/* Where the field's string is kept, or NULL if it owns none. */
static char **owned_string(const tt_field *field, void *record) {
    bool owns = field->type == TT_FIELD_STRING || field->type == TT_FIELD_JSON;
    return owns ? (char **)((char *)record + field->offset) : NULL;
}

void tt_fields_free(const tt_field *fields, void *record) {
    for (const tt_field *field = fields; field->name; field++) {
        char **string = owned_string(field, record);
        if (!string) continue;
        free(*string);
        *string = NULL;
    }
}

void tt_fields_unshare(const tt_field *fields, void *record) {
    for (const tt_field *field = fields; field->name; field++) {
        char **string = owned_string(field, record);
        if (string && *string) *string = tt_span_dup(tt_span_of(*string));
    }
}
