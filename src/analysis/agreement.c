#include "analysis/agreement.h"

#include <stdlib.h>

#include "analysis/briefs.h"

typedef struct {
    int64_t index, hash;
    bool is_valid;
} answer;

static bool sent_the_same(const tt_protocol_load *a, const tt_protocol_load *b) {
    bool is_unsalted = strcmp(a->prompts, "file") == 0 || strcmp(a->prompts, "text") == 0;
    bool has_salted_prefix = a->workload && strstr(a->workload, "\"prefix-tokens\"");
    return a->temperature == 0 && b->temperature == 0 && *a->prompts_hash &&
           strcmp(a->prompts_hash, b->prompts_hash) == 0 && a->max_tokens == b->max_tokens &&
           a->seed == b->seed && tt_span_is(tt_span_of(a->workload), b->workload ? b->workload : "") &&
           ((is_unsalted && !has_salted_prefix) || strcmp(a->salt, b->salt) == 0);
}

static int by_index(const void *left, const void *right) {
    const answer *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

static size_t list_answers(const tt_summary *summary, answer *out) {
    size_t count = 0;
    for (tt_brief_walk walk = tt_walk_briefs(summary); tt_next_brief(&walk);) {
        const tt_brief *request = &walk.brief;
        if (request->outcome == TT_OUTCOME_OK && request->answer_hash >= 0 && request->index >= 0 &&
            request->opens_session)
            out[count++] =
                (answer){request->index, request->answer_hash, request->validity == TT_ANSWER_VALID};
    }
    qsort(out, count, sizeof *out, by_index);
    return count;
}

tt_agreement tt_agreement_between(const tt_summary *a, const tt_summary *b) {
    tt_agreement agreement = {0};
    if (!a->ok || !b->ok || !sent_the_same(&a->protocol->load, &b->protocol->load)) return agreement;
    answer *left = tt_alloc((size_t)a->ok, sizeof *left), *right = tt_alloc((size_t)b->ok, sizeof *right);
    size_t lefts = list_answers(a, left), rights = list_answers(b, right);
    for (size_t l = 0, r = 0; l < lefts && r < rights;) {
        int order = by_index(&left[l], &right[r]);
        agreement.pairs += !order;
        agreement.differing += !order && left[l].hash != right[r].hash;
        agreement.broken += !order && left[l].is_valid && !right[r].is_valid;
        agreement.mended += !order && !left[l].is_valid && right[r].is_valid;
        l += order <= 0;
        r += order >= 0;
    }
    free(left);
    free(right);
    return agreement;
}
