#include "render/episodes.h"

#include "analysis/identity.h"
#include "base/json_write.h"
#include "base/say.h"
#include "record/moment.h"
#include "render/lever.h"
#include "render/sign.h"
#include "render/why.h"

static const double NOTABLE_LOAD_RATIO = 1.5;

void tt_word_episode_cause(const tt_diagnosis *diagnosis, const tt_finding *finding, tt_explained *out) {
    tt_word_signs(&finding->signs, &out->signs);
    tt_add_lever(diagnosis, finding, &out->lever);
    tt_put_finding(diagnosis, finding, &out->json);
}

static const tt_header *header_of(const tt_long_run *run) {
    return &run->whole.run.header;
}

static tt_window stretch_of(const tt_long_run *run, const tt_episode *episode) {
    return (tt_window){tt_window_start_us(&run->course, episode->from),
                       tt_window_start_us(&run->course, episode->to)};
}

static bool is_same_day(const tt_long_run *run, int64_t a_us, int64_t b_us) {
    return header_of(run)->started_unix_us <= 0 ||
           strncmp(tt_format_moment(header_of(run), a_us, TT_WITH_DATE).text,
                   tt_format_moment(header_of(run), b_us, TT_WITH_DATE).text, strlen("2026-03-02")) == 0;
}

static unsigned seconds_for(const tt_long_run *run, tt_window stretch) {
    const int64_t minute_us = 60 * TT_US_PER_S, origin_us = header_of(run)->started_unix_us;
    return (origin_us + stretch.from_us) % minute_us || (origin_us + stretch.to_us) % minute_us
               ? TT_WITH_SECONDS
               : 0;
}

void tt_add_stretch(const tt_long_run *run, tt_window stretch, tt_buf *out) {
    const tt_header *header = header_of(run);
    unsigned form = seconds_for(run, stretch);
    if (!is_same_day(run, stretch.from_us, stretch.to_us)) {
        form |= TT_WITH_DATE;
    } else if (!is_same_day(run, run->course.start_us, run->course.last_end_us)) {
        tt_buf_printf(out, "on %.10s ", tt_format_moment(header, stretch.from_us, TT_WITH_DATE).text);
    }
    tt_buf_printf(out, "from %s to %s", tt_format_moment(header, stretch.from_us, form).text,
                  tt_format_moment(header, stretch.to_us, form).text);
}

typedef struct {
    const char *key, *words;
} figure_name;

static figure_name name_of(const tt_long_run *run, const tt_episode *episode, tt_watch_kind kind) {
    bool is_awaited = run->whole.run.protocols[episode->group].load.awaited;
    switch (kind) {
    case TT_WATCH_FAILURES: return (figure_name){"errors", "failures"};
    case TT_WATCH_PACE: return (figure_name){"tpot.p50", "TPOT p50"};
    case TT_WATCH_FIRST_TAIL:
        return is_awaited ? (figure_name){"ttlt.p95", "TTLT p95"} : (figure_name){"ttft.p95", "TTFT p95"};
    case TT_WATCH_FIRST_MEDIAN:
        return is_awaited ? (figure_name){"ttlt.p50", "TTLT p50"} : (figure_name){"ttft.p50", "TTFT p50"};
    default: return (figure_name){"longest_gap.p95", "p95 of each answer's longest gap"};
    }
}

static void add_rise(double ratio, tt_buf *out) {
    if (fabs(ratio - 2) < 0.15 || fabs(ratio - 3) < 0.25) {
        tt_buf_puts(out, ratio < 2.5 ? "doubled" : "tripled");
    } else {
        tt_buf_printf(out, "rose %.*f-fold", ratio < 9.95, ratio);
    }
}

