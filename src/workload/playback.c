#include "workload/playback.h"

#include <math.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "workload/prose.h"
#include "workload/tool_use.h"

/* Text is made in parts, so that a short start of a long prompt costs little. */
enum { PART_TOKENS = 128 };
/* Past this the server cut the prompt or counts in another way, and more text would not mend that. */
enum { MOST_MENDED_TOKENS = 64 };
static const double NEVER_US = 0x1p52;

typedef struct tt_played_call {
    bool is_released, has_ended;
    int64_t end_us;
    tt_buf answer;
    int64_t answer_tokens;
    int64_t missing_tokens; /* by which the server counted its prompt as shorter than the recorded one */
} played_call;

static size_t visit_of(const tt_workload *workload, int64_t index) {
    return (size_t)index % workload->recorded.visit_count;
}

static int64_t pause_of(const tt_workload *workload, const tt_recorded_call *call) {
    return llround(fmin((double)call->pause_us / workload->replay_speed, NEVER_US));
}

static int64_t cap_of(const tt_workload *workload, int64_t index, const tt_recorded_call *call) {
    return workload->max_tokens.count ? tt_workload_answer_tokens(workload, index, call->place)
                                      : call->answer_tokens;
}

tt_playback *tt_playback_new(const tt_workload *workload, int64_t index) {
    tt_playback *playback = tt_alloc(1, sizeof *playback);
    size_t count = tt_visit_call_count(&workload->recorded, visit_of(workload, index));
    *playback =
        (tt_playback){workload, index, tt_alloc(count, sizeof(played_call)), count, .first_waiting = 1};
    return playback;
}

void tt_playback_free(tt_playback *playback) {
    for (size_t i = 0; i < playback->count; i++) tt_buf_free(&playback->calls[i].answer);
    tt_agenda_free(&playback->ready);
    free(playback->calls);
    free(playback);
}

const tt_recorded_call *tt_playback_call(const tt_playback *playback, size_t place) {
    return tt_visit_call(&playback->workload->recorded, visit_of(playback->workload, playback->index), place);
}

static void release_if_free(tt_playback *self, size_t place, int64_t free_us) {
    const tt_recorded_call *call = tt_playback_call(self, place);
    for (int32_t i = 0; i < call->awaited_count; i++) {
        const played_call *awaited = &self->calls[self->workload->recorded.awaited[call->first_awaited + i]];
        if (!awaited->has_ended) return;
        free_us = TT_MAX(free_us, awaited->end_us);
    }
    self->calls[place].is_released = true;
    tt_agenda_add(&self->ready, free_us + pause_of(self->workload, call), &self->calls[place]);
}

static void release_free_calls(tt_playback *self, int64_t now_us) {
    while (self->first_waiting < self->count && self->calls[self->first_waiting].is_released)
        self->first_waiting++;
    for (size_t place = self->first_waiting; place < self->count; place++)
        if (!self->calls[place].is_released) release_if_free(self, place, now_us);
}

void tt_playback_start(tt_playback *playback, int64_t now_us) {
    release_free_calls(playback, now_us);
}

void tt_playback_add_answer(tt_playback *playback, size_t place, tt_span text) {
    tt_buf_add(&playback->calls[place].answer, text);
}

void tt_playback_end(tt_playback *playback, size_t place, const tt_request *request) {
    played_call *played = &playback->calls[place];
    int64_t missing = tt_playback_call(playback, place)->prompt_tokens - request->prompt_tokens,
            reasoning = TT_MAX(request->reasoning_tokens, 0), visible_chunks = 0;
    for (size_t i = 0; i < request->chunk_count; i++)
        visible_chunks += request->chunks[i].kind != TT_CHUNK_REASONING;
    bool is_counted =
        request->output_tokens > 0 && (reasoning || visible_chunks == (int64_t)request->chunk_count);
    played->has_ended = true;
    played->end_us = request->end_us;
    played->answer_tokens = is_counted ? TT_MAX(request->output_tokens - reasoning, 0) : visible_chunks;
    played->missing_tokens = request->prompt_tokens > 0 && llabs(missing) <= MOST_MENDED_TOKENS ? missing : 0;
    release_free_calls(playback, request->end_us);
}

