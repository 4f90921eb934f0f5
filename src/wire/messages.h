/* Reads chat messages in OpenAI's form, for the APIs that word them otherwise. */
#pragma once

#include "wire/api.h"

typedef enum { TT_ROLE_SYSTEM, TT_ROLE_USER, TT_ROLE_ASSISTANT, TT_ROLE_TOOL } tt_role;

typedef struct {
    tt_role role;
    tt_json content, calls, call_id;
} tt_message;

tt_message tt_message_of(tt_json json);
tt_tool_call tt_tool_call_of(tt_json json);
bool tt_has_system_message(tt_json messages);
/* The name of the last call with that id before `result`, one of `messages`. */
tt_json tt_name_of_call(tt_json messages, const tt_message *result);

/* A string, or "" for any other value. */
void tt_put_string(tt_buf *out, const char *key, tt_json string);
/* A content's text as one string. One that holds more, such as an image, goes as it is. */
void tt_put_content_text(tt_buf *out, const char *key, tt_json content);
/* A call's arguments as an object, which OpenAI holds inside a string. */
void tt_put_arguments(tt_buf *out, const char *key, tt_json arguments);

/* The words of an API whose turns alternate and hold lists of blocks, with the system prompt apart. */
typedef struct {
    const char *system_start, *system_end; /* around its blocks */
    const char *turns_key, *blocks_key, *assistant;
    const char *text_start; /* a text block up to its string */
    void (*put_call)(tt_buf *out, tt_tool_call call);
    void (*put_result)(tt_buf *out, const tt_message *result, tt_json messages);
    void (*mark_cache)(tt_buf *out); /* after a block; NULL where the server caches unasked */
} tt_turn_words;

void tt_write_turns(const tt_turn_words *words, const tt_conversation *conversation, tt_buf *out);