static void add_sentence(const tt_long_run *run, const tt_explained *explained, tt_buf *out) {
    const tt_run *whole = &run->whole.run;
    const tt_episode *episode = &explained->episode;
    const tt_shift *shift = &episode->shifts[episode->lead];
    const tt_source *source = tt_run_source(whole, episode->source);
    bool is_of_failures = episode->lead == TT_WATCH_FAILURES;
    tt_add_stretch(run, stretch_of(run, episode), out);
    if (is_of_failures) {
        tt_buf_printf(out, ", %.0f%% of requests failed", 100 * shift->value);
    } else {
        tt_buf_printf(out, " %s%s ", episode->lead == TT_WATCH_LONGEST_GAP ? "the " : "",
                      name_of(run, episode, episode->lead).words);
        add_rise(shift->value / shift->usual, out);
    }
    if (whole->protocol_count > 1) {
        const char *model = whole->protocols[episode->group].target.model;
        tt_buf_printf(out, " in group %zu%s%s%s", episode->group + 1, *model ? " (" : "", model,
                      *model ? ")" : "");
    }
    if (is_of_failures && explained->failure) {
        tt_buf_printf(out, ": %s", tt_failure_names[explained->failure]);
    } else if (explained->cause) {
        tt_buf_printf(out, ": %s%s", explained->confidence == TT_LOW ? "perhaps " : "", explained->cause->id);
    }
    if (source)
        tt_buf_printf(out, " on %s%.*s",
                      source->role == TT_SOURCE_REPLICA &&
                              !tt_span_has_nocase(tt_span_of(source->name), "replica")
                          ? "replica "
                          : "",
                      TT_SPAN_ARGS(tt_short_name(whole, source)));
    if (!explained->cause && !is_of_failures) tt_buf_puts(out, "; the evidence does not say why");
}

/* Two digits, since a window's percentiles are no finer. */
static double rounded(double ms) {
    double unit = pow(10, floor(log10(ms)) - 1);
    return round(ms / unit) * unit;
}

static void add_changes(const tt_long_run *run, const tt_episode *episode, tt_buf *parts) {
    for (tt_watch_kind kind = 0; kind < TT_WATCHES; kind++) {
        const tt_shift *shift = &episode->shifts[kind];
        if (!shift->has_changed) continue;
        if (kind == TT_WATCH_FAILURES) {
            tt_add_part(parts, "%s%% failed, usually %s%%", NUMBER(100 * shift->value),
                        NUMBER(100 * shift->usual));
        } else {
            tt_add_part(parts, "%s about %s, usually %s", name_of(run, episode, kind).words,
                        MS(rounded(shift->value)), MS(rounded(shift->usual)));
        }
    }
    tt_add_part(parts, "%s requests", COUNT(episode->requests));
    if (episode->load_ratio >= NOTABLE_LOAD_RATIO)
        tt_add_part(parts, "%.1f times the traffic before and after", episode->load_ratio);
}

static tt_short_text typed(const tt_long_run *run, int64_t at_us, unsigned form) {
    tt_short_text text = tt_format_moment(header_of(run), at_us, form | TT_WITH_DATE);
    char *space = strchr(text.text, ' ');
    if (space) *space = 'T';
    return text;
}

static void add_episode(const tt_long_run *run, size_t index, const char *operands, tt_screen *screen) {
    const tt_explained *explained = &run->explained[index];
    tt_window stretch = stretch_of(run, &explained->episode);
    tt_buf text = {0};
    add_sentence(run, explained, &text);
    tt_buf_putc(&screen->text, '\n');
    tt_screen_row(screen, TT_STRONG, NULL, "%zu. %c%s.", index + 1, *text.ptr - 'a' + 'A', text.ptr + 1);
    tt_buf_free(&text);
    add_changes(run, &explained->episode, &text);
    tt_screen_parts(screen, TT_PLAIN, "change", &text);
    if (explained->cause) {
        tt_screen_row(screen, TT_FAINT, "signs", "%s (%s confidence)", tt_buf_text(&explained->signs),
                      tt_confidence_names[explained->confidence]);
        tt_screen_row(screen, TT_GOOD, "lever", "%s", tt_buf_text(&explained->lever));
    }
    tt_screen_row(screen, TT_PLAIN, "next", "tokentail why %s --from %s --to %s", operands,
                  typed(run, stretch.from_us, seconds_for(run, stretch)).text,
                  typed(run, stretch.to_us, seconds_for(run, stretch)).text);
}

