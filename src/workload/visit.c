#include "workload/visit.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "workload/playback.h"
#include "workload/prose.h"
#include "workload/tool_use.h"

static tt_random random_for(const tt_visit *visit, const char *purpose, int64_t step, int64_t branch) {
    return tt_random_for(tt_mix(tt_mix(visit->workload->seed, step), branch), purpose, visit->index);
}

static int64_t draw(const tt_visit *visit, const tt_spread *spread, const char *purpose, int64_t part,
                    int64_t branch) {
    tt_random random = random_for(visit, purpose, visit->step, branch);
    return tt_spread_draw(spread, part, &random);
}

static void enter_step(tt_visit *visit) {
    const tt_session_shape *shape = &visit->workload->session;
    if (!visit->step_in_turn)
        visit->turn_steps = visit->index < 0 ? 1 : draw(visit, &shape->steps, "steps", visit->turn, 0);
    visit->publishes = visit->step_in_turn + 1 >= visit->turn_steps;
    visit->earlier_branches = visit->branches;
    int64_t branches = visit->publishes ? 1 : draw(visit, &shape->fan_out, "fan-out", visit->step_in_turn, 0);
    visit->branches = TT_MAX(branches, 1);
}

void tt_visit_begin(tt_visit *visit, const tt_workload *workload, int64_t index) {
    *visit = (tt_visit){.workload = workload, .index = index, .turns = tt_workload_turns(workload, index)};
    enter_step(visit);
}

static void drop_answers(tt_visit *visit) {
    for (int64_t i = 0; visit->answers && i < visit->branches; i++) tt_buf_free(&visit->answers[i]);
    for (int64_t i = 0; visit->calls && i < visit->branches; i++) tt_buf_free(&visit->calls[i]);
    free(visit->answers);
    free(visit->calls);
    visit->answers = visit->calls = NULL;
}

void tt_visit_free(tt_visit *visit) {
    drop_answers(visit);
    tt_prompt_free(&visit->history);
}

static void add_text(tt_prompt *to, tt_span text) {
    if (to->text.len && text.len) tt_buf_puts(&to->text, "\n\n");
    tt_buf_add(&to->text, text);
}

static void add_message(tt_prompt *to, const char *role, tt_span text) {
    add_text(to, text);
    tt_json_open(&to->messages, NULL, '{');
    tt_json_put_text(&to->messages, "role", role);
    tt_json_put_span(&to->messages, "content", text);
    tt_json_close(&to->messages, '}');
}

/* What the user or the tools say before this step. Appends to `out` unless it is NULL; returns its tokens. */
static int64_t input_of_step(const tt_visit *visit, tt_prompt *out) {
    if (!visit->step_in_turn) return tt_workload_said(visit->workload, visit->index, visit->turn, out);
    int64_t total = 0;
    for (int64_t branch = 0; branch < visit->earlier_branches; branch++) {
        int64_t tokens =
            draw(visit, &visit->workload->session.tool_tokens, "result", visit->step_in_turn - 1, branch);
        total += tokens;
        /* The results of real calls are in the history already. */
        if (!out || visit->workload->session.calls_tools) continue;
        tt_random random = random_for(visit, "result's text", visit->step, branch);
        tt_buf_puts(&out->text, branch ? "\n\nResult:" : "Result:");
        tt_prose_add(&out->text, tokens - 2, &random);
    }
    return total;
}

/* Appends all that is new at this step. */
static void add_input(const tt_visit *visit, int64_t branch, tt_prompt *to, tt_prompt *scratch) {
    tt_prompt_clear(scratch);
    if (!visit->step && tt_workload_prefix(visit->workload, visit->index, &scratch->text))
        add_message(to, "system", tt_buf_span(&scratch->text));
    tt_prompt_clear(scratch);
    input_of_step(visit, scratch);
    if (scratch->messages.len) {
        add_text(to, tt_buf_span(&scratch->text));
        tt_json_put_raw(&to->messages, NULL, (tt_span){scratch->messages.ptr + 1, scratch->messages.len - 2});
        tt_prompt_clear(scratch);
    }
    if (branch) tt_buf_printf(&scratch->text, " Take part %lld.", (long long)branch + 1);
    tt_span said = tt_buf_span(&scratch->text);
    if (said.len) add_message(to, "user", tt_span_skip(said, visit->step && *said.ptr == ' '));
}

static int64_t answer_tokens(const tt_visit *visit, int64_t branch) {
    return visit->publishes
               ? tt_workload_answer_tokens(visit->workload, visit->index, visit->turn)
               : draw(visit, &visit->workload->session.step_tokens, "call", visit->step_in_turn, branch);
}

static int64_t cancel_after(const tt_visit *visit, int64_t max_tokens) {
    const tt_workload *workload = visit->workload;
    tt_random random = random_for(visit, "cancel", visit->step, 0);
    if (visit->index < 0 || !visit->publishes || !(tt_random_unit(&random) < workload->cancel_share))
        return 0;
    return workload->cancel_after.count
               ? tt_spread_draw(&workload->cancel_after, 0, &random)
               : 1 + (int64_t)tt_random_below(&random, (size_t)TT_MAX(max_tokens / 2, 1));
}

