#include "workload/file_keys.h"

#include <ctype.h>

#include "base/say.h"
#include "base/text.h"

typedef enum { CAP, MODEL, TEMPERATURE, STOP, EXTRA, CONTENT, MEDIA, TIMING, KINDS } kind;

static const char *const remedies[KINDS] = {
    [CAP] = "--max-tokens sets the cap",
    [MODEL] = "--model or --mix chooses the model",
    [TEMPERATURE] = "--temperature sets it for every request",
    [STOP] = "--stop sets it for every request",
    [EXTRA] = "--extra adds such a field to every request",
    [CONTENT] = "text is sent only as part of the prompt or messages of --prompts",
    [MEDIA] = "media are sent only as parts of messages",
    [TIMING] = "--trace, --rate and --turns decide when requests go",
};

static const struct {
    const char *name;
    kind kind;
} settings[] = {
    {"max_tokens", CAP},
    {"max_completion_tokens", CAP},
    {"max_output_tokens", CAP},
    {"max_new_tokens", CAP},
    {"n_predict", CAP},
    {"output_length", CAP},
    {"output_len", CAP},
    {"output_tokens", CAP},
    {"output_tokens_count", CAP},
    {"expected_output_len", CAP},
    {"model", MODEL},
    {"model_name", MODEL},
    {"model_id", MODEL},
    {"temperature", TEMPERATURE},
    {"stop", STOP},
    {"stop_sequences", STOP},
    {"tools", EXTRA},
    {"tool_choice", EXTRA},
    {"tool_config", EXTRA},
    {"functions", EXTRA},
    {"function", EXTRA},
    {"response_format", EXTRA},
    {"top_p", EXTRA},
    {"top_k", EXTRA},
    {"n", EXTRA},
    {"seed", EXTRA},
    {"min_tokens", EXTRA},
    {"ignore_eos", EXTRA},
    {"logprobs", EXTRA},
    {"frequency_penalty", EXTRA},
    {"presence_penalty", EXTRA},
    {"repetition_penalty", EXTRA},
    {"reasoning_effort", EXTRA},
    {"thinking", EXTRA},
    {"chat_template_kwargs", EXTRA},
    {"extra_body", EXTRA},
    {"extra", EXTRA},
    {"parameters", EXTRA},
    {"sampling_params", EXTRA},
    {"generation_config", EXTRA},
    {"options", EXTRA},
    {"system", CONTENT},
    {"system_prompt", CONTENT},
    {"instruction", CONTENT},
    {"input", CONTENT},
    {"context", CONTENT},
    {"choices", CONTENT},
    {"history", CONTENT},
    {"suffix", CONTENT},
    {"text_input", CONTENT},
    {"prompt", CONTENT},
    {"messages", CONTENT},
    {"image", MEDIA},
    {"images", MEDIA},
    {"image_url", MEDIA},
    {"num_images", MEDIA},
    {"audio", MEDIA},
    {"video", MEDIA},
    {"timestamp", TIMING},
    {"delay", TIMING},
    {"session_id", TIMING},
};
_Static_assert(TT_COUNT(settings) <= 64, "each setting has a bit");

bool tt_is_spelling_of(tt_span spelled, const char *name) {
    for (size_t i = 0; i < spelled.len; i++) {
        if (strchr("_- \"", spelled.ptr[i])) continue;
        name += *name == '_';
        if (!*name || tolower((unsigned char)spelled.ptr[i]) != *name++) return false;
    }
    return !*name;
}

static void add_name(tt_field_names *list, tt_span name) {
    char clean[sizeof *list->names];
    for (size_t i = 0; i < list->count; i++)
        if (tt_span_is(name, list->names[i])) return;
    tt_text_clean(clean, sizeof clean, name);
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(clean, list->names[i]) == 0) return;
    list->has_more |= list->count == TT_MAX_FIELD_NAMES;
    if (!list->has_more) memcpy(list->names[list->count++], clean, sizeof clean);
}

void tt_file_keys_sent(tt_file_keys *fields, tt_span name) {
    add_name(&fields->sent, name);
}

bool tt_file_keys_unsent_setting(tt_file_keys *fields, tt_span name) {
    for (size_t i = 0; i < TT_COUNT(settings); i++) {
        if (!tt_is_spelling_of(name, settings[i].name)) continue;
        fields->settings |= UINT64_C(1) << i;
        return true;
    }
    return false;
}

void tt_file_keys_unsent(tt_file_keys *fields, tt_span name) {
    if (!tt_file_keys_unsent_setting(fields, name)) add_name(&fields->unsent, name);
}

static void put_names(const tt_field_names *list, tt_buf *out) {
    for (size_t i = 0; i < list->count; i++) tt_buf_printf(out, "%s%s", i ? ", " : "", list->names[i]);
    if (list->has_more) tt_buf_puts(out, " and more");
}

void tt_file_keys_describe(const tt_file_keys *fields, const char *path, tt_buf *out) {
    if (fields->sent.count) {
        tt_buf_printf(out, "note: the prompts of %s are made from: ", path);
        put_names(&fields->sent, out);
        tt_buf_putc(out, '\n');
    }
    if (fields->unsent.count) {
        tt_buf_printf(out, "note: not sent from %s: ", path);
        put_names(&fields->unsent, out);
        tt_buf_putc(out, '\n');
    }
    for (kind wanted = CAP; wanted < KINDS; wanted++) {
        tt_field_names met = {0};
        for (size_t i = 0; i < TT_COUNT(settings); i++)
            if (settings[i].kind == wanted && (fields->settings >> i & 1))
                add_name(&met, tt_span_of(settings[i].name));
        if (!met.count) continue;
        tt_buf_printf(out, "note: not sent from %s: ", path);
        put_names(&met, out);
        tt_buf_printf(out, "; %s\n", remedies[wanted]);
    }
    if (fields->answered)
        tt_buf_printf(
            out,
            "note: in %s, the assistant's answer ends %s of the conversations and is sent with them; "
            "remove it unless the model should go on from it\n",
            path, COUNT(fields->answered));
}
