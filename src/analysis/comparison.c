#include "analysis/comparison.h"

#include <math.h>

static const double MOST_BESIDE_LENGTH = 0.1;

static const struct {
    tt_measure measure;
    tt_row_role role;
} compared[] = {
    {{TT_TTFT, 0.5}, TT_ROW_DECIDES},
    {{TT_TTFT, 0.95}, TT_ROW_GUARDS},
    {{TT_FIRST_VISIBLE, 0.5}, TT_ROW_DECIDES},
    {{TT_TPOT, 0.5}, TT_ROW_DECIDES},
    {{TT_GAP, 0.99}, TT_ROW_GUARDS},
    {{TT_TTLT, 0.5}, TT_ROW_DECIDES},
    {{TT_TTLT, 0.95}, TT_ROW_GUARDS},
    {{TT_PUBLISH, 0.5}, TT_ROW_DECIDES},
    {{TT_PUBLISH, 0.95}, TT_ROW_GUARDS},
    {{TT_ERRORS}, TT_ROW_GUARDS},
    {{TT_LENGTH, TT_MEAN}, TT_ROW_INFORMS},
    {{TT_THROUGHPUT}, TT_ROW_INFORMS},
    {{TT_VALID}, TT_ROW_GUARDS},
};

const tt_compared *tt_compared_row(const tt_comparison *comparison, tt_metric metric) {
    for (size_t i = 0; i < comparison->row_count; i++)
        if (comparison->rows[i].change.measure.metric == metric) return &comparison->rows[i];
    return NULL;
}

int64_t tt_side_given_up(tt_side side) {
    int64_t count = 0;
    for (size_t i = 0; i < side.count; i++) count += side.summaries[i].hung;
    return count;
}

static bool is_mixed(tt_comparison *comparison, tt_side side) {
    const tt_protocol *first = side.summaries->protocol;
    for (size_t i = 1; i < side.count; i++) {
        const tt_protocol *other = side.summaries[i].protocol;
        comparison->differences = tt_differences_between(first, other);
        if (!comparison->differences && strcmp(tt_model_of(first), tt_model_of(other)) == 0) continue;
        comparison->unlike[0] = first;
        comparison->unlike[1] = other;
        return true;
    }
    return false;
}

static bool are_comparable(tt_comparison *comparison) {
    comparison->is_side_mixed =
        is_mixed(comparison, comparison->base) || is_mixed(comparison, comparison->new);
    if (comparison->is_side_mixed) return false;
    comparison->unlike[0] = comparison->base.summaries->protocol;
    comparison->unlike[1] = comparison->new.summaries->protocol;
    comparison->differences = tt_differences_between(comparison->unlike[0], comparison->unlike[1]);
    return !(comparison->differences & ~comparison->rules.changed);
}

static tt_compared judge(tt_change change, tt_row_role role, double tolerance) {
    tt_compared row = {change, role};
    tt_interval ratio = change.ratio;
    bool is_errors = change.measure.metric == TT_ERRORS;
    double most = (1 + tolerance * (is_errors ? change.base : 1)) * (1 + 1e-12);
    bool none_lost = is_errors && change.new == 0;
    row.verdict = ratio.low > most ? TT_FAIL : ratio.high <= most || none_lost ? TT_PASS : TT_UNDECIDED;
    row.is_better = ratio.high < 1 / most;
    bool has_risen = is_errors ? ratio.estimate > most : ratio.low > 1 || isinf(change.new);
    row.blocks = row.verdict == TT_UNDECIDED && (role == TT_ROW_DECIDES || has_risen);
    if (role == TT_ROW_INFORMS) row = (tt_compared){change, role, TT_UNDECIDED};
    return row;
}

static int64_t total_of(int64_t (*count)(const tt_summary *), tt_side side) {
    int64_t total = 0;
    for (size_t i = 0; i < side.count; i++) total += count(&side.summaries[i]);
    return total;
}

/* The tolerance is in points. Lost requests are the errors' to judge. Salted prompts differ between the
 * sides, and so by chance do their answers, so only a fall that is sure stands in the way there. */
static tt_compared judge_validity(const tt_comparison *comparison, tt_change change) {
    tt_compared row = {change, TT_ROW_GUARDS};
    double least = (1 - comparison->rules.tolerance) * (1 - 1e-12);
    tt_interval ratio = change.ratio;
    bool none_changed = comparison->agreement.pairs >= total_of(tt_checked_answers, comparison->new) &&
                        !comparison->agreement.differing;
    bool is_faultless = none_changed || !total_of(tt_invalid_answers, comparison->new);
    row.verdict = is_faultless || ratio.low >= least ? TT_PASS : ratio.high < least ? TT_FAIL : TT_UNDECIDED;
    row.is_better = ratio.low > 2 - least && total_of(tt_invalid_answers, comparison->base);
    bool has_own_prompts = strcmp(comparison->unlike[1]->load.prompts, "file") == 0;
    row.blocks =
        row.verdict == TT_UNDECIDED && (ratio.high < 1 || (has_own_prompts && ratio.estimate < least));
    return row;
}

