/* A request's terms: the tools that it offers and the form that its answer must have. They are held as the
 * members "tools", "tool_choice" and "response_format" of a JSON object in OpenAI's form. */
#pragma once

#include "base/json_scan.h"

typedef enum {
    TT_CHOICE_UNSAID,
    TT_CHOICE_AUTO,
    TT_CHOICE_NONE,
    TT_CHOICE_ANY,
    TT_CHOICE_NAMED
} tt_tool_choice;

typedef struct {
    tt_json tools, tool_choice, response_format;
    tt_tool_choice choice;
    tt_json chosen_name;
    bool wants_json;
    tt_json schema;   /* of that JSON, if it has one */
    tt_json expected; /* never sent */
} tt_terms;

typedef struct {
    tt_json name, description, strict;
    tt_json parameters; /* never absent */
} tt_tool;

tt_terms tt_terms_of(tt_span object);
tt_tool tt_tool_of(tt_json tool);
/* Opens an object and leaves it open, with the tool's name and description, and its schema under `schema_key`
 * unless that is NULL. */
void tt_open_tool(tt_buf *out, const char *key, tt_tool tool, const char *schema_key);
/* Nothing for an absent or null value. */
void tt_put_if_set(tt_buf *out, const char *key, tt_json value);
