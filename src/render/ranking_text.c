#include "render/ranking.h"

#include <stdlib.h>

#include "base/say.h"
#include "base/text.h"
#include "render/answers.h"
#include "render/groups.h"
#include "render/labels.h"

enum { NAME_COLUMNS = 27, CELL = 8, MAX_COMMAND_BYTES = 16384 };

tt_setting_name tt_name_setting(const char *setting) {
    tt_json object;
    tt_json_parse(tt_span_of(setting), &object);
    tt_buf text = {0}, value = {0};
    for (tt_json_walk walk = tt_json_enter(object); tt_json_next(&walk);) {
        tt_buf_truncate(&value, 0);
        tt_json_text(walk.value, &value);
        tt_json_text(walk.key, &text);
        tt_buf_printf(&text, "=%s ", value.len ? value.ptr : "(none)");
    }
    tt_setting_name name;
    tt_text_clean(name.text, sizeof name.text, tt_span_trim(tt_buf_span(&text)));
    tt_buf_free(&text);
    tt_buf_free(&value);
    return name;
}

#define NAME(entry) tt_name_setting((entry)->summary->protocol->candidate.setting).text

static void add_remarks(const tt_ranking *ranking, const tt_candidate *candidate, tt_screen *screen) {
    const tt_summary *summary = candidate->summary;
    if (summary->failed) {
        tt_screen_styled(screen, TT_BAD, " errors");
    } else if (candidate->sounder) {
        tt_screen_styled(screen, TT_BAD, " invalid");
    } else if (summary->protocol->candidate.was_dropped) {
        tt_screen_styled(screen, TT_FAINT, " dropped");
    } else if (candidate == ranking->leader && ranking->is_clear) {
        tt_screen_styled(screen, TT_STRONG, " best");
    } else if (!candidate->is_beaten) {
        tt_buf_puts(&screen->text, " tied");
    }
}

static void add_table(const tt_ranking *ranking, tt_screen *screen) {
    tt_screen_styled(screen, TT_FAINT, "%*s%7s %7s %7s %7s\n%-*s%7s %7s %7s %7s %8s\n", NAME_COLUMNS, "",
                     "TTFT", "TTFT", "TPOT", tt_figure_label(TT_GAP), NAME_COLUMNS, "setting", "p50 ms",
                     "p90 ms", "p50 ms", "p99 ms", "tokens/s");
    bool is_loose = false, is_undecided = false;
    for (const tt_candidate *each = ranking->candidates; each < ranking->candidates + ranking->count;
         each++) {
        const tt_summary *summary = each->summary;
        tt_setting_name name = tt_name_setting(summary->protocol->candidate.setting);
        int spare = NAME_COLUMNS - (int)tt_utf8_count(tt_span_of(name.text));
        tt_buf_printf(&screen->text, "%s%s%*s", name.text, spare < 0 ? "\n" : "",
                      spare < 0 ? NAME_COLUMNS : spare, "");
        if (each->is_broken) {
            tt_screen_styled(screen, TT_BAD, "%s",
                             *summary->protocol->candidate.crash ? " crashed" : " no answer");
        } else {
            tt_buf_printf(&screen->text, "%7s ", NUMBER(summary->ttft_ms.p50));
            is_loose |= tt_add_percentile_cell(screen, CELL, summary->ttft_ms.p90, summary->ttft_ms.n, 0.9);
            tt_buf_printf(&screen->text, "%7s ", NUMBER(summary->tpot_ms.p50));
            is_loose |= tt_add_percentile_cell(screen, CELL, summary->gaps.ms.p99, summary->gaps.ms.n, 0.99);
            tt_buf_printf(&screen->text, "%8s", NUMBER(tt_throughput(summary)));
            is_undecided |= tt_add_verdict_cell(screen, &each->check);
            add_remarks(ranking, each, screen);
        }
        tt_buf_putc(&screen->text, '\n');
    }
    tt_add_table_notes(screen, is_loose, is_undecided);
}

static void add_margin(const tt_ranking *ranking, const tt_candidate *rival, tt_buf *text) {
    tt_interval times = rival->times_worse;
    if (rival->is_broken || rival->sounder || !isfinite(times.estimate)) return;
    tt_buf_printf(text, "; %s has %s", NAME(rival),
                  tt_format_metric(ranking->aim.goal.metric, rival->goal.estimate).text);
    if (isfinite(times.high)) tt_buf_printf(text, ", %.2f to %.2f times as slow", times.low, times.high);
    if (rival->check.verdict == TT_FAIL) {
        tt_buf_puts(text, ", and its ");
        tt_add_tightest_gate(&rival->check, text);
    }
}

