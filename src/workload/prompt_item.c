#include "workload/prompt_item.h"

#include "workload/prompt_messages.h"

/* An item's members leave `rest` as they are used, so what stays there is what is not sent. */
typedef struct {
    json_t *rest, *taken;
    bool is_assembled; /* we chose its prompt from among other keys, so every key is accounted for */
    tt_prompt_list *out;
    tt_error *err;
    const char *own_key; /* that held its prompt, if one of OWN_KEYS did */
} item;

static const char *const OWN_KEYS[] = {"text", "prompt", "messages"};
/* Where the batch files of OpenAI, Anthropic, Gemini and Bedrock keep a line's request. */
static const char *const REQUEST_KEYS[] = {"body", "params", "request", "modelInput"};
static const char *const CONVERSATION_KEYS[] = {"conversation", "conversations", "contents", "input"};
static const char *const SYSTEM_KEYS[] = {"system", "system_prompt", "instructions", "system_instruction",
                                          "systemInstruction"};
/* The parts of a prompt, in the order in which they are sent. */
static const struct {
    const char *key;
    bool stands_alone;
} PARTS[] = {{"instruction", true},
             {"context"},
             {"passage"},
             {"input", true},
             {"inputs", true},
             {"text_input", true},
             {"question", true},
             {"question_content", true},
             {"query", true},
             {"problem", true},
             {"problem_statement", true}};
static const char *const CHOICE_KEYS[] = {"choices", "options"};
static const char *const LIST_KEYS[] = {"prompts",   "questions", "data", "examples",
                                        "instances", "requests",  "rows"};

static json_t *peek(const item *in, const char *key) {
    json_t *value = tt_json_member(in->rest, key);
    return json_is_null(value) ? NULL : value;
}

static json_t *take(item *in, const char *key) {
    json_t *value = peek(in, key);
    json_array_append(in->taken, value);
    json_object_del(in->rest, key);
    return value;
}

static json_t *use(item *in, const char *key) {
    in->is_assembled = true;
    tt_file_keys_sent(&in->out->fields, tt_span_of(key));
    return take(in, key);
}

static bool has_words(const json_t *string) {
    return tt_span_trim(tt_span_of(json_string_value(string))).len;
}

static void note_the_rest(const item *in) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(in->rest, key, value) {
        if (json_is_null(value) || (json_is_string(value) && !has_words(value)) ||
            (json_is_array(value) && !json_array_size(value)))
            continue;
        if (in->is_assembled) {
            tt_file_keys_unsent(&in->out->fields, tt_span_of(key));
        } else {
            tt_file_keys_unsent_setting(&in->out->fields, tt_span_of(key));
        }
    }
}

static bool check_string(const json_t *string, tt_error *err) {
    if (!json_is_string(string))
        return tt_fail(err, "make each item a string, or an object with a string under text or prompt",
                       "the prompt is not a string");
    return has_words(string) || tt_fail(err, "fill it in or remove it", "the prompt is empty");
}

static json_t *take_system_message(item *in) {
    for (size_t i = 0; i < TT_COUNT(SYSTEM_KEYS); i++) {
        json_t *value = peek(in, SYSTEM_KEYS[i]);
        if (!has_words(value) && !json_array_size(value) && !json_object_size(value)) continue;
        json_t *message = tt_plain_message(value, &in->out->fields);
        if (!message) continue;
        if (in->own_key) tt_file_keys_sent(&in->out->fields, tt_span_of(in->own_key));
        use(in, SYSTEM_KEYS[i]);
        json_object_set_new(message, "role", json_string("system"));
        json_array_append_new(in->taken, message);
        return message;
    }
    return NULL;
}

static bool add_conversation(item *in, json_t *messages) {
    if (json_array_size(messages)) json_array_insert(messages, 0, take_system_message(in));
    return tt_add_messages(messages, in->out, in->err);
}

static bool add_text(item *in, json_t *string) {
    if (!check_string(string, in->err)) return false;
    json_t *system = take_system_message(in);
    if (!system) {
        tt_prompt_list_add(in->out, tt_span_of(json_string_value(string)), TT_SPAN(""));
        return true;
    }
    json_t *messages = json_pack("[O{sssO}]", system, "role", "user", "content", string);
    json_array_append_new(in->taken, messages);
    return tt_add_messages(messages, in->out, in->err);
}

/* Where the user's message that is `asked` stands; past the end if there is none. */
static size_t find_question(json_t *messages, const json_t *asked) {
    size_t at = 0;
    while (at < json_array_size(messages) &&
           !(tt_message_has_role(json_array_get(messages, at), "user") &&
             json_equal(tt_json_member(json_array_get(messages, at), "content"), asked)))
        at++;
    return at;
}

/* Data sets for fine-tuning often hold a whole conversation, and its first question once more as "prompt". */
static void drop_the_answers(item *in) {
    json_t *messages = peek(in, "messages");
    size_t at = find_question(messages, peek(in, "prompt"));
    if (at == json_array_size(messages)) return;
    take(in, "prompt");
    tt_file_keys_sent(&in->out->fields, TT_SPAN("messages, up to the prompt"));
    while (json_array_size(messages) > at + 1) json_array_remove(messages, json_array_size(messages) - 1);
}

