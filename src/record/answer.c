#include "record/answer.h"

#include "base/memory.h"

const char *const tt_validity_names[] = {"",         "valid",      "empty",      "looping",
                                         "cut-off",  "not-json",   "off-schema", "no-call",
                                         "bad-call", "unexpected", NULL};

static tt_span place(char **at, tt_span bytes) {
    tt_span placed = {*at, bytes.len};
    if (bytes.len) memcpy(*at, bytes.ptr, bytes.len);
    *at += bytes.len;
    return placed;
}

tt_answer *tt_answer_new(tt_span text, tt_span calls, tt_span terms) {
    tt_answer *answer = tt_alloc(1, sizeof *answer + text.len + calls.len + terms.len);
    char *at = answer->bytes;
    answer->text = place(&at, text);
    answer->calls = place(&at, calls);
    answer->terms = place(&at, terms);
    return answer;
}
