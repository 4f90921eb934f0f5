/* Three lines are an answer's terms, its tool calls and its text. Any get one verdict, the same each time. */
#include <stdlib.h>

#include "answers/validity.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span text = {(const char *)data, size}, terms = tt_span_cut(&text, '\n'),
            calls = tt_span_cut(&text, '\n');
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
