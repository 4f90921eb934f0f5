#include "render/prediction.h"

#include <stdio.h>

#include "base/json_write.h"
#include "base/say.h"
#include "render/labels.h"
#include "render/summary.h"

enum { MAX_ASSUMPTIONS = 8 };

typedef struct {
    char texts[MAX_ASSUMPTIONS][280];
    size_t count;
} assumptions;

#define ASSUME(list, ...) snprintf((list)->texts[(list)->count++], sizeof *(list)->texts, __VA_ARGS__)

/* What the runs could not show, each with the run that would. */
static assumptions assumptions_of(const tt_prediction *prediction) {
    const tt_server_model *model = prediction->model;
    const tt_scheduler *rules = &prediction->design.scheduler;
    const tt_protocol_load *load = &prediction->run.protocols->load;
    assumptions list = {0};
    if (tt_memory_beyond(prediction) > 1.25)
        ASSUME(&list,
               "memory does not run out: this load holds up to %s tokens, and the runs never held over %s. "
               "Give --set kv-tokens=N, or run this load once",
               COUNT(prediction->played.held_tokens), COUNT(model->most_held_tokens));
    if (!rules->slots && prediction->played.streams > model->most_streams)
        ASSUME(&list,
               "the server takes %s requests at once, though the runs show only %s. Give --set slots=N, or "
               "add a run with a higher -c",
               COUNT(prediction->played.streams), COUNT(model->most_streams));
    if (tt_streams_beyond(prediction) > 1)
        ASSUME(&list, "each further stream costs what those in the runs did");
    if (tt_prompts_beyond(prediction) > 1.25)
        ASSUME(&list,
               "prompts of %s tokens cost and are cut up as those of up to %s were. A run with such prompts "
               "would show it",
               COUNT(prediction->longest_prompt), COUNT(model->longest_prompt));
    if (load->shares_prefixes && prediction->design.cache_tokens && !prediction->draws_lengths)
        ASSUME(&list,
               "the prefix cache %skeeps %s tokens. A run with --prefix-tokens would show it; --set "
               "prefix-cache=N changes it",
               model->cache == TT_CACHE_SEEN ? "" : "is on, and ", COUNT(prediction->design.cache_tokens));
    ASSUME(&list, "%s",
           prediction->draws_lengths ? "prompts and answers are as long as those of the runs"
                                     : "prompts are those that run would send with these options, "
                                       "and every answer runs to its cap");
    if (prediction->replicas > 1)
        ASSUME(&list, "each request or session goes to the replica that has fewest");
    ASSUME(&list, "the server has no other load, and no request fails or times out");
    return list;
}

static bool is_headline(tt_measure measure) {
    return measure.metric == TT_THROUGHPUT || (measure.statistic == 0.5 && measure.metric != TT_GAP) ||
           (measure.statistic == 0.99 && (measure.metric == TT_TTFT || measure.metric == TT_GAP));
}

static void add_capacity(const tt_prediction *prediction, tt_screen *screen) {
    const tt_capacity *capacity = &prediction->capacity;
    tt_buf text = {0};
    if (capacity->streams > 0)
        tt_buf_printf(&text, "It meets the SLO up to a concurrency of %s%s", COUNT(capacity->streams),
                      capacity->streams_at_limit ? " or more" : "");
    if (capacity->rate_per_s > 0)
        tt_buf_printf(&text, "%s up to %s arrivals a second%s", text.len ? ", and" : "It meets the SLO",
                      NUMBER(capacity->rate_per_s), capacity->rate_at_limit ? " or more" : "");
    if (capacity->replicas > 0)
        tt_buf_printf(&text, "It takes %s replica%s to meet the SLO at this load", COUNT(capacity->replicas),
                      tt_plural(capacity->replicas));
    tt_screen_row(screen, TT_STRONG, NULL, "%s.",
                  text.len ? text.ptr
                           : "Nothing that was tried is sure to meet the SLO. A low -n or --duration leaves "
                             "it undecided, and -c beside --rate caps all replicas together");
    tt_buf_free(&text);
}

void tt_render_prediction(const tt_prediction *prediction, tt_screen *screen) {
    const tt_server_model *model = prediction->model;
    if (prediction->capacity.was_sought) add_capacity(prediction, screen);
    tt_render_summary(&prediction->summary, screen);
    const char *label = "90%";
    for (const tt_predicted_figure *figure = prediction->figures;
         figure < prediction->figures + TT_PREDICTED_FIGURES; figure++) {
        if (!is_headline(figure->measure) || isnan(figure->estimate)) continue;
        tt_metric metric = figure->measure.metric;
        tt_screen_row(screen, TT_PLAIN, label, "%s from %s to %s", tt_measure_label(figure->measure).text,
                      tt_format_metric(metric, figure->low).text,
                      tt_format_metric(metric, figure->high).text);
        label = "";
    }
    if (!isnan(tt_prediction_cost(prediction)))
        tt_screen_row(screen, TT_PLAIN, "cost", "%s for a million output tokens, on %s replica%s",
                      tt_format_money(tt_prediction_cost(prediction)).text, COUNT(prediction->replicas),
                      tt_plural(prediction->replicas));
    tt_buf words = {0};
    tt_describe_model(model, &prediction->design, &words);
    tt_screen_parts(screen, TT_PLAIN, "model", &words);
    tt_screen_row(
        screen, TT_PLAIN, "fit",
        "%s steps of %s requests, in batches of up to %s; replayed, it misses their medians by up to %.0f%%",
        COUNT(model->steps), COUNT(model->requests), COUNT(model->most_streams),
        100 * tt_replay_error(model));
    assumptions list = assumptions_of(prediction);
    for (size_t i = 0; i < list.count; i++)
        tt_screen_row(screen, TT_WARN, i ? "" : "assumes", "%s", list.texts[i]);
}

