/* A prompt as the sim takes it in: one token for each word and each mark of punctuation. */
#pragma once

#include "base/json_scan.h"
#include "model/prefix_cache.h"

/* Start from {0}. Read its parts in the order in which a model would. */
typedef struct {
    int64_t tokens;
    size_t max_blocks; /* to note for the prefix cache */
    tt_blocks blocks;
    uint64_t hash;
} tt_sim_prompt;

void tt_sim_add_token(tt_sim_prompt *prompt, tt_span token);
void tt_sim_read_text(tt_sim_prompt *prompt, tt_span text);
/* As their JSON. They come first, as in most chat templates. */
void tt_sim_read_tools(tt_sim_prompt *prompt, tt_json tools);
/* A JSON string, or an array of strings, token ids and {"text"} parts. */
void tt_sim_read_content(tt_sim_prompt *prompt, tt_json content);
/* False unless they are an array of objects. */
bool tt_sim_read_messages(tt_sim_prompt *prompt, tt_json messages);
