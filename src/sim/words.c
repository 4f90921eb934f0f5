#include "sim/words.h"

#include "base/random.h"

static const char *const answer_tokens[] = {
    " This",   " answer",  " comes",  " from",   " a",     " simulated", " model",   ",",        " so",
    " it",     " says",    " the",    " same",   " thing", " whatever",  " you",     " ask",     ".",
    " Each",   " word",    " leaves", " at",     " a",     " time",      " that",    " was",     " fixed",
    " before", " the",     " first",  " one",    " was",   " sent",      ".",        " A",       " reader",
    " feels",  " three",   " waits",  ":",       " the",   " silence",   " before",  " the",     " text",
    " starts", ",",        " the",    " pauses", " while", " it",        " flows",   ",",        " and",
    " the",    " time",    " until",  " it",     " ends",  ".",          " An",      " average", " can",
    " look",   " fine",    " while",  " one",    " long",  " pause",     " breaks",  " the",     " line",
    " of",     " thought", ",",       " so",     " watch", " the",       " slowest", " gaps",    " as",
    " well",   "."};

static const char *const reasoning_tokens[] = {
    " Let",  " me",   " work",  " out",   " what",  " is",    " being", " asked",
    ".",     " A",    " short", " reply", " in",    " plain", " words", " should",
    " do",   ",",     " so",    " I",     " will",  " check", " the",   " facts",
    " once", " more", " and",   " then",  " write", " it",    " down",  "."};

enum { ADJECTIVE_AT = 5 };
static const char *const adjectives[] = {
    " scripted", " pretend", " virtual", " mock",  " toy",   " paper",   " staged", " wooden",  " clockwork",
    " painted",  " hollow",  " fake",    " dummy", " small", " patient", " steady", " punctual"};

void tt_sim_add_tokens(tt_buf *out, const tt_sim_plan *plan, int64_t first, int64_t last) {
    for (int64_t token = first; token <= last; token++) {
        bool is_reasoning = token <= plan->reasoning_tokens;
        size_t index = (size_t)(token - 1 - (is_reasoning ? 0 : plan->reasoning_tokens));
        const char *text = is_reasoning ? reasoning_tokens[index % TT_COUNT(reasoning_tokens)]
                                        : answer_tokens[index % TT_COUNT(answer_tokens)];
        /* Each later round has one word drawn by chance, or a long answer would count as looping. */
        size_t round = index / TT_COUNT(answer_tokens);
        if (!is_reasoning && round >= 2 && index % TT_COUNT(answer_tokens) == ADJECTIVE_AT)
            text = adjectives[tt_mix(0, (int64_t)round) % TT_COUNT(adjectives)];
        tt_buf_puts(out, index == 0 ? text + strlen(" ") : text);
        if (token == plan->tokens && plan->trimmed_bytes)
            tt_buf_truncate(out, out->len - plan->trimmed_bytes);
    }
}

/* Two rounds of the text hold every sequence that is no longer than one. */
enum { SEARCHED_TOKENS = 2 * TT_COUNT(answer_tokens) };

tt_json tt_sim_find_stop(tt_json stops, tt_sim_wish *wish) {
    tt_json found = {0};
    if (!tt_json_is_set(stops)) return found;
    tt_buf text = {0}, stop = {0};
    size_t ends[SEARCHED_TOKENS + 1] = {0}, from = 0, to = SIZE_MAX;
    for (int64_t token = 1; token <= SEARCHED_TOKENS; token++) {
        tt_sim_add_tokens(&text, &(tt_sim_plan){0}, token, token);
        ends[token] = text.len;
    }
    tt_json_walk walk = tt_json_enter(stops);
    walk.value = stops;
    do {
        tt_buf_truncate(&stop, 0);
        tt_json_text(walk.value, &stop);
        const char *at = stop.len ? memmem(tt_buf_text(&text), text.len, stop.ptr, stop.len) : NULL;
        if (!at || (size_t)(at - text.ptr) + stop.len >= to) continue;
        from = (size_t)(at - text.ptr);
        to = from + stop.len;
        found = walk.value;
    } while (tt_json_next(&walk));
    if (found.raw.len) {
        while (ends[wish->stop_at_token] < to) wish->stop_at_token++;
        while (ends[wish->tokens_before_stop] < from) wish->tokens_before_stop++;
        wish->stop_trims_bytes = ends[wish->tokens_before_stop] - from;
    }
    tt_buf_free(&text);
    tt_buf_free(&stop);
    return found;
}
