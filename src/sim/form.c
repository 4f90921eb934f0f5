#include "sim/form.h"

#include <math.h>

#include "base/units.h"

enum { MAX_SCHEMA_BYTES = 64 * 1024, MAX_FORM_BYTES = 64 * 1024, MAX_VALUES = 1000, MAX_DEPTH = 32 };
/* From this depth on nothing is made that could be left out, so that a recursive schema ends. */
enum { SPARE_FROM_DEPTH = 4 };
/* No character is longer, so no token is empty; nor is the answer's first word shorter. */
enum { TOKEN_BYTES = 4 };

// clang-format off
enum { TYPE, CONST, ENUM, REF, ALL_OF, ANY_OF, ONE_OF, PROPERTIES, REQUIRED, OTHERS, ITEMS, PREFIX_ITEMS,
       MIN_ITEMS, MAX_ITEMS, MIN_LENGTH, MAX_LENGTH, MINIMUM, MAXIMUM, ABOVE, BELOW, KEYWORDS };
static const char *const keywords[KEYWORDS] = {
    "type", "const", "enum", "$ref", "allOf", "anyOf", "oneOf", "properties", "required", "additionalProperties",
    "items", "prefixItems", "minItems", "maxItems", "minLength", "maxLength", "minimum", "maximum",
    "exclusiveMinimum", "exclusiveMaximum"};
// clang-format on

typedef struct {
    tt_sim_form *form;
    tt_json root;
    int values, depth;
    bool gave_up;
} making;

static void add_value(making *self, tt_json schema);

static tt_span text_of(tt_json string) {
    return tt_json_is_string(string) ? (tt_span){string.raw.ptr + 1, string.raw.len - 2} : TT_SPAN("");
}

static bool are_same(tt_span a, tt_span b) {
    return a.len == b.len && memcmp(a.ptr, b.ptr, a.len) == 0;
}

static tt_json member_of(tt_json object, tt_span name) {
    for (tt_json_walk walk = tt_json_enter(object); tt_json_next(&walk);)
        if (are_same(text_of(walk.key), name)) return walk.value;
    return (tt_json){0};
}

static tt_json follow(tt_json root, tt_span pointer) {
    if (!tt_span_is(tt_span_cut(&pointer, '/'), "#")) return (tt_json){0};
    while (pointer.len) root = member_of(root, tt_span_cut(&pointer, '/'));
    return root;
}

/* Optional parts are usually written as a choice of which null is the last. */
static tt_json choose(const making *self, tt_json choices) {
    tt_json_walk walk = tt_json_enter(choices);
    tt_json chosen = {0};
    while ((!chosen.raw.len || self->depth >= SPARE_FROM_DEPTH) && tt_json_next(&walk)) chosen = walk.value;
    return chosen;
}

static void add_string(making *self, const tt_json *found) {
    tt_sim_form *form = self->form;
    int64_t least = tt_json_count(found[MIN_LENGTH]), most = tt_json_count(found[MAX_LENGTH]);
    tt_buf_putc(&form->json, '"');
    if (!form->words_at && most < 0 && least <= TOKEN_BYTES) {
        form->words_at = form->json.len;
    } else {
        int64_t length = TT_MAX(least, TT_MIN(most < 0 ? TOKEN_BYTES : most, TOKEN_BYTES));
        for (int64_t i = 0; i < TT_MIN(length, MAX_FORM_BYTES); i++)
            tt_buf_putc(&form->json, "word"[i % TOKEN_BYTES]);
    }
    tt_buf_putc(&form->json, '"');
}

/* fmin and fmax pass over the NAN of a bound that is absent. */
static void add_number(making *self, const tt_json *found, bool is_whole) {
    double least = tt_json_number(found[MINIMUM]), most = tt_json_number(found[MAXIMUM]);
    double above = tt_json_number(found[ABOVE]), below = tt_json_number(found[BELOW]);
    double least_whole = fmax(ceil(least), floor(above) + 1), most_whole = fmin(floor(most), ceil(below) - 1);
    double number = !is_whole && least_whole > most_whole ? fmax(least, above) / 2 + fmin(most, below) / 2
                                                          : fmin(fmax(1, least_whole), most_whole);
    tt_buf_printf(&self->form->json, "%.17g", number);
}

static void add_comma(tt_buf *json) {
    char last = json->ptr[json->len - 1];
    if (last != '{' && last != '[') tt_buf_putc(json, ',');
}

static void add_array(making *self, const tt_json *found) {
    int64_t least = tt_json_count(found[MIN_ITEMS]);
    bool adds_one = self->depth < SPARE_FROM_DEPTH && tt_json_count(found[MAX_ITEMS]) != 0;
    tt_json_walk first = tt_json_enter(found[PREFIX_ITEMS]);
    tt_buf_putc(&self->form->json, '[');
    for (int64_t i = 0; i < TT_MAX(least, (int64_t)adds_one) && !self->gave_up; i++) {
        add_comma(&self->form->json);
        add_value(self, tt_json_next(&first) ? first.value : found[ITEMS]);
    }
    tt_buf_putc(&self->form->json, ']');
}

