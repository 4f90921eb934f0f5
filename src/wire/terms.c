#include "wire/terms.h"

#include "base/json_write.h"

tt_terms tt_terms_of(tt_span object) {
    static const char *const keys[] = {"tools", "tool_choice", "response_format", "expected"};
    tt_json whole, values[TT_COUNT(keys)];
    tt_json_parse(object, &whole);
    tt_json_pick(whole, keys, TT_COUNT(keys), values);
    tt_terms terms = {values[0], values[1], values[2], .expected = values[3]};
    terms.chosen_name = tt_json_get(terms.tool_choice, "function.name");
    terms.choice = tt_json_has_text(terms.chosen_name)             ? TT_CHOICE_NAMED
                   : tt_json_equals(terms.tool_choice, "required") ? TT_CHOICE_ANY
                   : tt_json_equals(terms.tool_choice, "none")     ? TT_CHOICE_NONE
                   : tt_json_equals(terms.tool_choice, "auto")     ? TT_CHOICE_AUTO
                                                                   : TT_CHOICE_UNSAID;
    tt_json type = tt_json_get(terms.response_format, "type");
    terms.wants_json = tt_json_equals(type, "json_schema") || tt_json_equals(type, "json_object");
    terms.schema = tt_json_get(terms.response_format, "json_schema.schema");
    return terms;
}

tt_tool tt_tool_of(tt_json tool) {
    static const char *const keys[] = {"name", "description", "strict", "parameters"};
    tt_json values[TT_COUNT(keys)];
    tt_json_pick(tt_json_get(tool, "function"), keys, TT_COUNT(keys), values);
    if (!tt_json_is_object(values[3])) values[3].raw = TT_SPAN("{\"type\":\"object\",\"properties\":{}}");
    return (tt_tool){values[0], values[1], values[2], values[3]};
}

void tt_put_if_set(tt_buf *out, const char *key, tt_json value) {
    if (tt_json_is_set(value)) tt_json_put_raw(out, key, value.raw);
}

void tt_open_tool(tt_buf *out, const char *key, tt_tool tool, const char *schema_key) {
    tt_json_open(out, key, '{');
    tt_put_if_set(out, "name", tool.name);
    if (tt_json_has_text(tool.description)) tt_put_if_set(out, "description", tool.description);
    if (schema_key) tt_put_if_set(out, schema_key, tool.parameters);
}
