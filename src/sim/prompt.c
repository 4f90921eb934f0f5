#include "sim/prompt.h"

#include <ctype.h>

#include "base/random.h"
#include "base/units.h"

void tt_sim_add_token(tt_sim_prompt *prompt, tt_span token) {
    tt_blocks *blocks = &prompt->blocks;
    prompt->tokens++;
    if (blocks->count == prompt->max_blocks) return;
    prompt->hash = tt_mix(tt_hash(prompt->hash, token), prompt->tokens);
    if (prompt->tokens % TT_BLOCK_TOKENS) return;
    blocks->hashes = tt_grow(blocks->hashes, &blocks->capacity, blocks->count + 1, sizeof *blocks->hashes);
    blocks->hashes[blocks->count++] = prompt->hash;
}

static bool is_letter(char c) {
    return (unsigned char)c >= 0x80 || isalnum((unsigned char)c);
}

void tt_sim_read_text(tt_sim_prompt *prompt, tt_span text) {
    for (size_t from = 0, to; from < text.len; from = to) {
        to = from + 1;
        if (is_letter(text.ptr[from]))
            while (to < text.len && is_letter(text.ptr[to])) to++;
        if (!tt_is_space(text.ptr[from])) tt_sim_add_token(prompt, (tt_span){text.ptr + from, to - from});
    }
}

void tt_sim_read_tools(tt_sim_prompt *prompt, tt_json tools) {
    for (tt_json_walk walk = tt_json_enter(tools); tt_json_next(&walk);)
        tt_sim_read_text(prompt, walk.value.raw);
}

static void read_string(tt_sim_prompt *prompt, tt_json string) {
    tt_buf text = {0};
    tt_json_text(string, &text);
    tt_sim_read_text(prompt, tt_buf_span(&text));
    tt_buf_free(&text);
}

void tt_sim_read_content(tt_sim_prompt *prompt, tt_json content) {
    if (!tt_json_is_array(content)) {
        read_string(prompt, content);
        return;
    }
    for (tt_json_walk parts = tt_json_enter(content); tt_json_next(&parts);) {
        tt_json part = tt_json_is_object(parts.value) ? tt_json_get(parts.value, "text") : parts.value;
        if (tt_json_count(part) != TT_UNKNOWN) {
            tt_sim_add_token(prompt, part.raw);
        } else {
            read_string(prompt, part);
        }
    }
}

bool tt_sim_read_messages(tt_sim_prompt *prompt, tt_json messages) {
    if (!tt_json_is_array(messages)) return false;
    for (tt_json_walk walk = tt_json_enter(messages); tt_json_next(&walk);) {
        if (!tt_json_is_object(walk.value)) return false;
        tt_sim_read_content(prompt, tt_json_get(walk.value, "content"));
    }
    return true;
}
