#include "wire/think.h"

enum { BEFORE_ANSWER, THINKING, IN_ANSWER };

static bool completes(const char *tag, size_t *matched, char c) {
    *matched = tag[*matched] && tag[*matched] == c ? *matched + 1 : (size_t)(c == tag[0]);
    return !tag[*matched];
}

static void mark_as_reasoning(tt_request *request, size_t from) {
    for (size_t i = from; i < request->chunk_count; i++)
        if (request->chunks[i].kind == TT_CHUNK_TEXT) request->chunks[i].kind = TT_CHUNK_REASONING;
}

tt_chunk_kind tt_think_classify(tt_think *think, tt_span text, tt_request *request) {
    if (think->state == IN_ANSWER && think->saw_reasoning) return TT_CHUNK_TEXT;
    bool reasons = think->state == THINKING;
    for (size_t i = 0; i < text.len; i++) {
        bool opens = completes("<think>", &think->open_matched, text.ptr[i]);
        bool closes = completes("</think>", &think->close_matched, text.ptr[i]);
        if (think->state == THINKING) {
            if (closes) think->state = BEFORE_ANSWER;
        } else if (think->state == IN_ANSWER) {
            /* A chat template may hold the opening tag, so that only the closing one is streamed. */
            if (closes && !think->saw_reasoning) {
                mark_as_reasoning(request, 0);
                think->state = BEFORE_ANSWER;
                reasons = true;
            }
        } else if (opens) {
            mark_as_reasoning(request, think->held_from);
            think->state = THINKING;
            think->held_bytes = 0;
            reasons = true;
        } else if (think->held_bytes || !tt_is_space(text.ptr[i])) {
            if (!think->held_bytes) think->held_from = request->chunk_count;
            if (++think->held_bytes != think->open_matched) {
                think->state = IN_ANSWER;
                think->held_bytes = 0;
            }
        }
        think->saw_reasoning |= opens || closes;
    }
    if (think->state == IN_ANSWER || think->held_bytes) return TT_CHUNK_TEXT;
    return reasons ? TT_CHUNK_REASONING : TT_CHUNK_BLANK;
}