void tt_visit_word(const tt_visit *visit, int64_t branch, tt_order *order, tt_prompt *prompt,
                   tt_prompt *scratch) {
    const tt_workload *workload = visit->workload;
    *order = (tt_order){0};
    tt_prompt_clear(prompt);
    if (workload->word) {
        workload->word(workload->context, visit->index, order, prompt);
        return;
    }
    if (!visit->step && !branch && !workload->prefix_tokens.count) {
        input_of_step(visit, prompt);
    } else {
        tt_buf_add(&prompt->text, tt_buf_span(&visit->history.text));
        tt_buf_putc(&prompt->messages, '[');
        tt_buf_add(&prompt->messages, tt_buf_span(&visit->history.messages));
        add_input(visit, branch, prompt, scratch);
        tt_buf_putc(&prompt->messages, ']');
    }
    tt_write_step_terms((tt_step_terms){tt_workload_line(workload, visit->index).terms,
                                        workload->session.calls_tools, visit->publishes, !visit->turn,
                                        workload->marks_cache},
                        &prompt->terms);
    order->max_tokens = answer_tokens(visit, branch);
    order->cancel_after = cancel_after(visit, order->max_tokens);
    if (!visit->step && !branch && tt_workload_is_sized(workload))
        order->prompt_tokens = tt_workload_prefix(workload, visit->index, NULL) + input_of_step(visit, NULL);
}

bool tt_visit_goes_on(const tt_visit *visit) {
    return !visit->publishes || visit->turn + 1 < visit->turns;
}

void tt_visit_add_answer(tt_visit *visit, int64_t branch, tt_span text) {
    if (!visit->answers) visit->answers = tt_alloc((size_t)visit->branches, sizeof *visit->answers);
    tt_buf_add(&visit->answers[branch], text);
}

bool tt_visit_add_calls(tt_visit *visit, int64_t branch, tt_span calls) {
    const tt_workload *workload = visit->workload;
    if (!workload->session.calls_tools || visit->publishes) return false;
    if (!visit->calls) visit->calls = tt_alloc((size_t)visit->branches, sizeof *visit->calls);
    tt_random random = random_for(visit, "call's id", visit->step, branch);
    tt_add_calls(&visit->calls[branch], calls, tt_workload_line(workload, visit->index).terms,
                 tt_random_next(&random));
    return true;
}

static void add_calls_to_history(tt_visit *visit, tt_span text) {
    tt_add_call_message(&visit->history, text, visit->calls, visit->branches);
    for (int64_t branch = 0; branch < visit->branches; branch++) {
        tt_visit next = {visit->workload, visit->index, .step = visit->step + 1};
        tt_random random = random_for(&next, "result's text", next.step, branch);
        tt_add_result_messages(
            &visit->history, &visit->calls[branch],
            draw(&next, &visit->workload->session.tool_tokens, "result", visit->step_in_turn, branch),
            &random);
    }
}

static void add_step_to_history(tt_visit *visit, tt_prompt *scratch) {
    add_input(visit, 0, &visit->history, scratch);
    tt_prompt_clear(scratch);
    for (int64_t i = 0; visit->answers && i < visit->branches; i++)
        add_text(scratch, tt_buf_span(&visit->answers[i]));
    tt_span answer = tt_buf_span(&scratch->text);
    if (visit->calls) {
        add_calls_to_history(visit, answer);
    } else {
        /* Some APIs refuse an empty message. */
        add_message(&visit->history, "assistant", tt_span_trim(answer).len ? answer : TT_SPAN("Done."));
    }
    drop_answers(visit);
}

static int64_t pause_and_move_on(tt_visit *visit) {
    const tt_session_shape *shape = &visit->workload->session;
    int64_t wait_us = visit->publishes ? draw(visit, &shape->think_us, "think", visit->turn, 0) : 0;
    /* Tools that were called together run together. */
    for (int64_t branch = 0; !visit->publishes && branch < visit->branches; branch++) {
        int64_t tool_us = draw(visit, &shape->tool_us, "tool", visit->step_in_turn, branch);
        wait_us = TT_MAX(wait_us, tool_us);
    }
    visit->step++;
    visit->turn += visit->publishes;
    visit->step_in_turn = visit->publishes ? 0 : visit->step_in_turn + 1;
    enter_step(visit);
    return wait_us;
}

int64_t tt_visit_advance(tt_visit *visit, tt_prompt *scratch) {
    add_step_to_history(visit, scratch);
    return pause_and_move_on(visit);
}

void tt_visit_sizes(const tt_workload *workload, int64_t index,
                    void (*take)(void *context, const tt_visit *visit, tt_call_size size), void *context) {
    if (workload->recorded.count && index >= 0) {
        tt_playback_sizes(workload, index, take, context);
        return;
    }
    tt_visit visit;
    tt_visit_begin(&visit, workload, index);
    for (int64_t held = tt_workload_prefix(workload, index, NULL), pause_us = 0;;
         pause_us = pause_and_move_on(&visit)) {
        int64_t prompt = held += input_of_step(&visit, NULL);
        for (int64_t branch = 0; branch < visit.branches; branch++) {
            int64_t answer = answer_tokens(&visit, branch);
            take(context, &visit,
                 (tt_call_size){pause_us, branch, prompt, answer, cancel_after(&visit, answer)});
            held += answer;
        }
        if (!tt_visit_goes_on(&visit)) return;
    }
}

static void add_usage(void *context, const tt_visit *visit, tt_call_size size) {
    (void)visit;
    tt_usage *usage = context;
    usage->requests++;
    usage->prompt_tokens += (double)size.prompt_tokens;
    usage->output_tokens += (double)size.answer_tokens;
}

void tt_add_most_usage(const tt_workload *workload, int64_t index, tt_usage *usage) {
    tt_visit_sizes(workload, index, add_usage, usage);
}