void tt_add_episode_count(const tt_long_run *run, tt_buf *out) {
    if (run->episode_count) {
        tt_buf_printf(out, "%s episode%s much worse than usual.", COUNT(run->episode_count),
                      run->episode_count == 1 ? " was" : "s were");
    } else {
        tt_buf_puts(out, run->could_tell
                             ? "No episode: no stretch was much worse than usual."
                             : "There are too few requests to tell one stretch of time from another.");
    }
    if (run->episode_count > run->explained_count)
        tt_buf_printf(out, " These are the %zu with the most evidence.", run->explained_count);
}

static void add_extent(const tt_long_run *run, tt_screen *screen) {
    const tt_course *course = &run->course;
    const tt_header *header = header_of(run);
    int64_t window_s = course->window_us / TT_US_PER_S;
    tt_buf parts = {0};
    tt_add_part(&parts, "%s to %s", tt_format_moment(header, TT_MAX(course->start_us, 0), TT_WITH_DATE).text,
                tt_format_moment(header, course->last_end_us, TT_WITH_DATE | TT_WITH_ZONE).text);
    if (run->file_count > 1) tt_add_part(&parts, "%s files", COUNT(run->file_count));
    tt_add_part(&parts, "%s ok, %s failed", COUNT(course->ok), COUNT(course->failed));
    tt_add_part(&parts, "windows of %s %s", COUNT(window_s < 60 ? window_s : window_s / 60),
                window_s < 60 ? "s" : "min");
    if (course->longest_gap_us)
        tt_add_part(&parts, "longest gap %s, at %s", MS(tt_ms(course->longest_gap_us)),
                    tt_format_moment(header, course->longest_gap_at_us, TT_WITH_DATE | TT_WITH_SECONDS).text);
    tt_screen_parts(screen, TT_PLAIN, NULL, &parts);
}

static int64_t excerpt_requests(const tt_long_run *run) {
    const tt_run *excerpt = &run->excerpt;
    int64_t count = 0, group = run->course.only_group;
    for (size_t i = 0; i < excerpt->request_count; i++)
        count += !excerpt->requests[i].warmup &&
                 (!group ||
                  tt_run_protocol(excerpt, excerpt->requests[i].protocol) - excerpt->protocols + 1 == group);
    return count;
}

void tt_render_episodes(const tt_long_run *run, const char *operands, tt_screen *screen) {
    if (!run->has_windows) return;
    tt_buf text = {0};
    tt_add_episode_count(run, &text);
    tt_screen_row(screen, TT_STRONG, NULL, "%s", text.ptr);
    add_extent(run, screen);
    for (size_t i = 0; i < run->explained_count; i++) add_episode(run, i, operands, screen);
    tt_buf_putc(&screen->text, '\n');
    tt_buf_truncate(&text, 0);
    tt_add_stretch(run, run->stretch, &text);
    if (run->whole.is_folded) {
        tt_screen_row(screen, TT_WARN, "excerpt",
                      "The run is too large to diagnose whole. All that follows is of a busy stretch%s, %s: "
                      "%s of the %s "
                      "requests. --from and --to choose another, and --whole takes all.",
                      run->episode_count ? " outside the episodes" : "", text.ptr,
                      COUNT(excerpt_requests(run)), COUNT(run->course.requests));
        tt_buf_putc(&screen->text, '\n');
    } else {
        tt_screen_row(screen, TT_PLAIN, NULL, "Over the whole run:");
    }
    tt_buf_free(&text);
}

static void put_stretch(const tt_long_run *run, tt_window stretch, tt_buf *out) {
    int64_t origin_us = header_of(run)->started_unix_us;
    tt_json_put_text(out, "from", typed(run, stretch.from_us, TT_WITH_SECONDS).text);
    tt_json_put_text(out, "to", typed(run, stretch.to_us, TT_WITH_SECONDS).text);
    tt_json_put_count(out, "from_unix_us", origin_us > 0 ? origin_us + stretch.from_us : TT_UNKNOWN);
    tt_json_put_count(out, "to_unix_us", origin_us > 0 ? origin_us + stretch.to_us : TT_UNKNOWN);
}

