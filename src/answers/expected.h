/* Sets an answer against the one that its prompt expects. docs/answers.md has the forms. */
#pragma once

#include <jansson.h>

#include "base/span.h"

/* `json` is the text as a JSON value, or NULL. `calls` is an array of {"name", "arguments"}. */
bool tt_is_as_expected(const json_t *expected, tt_span text, const json_t *json, const json_t *calls);
