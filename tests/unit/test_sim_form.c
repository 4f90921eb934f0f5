/* What the sim makes of a schema, judged by the checker of answers. */
#include "unit.h"

#include "answers/schema.h"
#include "base/random.h"
#include "sim/form.h"

static tt_sim_form form_of(const char *schema_text) {
    tt_json schema;
    assert_int_equal(tt_json_parse(tt_span_of(schema_text), &schema), TT_JSON_OK);
    tt_sim_form form = {0};
    tt_sim_form_make(&form, schema);
    return form;
}

static void expect_a_fit(const char *schema_text) {
    tt_sim_form form = form_of(schema_text);
    tt_buf said = {0};
    if (form.words_at) {
        tt_buf_printf(&said, "%.*sThis%s", (int)form.words_at, form.json.ptr, form.json.ptr + form.words_at);
    } else {
        for (int64_t token = 1, count = tt_sim_form_most_tokens(&form); token <= count; token++) {
            tt_span piece = tt_sim_form_tokens(&form, token, token, count);
            assert_true(piece.len && (piece.ptr[0] & 0xC0) != 0x80);
            tt_buf_add(&said, piece);
        }
    }
    json_t *value = json_loads(said.ptr, JSON_DECODE_ANY, NULL), *schema = json_loads(schema_text, 0, NULL);
    if (!value || strchr(tt_buf_text(&said), '\n') || !tt_fits_schema(value, schema))
        fail_msg("%s does not fit %s", said.ptr, schema_text);
    json_decref(value);
    json_decref(schema);
    tt_buf_free(&said);
    tt_buf_free(&form.json);
}

static void add_schema(tt_buf *out, tt_random *random, int depth) {
    static const char *const leaves[] = {
        "{}",
        "{\"type\":\"STRING\"}",
        "{\"type\":\"string\",\"minLength\":9}",
        "{\"type\":\"string\",\"maxLength\":2}",
        "{\"type\":\"integer\",\"exclusiveMinimum\":7,\"maximum\":9}",
        "{\"type\":\"integer\",\"maximum\":-2.5}",
        "{\"type\":\"number\",\"exclusiveMinimum\":0,\"exclusiveMaximum\":1}",
        "{\"type\":[\"boolean\",\"null\"]}",
        "{\"enum\":[\"\xF0\x9F\x8C\x8D\xC3\xB8\xF0\x9F\x8C\x8D\",2]}",
        "{\"const\":{\"a\":\n[1]}}",
        "{\"type\":\"object\",\"additionalProperties\":false}"};
    static const char *const around[][2] = {
        {"{\"type\":\"array\",\"minItems\":2,\"items\":", "}"},
        {"{\"type\":\"array\",\"maxItems\":0,\"items\":", "}"},
        {"{\"type\":\"array\",\"minItems\":2,\"items\":{\"type\":\"null\"},\"prefixItems\":[", "]}"},
        {"{\"required\":[\"a.b\",\"c\"],\"properties\":{\"no\":false,\"d\":{\"type\":\"number\"},\"a.b\":",
         "}}"},
        {"{\"type\":\"object\",\"required\":[\"x\"],\"additionalProperties\":", "}"},
        {"{\"anyOf\":[", ",{\"type\":\"null\"}]}"},
        {"{\"allOf\":[", "]}"}};
    uint64_t draw = tt_random_next(random);
    if (!depth) {
        tt_buf_puts(out, leaves[draw % TT_COUNT(leaves)]);
        return;
    }
    tt_buf_puts(out, around[draw % TT_COUNT(around)][0]);
    add_schema(out, random, depth - 1);
    tt_buf_puts(out, around[draw % TT_COUNT(around)][1]);
}

TEST(the_value_fits_a_random_schema) {
    tt_random random = {1};
    for (int i = 0; i < 3000; i++) {
        tt_buf schema = {0};
        add_schema(&schema, &random, i % 6);
        expect_a_fit(schema.ptr);
        tt_buf_free(&schema);
    }
}

TEST(a_recursive_schema_ends) {
    expect_a_fit("{\"required\":[\"kids\"],\"properties\":{\"kids\":{\"items\":{\"$ref\":\"#\"}}}}");
    expect_a_fit("{\"$ref\":\"#/$defs/n\",\"$defs\":{\"n\":{\"type\":\"object\",\"required\":[\"next\"],"
                 "\"properties\":{\"next\":{\"anyOf\":[{\"$ref\":\"#/$defs/n\"},{\"type\":\"null\"}]}}}}}");
}

TEST(a_schema_past_the_limits_gets_the_plain_form) {
    static const char *const schemas[] = {"{\"$ref\":\"#\"}", "{\"type\":\"array\",\"minItems\":1e15}",
                                          "{\"required\":[\"a\"],\"properties\":{\"a\":{\"$ref\":\"#\"}}}",
                                          "{\"type\":\"string\",\"minLength\":1e15}"};
    for (size_t i = 0; i < TT_COUNT(schemas); i++) {
        tt_sim_form form = form_of(schemas[i]);
        assert_string_equal(form.json.ptr, "{\"text\":\"\"}");
        tt_buf_free(&form.json);
    }
}

RUN_TESTS(T(the_value_fits_a_random_schema), T(a_recursive_schema_ends),
          T(a_schema_past_the_limits_gets_the_plain_form))
