/* Three lines are an answer's terms, its tool calls and its text. Any get one verdict, the same each time.
 * The sim must make JSON of any schema among the terms. */
#include <stdlib.h>

#include "answers/validity.h"
#include "sim/form.h"

static void make_form(tt_span terms) {
    tt_json parsed;
    tt_json_parse(terms, &parsed);
    tt_sim_form form = {0};
    tt_sim_form_make(&form, tt_json_get(parsed, "response_format.json_schema.schema"));
    if (tt_json_parse(tt_buf_span(&form.json), &parsed) == TT_JSON_INVALID) abort();
    tt_buf_free(&form.json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span text = {(const char *)data, size}, terms = tt_span_cut(&text, '\n'),
            calls = tt_span_cut(&text, '\n');
    make_form(terms);
    tt_request twins[] = {tt_request_blank(), tt_request_blank()};
    for (size_t i = 0; i < TT_COUNT(twins); i++) {
        twins[i].unchecked = tt_answer_new(text, calls, terms);
        tt_check_answer(&twins[i]);
    }
    if (!twins[0].validity || twins[0].validity != twins[1].validity ||
        twins[0].answer_hash != twins[1].answer_hash)
        abort();
    return 0;
}
