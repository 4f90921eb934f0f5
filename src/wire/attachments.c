#include "wire/attachments.h"

#include "base/base64.h"
#include "base/json_write.h"
#include "wire/messages.h"

/* No JSON string can hold these bytes, and every API's writer passes a part that it does not know. */
#define MARK "[[\"attachments\"]]"

typedef struct {
    const tt_api *api;
    /* In a part, $F stands for the format, $M for the media type and $D for the data. NULL: the API has none.
     */
    const char *parts[TT_MEDIA_KINDS];
    const char *text_type; /* NULL where images have a member of their own beside the content */
} media_form;

#define CLAUDE_IMAGE                                                                                         \
    "{\"type\":\"image\",\"source\":{\"type\":\"base64\",\"media_type\":\"$M\",\"data\":\"$D\"}}"
#define GEMINI_PART "{\"inlineData\":{\"mimeType\":\"$M\",\"data\":\"$D\"}}"

static const media_form forms[] = {
    {&tt_api_openai,
     {"{\"type\":\"image_url\",\"image_url\":{\"url\":\"data:$M;base64,$D\"}}",
      "{\"type\":\"input_audio\",\"input_audio\":{\"format\":\"$F\",\"data\":\"$D\"}}"},
     "text"},
    {&tt_api_responses,
     {"{\"type\":\"input_image\",\"detail\":\"auto\",\"image_url\":\"data:$M;base64,$D\"}"},
     "input_text"},
    {&tt_api_anthropic, {CLAUDE_IMAGE}, "text"},
    {&tt_api_vertex_claude, {CLAUDE_IMAGE}, "text"},
    {&tt_api_gemini, {GEMINI_PART, GEMINI_PART}, "text"},
    {&tt_api_bedrock,
     {"{\"image\":{\"format\":\"$F\",\"source\":{\"bytes\":\"$D\"}}}",
      "{\"audio\":{\"format\":\"$F\",\"source\":{\"bytes\":\"$D\"}}}"},
     "text"},
    {&tt_api_ollama, {"\"$D\""}},
};

static const media_form *form_of(const tt_api *api) {
    static const media_form none;
    for (const media_form *form = forms; form < forms + TT_COUNT(forms); form++)
        if (form->api == api || form->api->awaited == api) return form;
    return &none;
}

bool tt_api_takes_media(const tt_api *api, tt_media_kind kind) {
    return form_of(api)->parts[kind] != NULL;
}

void tt_attach_media(const tt_api *api, tt_media_kind kind, const char *format, tt_span file, tt_buf *out) {
    tt_span rest = tt_span_of(form_of(api)->parts[kind]);
    if (out->len) tt_buf_putc(out, ',');
    for (tt_buf_add(out, tt_span_cut(&rest, '$')); rest.len;) {
        tt_span piece = tt_span_cut(&rest, '$');
        if (*piece.ptr == 'M') tt_buf_puts(out, kind == TT_IMAGE ? "image/" : "audio/");
        if (*piece.ptr == 'D') {
            tt_base64_encode(out, file);
        } else {
            tt_buf_puts(out, format);
        }
        tt_buf_add(out, tt_span_skip(piece, 1));
    }
}

void tt_open_inputs(const tt_api *api, tt_span query, tt_buf *out) {
    if (api->pooling->ranks) tt_json_put_span(out, "query", query);
    tt_json_open(out, api->prompt_key, '[');
}

static void put_text_part(const media_form *form, tt_json text, tt_buf *out) {
    if (!tt_json_has_text(text)) return;
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "type", form->text_type);
    tt_json_put_raw(out, "text", text.raw);
    tt_json_close(out, '}');
}

static void put_marked_message(const media_form *form, tt_json message, tt_buf *out) {
    const char *key = form->text_type ? "content" : "images";
    tt_json_open(out, NULL, '{');
    for (tt_json_walk members = tt_json_enter(message); members.in_object && tt_json_next(&members);) {
        if (tt_json_equals(members.key, key)) continue;
        tt_json_put_raw(out, NULL, members.key.raw);
        tt_buf_putc(out, ':');
        tt_buf_add(out, members.value.raw);
    }
    tt_json_open(out, key, '[');
    tt_buf_puts(out, MARK);
    tt_json own = tt_json_get(message, key);
    if (form->text_type) put_text_part(form, own, out);
    for (tt_json_walk parts = tt_json_enter(own); tt_json_next(&parts);) {
        bool needs_type =
            form->api == &tt_api_responses && tt_json_equals(tt_json_get(parts.value, "type"), "text");
        if (needs_type) put_text_part(form, tt_json_get(parts.value, "text"), out);
        if (!needs_type) tt_json_put_raw(out, NULL, parts.value.raw);
    }
    tt_buf_puts(out, "]}");
}

void tt_mark_messages(const tt_api *api, tt_span text, tt_span messages, tt_buf *out) {
    tt_buf plain = {0};
    tt_buf_puts(&plain, "{\"role\":\"user\"");
    tt_json_put_span(&plain, "content", messages.len ? TT_SPAN("") : text);
    tt_json_close(&plain, '}');
    bool is_marked = false;
    tt_json_open(out, NULL, '[');
    for (tt_json_walk walk = tt_json_enter((tt_json){messages}); tt_json_next(&walk);) {
        if (!is_marked && tt_message_of(walk.value).role == TT_ROLE_USER) {
            put_marked_message(form_of(api), walk.value, out);
            is_marked = true;
        } else {
            tt_json_put_raw(out, NULL, walk.value.raw);
        }
    }
    if (!is_marked) put_marked_message(form_of(api), (tt_json){tt_buf_span(&plain)}, out);
    tt_json_close(out, ']');
    tt_buf_free(&plain);
}

void tt_write_marked_settings(const tt_body *body, tt_buf *out) {
    tt_buf_puts(out, body->settings);
    tt_json_reopen(out);
    tt_json_put_raw(out, NULL, TT_SPAN(MARK));
    tt_json_close(out, '}');
}

tt_span tt_find_mark(tt_span body) {
    const char *mark = memmem(body.ptr, body.len, MARK, strlen(MARK));
    return mark ? (tt_span){mark, strlen(MARK)} : (tt_span){0};
}