/* Alpaca's copy on the Hugging Face hub also has the training text, which ends in the answer. */
static bool has_training_text(const item *in) {
    tt_span text = tt_span_trim(tt_span_of(json_string_value(peek(in, "text"))));
    const char *asked = json_string_value(peek(in, "instruction")),
               *answer = json_string_value(peek(in, "output"));
    return text.len && asked && answer && strstr(text.ptr, asked) && strstr(text.ptr, answer);
}

static bool find_own_key(item *in, const char **found) {
    drop_the_answers(in);
    if (has_training_text(in)) {
        take(in, "text");
        tt_file_keys_unsent(&in->out->fields, TT_SPAN("text"));
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(in->rest, key, value) {
        for (size_t i = 0; i < TT_COUNT(OWN_KEYS) && !json_is_null(value); i++) {
            if (!tt_span_is_nocase(tt_span_trim(tt_span_of(key)), OWN_KEYS[i])) continue;
            /* In a request to the Responses API, "text" sets the answer's format. */
            if (json_is_object(value) && json_object_get(in->rest, "input")) continue;
            if (*found && !json_equal(json_object_get(in->rest, *found), value))
                return tt_fail(in->err, "keep the one to send, and rename or remove the other",
                               "both \"%s\" and \"%s\" could be the prompt", *found, key);
            *found = key;
        }
    }
    return true;
}

static bool add_own(item *in, const char *spelled) {
    bool is_messages = tt_span_has_nocase(tt_span_of(spelled), "messages");
    json_t *prompt = json_object_get(in->rest, spelled);
    json_array_append(in->taken, prompt);
    for (size_t i = 0; i < TT_COUNT(OWN_KEYS); i++)
        if (json_equal(peek(in, OWN_KEYS[i]), prompt)) take(in, in->own_key = OWN_KEYS[i]);
    json_t *first = json_array_get(prompt, 0);
    if (!is_messages && first && !json_is_object(first))
        return tt_fail(in->err, "give each prompt a line of its own, as text",
                       "the prompt is a list of strings or of token ids");
    return is_messages || json_is_array(prompt) ? add_conversation(in, prompt) : add_text(in, prompt);
}

/* A recorded conversation is sent up to the last thing that the user said. */
static bool add_recorded(item *in, json_t *recorded) {
    json_t *messages = json_array();
    json_array_append_new(in->taken, messages);
    for (size_t i = 0; i < json_array_size(recorded); i++)
        json_array_append_new(messages, tt_plain_message(json_array_get(recorded, i), &in->out->fields));
    for (size_t count = json_array_size(messages);
         count && !tt_message_has_role(json_array_get(messages, count - 1), "user"); count--) {
        json_array_remove(messages, count - 1);
        tt_file_keys_unsent(&in->out->fields, TT_SPAN("the last answer"));
    }
    if (!json_array_size(messages))
        return tt_fail(in->err, "fill it in or remove it", "the conversation has no text from a user");
    return add_conversation(in, messages);
}

/* What the user says in each turn: strings in MT-Bench, and objects in Arena-Hard and AIPerf's files. */
static bool add_turns(item *in, json_t *turns) {
    for (size_t i = 0; i < json_array_size(turns); i++)
        if (tt_message_has_role(json_array_get(turns, i), "assistant") ||
            tt_message_has_role(json_array_get(turns, i), "system"))
            return add_recorded(in, turns);
    for (size_t i = 0; i < json_array_size(turns); i++) {
        json_t *said = json_array_get(turns, i);
        if (json_is_object(said)) {
            item turn = {said, in->taken, true, in->out, in->err};
            said = take(&turn, peek(&turn, "content") ? "content" : "text");
            take(&turn, "role");
            note_the_rest(&turn);
        }
        if (!check_string(said, in->err) || (!i && !add_text(in, said))) return false;
        if (i) tt_prompt_list_add_turn(in->out, tt_span_of(json_string_value(said)));
    }
    return true;
}

static void add_choices(item *in, const char *key, tt_buf *text) {
    json_t *value = peek(in, key), *choices = json_is_object(value) ? json_object_get(value, "text") : value;
    size_t count = json_array_size(choices);
    for (size_t i = 0; i < count; i++)
        if (!json_is_string(json_array_get(choices, i))) return;
    if (!count || count > 'Z' - 'A' + 1) return;
    use(in, key);
    tt_buf_putc(text, '\n');
    for (size_t i = 0; i < count; i++)
        tt_buf_printf(text, "\n%c. %s", 'A' + (int)i, json_string_value(json_array_get(choices, i)));
}

static bool has_parts(const item *in) {
    for (size_t i = 0; i < TT_COUNT(PARTS); i++)
        if (PARTS[i].stands_alone && json_is_string(peek(in, PARTS[i].key))) return true;
    return false;
}

static bool add_parts(item *in) {
    tt_buf text = {0};
    json_t *last = NULL;
    for (size_t i = 0; i < TT_COUNT(PARTS); i++) {
        if (!has_words(peek(in, PARTS[i].key))) continue;
        json_t *part = use(in, PARTS[i].key);
        if (!json_equal(part, last)) tt_add_paragraph(&text, part);
        last = part;
    }
    for (size_t i = 0; text.len && i < TT_COUNT(CHOICE_KEYS); i++) add_choices(in, CHOICE_KEYS[i], &text);
    json_t *whole = json_string(tt_buf_text(&text));
    json_array_append_new(in->taken, whole);
    tt_buf_free(&text);
    return add_text(in, whole);
}

static bool refuse_keys(const item *in) {
    if (peek(in, "input_length") && peek(in, "output_length"))
        return tt_fail(in->err, "give it to --trace", "this is a trace, which has lengths and no prompts");
    tt_buf keys = {0};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(in->rest, key, value) {
        tt_buf_printf(&keys, "%s%s%s", keys.len ? ", " : "; its keys are ", key,
                      json_is_null(value) ? " (null)" : "");
    }
    tt_error_set(in->err, TT_EXIT_INPUT,
                 "give each prompt an object of its own, with the prompt under the key \"prompt\"",
                 "the object has nothing under text, prompt or messages%s", tt_buf_text(&keys));
    tt_buf_free(&keys);
    return false;
}

/* Moves on to the request inside a line of a batch file. */
static bool enter_request(item *in) {
    for (size_t i = 0; i < TT_COUNT(REQUEST_KEYS); i++) {
        if (!json_is_object(peek(in, REQUEST_KEYS[i]))) continue;
        tt_span route = tt_span_of(json_string_value(take(in, "url")));
        if (route.len && !tt_span_ends(route, "completions") && !tt_span_ends(route, "responses"))
            return tt_fail(in->err, "give a batch of chat, completion or response requests",
                           "the request is for %.*s, which generates no text",
                           TT_SPAN_ARGS(tt_span_head(route, 60)));
        json_t *request = take(in, REQUEST_KEYS[i]);
        note_the_rest(in);
        in->rest = request;
        in->is_assembled = true;
        break;
    }
    return true;
}

static bool add_object(item *in) {
    const char *own_key = NULL;
    if (!find_own_key(in, &own_key)) return false;
    if (!own_key && !has_parts(in) && (!enter_request(in) || !find_own_key(in, &own_key))) return false;
    if (own_key) return add_own(in, own_key);
    if (json_array_size(peek(in, "turns"))) return add_turns(in, use(in, "turns"));
    for (size_t i = 0; i < TT_COUNT(CONVERSATION_KEYS); i++)
        if (json_is_object(json_array_get(peek(in, CONVERSATION_KEYS[i]), 0)))
            return add_recorded(in, use(in, CONVERSATION_KEYS[i]));
    return has_parts(in) ? add_parts(in) : refuse_keys(in);
}

static bool add_one(json_t *value, tt_prompt_list *out, tt_error *err) {
    item in = {.rest = json_is_object(value) ? value : NULL, .taken = json_array(), .out = out, .err = err};
    bool ok = in.rest ? add_object(&in) : add_text(&in, value);
    /* In a data set or a batch file, the model is the one that answered, or that it was made for. */
    bool takes_model = in.own_key && in.rest == value;
    ok = ok && tt_take_line_settings(&out->settings, out->count - 1, in.rest, takes_model, err);
    if (ok) note_the_rest(&in);
    json_decref(in.taken);
    return ok;
}

/* The key of the list, where the item has no prompt of its own and only wraps others. */
static const char *find_list(const item *in) {
    for (size_t i = 0; i < TT_COUNT(OWN_KEYS); i++)
        if (peek(in, OWN_KEYS[i])) return NULL;
    for (size_t i = 0; i < TT_COUNT(LIST_KEYS); i++) {
        json_t *first = json_array_get(peek(in, LIST_KEYS[i]), 0);
        /* Strings under a vaguer name may be answers as well. */
        bool names_prompts = i < 2;
        if (json_is_object(first) || (first && names_prompts)) return has_parts(in) ? NULL : LIST_KEYS[i];
    }
    return NULL;
}

bool tt_add_prompt_item(json_t *value, tt_prompt_list *out, tt_error *err) {
    item outer = {.rest = value, .is_assembled = true, .out = out, .err = err};
    const char *key = json_is_object(value) ? find_list(&outer) : NULL;
    if (!key) return add_one(value, out, err);
    json_t *list = peek(&outer, key);
    for (size_t i = 0; i < json_array_size(list) && !tt_prompt_list_is_over_limit(out); i++) {
        /* The Hugging Face hub's API wraps each once more. */
        json_t *each = json_array_get(list, i), *row = json_object_get(each, "row");
        tt_error fault = {0};
        if (!add_one(json_is_object(row) ? row : each, out, &fault))
            return tt_fail(err, fault.next_step, "in item %zu of \"%s\", %s", i + 1, key, fault.cause);
    }
    json_object_del(value, key);
    note_the_rest(&outer);
    return true;
}