static void add_best(const tt_ranking *ranking, tt_screen *screen) {
    const tt_candidate *leader = ranking->leader, *rival = leader + 1, *end = leader + ranking->count;
    tt_measure goal = ranking->aim.goal;
    if (isinf(leader->goal.estimate)) {
        tt_screen_row(screen, TT_BAD, "best", "none: even %s loses too many requests to have a %s",
                      NAME(leader), tt_measure_label(goal).text);
        return;
    }
    tt_buf text = {0};
    while (!ranking->is_clear && rival + 1 < end && rival->is_beaten) rival++;
    tt_buf_printf(&text, ranking->is_clear ? "%s, with %s" : "no clear winner: %s leads, with %s",
                  NAME(leader), tt_measure_label(goal).text);
    if (goal.tokens) tt_buf_printf(&text, " to %s tokens", COUNT(goal.tokens));
    tt_buf_printf(&text, " of %s", tt_format_metric(goal.metric, leader->goal.estimate).text);
    if (rival < end) add_margin(ranking, rival, &text);
    if (!ranking->is_clear) tt_buf_puts(&text, "; more --rounds may tell them apart");
    tt_screen_parts(screen, ranking->is_clear ? TT_GOOD : TT_WARN, "best", &text);
    if (!leader->check.gate_count) return;
    tt_render_limits(&ranking->aim.budget, "", screen);
    static const char *const openings[] = {"met; nearest its limit, ",
                                           "undecided: ", "met by none; at best, "};
    tt_buf_puts(&text, openings[leader->check.verdict]);
    tt_add_tightest_gate(&leader->check, &text);
    tt_screen_parts(screen, leader->check.verdict == TT_PASS ? TT_GOOD : TT_WARN, "SLO", &text);
}

/* The user names today's values first. */
static void add_reason_to_stay(const tt_ranking *ranking, tt_screen *screen) {
    for (const tt_candidate *each = ranking->leader + 1; each < ranking->leader + ranking->count; each++)
        if (each->summary->protocol == each->summary->run->protocols && !each->is_beaten)
            tt_screen_row(screen, TT_WARN, "keep", "%s, if that is today's setting: nothing clearly beat it",
                          NAME(each));
}

static void add_drawbacks(const tt_ranking *ranking, tt_screen *screen) {
    if (ranking->count < 2 || ranking->candidates[1].is_broken) return;
    if (!ranking->drawback_count)
        tt_screen_row(screen, TT_PLAIN, "worse", "in no figure is it clearly worse than another");
    for (const tt_drawback *each = ranking->drawbacks; each < ranking->drawbacks + ranking->drawback_count;
         each++) {
        tt_metric metric = each->change.measure.metric;
        tt_screen_row(screen, TT_WARN, each == ranking->drawbacks ? "worse" : "",
                      "%s is %s, against %s with %s", tt_measure_label(each->change.measure).text,
                      tt_format_metric(metric, each->change.new).text,
                      tt_format_metric(metric, each->change.base).text, NAME(each->other));
    }
    if (!ranking->smoothest) return;
    if (ranking->smoothest == ranking->busiest) {
        tt_screen_row(screen, TT_PLAIN, "trade",
                      "none: %s has both the shortest tail and the most throughput", NAME(ranking->busiest));
        return;
    }
    const tt_summary *smooth = ranking->smoothest->summary, *busy = ranking->busiest->summary;
    tt_screen_row(screen, TT_PLAIN, "trade",
                  "%s has the shortest tail (%s p99 %s, at %s tokens a second), and %s the most throughput "
                  "(%s, with %s)",
                  NAME(ranking->smoothest), tt_figure_label(TT_GAP), MS(smooth->gaps.ms.p99),
                  NUMBER(smooth->output_tokens_per_s), NAME(ranking->busiest),
                  NUMBER(busy->output_tokens_per_s), MS(busy->gaps.ms.p99));
}

