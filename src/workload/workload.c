#include "workload/workload.h"

#include <math.h>

#include "base/file.h"
#include "base/units.h"
#include "workload/encoding.h"
#include "workload/prose.h"

enum { TRACE_WARMUP_PROMPT_TOKENS = 512, SHORT_ANSWER_TOKENS = 16, BUILTIN_PROMPT_TOKENS = 80 };

bool tt_workload_load(tt_workload *workload, const char *path, const char *encoding, tt_error *err) {
    tt_buf bytes = {0};
    bool ok = tt_read_file_by_kind(path, TT_MAX_PROMPT_FILE_MIB * TT_MIB, tt_is_sharegpt,
                                   TT_MAX_SHAREGPT_MIB * TT_MIB, &bytes, err) &&
              tt_convert_text(path, encoding, &bytes, err);
    if (ok && tt_is_sharegpt(tt_buf_span(&bytes))) {
        ok = tt_sharegpt_parse(path, tt_buf_span(&bytes), &workload->dialogues, err);
    } else if (ok) {
        ok = (workload->prompts = tt_prompts_parse(path, tt_buf_span(&bytes), err)) != NULL;
    }
    tt_buf_free(&bytes);
    return ok;
}

void tt_workload_free(tt_workload *workload) {
    tt_prompts_free(workload->prompts);
    tt_dialogues_free(&workload->dialogues);
    tt_trace_free(&workload->trace);
    tt_recorded_calls_free(&workload->recorded);
    workload->prompts = NULL;
}

const tt_line_settings *tt_workload_lines(const tt_workload *workload) {
    static const tt_line_settings none;
    return workload->prompts ? &tt_prompts_list(workload->prompts)->settings : &none;
}

tt_line_setting tt_workload_line(const tt_workload *workload, int64_t index) {
    const tt_line_settings *lines = tt_workload_lines(workload);
    return lines->count && index >= 0
               ? tt_line_setting_at(lines, (size_t)(index % tt_prompts_count(workload->prompts)))
               : (tt_line_setting){0};
}

bool tt_workload_is_recorded(const tt_workload *workload) {
    return workload->trace.count || workload->recorded.count;
}

bool tt_workload_has_sessions(const tt_workload *workload) {
    const tt_session_shape *session = &workload->session;
    return tt_spread_most(&session->turns) > 1 || tt_spread_most(&session->steps) > 1 ||
           workload->recorded.has_sessions;
}

bool tt_workload_shares_prefixes(const tt_workload *workload) {
    return tt_workload_has_sessions(workload) || workload->prefix_tokens.count ||
           workload->trace.block_count || workload->recorded.shares_prefixes ||
           workload->recorded.has_own_prompts;
}

bool tt_workload_is_sized(const tt_workload *workload) {
    return workload->prompt_tokens.count ||
           (tt_workload_is_recorded(workload) && !workload->recorded.has_own_prompts);
}

int64_t tt_workload_count(const tt_workload *workload) {
    size_t count = workload->dialogues.count + workload->trace.count + workload->recorded.visit_count;
    return count ? (int64_t)count : tt_prompts_count(workload->prompts);
}

uint64_t tt_workload_hash(const tt_workload *workload) {
    if (workload->dialogues.count)
        return tt_hash(TT_HASH_START, tt_buf_span(&workload->dialogues.turns.bytes));
    if (workload->trace.count) return tt_mix(workload->trace.hash, (int64_t)workload->seed);
    if (workload->recorded.count)
        return tt_mix(workload->recorded.hash,
                      (int64_t)(workload->recorded.has_own_prompts ? tt_prompts_hash(workload->prompts)
                                                                   : workload->seed));
    return tt_prompts_hash(workload->prompts);
}

int64_t tt_workload_most_tokens(const tt_workload *workload) {
    int64_t most = tt_spread_most(&workload->max_tokens);
    for (size_t i = 0; !workload->max_tokens.count && i < workload->dialogues.turns.count; i++)
        most = TT_MAX(most, workload->dialogues.answer_tokens[i]);
    if (!workload->max_tokens.count)
        most =
            TT_MAX(most, TT_MAX(workload->trace.most_output_tokens, workload->recorded.most_answer_tokens));
    if (workload->has_usual_cap) most = TT_MAX(most, tt_workload_lines(workload)->most_tokens);
    bool has_steps = tt_spread_most(&workload->session.steps) > 1;
    return TT_MAX(most, has_steps ? tt_spread_most(&workload->session.step_tokens) : 0);
}

