#include "cli/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/placement.h"
#include "base/json_write.h"
#include "base/text.h"
#include "cli/next_step.h"
#include "interop/shell.h"
#include "render/curve.h"
#include "render/episodes.h"
#include "render/ranking.h"
#include "render/summary.h"
#include "render/why.h"

enum { MOST_OPERANDS_REPEATED = 3 };

tt_screen tt_stdout_screen(void) {
    return (tt_screen){.colour = isatty(STDOUT_FILENO) && !tt_span_of(getenv("NO_COLOR")).len &&
                                 !tt_span_is(tt_span_of(getenv("TERM")), "dumb")};
}

void tt_screen_print(tt_screen *screen) {
    fputs(tt_buf_text(&screen->text), stdout);
    tt_buf_free(&screen->text);
}

/* `command` is what to run on the file next, or NULL only to name it. */
static void add_file(tt_screen *screen, const char *path, const char *command) {
    if (!path) return;
    char clean[1024];
    tt_text_clean(clean, sizeof clean, tt_span_of(path));
    if (!command) {
        tt_screen_row(screen, TT_PLAIN, "file", "%s", clean);
        return;
    }
    /* Quoted for a shell, since the line is there to be pasted. */
    tt_buf quoted = {0};
    tt_shell_quote(&quoted, tt_span_of(clean));
    tt_screen_row(screen, TT_PLAIN, "next", "tokentail %s %s", command, tt_buf_text(&quoted));
    tt_buf_free(&quoted);
}

static void add_each_json(const tt_run *run, const tt_summary *summaries, tt_buf *out) {
    for (size_t i = 0; i < run->protocol_count; i++) {
        tt_json_open(out, NULL, '{');
        tt_render_summary_json(&summaries[i], out);
        tt_json_close(out, '}');
    }
}

static void add_summaries_json(const tt_run *run, const tt_summary *summaries, tt_buf *out) {
    bool grouped = run->protocol_count > 1;
    if (grouped) tt_buf_puts(out, "{\"groups\":[");
    add_each_json(run, summaries, out);
    tt_buf_puts(out, grouped ? "]}\n" : "\n");
}

static void add_summaries(const tt_run *run, const tt_summary *summaries, tt_screen *screen) {
    for (size_t i = 0; i < run->protocol_count; i++) {
        if (i) tt_buf_putc(&screen->text, '\n');
        tt_render_summary(&summaries[i], screen);
    }
    if (run->protocol_count < 2 || !(run->protocols->load.rounds > 0 || run->protocols->load.mix_share > 0))
        return;
    tt_buf_putc(&screen->text, '\n');
    tt_render_side_by_side(summaries, run->protocol_count, screen);
}

tt_exit tt_requests_exit(const tt_run *run, const tt_summary *summaries, int64_t max_errors) {
    int64_t ok = 0, failed = 0;
    for (size_t i = 0; i < run->protocol_count; i++) {
        ok += summaries[i].ok;
        failed += summaries[i].failed;
    }
    if (failed > max_errors || (failed && !ok) || run->end.reason == TT_END_GAVE_UP) return TT_EXIT_TARGET;
    return ok ? TT_EXIT_OK : TT_EXIT_UNDECIDED;
}

static tt_exit add_curve(const tt_run *run, const tt_summary *summaries, bool as_json, int64_t max_errors,
                         tt_screen *screen) {
    tt_curve curve = tt_curve_of(run, summaries);
    if (as_json) {
        tt_render_curve_json(&curve, &screen->text);
    } else if (!curve.count && summaries->failed) {
        tt_render_summary(summaries, screen);
    } else {
        tt_render_curve(&curve, run, screen);
    }
    tt_exit code = curve.count ? tt_verdict_exit(curve.verdict) : TT_EXIT_UNDECIDED;
    tt_curve_free(&curve);
    return tt_graver_exit(code, tt_requests_exit(run, summaries, max_errors));
}

/* A candidate that breaks is a result like any other, as long as one works. */
static tt_exit add_ranking(const tt_run *run, const tt_summary *summaries, bool as_json, tt_screen *screen) {
    tt_ranking ranking = tt_ranking_of(run, summaries);
    if (as_json) {
        tt_render_ranking_json(&ranking, &screen->text);
    } else {
        tt_render_ranking(&ranking, screen);
    }
    const tt_candidate *leader = ranking.leader;
    tt_exit code = leader ? tt_verdict_exit(leader->check.verdict) : TT_EXIT_OK;
    if (run->end.reason == TT_END_INTERRUPTED) code = tt_graver_exit(code, TT_EXIT_UNDECIDED);
    if (leader ? leader->summary->failed > 0 : run->end.reason != TT_END_INTERRUPTED) code = TT_EXIT_TARGET;
    tt_ranking_free(&ranking);
    return code;
}

