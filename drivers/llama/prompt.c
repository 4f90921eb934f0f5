#include "prompt.h"

#include <stdlib.h>

typedef struct {
    llama_chat_message *items; /* each owns its two strings */
    size_t count, capacity;
} chat;

void token_list_add(token_list *list, llama_token token) {
    list->items = tt_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = token;
}

static void add_turn(chat *turns, tt_span role, tt_span content) {
    turns->items = tt_grow(turns->items, &turns->capacity, turns->count + 1, sizeof *turns->items);
    turns->items[turns->count++] = (llama_chat_message){tt_span_dup(role), tt_span_dup(content)};
}

/* The library runs no Jinja, but picks a built-in template of the same family. That drops the system turn
 * which many ChatML templates spell out for a chat that has none, and which a server would send. */
static tt_span default_system_text(const char *template) {
    static const char opening[] = "<|im_start|>system";
    for (const char *at = strstr(template, opening); at; at = strstr(at + 1, opening)) {
        const char *text = at + strlen(opening);
        text += *text == '\n' ? 1 : strncmp(text, "\\n", 2) == 0 ? 2 : 0;
        size_t len = strcspn(text, "<{}'\"\\");
        if (len && tt_span_starts(tt_span_of(text + len), "<|im_end|>")) return (tt_span){text, len};
    }
    return TT_SPAN("");
}

static bool read_turn(tt_json message, chat *turns, tt_error *err) {
    tt_buf role = {0}, text = {0};
    tt_json content = tt_json_get(message, "content");
    tt_json_text(tt_json_get(message, "role"), &role);
    tt_json_text(content, &text);
    bool is_text = true;
    for (tt_json_walk parts = tt_json_enter(content); tt_json_next(&parts);) {
        is_text &= tt_json_is_string(tt_json_get(parts.value, "text"));
        tt_json_text(tt_json_get(parts.value, "text"), &text);
    }
    add_turn(turns, tt_buf_span(&role), tt_buf_span(&text));
    tt_buf_free(&role);
    tt_buf_free(&text);
    return (is_text && !tt_json_is_set(tt_json_get(message, "tool_calls"))) ||
           tt_fail(err, "", "this driver takes only text");
}

static bool tokenise(const runtime *loaded, const chat *turns, token_list *prompt, tt_error *err) {
    int32_t len = llama_chat_apply_template(loaded->template, turns->items, turns->count, true, NULL, 0);
    if (len < 0) return tt_fail(err, "", "the chat template does not take these messages");
    char *text = tt_alloc((size_t)len + 1, 1);
    llama_chat_apply_template(loaded->template, turns->items, turns->count, true, text, len + 1);
    size_t room = (size_t)loaded->sequence_tokens - 1;
    prompt->items = tt_grow(prompt->items, &prompt->capacity, room, sizeof *prompt->items);
    int32_t count = llama_tokenize(loaded->vocab, text, len, prompt->items, (int32_t)room, true, true);
    free(text);
    prompt->count = (size_t)TT_MAX(count, 0);
    return count > 0 || tt_fail(err, "", "%lld prompt tokens do not fit the context of %d; raise --context",
                                -(long long)count, loaded->sequence_tokens);
}

bool prompt_from_messages(const runtime *loaded, tt_json messages, token_list *prompt, tt_error *err) {
    chat turns = {0};
    tt_span system = default_system_text(loaded->template);
    if (system.len && !tt_json_equals(tt_json_get(tt_json_first(messages), "role"), "system"))
        add_turn(&turns, TT_SPAN("system"), system);
    bool ok = true;
    for (tt_json_walk walk = tt_json_enter(messages); ok && tt_json_next(&walk);)
        ok = read_turn(walk.value, &turns, err);
    ok = ok && tokenise(loaded, &turns, prompt, err);
    for (size_t i = 0; i < turns.count; i++) {
        free((char *)turns.items[i].role);
        free((char *)turns.items[i].content);
    }
    free(turns.items);
    return ok;
}
