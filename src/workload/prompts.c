#include "workload/prompts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/random.h"
#include "base/units.h"
#include "workload/builtin_prompts.h"
#include "workload/encoding.h"
#include "workload/prompt_file.h"
#include "workload/prose.h"

enum { SALT_LETTERS = TT_SALT_TOKENS - 1 };

typedef enum { BUILTIN, GENERATED, OWN } source;

struct tt_prompts {
    source source;
    uint64_t salt, seed;
    int64_t tokens;
    tt_prompt_list list;
};

static uint64_t scramble(uint64_t value) {
    return tt_random_next(&(tt_random){value});
}

/* Spaced letters are one token each, where a run of digits takes a number that varies with the digits and
 * the tokenizer. They count up from a random start, fastest letter first, so no two in a run are equal and
 * neighbours part at the first byte. With no vowels they spell no word. */
void tt_salt_add(tt_buf *out, uint64_t salt, int64_t position) {
    static const char letters[] = "BCDFGHJKLMNPQRSTVWXYZ";
    const uint64_t base = sizeof letters - 1;
    /* Far from both ends, so that counting either way never wraps. */
    uint64_t number = (scramble(salt) >> 2 | UINT64_C(1) << 62) + (uint64_t)position;
    for (int i = 0; i < SALT_LETTERS; i++, number /= base) {
        if (i) tt_buf_putc(out, ' ');
        tt_buf_putc(out, letters[number % base]);
    }
    tt_buf_putc(out, '.');
}

static tt_prompts *create(tt_prompts fields) {
    tt_prompts *prompts = tt_alloc(1, sizeof *prompts);
    *prompts = fields;
    return prompts;
}

/* Only the warm-up takes this salt, so it need not be recorded. */
static tt_prompts *create_own(tt_prompt_list list) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t salt = scramble(scramble((uint64_t)now.tv_sec) + (uint64_t)now.tv_nsec) + (uint64_t)getpid();
    return create((tt_prompts){.source = OWN, .salt = salt, .list = list});
}

void tt_prompts_resalt(tt_prompts *prompts, uint64_t salt) {
    if (prompts->source != OWN) prompts->salt = salt;
}

tt_prompts *tt_prompts_builtin(uint64_t salt) {
    tt_prompts *prompts = create((tt_prompts){.source = BUILTIN, .salt = salt});
    for (size_t i = 0; i < TT_BUILTIN_PROMPT_COUNT; i++)
        tt_prompt_list_add(&prompts->list, tt_span_of(tt_builtin_prompts[i]), TT_SPAN(""));
    return prompts;
}

tt_prompts *tt_prompts_generated(int64_t tokens, uint64_t seed, uint64_t salt) {
    tokens = TT_MIN(TT_MAX(tokens, TT_SALT_TOKENS + 1), TT_MAX_PROMPT_TOKENS);
    return create((tt_prompts){.source = GENERATED, .salt = salt, .seed = seed, .tokens = tokens});
}

static bool check_single(tt_span text, tt_error *err) {
    if (!tt_span_trim(text).len)
        return tt_fail(err, "give some text, or leave --prompt out for the built-in prompts",
                       "the prompt is empty");
    return tt_utf8_valid_bytes(text) == text.len ||
           tt_fail(err, "put it in a file and use --prompts", "the prompt is not UTF-8 text");
}

tt_prompts *tt_prompts_single(const char *text, tt_error *err) {
    if (!check_single(tt_span_of(text), err)) return NULL;
    tt_prompt_list list = {0};
    tt_prompt_list_add(&list, tt_span_of(text), TT_SPAN(""));
    return create_own(list);
}

tt_prompts *tt_prompts_parse(const char *path, tt_span bytes, tt_error *err) {
    tt_prompt_list list = {0};
    if (tt_prompt_file_parse(path, bytes, &list, err)) return create_own(list);
    tt_prompt_list_free(&list);
    return NULL;
}

void tt_prompts_free(tt_prompts *prompts) {
    if (prompts) tt_prompt_list_free(&prompts->list);
    free(prompts);
}

void tt_prompt_free(tt_prompt *prompt) {
    tt_buf_free(&prompt->text);
    tt_buf_free(&prompt->messages);
    tt_buf_free(&prompt->terms);
}

void tt_prompt_clear(tt_prompt *prompt) {
    tt_buf_truncate(&prompt->text, 0);
    tt_buf_truncate(&prompt->messages, 0);
    tt_buf_truncate(&prompt->terms, 0);
}

void tt_generate_prompt(tt_buf *out, uint64_t salt, uint64_t seed, int64_t position, int64_t tokens) {
    tt_random random = {tt_mix(seed, position)};
    tt_salt_add(out, salt, position);
    tt_prose_add(out, tokens - TT_SALT_TOKENS, &random);
}

/* Requests and warm-ups differ in position, so they share no salt and no generated text. */
static void get_at(const tt_prompts *prompts, int64_t position, tt_prompt *out) {
    tt_prompt_clear(out);
    if (prompts->source == GENERATED) {
        tt_generate_prompt(&out->text, prompts->salt, prompts->seed, position, prompts->tokens);
        return;
    }
    if (prompts->source != OWN || position < 0) tt_salt_add(&out->text, prompts->salt, position);
    if (out->text.len) tt_buf_putc(&out->text, ' ');
    if (position < 0) {
        tt_buf_puts(&out->text, tt_warmup_prompt);
        return;
    }
    size_t index = (size_t)position % prompts->list.count;
    tt_buf_add(&out->text, tt_prompt_list_text(&prompts->list, index));
    tt_buf_add(&out->messages, tt_prompt_list_messages(&prompts->list, index));
}

void tt_prompts_get(const tt_prompts *prompts, int64_t index, tt_prompt *out) {
    get_at(prompts, index, out);
}

size_t tt_prompts_bytes(const tt_prompts *prompts, int64_t index) {
    return tt_prompt_list_text(&prompts->list, (size_t)index % prompts->list.count).len;
}

void tt_prompts_get_warmup(const tt_prompts *prompts, int64_t index, tt_prompt *out) {
    get_at(prompts, -1 - index, out);
}

const tt_prompt_list *tt_prompts_list(const tt_prompts *prompts) {
    return &prompts->list;
}

int64_t tt_prompts_count(const tt_prompts *prompts) {
    return prompts->source == GENERATED ? TT_UNKNOWN : (int64_t)prompts->list.count;
}

uint64_t tt_prompts_hash(const tt_prompts *prompts) {
    if (prompts->source != GENERATED)
        return tt_line_settings_hash(&prompts->list.settings,
                                     tt_hash(TT_HASH_START, tt_buf_span(&prompts->list.bytes)));
    /* A sample of the text is in it, so that a change of the grammar changes the hash. */
    enum { SAMPLE_TOKENS = 1000 };
    tt_buf sample = {0};
    tt_buf_printf(&sample, "%" PRId64 " %" PRIu64, prompts->tokens, prompts->seed);
    tt_prose_add(&sample, SAMPLE_TOKENS, &(tt_random){prompts->seed});
    uint64_t hash = tt_hash(TT_HASH_START, tt_buf_span(&sample));
    tt_buf_free(&sample);
    return hash;
}