static tt_exit print_experiment(const tt_run *run, const char *path, bool as_json, int64_t max_errors) {
    tt_screen screen = tt_stdout_screen();
    tt_summary *summaries = tt_summarise_all(run);
    if (as_json) tt_json_open(&screen.text, NULL, '{');
    tt_exit code = tt_run_is_sweep(run) ? add_curve(run, summaries, as_json, max_errors, &screen)
                                        : add_ranking(run, summaries, as_json, &screen);
    if (as_json) {
        tt_json_open(&screen.text, "groups", '[');
        add_each_json(run, summaries, &screen.text);
        tt_buf_puts(&screen.text, "]}\n");
    } else {
        add_file(&screen, path, NULL);
    }
    tt_summaries_free(run, summaries);
    tt_screen_print(&screen);
    return code;
}

bool tt_run_is_experiment(const tt_run *run) {
    return tt_run_is_sweep(run) || tt_run_is_tuning(run);
}

tt_exit tt_print_summary(const tt_run *run, const tt_summary *folded, const char *path, bool as_json,
                         int64_t max_errors) {
    if (!folded && tt_run_is_experiment(run)) return print_experiment(run, path, as_json, max_errors);
    tt_screen screen = tt_stdout_screen();
    /* Causes need every request at hand, so for a long run they are left to `why`. */
    tt_diagnosis *diagnosis = folded || as_json ? NULL : tt_diagnose(run, NULL, NULL);
    const tt_run *placed = folded || diagnosis ? run : tt_place_on_replicas(run);
    tt_summary *own = folded || diagnosis ? NULL : tt_summarise_all(placed);
    const tt_summary *summaries = folded ? folded : diagnosis ? diagnosis->summaries : own;
    tt_exit code = tt_requests_exit(run, summaries, max_errors);
    bool ok = false;
    for (size_t i = 0; i < run->protocol_count; i++) ok |= summaries[i].ok > 0;
    if (as_json) {
        add_summaries_json(run, summaries, &screen.text);
    } else {
        add_summaries(run, summaries, &screen);
        if (ok && diagnosis) tt_render_top_cause(diagnosis, &screen);
        add_file(&screen, path, !ok ? NULL : diagnosis && !diagnosis->finding_count ? "report" : "why");
    }
    if (diagnosis) tt_diagnosis_free(diagnosis);
    tt_summaries_free(run, own);
    tt_placement_free(placed, run);
    tt_screen_print(&screen);
    return code;
}

void tt_print_why(const tt_diagnosis *diagnosis, const char *path, bool as_json) {
    tt_screen screen = tt_stdout_screen();
    if (as_json) {
        tt_json_open(&screen.text, NULL, '{');
        tt_render_long_why_json(&(tt_long_run){0}, diagnosis, &screen.text);
        tt_json_put_text(&screen.text, "file", path);
        tt_buf_puts(&screen.text, "}\n");
    } else {
        tt_render_why(diagnosis, &screen);
        tt_suggest_tuning(diagnosis, &screen);
        add_file(&screen, path, NULL);
    }
    tt_screen_print(&screen);
}

void tt_print_long_why(const tt_long_run *run, const tt_diagnosis *diagnosis, const tt_words *operands,
                       bool as_json) {
    tt_screen screen = tt_stdout_screen();
    tt_buf quoted = {0};
    for (size_t i = 0; i < operands->count; i++) {
        char clean[1024];
        tt_text_clean(clean, sizeof clean, tt_span_of(operands->items[i]));
        if (i) tt_buf_putc(&quoted, ' ');
        tt_shell_quote(&quoted, tt_span_of(clean));
    }
    if (as_json) {
        tt_json_open(&screen.text, NULL, '{');
        tt_render_long_why_json(run, diagnosis, &screen.text);
        tt_json_put_text(&screen.text, "file", operands->items[0]);
        tt_buf_puts(&screen.text, "}\n");
    } else {
        tt_render_episodes(run, operands->count > MOST_OPERANDS_REPEATED ? "FILES" : quoted.ptr, &screen);
        tt_render_why(diagnosis, &screen);
        tt_suggest_tuning(diagnosis, &screen);
    }
    tt_buf_free(&quoted);
    tt_screen_print(&screen);
}
