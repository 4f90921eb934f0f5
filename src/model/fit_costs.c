#include "model/fit_costs.h"

#include <math.h>
#include <stdlib.h>

#include "stats/distribution.h"

enum {
    MOST_ROWS = 12000,
    MOST_PROMPTS_IN_A_ROW = 8,
    RESAMPLED_BLOCKS = 24,
    LEAST_CLEAN_STEPS = 20,
    ROWS_PER_TERM = 6
};
/* A further term, or padding, must take this share off the held-out error. */
static const double LEAST_GAIN = 0.04;
/* Beyond this a step was stalled by something that no load predicts. */
static const double MOST_NOISE = 4;

#define BIT(term) (1U << (term))

/* Each row plain, and with padding. */
typedef struct {
    tt_observed *rows[2];
    size_t count, capacities[2];
} table;

static void add_row(table *rows, tt_observed plain, tt_observed padded, double known_us, double us) {
    for (size_t pads = 0; pads < 2; pads++) {
        rows->rows[pads] = tt_grow(rows->rows[pads], &rows->capacities[pads], rows->count + 1, sizeof plain);
        tt_observed *row = &rows->rows[pads][rows->count];
        *row = pads ? padded : plain;
        row->known = known_us;
        row->value = us;
    }
    rows->count++;
}

static void thin_out(table *rows) {
    if (rows->count <= MOST_ROWS) return;
    for (size_t pads = 0; pads < 2; pads++)
        for (size_t i = 0; i < MOST_ROWS; i++)
            rows->rows[pads][i] = rows->rows[pads][i * rows->count / MOST_ROWS];
    rows->count = MOST_ROWS;
}

static void free_table(table *rows) {
    free(rows->rows[0]);
    free(rows->rows[1]);
}

static tt_step_work work_of(const tt_steps *steps, size_t at, bool prefill_blocks) {
    tt_step_work work = steps->items[at].work;
    work.rejoins =
        prefill_blocks && at && steps->items[at - 1].work.prompts && !steps->items[at - 1].work.streams;
    return work;
}

/* Where prefill shares a step, any step with a prompt waiting may hold a chunk of it. Those are used only for
 * want of others. */
static table decode_rows(const tt_steps *all, size_t count, bool prefill_blocks, bool takes_unclean) {
    table rows = {0};
    for (const tt_steps *steps = all; steps < all + count; steps++) {
        for (size_t i = 1; i < steps->count; i++) {
            const tt_rebuilt_step *step = &steps->items[i];
            bool is_clean = prefill_blocks || !step[-1].waiting || takes_unclean;
            if (!is_clean || step->work.prompts || step->is_blurred || step[-1].is_blurred ||
                step->work.streams < step->streaming)
                continue;
            tt_step_work work = work_of(steps, i, prefill_blocks);
            add_row(&rows, tt_decode_terms(&work, false), tt_decode_terms(&work, true), 0,
                    (double)(step->end_us - step->begin_us));
        }
    }
    return rows;
}

static void add_terms(tt_observed *sum, tt_observed more) {
    for (size_t i = 0; i < TT_MAX_TERMS; i++) sum->terms[i] += more.terms[i];
}

/* A row runs from a prompt's send until none is waiting, so that it holds all of a prefill however it was cut
 * up. */
static void add_shared_prefills(table *rows, const tt_steps *steps, const tt_step_costs *costs,
                                int64_t most_prompts) {
    tt_observed plain = {0}, padded = {0};
    int64_t prompts = 0;
    double known_us = 0, us = 0;
    bool is_blurred = false;
    for (size_t i = 0; i < steps->count; i++) {
        const tt_rebuilt_step *step = &steps->items[i];
        if (!step->work.prompts && !(i && step[-1].waiting)) continue;
        tt_observed decode = tt_decode_terms(&step->work, costs->pads_contexts);
        known_us += tt_regression_at(&costs->decode, &decode);
        us += (double)(step->end_us - step->begin_us);
        is_blurred |= step->is_blurred;
        prompts += step->work.prompts;
        add_terms(&plain, tt_prefill_terms(&step->work, false));
        add_terms(&padded, tt_prefill_terms(&step->work, true));
        if (!step->work.prompts || (step->waiting && prompts < most_prompts)) continue;
        plain.parts = padded.parts = (double)prompts;
        if (!is_blurred) add_row(rows, plain, padded, known_us, us);
        plain = padded = (tt_observed){0};
        prompts = 0, known_us = us = 0, is_blurred = false;
    }
}

