#include "workload/prompt_json.h"

#include <jansson.h>

#include "base/text.h"
#include "workload/encoding.h"

typedef struct {
    const char *name;
    tt_span text;
    size_t at, item_at;
    tt_prompt_list *out;
    tt_error *err;
} reader;

static const char FIX_JSON[] =
    "correct the JSON there; if each whole line is a prompt, add a first line that says only: prompt";
static const char MESSAGE_SHAPE[] = "write messages as [{\"role\": \"user\", \"content\": \"Hello\"}]";

static bool refuse_item(const reader *in, const char *next_step, const char *fault) {
    return tt_fail(in->err, next_step, "%s line %zu: %s", in->name, tt_line_at(in->text, in->item_at), fault);
}

static bool refuse_syntax(const reader *in, size_t at, const char *fault) {
    while (at && ((unsigned char)in->text.ptr[at] & 0xC0) == 0x80) at--; /* to its character's start */
    size_t line_start = at;
    while (line_start && in->text.ptr[line_start - 1] != '\n') line_start--;
    size_t column = tt_utf8_count((tt_span){in->text.ptr + line_start, at - line_start}) + 1;
    return tt_fail(in->err, FIX_JSON, "%s line %zu, column %zu, is not valid JSON: %s", in->name,
                   tt_line_at(in->text, at), column, fault);
}

/* Finds a member in any letter case, and respells its key as `key`, which is what servers expect. */
static json_t *member(json_t *object, const char *key) {
    const char *spelled = NULL;
    json_t *value = json_object_get(object, key);
    if (value) return value;
    json_object_foreach(object, spelled, value) {
        if (!tt_span_is_nocase(tt_span_trim(tt_span_of(spelled)), key)) continue;
        json_object_set(object, key, value);
        json_object_del(object, spelled);
        return value;
    }
    return NULL;
}

static void add_paragraph(tt_buf *text, const json_t *string) {
    if (!json_string_length(string)) return;
    if (text->len) tt_buf_puts(text, "\n\n");
    tt_buf_puts(text, json_string_value(string));
}

static bool add_message_text(const reader *in, json_t *message, tt_buf *text) {
    if (!json_is_string(member(message, "role")))
        return refuse_item(in, MESSAGE_SHAPE, "a message has no role");
    json_t *content = member(message, "content");
    if (!json_is_string(content) && !json_is_array(content) && !member(message, "tool_calls"))
        return refuse_item(in, MESSAGE_SHAPE, "a message's content is neither text nor a list of parts");
    add_paragraph(text, content);
    for (size_t i = 0; i < json_array_size(content); i++) {
        json_t *part = json_array_get(content, i);
        member(part, "type");
        add_paragraph(text, json_is_string(part) ? part : member(part, "text"));
    }
    return true;
}

static int append_dump(const char *bytes, size_t len, void *out) {
    tt_buf_add(out, (tt_span){bytes, len});
    return 0;
}

static bool add_conversation(const reader *in, json_t *messages) {
    tt_buf text = {0}, json = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(messages); i++)
        ok = add_message_text(in, json_array_get(messages, i), &text);
    if (ok && !tt_span_trim(tt_buf_span(&text)).len)
        ok = refuse_item(in, MESSAGE_SHAPE, "the messages hold no text");
    /* Sorted, so that the order of keys does not change the hash. */
    if (ok && json_dump_callback(messages, append_dump, &json, JSON_COMPACT | JSON_SORT_KEYS) != 0)
        ok = refuse_item(in, "use a smaller file", "the messages do not fit in memory");
    if (ok) tt_prompt_list_add(in->out, tt_buf_span(&text), tt_buf_span(&json));
    tt_buf_free(&text);
    tt_buf_free(&json);
    return ok;
}

static bool add_string(const reader *in, const json_t *string) {
    if (!json_is_string(string))
        return refuse_item(in, "make each item a string, or an object with a string under text or prompt",
                           "the prompt is not a string");
    tt_span text = tt_span_of(json_string_value(string));
    if (!tt_span_trim(text).len) return refuse_item(in, "fill it in or remove it", "the prompt is empty");
    tt_prompt_list_add(in->out, text, TT_SPAN(""));
    return true;
}

static bool refuse_keys(const reader *in, json_t *object) {
    tt_buf fault = {0};
    tt_buf_puts(&fault, "the object has nothing under text, prompt or messages");
    const char *key = NULL, *lead = "; its keys are ";
    json_t *value = NULL;
    json_object_foreach(object, key, value) {
        tt_buf_printf(&fault, "%s%s%s", lead, key, json_is_null(value) ? " (null)" : "");
        lead = ", ";
    }
    refuse_item(in, "give each prompt an object of its own, with the prompt under the key \"prompt\"",
                tt_buf_text(&fault));
    tt_buf_free(&fault);
    return false;
}