static void put_changes(const tt_long_run *run, const tt_episode *episode, tt_buf *out) {
    tt_json_open(out, "changes", '[');
    for (tt_watch_kind step = 0; step < TT_WATCHES; step++) {
        tt_watch_kind kind = (episode->lead + step) % TT_WATCHES;
        const tt_shift *shift = &episode->shifts[kind];
        if (!shift->has_changed) continue;
        bool is_share = kind == TT_WATCH_FAILURES;
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "figure", name_of(run, episode, kind).key);
        tt_json_put_text(out, "unit", is_share ? "share" : "ms");
        tt_json_put_number(out, "value", is_share ? shift->value : rounded(shift->value));
        tt_json_put_number(out, "usual", is_share ? shift->usual : rounded(shift->usual));
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

static void put_episode(const tt_long_run *run, const tt_explained *explained, tt_buf *out) {
    const tt_episode *episode = &explained->episode;
    const tt_source *source = tt_run_source(&run->whole.run, episode->source);
    tt_buf text = {0};
    tt_json_open(out, NULL, '{');
    add_sentence(run, explained, &text);
    tt_json_put_text(out, "summary", text.ptr);
    tt_buf_truncate(&text, 0);
    add_changes(run, episode, &text);
    tt_json_put_text(out, "change", text.ptr);
    put_stretch(run, stretch_of(run, episode), out);
    tt_json_put_count(out, "group", (int64_t)episode->group + 1);
    tt_json_put_text(out, "source", source ? source->name : NULL);
    tt_json_put_count(out, "requests", episode->requests);
    tt_json_put_number(out, "load_ratio", episode->load_ratio);
    put_changes(run, episode, out);
    bool has_failures = episode->shifts[TT_WATCH_FAILURES].has_changed && explained->failure;
    tt_json_put_text(out, "error", has_failures ? tt_failure_names[explained->failure] : NULL);
    tt_json_put_raw(out, "cause", explained->cause ? tt_buf_span(&explained->json) : TT_SPAN("null"));
    tt_json_close(out, '}');
    tt_buf_free(&text);
}

static void put_windows(const tt_long_run *run, tt_buf *out) {
    const tt_course *course = &run->course;
    tt_json_open(out, "windows", '{');
    put_stretch(run, (tt_window){course->start_us, tt_window_start_us(course, course->window_count)}, out);
    tt_json_put_count(out, "width_s", course->window_us / TT_US_PER_S);
    tt_json_put_count(out, "files", (int64_t)run->file_count);
    tt_json_put_count(out, "requests", course->requests);
    tt_json_put_count(out, "episodes", run->could_tell ? (int64_t)run->episode_count : TT_UNKNOWN);
    tt_json_put_number(out, "longest_gap_ms", course->longest_gap_us ? tt_ms(course->longest_gap_us) : NAN);
    tt_json_put_text(out, "longest_gap_at",
                     course->longest_gap_us ? typed(run, course->longest_gap_at_us, TT_WITH_SECONDS).text
                                            : NULL);
    tt_json_close(out, '}');
}

void tt_render_episodes_json(const tt_long_run *run, tt_buf *out) {
    if (run->could_tell) {
        tt_json_open(out, "episodes", '[');
        for (size_t i = 0; i < run->explained_count; i++) put_episode(run, &run->explained[i], out);
        tt_json_close(out, ']');
    } else {
        tt_json_put_text(out, "episodes", NULL);
    }
    if (run->has_windows) {
        put_windows(run, out);
    } else {
        tt_json_put_text(out, "windows", NULL);
    }
    if (run->whole.is_folded) {
        tt_json_open(out, "excerpt", '{');
        put_stretch(run, run->stretch, out);
        tt_json_put_count(out, "requests", excerpt_requests(run));
        tt_json_close(out, '}');
    } else {
        tt_json_put_text(out, "excerpt", NULL);
    }
}