static void add_member(making *self, tt_span name, tt_json schema) {
    add_comma(&self->form->json);
    tt_buf_printf(&self->form->json, "\"%.*s\":", TT_SPAN_ARGS(name));
    add_value(self, schema);
}

static bool is_listed(tt_json names, tt_json name) {
    for (tt_json_walk walk = tt_json_enter(names); tt_json_next(&walk);)
        if (are_same(walk.value.raw, name.raw)) return true;
    return false;
}

static void add_object(making *self, const tt_json *found) {
    tt_buf *json = &self->form->json;
    tt_buf_putc(json, '{');
    size_t empty_len = json->len;
    for (tt_json_walk walk = tt_json_enter(found[PROPERTIES]); !self->gave_up && tt_json_next(&walk);)
        if ((self->depth == 1 && tt_json_is_object(walk.value)) || is_listed(found[REQUIRED], walk.key))
            add_member(self, text_of(walk.key), walk.value);
    for (tt_json_walk walk = tt_json_enter(found[REQUIRED]); !self->gave_up && tt_json_next(&walk);)
        if (!member_of(found[PROPERTIES], text_of(walk.value)).raw.len)
            add_member(self, text_of(walk.value), found[OTHERS]);
    if (json->len == empty_len && self->depth == 1 && !tt_span_is(found[OTHERS].raw, "false"))
        add_member(self, TT_SPAN("text"), found[OTHERS]);
    tt_buf_putc(json, '}');
}

/* Gemini's schemas write types in capitals. */
static void add_of_type(making *self, const tt_json *found) {
    tt_span type = text_of(tt_json_is_array(found[TYPE]) ? choose(self, found[TYPE]) : found[TYPE]);
    bool has_members = found[PROPERTIES].raw.len || found[REQUIRED].raw.len;
    if (!type.len)
        type = tt_span_of(found[ITEMS].raw.len ? "array" : has_members || !self->depth ? "object" : "string");
    self->depth++;
    if (tt_span_is_nocase(type, "object")) {
        add_object(self, found);
    } else if (tt_span_is_nocase(type, "array")) {
        add_array(self, found);
    } else if (tt_span_is_nocase(type, "integer") || tt_span_is_nocase(type, "number")) {
        add_number(self, found, tt_span_is_nocase(type, "integer"));
    } else if (tt_span_is_nocase(type, "boolean") || tt_span_is_nocase(type, "null")) {
        tt_buf_puts(&self->form->json, tt_span_is_nocase(type, "null") ? "null" : "true");
    } else {
        add_string(self, found);
    }
    self->depth--;
}

/* The schema to which this one leaves the value, if any. */
static tt_json delegate_of(const making *self, const tt_json *found) {
    if (found[REF].raw.len) return follow(self->root, text_of(found[REF]));
    if (found[PROPERTIES].raw.len) return (tt_json){0};
    if (found[ALL_OF].raw.len) return tt_json_first(found[ALL_OF]);
    return choose(self, found[found[ANY_OF].raw.len ? ANY_OF : ONE_OF]);
}

static void add_value(making *self, tt_json schema) {
    tt_json found[KEYWORDS];
    do {
        self->gave_up |=
            ++self->values > MAX_VALUES || self->depth > MAX_DEPTH || self->form->json.len > MAX_FORM_BYTES;
        if (self->gave_up) return;
        tt_json_pick(schema, keywords, KEYWORDS, found);
        schema = delegate_of(self, found);
    } while (schema.raw.len);
    tt_span fixed = (found[CONST].raw.len ? found[CONST] : tt_json_first(found[ENUM])).raw;
    for (size_t i = 0; i < fixed.len; i++)
        tt_buf_putc(&self->form->json, tt_is_space(fixed.ptr[i]) ? ' ' : fixed.ptr[i]);
    if (!fixed.len) add_of_type(self, found);
}

void tt_sim_form_make(tt_sim_form *form, tt_json schema) {
    making self = {form, schema, .gave_up = schema.raw.len > MAX_SCHEMA_BYTES};
    tt_buf_truncate(&form->json, 0);
    form->words_at = 0;
    add_value(&self, schema);
    if (self.gave_up || form->json.len > MAX_FORM_BYTES) tt_sim_form_make(form, (tt_json){0});
}

int64_t tt_sim_form_most_tokens(const tt_sim_form *form) {
    return TT_MAX((int64_t)form->json.len / TOKEN_BYTES, 1);
}

static size_t end_of_token(const tt_buf *json, int64_t token, int64_t count) {
    size_t at = json->len * (size_t)token / (size_t)count;
    while (at && at < json->len && (json->ptr[at] & 0xC0) == 0x80) at--;
    return at;
}

tt_span tt_sim_form_tokens(const tt_sim_form *form, int64_t first, int64_t last, int64_t count) {
    return tt_span_skip(tt_span_head(tt_buf_span(&form->json), end_of_token(&form->json, last, count)),
                        end_of_token(&form->json, first - 1, count));
}
