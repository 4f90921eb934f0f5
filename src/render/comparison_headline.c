#include "render/comparison_headline.h"

#include <ctype.h>

#include "base/say.h"
#include "base/text.h"
#include "render/labels.h"
#include "render/ranking.h"
#include "render/summary.h"
#include "render/verdicts.h"

#define LABEL(row) tt_measure_label((row)->change.measure).text
#define RATIO(value) tt_format_ratio(value).text

static int64_t group_of(const tt_summary *summary) {
    return summary->protocol - summary->run->protocols + 1;
}

static tt_span host_of(const char *url) {
    const char *scheme_end = strstr(url, "://");
    return scheme_end ? (tt_span){scheme_end + 3, strcspn(scheme_end + 3, "/?#")} : (tt_span){0};
}

typedef enum { BY_SETTING, BY_STEP, BY_TARGET, BY_HOST, BY_URL, BY_NUMBER } naming;

static void name_group(const tt_summary *summary, naming way, char *name, size_t size) {
    const tt_protocol *protocol = summary->protocol;
    tt_buf text = {0};
    if (way == BY_SETTING && protocol->candidate.setting)
        tt_buf_puts(&text, tt_name_setting(protocol->candidate.setting).text);
    if (way == BY_STEP && *protocol->step.axis && protocol->step.value >= 0)
        tt_buf_printf(&text, "%s %g", tt_sweep_label(protocol->step.axis), protocol->step.value);
    if (way == BY_TARGET) tt_add_target_name(protocol, &text);
    if (way == BY_HOST) tt_buf_add(&text, host_of(protocol->target.url));
    if (way == BY_URL) tt_buf_puts(&text, protocol->target.url);
    if (way == BY_NUMBER) tt_buf_printf(&text, "group %s", COUNT(group_of(summary)));
    tt_text_clean(name, size, tt_buf_span(&text));
    tt_buf_free(&text);
}

static bool tell_apart(const tt_side_names *names) {
    return strcmp(names->base, names->new) != 0 && names->base[0] && names->new[0];
}

tt_side_names tt_name_sides(const tt_comparison *comparison, const char *base, const char *new) {
    const tt_summary *before = comparison->base.summaries, *after = comparison->new.summaries;
    tt_side_names names = {0};
    if (before->run != after->run) {
        tt_text_clean(names.base, sizeof names.base, tt_span_of(base));
        tt_text_clean(names.new, sizeof names.new, tt_span_of(new));
    }
    for (naming way = 0; before->run == after->run && way <= BY_NUMBER && !tell_apart(&names); way++) {
        name_group(before, way, names.base, sizeof names.base);
        name_group(after, way, names.new, sizeof names.new);
    }
    return tell_apart(&names) ? names : (tt_side_names){"the base", "the new side"};
}

/* A median comes before a tail, and then the largest change. */
const tt_compared *tt_leading_row(const tt_comparison *comparison, tt_verdict verdict) {
    const tt_compared *errors = tt_compared_row(comparison, TT_ERRORS), *best = NULL;
    if (verdict == TT_FAIL && errors && errors->verdict == TT_FAIL) return errors;
    const tt_compared *valid = tt_compared_row(comparison, TT_VALID);
    if (valid && (verdict == TT_FAIL ? valid->verdict == TT_FAIL : verdict == TT_UNDECIDED && valid->blocks))
        return valid;
    for (const tt_compared *row = comparison->rows; row < comparison->rows + comparison->row_count; row++) {
        bool fits = verdict == TT_FAIL   ? row->verdict == TT_FAIL
                    : verdict == TT_PASS ? row->is_better
                                         : row->blocks;
        if (fits && (!best || row->role < best->role ||
                     (row->role == best->role &&
                      fabs(log(row->change.ratio.estimate)) > fabs(log(best->change.ratio.estimate)))))
            best = row;
    }
    return best;
}

static bool is_in_doubt(const tt_comparison *comparison) {
    return comparison->cut_short || (comparison->untrusted && !comparison->rules.allow_untrusted);
}

