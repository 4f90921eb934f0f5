/* From chat messages to tokens. */
#pragma once

#include "runtime.h"

typedef struct {
    llama_token *items;
    size_t count, capacity;
} token_list;

void token_list_add(token_list *list, llama_token token);
/* The caller frees `prompt->items` either way. */
bool prompt_from_messages(const runtime *loaded, tt_json messages, token_list *prompt, tt_error *err);
