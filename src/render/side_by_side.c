/* Several targets or models in one table. */
#include "render/summary.h"

#include <math.h>
#include <stdio.h>

#include "analysis/comparison.h"
#include "base/say.h"
#include "render/labels.h"

enum { NAME_COLUMNS = 26, CELL_COLUMNS = 13, CELLS = 4 };

/* A latency at one percentile, or else the figure at `offset` in a summary. */
static const struct figure {
    tt_measure latency;
    const char *name;
    size_t offset;
    bool more_is_better, is_money;
} figures[] = {
    {{TT_TTFT, 0.5}},
    {{TT_TTFT, 0.95}},
    {{TT_FIRST_VISIBLE, 0.5}},
    {{TT_TPOT, 0.5}},
    {{TT_GAP, 0.99}},
    {{TT_TTLT, 0.5}},
    {{TT_TTLT, 0.95}},
    {{TT_PUBLISH, 0.5}},
    {.name = "tokens a second, p50", offsetof(tt_summary, decode_tokens_per_s.p50), .more_is_better = true},
    {.name = "cost of a request", offsetof(tt_summary, cost.mean), .is_money = true},
    {.name = "joules an output token", offsetof(tt_summary, energy.joules_per_token)},
};

static double value_of(const tt_summary *summary, const struct figure *figure) {
    const void *member = (const char *)summary + figure->offset;
    if (figure->name) return *(const double *)member;
    return tt_distribution_at(tt_metric_distribution(summary, figure->latency.metric),
                              figure->latency.statistic);
}

static bool is_loose(const tt_summary *summary, const struct figure *figure) {
    if (figure->name || figure->latency.statistic <= 0.5) return false;
    size_t samples = tt_metric_distribution(summary, figure->latency.metric)->n;
    return samples && samples < tt_samples_to_bound(figure->latency.statistic);
}

static void add_name(const struct figure *figure, tt_screen *screen) {
    char name[64];
    if (!figure->name) snprintf(name, sizeof name, "%s, ms", tt_measure_label(figure->latency).text);
    tt_buf_printf(&screen->text, "%-*s", NAME_COLUMNS, figure->name ? figure->name : name);
}

static void add_figure(const tt_summary *all, size_t count, size_t from, size_t to,
                       const struct figure *figure, tt_screen *screen) {
    double best = NAN;
    for (size_t i = 0; i < count; i++)
        best = (figure->more_is_better ? fmax : fmin)(best, value_of(&all[i], figure));
    if (isnan(best)) return;
    add_name(figure, screen);
    for (size_t i = from; i < to; i++) {
        double value = value_of(&all[i], figure);
        tt_screen_styled(screen, value == best ? TT_STRONG : TT_PLAIN, "%*s%s", CELL_COLUMNS - 1,
                         (figure->is_money ? tt_format_money : tt_format_number)(value).text,
                         is_loose(&all[i], figure) ? "*"
                         : i + 1 < to              ? " "
                                                   : "");
    }
    tt_buf_putc(&screen->text, '\n');
}

static tt_short_text number_of(const tt_summary *summary) {
    return tt_format_count(summary->protocol - summary->run->protocols + 1);
}

static tt_short_text good_of(const tt_summary *summary) {
    return tt_format_count(summary->ok);
}

static tt_short_text lost_of(const tt_summary *summary) {
    return tt_format_count(summary->failed + summary->unsent);
}

static tt_short_text given_up_of(const tt_summary *summary) {
    return tt_format_count(summary->hung);
}

static tt_short_text valid_of(const tt_summary *summary) {
    return tt_format_count(tt_checked_answers(summary) ? summary->answers[TT_ANSWER_VALID] : TT_UNKNOWN);
}

static tt_short_text length_of(const tt_summary *summary) {
    return tt_format_number(tt_known(summary->output_tokens) / (double)TT_MAX(summary->ok, 1));
}

static void add_counts(const tt_summary *all, size_t from, size_t to, const char *name,
                       tt_short_text (*cell)(const tt_summary *), tt_screen *screen) {
    tt_buf_printf(&screen->text, "%-*s", NAME_COLUMNS - 1, name);
    for (size_t i = from; i < to; i++) tt_buf_printf(&screen->text, "%*s", CELL_COLUMNS, cell(&all[i]).text);
    tt_buf_putc(&screen->text, '\n');
}

void tt_render_side_by_side(const tt_summary *summaries, size_t count, tt_screen *screen) {
    tt_screen_row(screen, TT_STRONG, NULL, "Side by side");
    int64_t invalid = 0;
    for (size_t i = 0; i < count; i++) {
        invalid += tt_invalid_answers(&summaries[i]);
        tt_buf name = {0};
        tt_add_target_name(summaries[i].protocol, &name);
        if (*summaries[i].protocol->server.name) tt_add_part(&name, "%s", summaries[i].protocol->target.url);
        if (summaries[i].ok && !summaries[i].trust.trusted) tt_add_part(&name, "times not trusted");
        if (tt_gaps_are_estimated(&summaries[i])) tt_add_part(&name, "ITL estimated");
        tt_screen_parts(screen, TT_PLAIN, number_of(&summaries[i]).text, &name);
    }
    for (size_t from = 0; from < count; from += CELLS) {
        size_t to = TT_MIN(from + CELLS, count);
        add_counts(summaries, from, to, "", number_of, screen);
        add_counts(summaries, from, to, "good requests", good_of, screen);
        add_counts(summaries, from, to, "failed or unsent", lost_of, screen);
        if (tt_side_given_up((tt_side){summaries, count}))
            add_counts(summaries, from, to, "given up by clients", given_up_of, screen);
        if (invalid) add_counts(summaries, from, to, "valid answers", valid_of, screen);
        add_counts(summaries, from, to, "tokens an answer", length_of, screen);
        for (size_t i = 0; i < TT_COUNT(figures); i++)
            add_figure(summaries, count, from, to, &figures[i], screen);
    }
}