/* A gain that is sure, or NULL. For an agent's user, the wait for the answer outranks its parts. */
static const tt_compared *surest_gain(const tt_comparison *comparison) {
    const tt_compared *publish = tt_compared_row(comparison, TT_PUBLISH),
                      *errors = tt_compared_row(comparison, TT_ERRORS);
    /* A server that sheds requests is quicker for those that it keeps. */
    if (errors && errors->verdict == TT_FAIL) return NULL;
    if (comparison->verdict == TT_UNDECIDED && is_in_doubt(comparison)) return NULL;
    return publish && publish->is_better ? publish : tt_leading_row(comparison, TT_PASS);
}

/* "worse" or "better" where every median lies that way beyond the tolerance; else NULL. */
static const char *leaning(const tt_comparison *comparison) {
    double most = 1 + comparison->rules.tolerance;
    bool all_worse = true, all_better = true;
    for (const tt_compared *row = comparison->rows; row < comparison->rows + comparison->row_count; row++) {
        double ratio = row->change.ratio.estimate;
        if (row->role == TT_ROW_DECIDES) {
            all_worse &= ratio > most;
            all_better &= ratio < 1 / most;
        } else if (row->blocks) {
            all_better = false;
        }
    }
    return all_worse == all_better ? NULL : all_worse ? "worse" : "better";
}

void tt_add_conclusion(const tt_comparison *comparison, const tt_side_names *names, tt_buf *out) {
    static const char *const openings[] = {"Pass: ", "Undecided: ", "Fail: "};
    const tt_summary *after = comparison->new.summaries;
    const tt_compared *gain = surest_gain(comparison), *loss = tt_leading_row(comparison, TT_FAIL);
    const tt_compared *valid = tt_compared_row(comparison, TT_VALID);
    const char *base = names->base, *new = names->new;
    tt_buf_puts(out, openings[comparison->verdict]);
    if (after->run != comparison->base.summaries->run && after->run->protocol_count > 1)
        tt_buf_printf(out, "in group %s, ", COUNT(group_of(after)));
    if (loss && loss->change.measure.metric == TT_VALID) {
        tt_buf_printf(out, "%s gives fewer valid answers than %s%s.", new, base,
                      gain ? ", so its speed is no gain" : "");
    } else if (comparison->split.is_only_length && comparison->verdict != TT_UNDECIDED) {
        bool is_longer = comparison->split.length_ms > 0;
        tt_buf_printf(out, "%s finishes %s than %s, as its answers are %s.", new,
                      is_longer ? "later" : "sooner", base, is_longer ? "longer" : "shorter");
    } else if (loss && gain) {
        tt_buf_printf(out, "%s is worse than %s in %s, though better in %s.", new, base, LABEL(loss),
                      LABEL(gain));
    } else if (loss) {
        tt_buf_printf(out, "%s is worse than %s.", new, base);
    } else if (comparison->verdict == TT_PASS) {
        tt_buf_printf(out, gain ? "%s is better than %s." : "%s is no worse than %s, and not clearly better.",
                      new, base);
    } else if (valid && valid->blocks) {
        tt_buf_printf(out, "%s %s fewer valid answers than %s, %s.", new,
                      valid->change.ratio.high < 1 ? "gives" : "may give", base,
                      valid->change.ratio.high < 1 ? "though perhaps within the tolerance"
                                                   : "but that is not proven");
    } else if (gain) {
        tt_buf_printf(out, "%s is better than %s in %s, but may be worse in another figure.", new, base,
                      LABEL(gain));
    } else if (leaning(comparison)) {
        tt_buf_printf(out, "%s looks %s than %s, but that is not proven.", new, leaning(comparison), base);
    } else {
        tt_buf_printf(out, "it is not clear whether %s is better or worse than %s.", new, base);
    }
}