bool tt_playback_take_ready(tt_playback *playback, size_t *place, int64_t *due_us) {
    if (!playback->ready.count) return false;
    tt_appointment next = tt_agenda_take(&playback->ready);
    *place = (size_t)((played_call *)next.what - playback->calls);
    *due_us = next.at_us;
    return true;
}

/* How many tokens we generate for the server to count `tokens` from the prompt's start. */
static int64_t generated_through(const tt_workload *workload, int64_t tokens) {
    tt_token_fit fit = workload->fit;
    return fit.slope > 0 && tokens ? llround(fmax((double)tokens - fit.overhead, 0) / fit.slope) : tokens;
}

static int64_t generated_for(const tt_workload *workload, int64_t tokens) {
    return workload->fit.slope > 0 ? llround((double)tokens / workload->fit.slope) : tokens;
}

/* Generated text has a token for each word and each mark. */
static void drop_last_tokens(tt_buf *text, int64_t tokens) {
    size_t len = text->len;
    while (tokens > 0 && len) {
        char c = text->ptr[--len];
        tokens -= c == ' ' || c == '.' || c == ',' || !len;
    }
    tt_buf_truncate(text, len);
}

/* Appends the first `wanted` tokens of a text of `tokens`, which is the same whoever asks for it. */
static void add_generated(const tt_playback *self, const char *purpose, const tt_recorded_call *call,
                          int64_t tokens, int64_t wanted, tt_buf *out) {
    const tt_workload *workload = self->workload;
    const tt_recorded_calls *calls = &workload->recorded;
    int64_t number =
                self->index / (int64_t)calls->visit_count * (int64_t)calls->count + (call - calls->items),
            made = 0;
    tt_random random = tt_random_for(workload->seed, purpose, number);
    if (wanted <= 0) return;
    if (tokens > TT_SALT_TOKENS) {
        if (out->len) tt_buf_putc(out, ' ');
        tt_salt_add(out, tt_hash(workload->salt, tt_span_of(purpose)), number);
        made = TT_SALT_TOKENS;
    }
    for (; made < wanted && tokens - made > 2 * (int64_t)PART_TOKENS; made += PART_TOKENS)
        tt_prose_add_sentences(out, PART_TOKENS, &random);
    if (made < wanted) {
        tt_prose_add(out, tokens - made, &random);
        made = tokens;
    }
    drop_last_tokens(out, made - wanted);
}

/* Takes what is in `said`. */
static void add_message(tt_prompt *to, const char *role, tt_buf *said) {
    if (!tt_span_trim(tt_buf_span(said)).len) tt_buf_puts(said, "More.");
    if (to->text.len) tt_buf_puts(&to->text, "\n\n");
    tt_buf_add(&to->text, tt_buf_span(said));
    if (!to->messages.len) tt_buf_putc(&to->messages, '[');
    tt_json_open(&to->messages, NULL, '{');
    tt_json_put_text(&to->messages, "role", role);
    tt_json_put_span(&to->messages, "content", tt_buf_span(said));
    tt_json_close(&to->messages, '}');
    tt_buf_truncate(said, 0);
}

/* The server's own answer is in its cache, as the recorded one was. Returns the tokens that the next message
 * must make up for. */
static int64_t add_echo(const tt_playback *self, const tt_recorded_call *call, tt_prompt *to, tt_buf *said) {
    const tt_workload *workload = self->workload;
    const played_call *live =
        call->is_borrowed ? NULL : &self->calls[workload->recorded.items[call->base].place];
    int64_t missing = -TT_EXCHANGE_TEMPLATE_TOKENS,
            tokens = TT_MAX(generated_for(workload, call->echoed_tokens), 1);
    add_message(to, "user", said);
    if (live && live->has_ended) {
        tt_buf_add(said, tt_buf_span(&live->answer));
        missing += live->missing_tokens + call->echoed_tokens - live->answer_tokens;
    } else {
        add_generated(self, "recorded answer", call, tokens, tokens, said);
    }
    add_message(to, "assistant", said);
    return generated_for(workload, missing);
}

