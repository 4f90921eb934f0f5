#include "answers/schema.h"

#include <math.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/text.h"

enum { MAX_STEPS = 1000000, MAX_DEPTH = 256 };

typedef struct {
    const json_t *root;
    int steps, depth;
} checking;

static bool fits(checking *self, const json_t *value, const json_t *schema);

bool tt_json_values_equal(const json_t *a, const json_t *b) {
    if (json_is_number(a) && json_is_number(b)) return json_number_value(a) == json_number_value(b);
    if (json_is_array(a) && json_is_array(b)) {
        for (size_t i = 0; i < json_array_size(a); i++)
            if (!tt_json_values_equal(json_array_get(a, i), json_array_get(b, i))) return false;
        return json_array_size(a) == json_array_size(b);
    }
    if (!json_is_object(a) || !json_is_object(b)) return json_equal(a, b);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)a, key, member) {
        if (!tt_json_values_equal(member, json_object_get(b, key))) return false;
    }
    return json_object_size(a) == json_object_size(b);
}

/* Gemini's schemas write types in capitals. */
static bool is_of_type(const json_t *value, const json_t *type) {
    for (size_t i = 0; i < json_array_size(type); i++)
        if (is_of_type(value, json_array_get(type, i))) return true;
    if (!json_is_string(type)) return !json_is_array(type);
    double number = json_number_value(value);
    const struct {
        const char *name;
        bool holds;
    } types[] = {{"object", json_is_object(value)},
                 {"array", json_is_array(value)},
                 {"string", json_is_string(value)},
                 {"number", json_is_number(value)},
                 {"boolean", json_is_boolean(value)},
                 {"null", json_is_null(value)},
                 {"integer", json_is_number(value) && number == floor(number)}};
    for (size_t i = 0; i < TT_COUNT(types); i++)
        if (tt_span_is_nocase(tt_span_of(json_string_value(type)), types[i].name)) return types[i].holds;
    return true;
}

/* NAN where the schema has none, so that no comparison with it holds. */
static double bound(const json_t *schema, const char *key) {
    const json_t *number = json_object_get(schema, key);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

static bool is_within(double size, const json_t *schema, const char *least, const char *most) {
    return !(size < bound(schema, least) || size > bound(schema, most));
}

static bool number_fits(double number, const json_t *schema) {
    return is_within(number, schema, "minimum", "maximum") &&
           !(number <= bound(schema, "exclusiveMinimum") || number >= bound(schema, "exclusiveMaximum"));
}

static bool array_fits(checking *self, const json_t *array, const json_t *schema) {
    const json_t *first = json_object_get(schema, "prefixItems"), *rest = json_object_get(schema, "items");
    if (json_is_array(rest)) first = rest, rest = json_object_get(schema, "additionalItems");
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!fits(self, json_array_get(array, i),
                  i < json_array_size(first) ? json_array_get(first, i) : rest))
            return false;
    return is_within((double)json_array_size(array), schema, "minItems", "maxItems");
}

static bool object_fits(checking *self, const json_t *object, const json_t *schema) {
    const json_t *required = json_object_get(schema, "required"),
                 *named = json_object_get(schema, "properties");
    /* Patterns are not checked, so it is unknown which members they leave over. */
    const json_t *others =
        json_object_get(schema, "patternProperties") ? NULL : json_object_get(schema, "additionalProperties");
    for (size_t i = 0; i < json_array_size(required); i++) {
        const char *key = json_string_value(json_array_get(required, i));
        if (key && !json_object_get(object, key)) return false;
    }
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)object, key, member) {
        const json_t *own = json_object_get(named, key);
        if (!fits(self, member, own ? own : others)) return false;
    }
    return is_within((double)json_object_size(object), schema, "minProperties", "maxProperties");
}

/* NULL for a reference that leaves the schema, or leads nowhere. */
static const json_t *follow(const json_t *root, tt_span pointer) {
    if (!tt_span_is(tt_span_cut(&pointer, '/'), "#")) return NULL;
    tt_buf key = {0};
    while (root && pointer.len) {
        tt_span part = tt_span_cut(&pointer, '/');
        tt_buf_truncate(&key, 0);
        for (size_t i = 0; i < part.len; i++) {
            bool is_escape = part.ptr[i] == '~' && i + 1 < part.len;
            tt_buf_add(&key, !is_escape             ? (tt_span){part.ptr + i, 1}
                             : part.ptr[++i] == '1' ? TT_SPAN("/")
                                                    : TT_SPAN("~"));
        }
        root = json_is_array(root) ? json_array_get(root, strtoul(tt_buf_text(&key), NULL, 10))
                                   : json_object_get(root, tt_buf_text(&key));
    }
    tt_buf_free(&key);
    return root;
}

static bool fits_any(checking *self, const json_t *value, const json_t *schemas) {
    for (size_t i = 0; i < json_array_size(schemas); i++)
        if (fits(self, value, json_array_get(schemas, i))) return true;
    return !json_array_size(schemas);
}

/* "oneOf" is taken as "anyOf": a keyword that is not checked may be all that tells its branches apart. */
static bool fits_parts(checking *self, const json_t *value, const json_t *schema) {
    const json_t *all = json_object_get(schema, "allOf");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (!fits(self, value, json_array_get(all, i))) return false;
    return fits_any(self, value, json_object_get(schema, "anyOf")) &&
           fits_any(self, value, json_object_get(schema, "oneOf")) &&
           fits(self, value,
                follow(self->root, tt_span_of(json_string_value(json_object_get(schema, "$ref")))));
}

static bool is_listed(const json_t *value, const json_t *schema) {
    const json_t *only = json_object_get(schema, "const"), *list = json_object_get(schema, "enum");
    if (only && !tt_json_values_equal(value, only)) return false;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (tt_json_values_equal(value, json_array_get(list, i))) return true;
    return !json_is_array(list);
}

static bool fits_its_kind(checking *self, const json_t *value, const json_t *schema) {
    if (json_is_object(value)) return object_fits(self, value, schema);
    if (json_is_array(value)) return array_fits(self, value, schema);
    if (json_is_number(value)) return number_fits(json_number_value(value), schema);
    tt_span text = {json_string_value(value), json_string_length(value)};
    return !json_is_string(value) || is_within((double)tt_utf8_count(text), schema, "minLength", "maxLength");
}

static bool fits(checking *self, const json_t *value, const json_t *schema) {
    if (!json_is_object(schema)) return !json_is_false(schema);
    if (self->steps == MAX_STEPS || self->depth == MAX_DEPTH) return true;
    if (json_is_null(value) && json_is_true(json_object_get(schema, "nullable"))) return true;
    self->steps++;
    self->depth++;
    bool ok = is_of_type(value, json_object_get(schema, "type")) && is_listed(value, schema) &&
              fits_its_kind(self, value, schema) && fits_parts(self, value, schema);
    self->depth--;
    return ok;
}

bool tt_fits_schema(const json_t *value, const json_t *schema) {
    return fits(&(checking){schema}, value, schema);
}