static bool is_prompt_key(tt_span key) {
    return tt_span_is_nocase(key, "text") || tt_span_is_nocase(key, "prompt") ||
           tt_span_is_nocase(key, "messages");
}

static bool add_item(const reader *in, json_t *item) {
    if (!json_is_object(item)) return add_string(in, item);
    const char *key = NULL, *prompt_key = NULL;
    json_t *value = NULL, *prompt = NULL;
    json_object_foreach(item, key, value) {
        if (json_is_null(value) || !is_prompt_key(tt_span_trim(tt_span_of(key)))) continue;
        if (prompt && !json_equal(prompt, value))
            return tt_fail(in->err, "keep the one to send, and rename or remove the other",
                           "%s line %zu: both \"%s\" and \"%s\" could be the prompt", in->name,
                           tt_line_at(in->text, in->item_at), prompt_key, key);
        prompt_key = key;
        prompt = value;
    }
    if (!prompt) return refuse_keys(in, item);
    if (json_is_array(prompt)) return add_conversation(in, prompt);
    if (tt_span_has_nocase(tt_span_of(prompt_key), "messages"))
        return refuse_item(in, MESSAGE_SHAPE, "messages is not a list");
    return add_string(in, prompt);
}

/* Items are parsed one at a time: each then has a line for messages, and no tree of the file is built. */
static bool read_item(reader *in) {
    const size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES;
    tt_span rest = tt_span_skip(in->text, in->at);
    json_error_t error;
    json_t *item = json_loadb(rest.ptr, rest.len, flags, &error);
    /* An unsigned 64-bit id beside the prompt is valid JSON, but too large for jansson's integers. */
    if (!item && json_error_code(&error) == json_error_numeric_overflow)
        item = json_loadb(rest.ptr, rest.len, flags | JSON_DECODE_INT_AS_REAL, &error);
    size_t taken = TT_MIN((size_t)error.position, rest.len);
    in->item_at = in->at;
    in->at += taken;
    if (!item) {
        size_t fault_at = in->at - (taken > 0), item_line = tt_line_at(in->text, in->item_at);
        tt_buf fault = {0};
        bool has_nul = json_error_code(&error) == json_error_null_character;
        tt_buf_puts(&fault, has_nul ? "a prompt cannot hold \\u0000" : error.text);
        /* A missing brace shows only on the next line. */
        if (item_line != tt_line_at(in->text, fault_at))
            tt_buf_printf(&fault, ", in the item that starts on line %zu", item_line);
        refuse_syntax(in, fault_at, tt_buf_text(&fault));
        tt_buf_free(&fault);
        return false;
    }
    bool ok = add_item(in, item);
    json_decref(item);
    return ok;
}

/* Skips white space, and gives the byte after it: NUL at the end. */
static char peek(reader *in) {
    while (in->at < in->text.len && tt_is_space(in->text.ptr[in->at])) in->at++;
    if (in->at == in->text.len) return '\0';
    return in->text.ptr[in->at];
}

static bool take(reader *in, char wanted) {
    bool found = peek(in) == wanted;
    in->at += found;
    return found;
}

static bool read_array(reader *in) {
    while (!take(in, ']')) {
        if (tt_prompt_list_is_over_limit(in->out)) return true;
        if (!peek(in)) return refuse_syntax(in, in->at, "the file ends before the array's ']'");
        if (!read_item(in)) return false;
        if (!take(in, ',') && peek(in) && peek(in) != ']')
            return refuse_syntax(in, in->at, "',' or ']' expected");
    }
    return !peek(in) || refuse_syntax(in, in->at, "more follows the array's ']'");
}

static bool read_sequence(reader *in) {
    while (peek(in) && !tt_prompt_list_is_over_limit(in->out)) {
        if (!read_item(in)) return false;
        size_t end = in->at;
        take(in, ',');
        /* Two strings on one line are a row of CSV, or one string whose inner quotes are not escaped. */
        if (peek(in) && peek(in) != '{' && !memchr(in->text.ptr + end, '\n', in->at - end))
            return refuse_syntax(in, in->at, "more follows the item on its line");
    }
    return true;
}

bool tt_read_json_prompts(const char *name, tt_span text, tt_prompt_list *out, tt_error *err) {
    reader in = {.name = name, .text = text, .out = out, .err = err};
    return take(&in, '[') ? read_array(&in) : read_sequence(&in);
}
