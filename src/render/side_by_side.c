/* Several targets or models in one table. */
#include "render/summary.h"

#include <math.h>

#include "base/say.h"

enum { NAME_COLUMNS = 26, CELL_COLUMNS = 13, CELLS = 4 };

#define AT(member) offsetof(tt_summary, member)
static const struct figure {
    const char *name;
    size_t offset;
    size_t count_offset; /* of its samples, where it is a percentile that needs many */
    double share;
    bool more_is_better, is_money;
} figures[] = {
    {"first token p50, ms", AT(ttft_ms.p50)},
    {"first token p95, ms", AT(ttft_ms.p95), AT(ttft_ms.n), 0.95},
    {"first visible p50, ms", AT(first_visible_ms.p50)},
    {"per token p50, ms", AT(tpot_ms.p50)},
    {"gap p99, ms", AT(gaps.ms.p99), AT(gaps.ms.n), 0.99},
    {"last token p50, ms", AT(ttlt_ms.p50)},
    {"last token p95, ms", AT(ttlt_ms.p95), AT(ttlt_ms.n), 0.95},
    {"time to publish p50, ms", AT(sessions.publish_ms.p50)},
    {"tokens a second, p50", AT(decode_tokens_per_s.p50), .more_is_better = true},
    {"cost of a request", AT(cost.mean), .is_money = true},
};

static const void *member(const tt_summary *summary, size_t offset) {
    return (const char *)summary + offset;
}

static double value_of(const tt_summary *summary, const struct figure *figure) {
    return *(const double *)member(summary, figure->offset);
}

static void add_figure(const tt_summary *all, size_t count, size_t from, size_t to,
                       const struct figure *figure, tt_screen *screen) {
    double best = NAN;
    for (size_t i = 0; i < count; i++)
        best = (figure->more_is_better ? fmax : fmin)(best, value_of(&all[i], figure));
    if (isnan(best)) return;
    tt_buf_printf(&screen->text, "%-*s", NAME_COLUMNS, figure->name);
    for (size_t i = from; i < to; i++) {
        double value = value_of(&all[i], figure);
        bool is_loose =
            figure->count_offset && !isnan(value) &&
            *(const size_t *)member(&all[i], figure->count_offset) < tt_samples_to_bound(figure->share);
        tt_screen_styled(screen, value == best ? TT_STRONG : TT_PLAIN, "%*s%s", CELL_COLUMNS - 1,
                         (figure->is_money ? tt_format_money : tt_format_number)(value).text,
                         is_loose     ? "*"
                         : i + 1 < to ? " "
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
    for (size_t i = 0; i < count; i++) {
        tt_buf name = {0};
        tt_add_target_name(summaries[i].protocol, &name);
        if (*summaries[i].protocol->server.name) tt_add_part(&name, "%s", summaries[i].protocol->url);
        if (summaries[i].ok && !summaries[i].trust.trusted) tt_add_part(&name, "times not trusted");
        tt_screen_parts(screen, TT_PLAIN, number_of(&summaries[i]).text, &name);
    }
    for (size_t from = 0; from < count; from += CELLS) {
        size_t to = TT_MIN(from + CELLS, count);
        add_counts(summaries, from, to, "", number_of, screen);
        add_counts(summaries, from, to, "good requests", good_of, screen);
        add_counts(summaries, from, to, "failed or unsent", lost_of, screen);
        add_counts(summaries, from, to, "tokens an answer", length_of, screen);
        for (size_t i = 0; i < TT_COUNT(figures); i++)
            add_figure(summaries, count, from, to, &figures[i], screen);
    }
}
