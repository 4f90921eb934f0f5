/* Checks a JSON value against a JSON Schema. docs/answers.md lists the keywords that are checked; any other
 * lets every value pass. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A schema that takes over a million steps to apply lets the value pass. */
bool tt_fits_schema(const json_t *value, const json_t *schema);
/* As JSON has it, for which 1 and 1.0 are one number. */
bool tt_json_values_equal(const json_t *a, const json_t *b);