static void add_blocking_prefills(table *rows, const tt_steps *steps) {
    for (size_t i = 0; i < steps->count; i++) {
        const tt_rebuilt_step *step = &steps->items[i];
        if (!step->work.prompts || step->work.streams || step->is_blurred) continue;
        tt_observed plain = tt_prefill_terms(&step->work, false),
                    padded = tt_prefill_terms(&step->work, true);
        plain.parts = padded.parts = (double)step->work.prompts;
        plain.terms[TT_PER_ARRIVAL] = padded.terms[TT_PER_ARRIVAL] = step->from_idle;
        add_row(rows, plain, padded, 0, (double)(step->end_us - step->begin_us));
    }
}

typedef struct {
    unsigned terms;
    bool pads;
    double error;
} form;

/* Among few rows a better fit is often chance. */
static bool beats(const table *rows, double error, double simpler_error) {
    return error < (1 - fmax(LEAST_GAIN, 1 / sqrt((double)rows->count + 1))) * simpler_error;
}

static void try_form(const table *rows, form *best, unsigned terms, bool pads) {
    double error = tt_held_out_error(rows->rows[pads], rows->count, terms);
    if (beats(rows, error, best->error)) *best = (form){terms, pads, error};
}

static form choose_form(const table *rows, unsigned least, unsigned optional) {
    form best = {least, false, tt_held_out_error(rows->rows[0], rows->count, least)};
    for (size_t added = 0; rows->count >= ROWS_PER_TERM * (added + 3); added++) {
        form before = best;
        try_form(rows, &best, best.terms, !best.pads);
        for (unsigned term = 0; term < TT_MAX_TERMS; term++)
            if (optional & ~best.terms & BIT(term)) try_form(rows, &best, best.terms | BIT(term), best.pads);
        if (best.error == before.error) break;
    }
    return best;
}

static void keep_noise(const tt_observed *rows, size_t count, const tt_regression *fit, float *noise) {
    tt_samples ratios = {0};
    for (size_t i = 0; i < count; i++) {
        double ratio = rows[i].value / tt_regression_at(fit, &rows[i]);
        tt_samples_add(&ratios, fmin(fmax(ratio, 1 / MOST_NOISE), MOST_NOISE));
    }
    tt_distribution_of(&ratios);
    for (size_t i = 0; i < TT_NOISE_QUANTILES; i++)
        noise[i] =
            count ? (float)tt_percentile(ratios.values, count, ((double)i + 0.5) / (double)TT_NOISE_QUANTILES)
                  : 1;
    tt_samples_free(&ratios);
}

/* Whole blocks are drawn, since a machine's pace wanders. */
static tt_regression resampled(const tt_observed *rows, size_t count, unsigned terms, uint64_t seed) {
    double draws[RESAMPLED_BLOCKS] = {0}, *weights = tt_alloc(count, sizeof *weights);
    tt_random random = {seed};
    for (size_t i = 0; i < RESAMPLED_BLOCKS; i++) draws[i] = tt_random_gamma(&random, 1);
    for (size_t i = 0; i < count; i++) weights[i] = draws[i * RESAMPLED_BLOCKS / count];
    tt_regression fit = tt_regress(rows, count, terms, weights);
    free(weights);
    return fit;
}