static void add_answers(const tt_ranking *ranking, tt_screen *screen) {
    const tt_candidate *end = ranking->candidates + ranking->count;
    bool is_notable = false;
    for (const tt_candidate *each = ranking->candidates; each < end; each++)
        is_notable |= tt_invalid_answers(each->summary) || each->agreement.pairs;
    for (const tt_candidate *each = ranking->candidates; is_notable && each < end; each++) {
        if (!tt_checked_answers(each->summary)) continue;
        tt_buf parts = {0};
        tt_buf_printf(&parts, "%s: ", NAME(each));
        tt_describe_answers(each->summary->answers, &parts);
        if (each->agreement.pairs)
            tt_add_part(&parts, "%s of %s differ from those of %s", COUNT(each->agreement.differing),
                        COUNT(each->agreement.pairs),
                        tt_name_setting(each->summary->run->protocols->candidate.setting).text);
        if (each->sounder) tt_add_part(&parts, "ranked down, as another gave clearly more valid answers");
        tt_screen_parts(screen, each->sounder ? TT_BAD : TT_PLAIN, "answers", &parts);
    }
}

/* Unbroken, so that it can be pasted, and with its own spaces. A run file is outside text. */
static void add_verbatim(tt_screen *screen, const char *label, tt_span text) {
    tt_screen_styled(screen, TT_STRONG, "%-*s", TT_LABEL_COLUMNS, label);
    char *clean = tt_alloc(MAX_COMMAND_BYTES, 1);
    while (text.len) {
        tt_text_clean(clean, MAX_COMMAND_BYTES, tt_span_cut(&text, ' '));
        tt_buf_printf(&screen->text, "%s%s", clean, text.len ? " " : "");
    }
    tt_buf_putc(&screen->text, '\n');
    free(clean);
}

static void add_troubles(const tt_ranking *ranking, tt_screen *screen) {
    const tt_summary **summaries = tt_alloc(ranking->count, sizeof(tt_summary *));
    size_t count = 0, untrusted = 0;
    const char *doubt = NULL;
    for (const tt_candidate *each = ranking->candidates; each < ranking->candidates + ranking->count;
         each++) {
        const tt_protocol *protocol = each->summary->protocol;
        if (!*protocol->candidate.crash) summaries[count++] = each->summary;
        if (!each->is_broken && !each->summary->trust.trusted && !untrusted++)
            doubt = each->summary->trust.doubt;
        if (!*protocol->candidate.crash) continue;
        tt_screen_row(screen, TT_BAD, "crashed", "%s: %s", NAME(each), protocol->candidate.crash);
        for (tt_span log = tt_span_of(protocol->candidate.crash_log); log.len;) {
            char line[240];
            tt_text_clean(line, sizeof line, tt_span_cut(&log, '\n'));
            tt_screen_styled(screen, TT_FAINT, "%*s| %s\n", TT_LABEL_COLUMNS, "", line);
        }
    }
    if (doubt)
        tt_screen_row(screen, TT_WARN, "timing", "not trusted for %zu of %zu (%s)", untrusted, ranking->count,
                      doubt);
    tt_render_estimated_itl(summaries, count, screen);
    tt_render_group_warnings(summaries, count, screen);
    free(summaries);
}

void tt_render_ranking(const tt_ranking *ranking, tt_screen *screen) {
    int64_t rounds = ranking->leader ? TT_MAX(ranking->leader->summary->protocol->load.rounds, 0) : 0;
    tt_screen_row(screen, TT_STRONG, NULL, "Tuning · %zu setting%s · %s round%s", ranking->count,
                  tt_plural((int64_t)ranking->count), COUNT(rounds), tt_plural(rounds));
    tt_buf_putc(&screen->text, '\n');
    add_table(ranking, screen);
    tt_buf_putc(&screen->text, '\n');
    if (ranking->leader) {
        add_best(ranking, screen);
        add_reason_to_stay(ranking, screen);
        add_drawbacks(ranking, screen);
    }
    add_answers(ranking, screen);
    add_troubles(ranking, screen);
    if (!ranking->leader) return;
    const tt_protocol *protocol = ranking->leader->summary->protocol;
    if (protocol->candidate.command) add_verbatim(screen, "command", tt_span_of(protocol->candidate.command));
    if (protocol->load.extra) add_verbatim(screen, "send", tt_span_of(protocol->load.extra));
    if (protocol->candidate.command && ranking->is_clear &&
        protocol != ranking->leader->summary->run->protocols)
        tt_screen_row(screen, TT_PLAIN, "next",
                      "start it beside today's server, and give both URLs to tokentail compare");
}