size_t tt_workload_pick(const tt_workload *workload, int64_t index) {
    if (workload->mixes_by_line) {
        size_t model = tt_workload_line(workload, index).model;
        return (model ? model : workload->weight_count) - 1;
    }
    double total = 0;
    for (size_t i = 0; i < workload->weight_count; i++) total += workload->weights[i];
    tt_random random = tt_random_for(workload->seed, "model", index);
    double point = tt_random_unit(&random) * total;
    size_t picked = 0;
    while (picked + 1 < workload->weight_count && point >= workload->weights[picked])
        point -= workload->weights[picked++];
    return picked;
}

static int64_t draw(const tt_workload *workload, const tt_spread *spread, const char *purpose, int64_t index,
                    int64_t turn) {
    if (index < 0) return tt_spread_usual(spread);
    tt_random random = tt_random_for(tt_mix(workload->seed, turn), purpose, index);
    return tt_spread_draw(spread, turn, &random);
}

static const tt_trace_row *row_of(const tt_workload *workload, int64_t index) {
    return &workload->trace.rows[(size_t)index % workload->trace.count];
}

static size_t turn_of(const tt_dialogues *dialogues, int64_t index, int64_t turn) {
    return dialogues->first_turns[(size_t)index % dialogues->count] + (size_t)turn;
}

/* The user's prompts, where their file gives the later turns too; else NULL. */
static const tt_prompt_list *scripted_turns(const tt_workload *workload) {
    const tt_prompt_list *list = workload->prompts ? tt_prompts_list(workload->prompts) : NULL;
    return list && list->has_turns ? list : NULL;
}

void tt_workload_describe_file(const tt_workload *workload, const char *path, tt_buf *out) {
    const tt_trace *trace = &workload->trace;
    if (workload->recorded.count) {
        tt_buf_add(out, tt_buf_span(&workload->recorded.notes));
        return;
    }
    tt_file_keys_describe(trace->count                ? &trace->fields
                          : workload->dialogues.count ? &workload->dialogues.turns.fields
                                                      : &tt_prompts_list(workload->prompts)->fields,
                          path, out);
    if (scripted_turns(workload) && !workload->session.turns.count)
        tt_buf_printf(out, "note: only the first turns of %s are sent; --turns adds the later ones\n", path);
    if (trace->count && (trace->block_tokens != TT_TRACE_BLOCK_TOKENS || trace->has_unix_times))
        tt_trace_describe(trace, path, out);
}

int64_t tt_workload_turns(const tt_workload *workload, int64_t index) {
    if (index < 0) return 1;
    const tt_dialogues *dialogues = &workload->dialogues;
    int64_t turns = draw(workload, &workload->session.turns, "turns", index, 0),
            most = dialogues->count ? (int64_t)tt_dialogue_turns(dialogues, (size_t)index % dialogues->count)
                                    : INT64_MAX;
    const tt_prompt_list *scripted = scripted_turns(workload);
    if (scripted) {
        most = 1;
        while (most < turns && tt_prompt_list_turn(scripted, (size_t)index % scripted->count, most).len)
            most++;
    }
    return TT_MIN(TT_MAX(turns, 1), most);
}

int64_t tt_workload_answer_tokens(const tt_workload *workload, int64_t index, int64_t turn) {
    if (workload->max_tokens.count) {
        int64_t tokens = draw(workload, &workload->max_tokens, "answer", index, turn),
                own = tt_workload_line(workload, index).max_tokens;
        if (own) tokens = workload->has_usual_cap ? own : TT_MIN(own, tokens);
        return workload->calibration_tokens ? TT_MIN(tokens, SHORT_ANSWER_TOKENS) : tokens;
    }
    if (index < 0) return TT_MIN(SHORT_ANSWER_TOKENS, tt_workload_most_tokens(workload));
    return workload->trace.count
               ? row_of(workload, index)->output_tokens
               : workload->dialogues.answer_tokens[turn_of(&workload->dialogues, index, turn)];
}

/* How many tokens to generate for the server to count `tokens`; the template's are counted once a request. */
static int64_t fitted(const tt_workload *workload, int64_t tokens, bool with_template) {
    tt_token_fit fit = workload->fit;
    return fit.slope > 0 ? llround(((double)tokens - (with_template ? fit.overhead : 0)) / fit.slope)
                         : tokens;
}