/* Appends what `call` added to its base, as far as token `end` of its prompt. */
static void add_own_part(const tt_playback *self, const tt_recorded_call *call, int64_t end, tt_prompt *to,
                         tt_buf *said) {
    const tt_workload *workload = self->workload;
    int64_t extra = call->echoed_tokens ? add_echo(self, call, to, said) : 0,
            from = generated_through(workload, call->shared_tokens + call->echoed_tokens),
            whole = generated_through(workload, call->prompt_tokens), tokens = whole - from + extra;
    /* A prompt that shares nothing has at least its salt. */
    tokens = TT_MAX(tokens, call->base < 0 ? TT_SALT_TOKENS + 1 : call->echoed_tokens > 0);
    int64_t wanted = end == call->prompt_tokens ? tokens : generated_through(workload, end) - from + extra;
    add_generated(self, "recorded prompt", call, tokens, TT_MIN(wanted, tokens), said);
}

static void word_generated(const tt_playback *self, const tt_recorded_call *call, tt_prompt *prompt,
                           tt_buf *said) {
    const tt_recorded_call *items = self->workload->recorded.items;
    size_t depth = 1;
    for (int32_t at = call->base; at >= 0; at = items[at].base) depth++;
    int32_t *line = tt_alloc(depth, sizeof *line);
    line[depth - 1] = (int32_t)(call - items);
    for (size_t i = depth - 1; i > 0; i--) line[i - 1] = items[line[i]].base;
    for (size_t i = 0; i < depth; i++)
        add_own_part(self, &items[line[i]],
                     i + 1 < depth ? items[line[i + 1]].shared_tokens : call->prompt_tokens, prompt, said);
    free(line);
    if (!said->len) tt_buf_puts(said, "More.");
    if (!prompt->messages.len) {
        tt_buf_add(&prompt->text, tt_buf_span(said));
        return;
    }
    add_message(prompt, "user", said);
    tt_buf_putc(&prompt->messages, ']');
}

void tt_playback_word(const tt_playback *playback, size_t place, tt_order *order, tt_prompt *prompt,
                      tt_prompt *scratch) {
    const tt_workload *workload = playback->workload;
    const tt_recorded_call *call = tt_playback_call(playback, place);
    *order = (tt_order){.max_tokens = cap_of(workload, playback->index, call)};
    tt_prompt_clear(prompt);
    tt_prompt_clear(scratch);
    if (workload->recorded.has_own_prompts) {
        tt_prompts_get(workload->prompts, call - workload->recorded.items, prompt);
    } else {
        order->prompt_tokens = call->prompt_tokens;
        word_generated(playback, call, prompt, &scratch->text);
    }
    tt_span own_terms = tt_workload_line(workload, call - workload->recorded.items).terms;
    tt_write_step_terms((tt_step_terms){own_terms, false, true, true, workload->marks_cache}, &prompt->terms);
}

void tt_playback_sizes(const tt_workload *workload, int64_t index,
                       void (*take)(void *context, const tt_visit *visit, tt_call_size size), void *context) {
    const tt_recorded_calls *calls = &workload->recorded;
    size_t recorded_visit = visit_of(workload, index);
    for (size_t place = 0; place < tt_visit_call_count(calls, recorded_visit); place++) {
        const tt_recorded_call *call = tt_visit_call(calls, recorded_visit, place);
        tt_visit visit = {.workload = workload,
                          .index = index,
                          .turn = call->turn,
                          .step = call->step,
                          .publishes = call->publishes};
        take(context, &visit,
             (tt_call_size){pause_of(workload, call), call->branch, call->prompt_tokens,
                            cap_of(workload, index, call),
                            .shared_tokens =
                                TT_MIN(call->shared_tokens + call->echoed_tokens, call->prompt_tokens - 1)});
    }
}