static bool adds_nothing(const tt_comparison *comparison, tt_metric metric) {
    if (metric == TT_VALID)
        return !total_of(tt_checked_answers, comparison->base) ||
               !total_of(tt_checked_answers, comparison->new);
    const tt_side sides[] = {comparison->base, comparison->new};
    for (size_t s = 0; s < TT_COUNT(sides); s++)
        for (const tt_summary *summary = sides[s].summaries; summary < sides[s].summaries + sides[s].count;
             summary++)
            if (tt_metric_is_known(summary, metric) &&
                (metric != TT_FIRST_VISIBLE ||
                 (summary->ok && summary->first_visible_ms.p50 != summary->ttft_ms.p50)))
                return false;
    return true;
}

typedef struct {
    double first_ms, rest_ms, steps;
} answer;

static answer mean_answer(tt_side side) {
    answer sum = {0};
    double count = 0;
    for (const tt_summary *summary = side.summaries; summary < side.summaries + side.count; summary++) {
        if (!summary->ok || !tt_metric_is_known(summary, TT_TTFT)) return (answer){NAN, NAN, NAN};
        for (tt_brief_walk walk = tt_walk_briefs(summary); tt_next_brief(&walk);) {
            const tt_brief *request = &walk.brief;
            if (request->outcome != TT_OUTCOME_OK) continue;
            double rest_ms = request->ttlt_ms - request->ttft_ms, tpot_ms = request->tpot_ms;
            sum.first_ms += request->ttft_ms;
            sum.rest_ms += rest_ms;
            sum.steps += tpot_ms > 0 ? rest_ms / tpot_ms : fmax((double)request->output_tokens - 1, 0);
        }
        count += (double)summary->ok;
    }
    return (answer){sum.first_ms / count, sum.rest_ms / count, sum.steps / count};
}

static bool held_still(const tt_compared *row) {
    return row && row->verdict != TT_FAIL && !row->is_better;
}

/* Pace and length multiply, so each is weighed at the middle of the other. */
static tt_split split_of(const tt_comparison *comparison) {
    answer base = mean_answer(comparison->base), new = mean_answer(comparison->new);
    double base_pace = base.rest_ms / base.steps, new_pace = new.rest_ms / new.steps;
    if (!isfinite(base_pace)) base_pace = isfinite(new_pace) ? new_pace : 0;
    if (!isfinite(new_pace)) new_pace = base_pace;
    tt_split split = {new.first_ms + new.rest_ms - base.first_ms - base.rest_ms, new.first_ms - base.first_ms,
                      (new_pace - base_pace) * (base.steps + new.steps) / 2,
                      (new.steps - base.steps) * (base_pace + new_pace) / 2};
    const tt_compared *whole = tt_compared_row(comparison, TT_TTLT);
    split.is_only_length =
        whole && !held_still(whole) && held_still(tt_compared_row(comparison, TT_TTFT)) &&
        held_still(tt_compared_row(comparison, TT_TPOT)) &&
        fabs(split.first_token_ms) + fabs(split.pace_ms) < MOST_BESIDE_LENGTH * fabs(split.length_ms);
    return split;
}

static bool is_untrusted(const tt_summary *summary) {
    return !summary->trust.trusted;
}

static const tt_summary *first_that(bool (*holds)(const tt_summary *), tt_side base, tt_side new) {
    for (size_t i = 0; i < base.count + new.count; i++) {
        const tt_summary *summary = i < base.count ? &base.summaries[i] : &new.summaries[i - base.count];
        if (holds(summary)) return summary;
    }
    return NULL;
}

tt_comparison tt_compare(tt_side base, tt_side new, tt_compare_rules rules) {
    tt_comparison result = {base, new, rules, TT_INCOMPARABLE, .split = {NAN, NAN, NAN, NAN}};
    if (!are_comparable(&result)) return result;
    result.is_observed =
        tt_protocol_is_observed(result.unlike[0]) || tt_protocol_is_observed(result.unlike[1]);
    result.untrusted = first_that(is_untrusted, base, new);
    result.cut_short = first_that(tt_is_cut_short, base, new);
    result.verdict =
        result.cut_short || (result.untrusted && !rules.allow_untrusted) ? TT_UNDECIDED : TT_PASS;
    for (size_t i = 0; i < TT_MIN(base.count, new.count); i++) {
        tt_agreement one = tt_agreement_between(&base.summaries[i], &new.summaries[i]);
        result.agreement.pairs += one.pairs, result.agreement.differing += one.differing;
    }
    bool any_decides = false;
    for (size_t i = 0; i < TT_COUNT(compared); i++) {
        if (adds_nothing(&result, compared[i].measure.metric)) continue;
        tt_change change = tt_change_across(base, new, compared[i].measure);
        tt_compared row = change.measure.metric == TT_VALID
                              ? judge_validity(&result, change)
                              : judge(change, compared[i].role, rules.tolerance);
        result.rows[result.row_count++] = row;
        result.basis = TT_MAX(result.basis, row.change.basis);
        any_decides |= row.role == TT_ROW_DECIDES;
        if (row.verdict == TT_FAIL || row.blocks) result.verdict = TT_MAX(result.verdict, row.verdict);
    }
    if (!any_decides) result.verdict = TT_MAX(result.verdict, TT_UNDECIDED);
    result.split = split_of(&result);
    result.surroundings = tt_surroundings_of(base, new);
    return result;
}