static void put_limit(tt_buf *out, const char *key, int64_t limit) {
    tt_json_put_count(out, key, limit > 0 ? limit : TT_UNKNOWN);
}

static void put_model(const tt_prediction *prediction, tt_buf *out) {
    static const char *const holdings[] = {"tokens", "padded", "squared"};
    const tt_server_model *model = prediction->model;
    const tt_batch_design *design = &prediction->design;
    const tt_scheduler *rules = &design->scheduler;
    const double *decode = design->costs.decode.coefficients, *prefill = design->costs.prefill.coefficients;
    tt_buf words = {0};
    tt_describe_model(model, design, &words);
    tt_json_open(out, "model", '{');
    tt_json_put_text(out, "words", words.ptr);
    tt_json_put_number(out, "step_ms", decode[TT_PER_STEP] / 1e3);
    tt_json_put_number(out, "per_stream_ms", decode[TT_PER_STREAM] / 1e3);
    tt_json_put_number(out, "per_1000_context_tokens_ms", decode[TT_PER_CONTEXT]);
    tt_json_put_number(out, "prefill_ms", (prefill[TT_PER_LONE_PREFILL] + prefill[TT_PER_PROMPT]) / 1e3);
    tt_json_put_number(out, "per_1000_prompt_tokens_ms",
                       prefill[TT_PER_PROMPT_TOKEN] + 500 * prefill[TT_PER_ATTENDED_TOKEN]);
    tt_json_put_number(out, "tokens_per_step", fmax(design->tokens_per_step, 1));
    tt_json_put_bool(out, "prefill_blocks", rules->prefill_blocks);
    put_limit(out, "slots", rules->slots);
    put_limit(out, "prefill_chunk", rules->prefill_chunk);
    put_limit(out, "hold_back_steps", rules->patience);
    tt_json_put_number(out, "capacity", rules->capacity > 0 ? rules->capacity : NAN);
    tt_json_put_text(out, "capacity_in", rules->capacity > 0 ? holdings[rules->holding] : NULL);
    tt_json_put_count(out, "steps", (int64_t)model->steps);
    tt_json_put_count(out, "largest_batch", model->most_streams);
    tt_json_put_number(out, "replay_error", tt_replay_error(model));
    tt_json_close(out, '}');
    tt_buf_free(&words);
}

static void put_intervals(const tt_prediction *prediction, tt_buf *out) {
    tt_json_open(out, "intervals", '{');
    for (const tt_predicted_figure *figure = prediction->figures;
         figure < prediction->figures + TT_PREDICTED_FIGURES; figure++) {
        if (isnan(figure->estimate)) continue;
        char key[96] = "output_tokens_per_s";
        if (figure->measure.metric != TT_THROUGHPUT)
            snprintf(key, sizeof key, "%s_ms.%s", tt_metric_name(figure->measure.metric),
                     tt_statistic_name(figure->measure.statistic).text);
        tt_json_open(out, key, '[');
        tt_json_put_number(out, NULL, figure->low);
        tt_json_put_number(out, NULL, figure->high);
        tt_json_close(out, ']');
    }
    tt_json_close(out, '}');
}

void tt_render_prediction_json(const tt_prediction *prediction, tt_buf *out) {
    put_intervals(prediction, out);
    put_model(prediction, out);
    assumptions list = assumptions_of(prediction);
    tt_json_open(out, "assumptions", '[');
    for (size_t i = 0; i < list.count; i++) tt_json_put_text(out, NULL, list.texts[i]);
    tt_json_close(out, ']');
    tt_json_put_count(out, "replicas", prediction->replicas);
    tt_json_put_number(out, "cost_per_million_tokens", tt_prediction_cost(prediction));
    if (!prediction->capacity.was_sought) return;
    tt_json_open(out, "capacity", '{');
    put_limit(out, "streams", prediction->capacity.streams);
    tt_json_put_number(out, "rate_per_s",
                       prediction->capacity.rate_per_s > 0 ? prediction->capacity.rate_per_s : NAN);
    put_limit(out, "replicas", prediction->capacity.replicas);
    tt_json_close(out, '}');
}