static void fit_decoding(tt_cost_fit *fit, const tt_steps *steps, size_t count, bool prefill_blocks) {
    table rows = decode_rows(steps, count, prefill_blocks, false);
    if (rows.count < LEAST_CLEAN_STEPS) {
        free_table(&rows);
        rows = decode_rows(steps, count, prefill_blocks, true);
    }
    fit->decode_steps = rows.count;
    thin_out(&rows);
    unsigned least = BIT(TT_PER_STEP) | BIT(TT_PER_STREAM) | BIT(TT_PER_CONTEXT) | BIT(TT_PER_REJOIN) |
                     BIT(TT_PER_REJOINED_CONTEXT);
    form chosen = choose_form(&rows, least, BIT(TT_PER_BATCHED_STEP) | BIT(TT_PER_REGROUPED_CONTEXT));
    const tt_observed *used = rows.rows[chosen.pads];
    fit->costs.pads_contexts = chosen.pads;
    fit->costs.decode = tt_regress(used, rows.count, chosen.terms, NULL);
    keep_noise(used, rows.count, &fit->costs.decode, fit->costs.decode_noise);
    for (size_t i = 0; i < TT_COST_VARIANTS; i++)
        fit->variants[i].decode = resampled(used, rows.count, chosen.terms, i);
    free_table(&rows);
}

static void add_to_lone_prefills(table *rows, double us) {
    for (size_t pads = 0; pads < 2; pads++)
        for (size_t i = 0; i < rows->count; i++)
            rows->rows[pads][i].known += us * rows->rows[pads][i].terms[TT_PER_LONE_PREFILL];
}

/* Prompts of much one length cannot tell a prefill's fixed time from its time for a token. Unless the data
 * shows otherwise, the fixed time is that of a step. Returns that, or 0 where it is fitted. */
static double choose_prefill_form(table *rows, double step_us, form *chosen) {
    unsigned least = BIT(TT_PER_PROMPT_TOKEN) | BIT(TT_PER_ARRIVAL),
             optional = BIT(TT_PER_SHARED_PREFILL) | BIT(TT_PER_PROMPT) | BIT(TT_PER_ATTENDED_TOKEN);
    form fitted = choose_form(rows, least | BIT(TT_PER_LONE_PREFILL), optional);
    add_to_lone_prefills(rows, step_us);
    *chosen = choose_form(rows, least, optional);
    if (!beats(rows, fitted.error, chosen->error)) return step_us;
    add_to_lone_prefills(rows, -step_us);
    *chosen = fitted;
    return 0;
}

static void fit_prefill(tt_cost_fit *fit, const tt_steps *steps, size_t count, bool prefill_blocks) {
    table rows = {0};
    for (size_t i = 0; i < count; i++) {
        if (prefill_blocks) {
            add_blocking_prefills(&rows, &steps[i]);
        } else {
            add_shared_prefills(&rows, &steps[i], &fit->costs, MOST_PROMPTS_IN_A_ROW);
        }
    }
    /* In a short run whose queue never empties, such rows are too few to fit. */
    if (!prefill_blocks && rows.count < TT_LEAST_PREFILLS) {
        rows.count = 0;
        for (size_t i = 0; i < count; i++) add_shared_prefills(&rows, &steps[i], &fit->costs, 1);
    }
    fit->prefills = rows.count;
    thin_out(&rows);
    form chosen;
    double fixed_us = choose_prefill_form(&rows, fit->costs.decode.coefficients[TT_PER_STEP], &chosen);
    const tt_observed *used = rows.rows[chosen.pads];
    fit->costs.pads_prompts = chosen.pads;
    fit->costs.prefill = tt_regress(used, rows.count, chosen.terms, NULL);
    keep_noise(used, rows.count, &fit->costs.prefill, fit->costs.prefill_noise);
    fit->costs.prefill.coefficients[TT_PER_LONE_PREFILL] += fixed_us;
    for (size_t i = 0; i < TT_COST_VARIANTS; i++) {
        fit->variants[i].prefill = resampled(used, rows.count, chosen.terms, ~i);
        fit->variants[i].prefill.coefficients[TT_PER_LONE_PREFILL] += fixed_us;
    }
    free_table(&rows);
}

tt_cost_fit tt_fit_costs(const tt_steps *steps, size_t count, bool prefill_blocks) {
    tt_cost_fit fit = {.costs.has_noise = true};
    fit_decoding(&fit, steps, count, prefill_blocks);
    fit_prefill(&fit, steps, count, prefill_blocks);
    return fit;
}