static void add_block(const tt_workload *workload, const char *purpose, int64_t id, int64_t tokens,
                      tt_buf *out) {
    tt_random random = tt_random_for(workload->seed, purpose, id);
    tt_salt_add(out, tt_hash(workload->salt, tt_span_of(purpose)), id);
    tt_prose_add_sentences(out, tokens - TT_SALT_TOKENS, &random);
}

int64_t tt_workload_which_prefix(const tt_workload *workload, int64_t index) {
    tt_random random = tt_random_for(workload->seed, "which prefix", index);
    return index < 0 ? index : (int64_t)tt_random_below(&random, (size_t)workload->prefixes);
}

int64_t tt_workload_prefix(const tt_workload *workload, int64_t index, tt_buf *out) {
    if (!workload->prefix_tokens.count) return 0;
    int64_t which = tt_workload_which_prefix(workload, index);
    int64_t tokens = workload->calibration_tokens
                         ? workload->calibration_tokens
                         : draw(workload, &workload->prefix_tokens, "prefix", which, 0);
    if (out) add_block(workload, "prefix", which, fitted(workload, tokens, false), out);
    return tokens;
}

static void add_traced(const tt_workload *workload, int64_t index, tt_buf *out) {
    const tt_trace_row *row = row_of(workload, index);
    /* On a second pass through the trace its prefixes are new again. */
    int64_t pass = index / (int64_t)workload->trace.count, left = fitted(workload, row->prompt_tokens, true),
            block_tokens = TT_MAX(fitted(workload, workload->trace.block_tokens, false), TT_MIN_BLOCK_TOKENS);
    for (uint32_t i = 0; i < row->block_count && left >= TT_MIN_BLOCK_TOKENS; i++) {
        int64_t tokens = TT_MIN(left, block_tokens);
        if (i) tt_buf_putc(out, ' ');
        add_block(workload, "block", workload->trace.blocks[row->first_block + i] + pass, tokens, out);
        left -= tokens;
    }
    if (out->len && left <= TT_SALT_TOKENS) {
        if (left) tt_prose_add(out, left, &(tt_random){(uint64_t)index});
        return;
    }
    if (out->len) tt_buf_putc(out, ' ');
    tt_generate_prompt(out, workload->salt, workload->seed, index, left);
}

static int64_t say_first(const tt_workload *workload, int64_t index, tt_prompt *out) {
    if (workload->trace.count && index >= 0) {
        if (out) add_traced(workload, index, &out->text);
        return row_of(workload, index)->prompt_tokens;
    }
    if (tt_workload_is_sized(workload)) {
        int64_t tokens = workload->calibration_tokens ? workload->calibration_tokens
                         : tt_workload_is_recorded(workload)
                             ? TRACE_WARMUP_PROMPT_TOKENS
                             : draw(workload, &workload->prompt_tokens, "prompt", index, 0);
        if (out)
            tt_generate_prompt(&out->text, workload->salt, workload->seed, index,
                               fitted(workload, tokens, true));
        return tokens;
    }
    if (out && index < 0) tt_prompts_get_warmup(workload->prompts, -1 - index, out);
    if (out && index >= 0) tt_prompts_get(workload->prompts, index, out);
    return index < 0
               ? BUILTIN_PROMPT_TOKENS
               : (int64_t)tt_prompts_bytes(workload->prompts, index) / TT_BYTES_PER_TOKEN + TT_SALT_TOKENS;
}

int64_t tt_workload_said(const tt_workload *workload, int64_t index, int64_t turn, tt_prompt *out) {
    if (workload->dialogues.count && index >= 0) {
        tt_span text =
            tt_prompt_list_text(&workload->dialogues.turns, turn_of(&workload->dialogues, index, turn));
        if (out) tt_buf_add(&out->text, text);
        return (int64_t)text.len / TT_BYTES_PER_TOKEN;
    }
    if (!turn) return say_first(workload, index, out);
    const tt_prompt_list *scripted = scripted_turns(workload);
    if (scripted) {
        tt_span text = tt_prompt_list_turn(scripted, (size_t)index % scripted->count, turn);
        if (out) tt_buf_add(&out->text, text);
        return (int64_t)text.len / TT_BYTES_PER_TOKEN;
    }
    int64_t tokens = draw(workload, &workload->session.turn_tokens, "turn", index, turn - 1);
    tt_random random = tt_random_for(tt_mix(workload->seed, turn), "turn's text", index);
    if (out) tt_prose_add(&out->text, fitted(workload, tokens, false), &random);
    return tokens;
}