static void add_change(const tt_compared *row, tt_buf *out) {
    const tt_change *change = &row->change;
    tt_metric metric = change->measure.metric;
    tt_short_text label = tt_measure_label(change->measure);
    label.text[0] = (char)toupper((unsigned char)label.text[0]);
    if (isnan(change->base) || isnan(change->new)) {
        tt_buf_printf(out, " %s is not in the %s run.", label.text, isnan(change->base) ? "base" : "new");
        return;
    }
    tt_buf_printf(out, " %s went from %s to %s", label.text, tt_format_metric(metric, change->base).text,
                  tt_format_metric(metric, change->new).text);
    if (tt_metric_is_share(metric) || !isfinite(change->ratio.estimate) || isinf(change->base)) {
        tt_buf_putc(out, '.');
    } else if (isinf(change->ratio.high) && row->verdict == TT_UNDECIDED) {
        tt_buf_puts(out, ", with too few samples to bound that change.");
    } else {
        tt_buf_printf(out, ", a change of %s (%s to %s).", RATIO(change->ratio.estimate),
                      RATIO(change->ratio.low), RATIO(change->ratio.high));
    }
}

static void add_blame(const tt_comparison *comparison, tt_buf *out) {
    const tt_compared *gain = surest_gain(comparison), *loss = tt_leading_row(comparison, TT_FAIL),
                      *length = tt_compared_row(comparison, TT_LENGTH);
    const char *lean = comparison->verdict == TT_UNDECIDED && !gain ? leaning(comparison) : NULL;
    bool may_be_worse = loss || (lean && strcmp(lean, "worse") == 0);
    tt_host_change host = comparison->surroundings.change;
    if (loss && loss->change.measure.metric == TT_VALID) return;
    if (comparison->split.is_only_length && length) {
        tt_buf_printf(out, " They differ only in length: %s tokens an answer, then %s.",
                      COUNT(length->change.base), COUNT(length->change.new));
    } else if (may_be_worse && host == TT_HOST_BUSIER) {
        tt_buf_puts(out, " The machine got busier, so the model may not be to blame.");
    } else if (loss && host == TT_HOST_OTHER) {
        tt_buf_puts(out, " The machine changed too.");
    } else if (may_be_worse && comparison->surroundings.held_new_back) {
        tt_buf_puts(out, " The machine held the new side back, so the model may not be to blame.");
    } else if (loss && !gain && host != TT_HOST_UNKNOWN && !tt_metric_is_share(loss->change.measure.metric) &&
               !comparison->differences && !comparison->untrusted) {
        tt_buf_puts(out, " The model or its server got slower.");
    } else if (!loss && gain && host == TT_HOST_QUIETER) {
        tt_buf_puts(out, " The machine got quieter, which may be why.");
    } else if (!loss && gain && comparison->surroundings.held_base_back) {
        tt_buf_puts(out, " The machine held the base back, which may be why.");
    }
}

void tt_add_grounds(const tt_comparison *comparison, tt_buf *out) {
    const tt_compared *gain = surest_gain(comparison);
    tt_verdict verdict = comparison->verdict;
    const tt_compared *against = verdict == TT_PASS ? NULL : tt_leading_row(comparison, verdict);
    if (gain && verdict != TT_FAIL) add_change(gain, out);
    if (against) add_change(against, out);
    int64_t before = tt_side_given_up(comparison->base), after = tt_side_given_up(comparison->new);
    if (before || after)
        tt_buf_printf(out, " Calls whose clients gave up waiting went from %s to %s.", COUNT(before),
                      COUNT(after));
    if (verdict == TT_PASS)
        tt_buf_printf(out, " No median is over %g%% worse.", 100 * comparison->rules.tolerance);
    if (comparison->cut_short) tt_buf_puts(out, " A run was cut short.");
    if (comparison->untrusted && comparison->untrusted->ok)
        tt_buf_puts(out, " A run's times are not trusted.");
    if (verdict == TT_UNDECIDED && !against && !comparison->cut_short &&
        !(comparison->untrusted && comparison->untrusted->ok))
        tt_buf_puts(out, " The runs have no latency to compare.");
    add_blame(comparison, out);
}
