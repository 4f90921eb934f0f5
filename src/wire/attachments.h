/* The bulk of a large request: its images and clips, or its texts to embed or rank. They are worded apart,
 * on any thread. The body holds a mark in their place, and is sent around them. */
#pragma once

#include "wire/body.h"

typedef enum { TT_IMAGE, TT_AUDIO, TT_MEDIA_KINDS } tt_media_kind;

bool tt_api_takes_media(const tt_api *api, tt_media_kind kind);
/* Appends a file as one part of a message, in the API's form. `format` is a word such as "png" or "mp3". */
void tt_attach_media(const tt_api *api, tt_media_kind kind, const char *format, tt_span file, tt_buf *out);
/* For a pooling API. Put each text as an item of a list, and close that. Only one that ranks takes the query.
 */
void tt_open_inputs(const tt_api *api, tt_span query, tt_buf *out);

/* Appends the prompt as messages in OpenAI's form, with the mark at the start of the first user message. */
void tt_mark_messages(const tt_api *api, tt_span text, tt_span messages, tt_buf *out);
/* Appends a pooling API's whole body: its settings and the mark. */
void tt_write_marked_settings(const tt_body *body, tt_buf *out);
tt_span tt_find_mark(tt_span body);
