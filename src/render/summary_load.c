#include "render/summary_load.h"

#include <math.h>

#include "analysis/series.h"
#include "base/json_write.h"
#include "base/say.h"

enum { STEPS_SHOWN = 12 };

void tt_add_load_name(const tt_protocol *protocol, tt_buf *parts) {
    if (!isnan(protocol->load.mix_share))
        tt_add_part(parts, "%.0f%% of a mix", 100 * protocol->load.mix_share);
    if (protocol->load.rate_per_s >= 0) {
        tt_add_part(parts, "%s arrivals at %g", protocol->load.arrivals, protocol->load.rate_per_s);
        if (protocol->load.end_rate_per_s >= 0) tt_buf_printf(parts, " to %g", protocol->load.end_rate_per_s);
        tt_buf_puts(parts, " a second");
    }
    if (protocol->load.trace_speed > 0 || (*protocol->load.arrivals && !(protocol->load.rate_per_s >= 0))) {
        tt_add_part(parts, strcmp(protocol->load.prompts, "replay") == 0 ? "a replay" : "a trace");
        if (protocol->load.trace_speed > 0 && protocol->load.trace_speed != 1)
            tt_buf_printf(parts, " at %g times its speed", protocol->load.trace_speed);
    }
    if (protocol->load.streams > 0)
        tt_add_part(parts, "%s%s %s%s", *protocol->load.arrivals ? "at most " : "",
                    COUNT(protocol->load.streams), protocol->load.has_sessions ? "session" : "stream",
                    tt_plural(protocol->load.streams));
    if (protocol->load.streams > 0 && protocol->load.has_sessions) tt_buf_puts(parts, " at once");
    if (protocol->load.ranks > 1 && protocol->load.rank >= 0)
        tt_add_part(parts, "rank %s of %s", COUNT(protocol->load.rank), COUNT(protocol->load.ranks));
    if (protocol->load.ranks > 1 && protocol->load.rank < 0)
        tt_add_part(parts, "%s ranks", COUNT(protocol->load.ranks));
}

static void add_open_loop(const tt_summary *summary, tt_screen *screen) {
    if (!summary->late_ms.n) return;
    tt_buf parts = {0};
    if (!isnan(summary->offered_per_s))
        tt_add_part(&parts, "%s a second arrived, %s %swere answered", NUMBER(summary->offered_per_s),
                    NUMBER(summary->requests_per_s), summary->protocol->load.has_sessions ? "calls " : "");
    if (summary->held_ms.max > 0)
        tt_add_part(&parts, "wait under --concurrency p50 %s, p99 %s", MS(summary->held_ms.p50),
                    MS(summary->held_ms.p99));
    tt_add_part(&parts, "client's send delay p99 %s", MS(summary->late_ms.p99));
    tt_screen_parts(screen, summary->unsent ? TT_WARN : TT_PLAIN, "load", &parts);
}

static void add_steady(const tt_summary *summary, tt_screen *screen) {
    const tt_steady *steady = &summary->steady;
    if (!tt_has_a_steady_load(summary->protocol) || *summary->protocol->probe) return;
    if (!steady->ok) {
        tt_screen_row(screen, TT_PLAIN, "steady", "none: the run is too short for a steady state; send more");
        return;
    }
    tt_buf parts = {0};
    tt_add_part(&parts, "%s, without %s of ramp-up and %s of drain", MS(tt_ms(steady->steady_us)),
                MS(tt_ms(steady->opening_us)), MS(tt_ms(steady->drain_us)));
    if (tt_protocol_is_pooling(summary->protocol)) {
        tt_add_part(&parts, "%s requests a second", NUMBER(steady->requests_per_s));
    } else {
        tt_add_part(&parts, "%s tokens a second", NUMBER(steady->output_tokens_per_s));
    }
    if (steady->ttft_ms.n)
        tt_add_part(&parts, "TTFT p50 %s, p95 %s", MS(steady->ttft_ms.p50), MS(steady->ttft_ms.p95));
    if (steady->gap_ms.n)
        tt_add_part(&parts, "ITL p50 %s, p99 %s", MS(steady->gap_ms.p50), MS(steady->gap_ms.p99));
    tt_screen_parts(screen, TT_PLAIN, "steady", &parts);
}

const char *tt_how_to_time_publishing(const tt_protocol *protocol) {
    if (tt_protocol_is_pooling(protocol)) return "embeddings and rerank publish no answer";
    if (protocol->load.awaited) return "it needs streamed answers";
    if (protocol->kind == TT_SEEN_BY_PROXY || protocol->kind == TT_SEEN_BY_CAPTURE)
        return "have an agent send one X-Session-Id, or one trace, on all the calls of a turn";
    return tt_protocol_is_observed(protocol) || protocol->kind == TT_IMPORTED
               ? "it needs the calls of a turn to be joined, as the proxy does"
               : "run sessions, as --scenario agent does";
}

static void add_publish(const tt_sessions *sessions, tt_screen *screen) {
    tt_buf parts = {0};
    tt_add_part(&parts, "%s turn%s in %s session%s", COUNT(sessions->published),
                tt_plural(sessions->published), COUNT(sessions->sessions), tt_plural(sessions->sessions));
    if (sessions->unpublished) tt_buf_printf(&parts, ", and %s with no answer", COUNT(sessions->unpublished));
    for (size_t i = 0; i < TT_MIN(sessions->part_count, STEPS_SHOWN); i++)
        tt_add_part(&parts, "%sstep %zu %s + tools %s", i ? "" : "on average: ", i + 1,
                    MS(sessions->parts[i].model_ms), MS(sessions->parts[i].after_ms));
    if (sessions->part_count > STEPS_SHOWN) tt_add_part(&parts, "...");
    if (sessions->part_count) tt_add_part(&parts, "the answer's first text %s", MS(sessions->final_ms));
    tt_screen_parts(screen, sessions->unpublished ? TT_WARN : TT_PLAIN, "publish", &parts);
}

static void add_steps(const tt_sessions *sessions, tt_screen *screen) {
    tt_screen_styled(screen, TT_FAINT, "%-*s%6s %12s %12s %14s %10s %8s", TT_LABEL_COLUMNS, "steps", "step",
                     "TTFT p50 ms", "TTFT max ms", "prompt tokens", "cached", "n");
    tt_buf_putc(&screen->text, '\n');
    for (size_t i = 0; i < TT_MIN(sessions->step_count, STEPS_SHOWN); i++) {
        const tt_step_figures *step = &sessions->steps[i];
        tt_buf_printf(&screen->text, "%*s%6zu %12s %12s %14s %10s %8s\n", TT_LABEL_COLUMNS, "", i + 1,
                      NUMBER(step->ttft_ms.p50), NUMBER(step->ttft_ms.max),
                      isnan(step->prompt_tokens) ? "-" : COUNT(llround(step->prompt_tokens)),
                      isnan(step->cached_tokens) ? "-" : COUNT(llround(step->cached_tokens)),
                      COUNT(step->ttft_ms.n));
    }
    if (sessions->step_count > STEPS_SHOWN) tt_screen_row(screen, TT_FAINT, "", "--json has the later steps");
}

static double cached_share(const tt_summary *summary) {
    return tt_known(summary->cached_tokens) / tt_known(summary->prompt_tokens);
}

static void add_cache(const tt_summary *summary, tt_screen *screen) {
    if (!summary->protocol->load.shares_prefixes) return;
    double counted = tt_ratio_around(&summary->counters, TT_PREFIX_HITS, TT_PREFIX_QUERIES,
                                     (tt_window){summary->warm_at_us, INT64_MAX});
    if (isnan(cached_share(summary)) && counted >= 0 && summary->run->protocol_count == 1) {
        tt_screen_row(screen, TT_PLAIN, "cache",
                      "held %.0f%% of the prompt tokens of all clients, by the server's own counters",
                      100 * counted);
        return;
    }
    if (isnan(cached_share(summary))) {
        bool may_ask = summary->prompt_tokens < 0 && tt_protocol_is_observed(summary->protocol) &&
                       strcmp(summary->protocol->target.api, "openai") == 0;
        tt_screen_row(screen, TT_PLAIN, "cache", "the server does not say %s%s",
                      summary->cached_tokens < 0 ? "how much it had cached" : "how long the prompts were",
                      may_ask ? "; ask with stream_options.include_usage" : "");
        return;
    }
    tt_buf text = {0};
    tt_buf_printf(&text, "held %.0f%% of the prompts' tokens", 100 * cached_share(summary));
    if (summary->cache_saving_ms > 0)
        tt_buf_printf(&text, ", which saved a request up to %s of prefill", MS(summary->cache_saving_ms));
    tt_screen_parts(screen, TT_PLAIN, "cache", &text);
}

static double total_cost(const tt_summary *summary) {
    return (int64_t)summary->cost.n == summary->ok ? summary->cost.mean * (double)summary->ok : NAN;
}

void tt_render_load(const tt_summary *summary, tt_screen *screen) {
    add_open_loop(summary, screen);
    add_steady(summary, screen);
    if (summary->sessions.sessions) {
        add_publish(&summary->sessions, screen);
        add_steps(&summary->sessions, screen);
    } else if (summary->protocol->kind == TT_SEEN_BY_PROXY && !summary->protocol->load.awaited) {
        tt_screen_row(screen, TT_PLAIN, "publish", "not timed: %s",
                      tt_how_to_time_publishing(summary->protocol));
    }
    add_cache(summary, screen);
    if (summary->cost.n)
        tt_screen_row(screen, TT_PLAIN, "cost", "%s a request, at most %s · %s for the %s good ones",
                      tt_format_money(summary->cost.mean).text, tt_format_money(summary->cost.max).text,
                      tt_format_money(summary->cost.mean * (double)summary->cost.n).text,
                      COUNT(summary->cost.n));
}

/* Opens an object, or writes null and returns false. */
static bool open_if(bool is_there, tt_buf *out, const char *key) {
    if (is_there) tt_json_open(out, key, '{');
    if (!is_there) tt_json_put_text(out, key, NULL);
    return is_there;
}

static void put_open_loop(const tt_summary *summary, tt_buf *out) {
    if (!open_if(*summary->protocol->load.arrivals, out, "open_loop")) return;
    tt_json_put_number(out, "offered_per_s", summary->offered_per_s);
    tt_json_put_distribution(out, "ttft_from_send_ms", &summary->sent_ttft_ms);
    tt_json_put_distribution(out, "ttlt_from_send_ms", &summary->sent_ttlt_ms);
    tt_json_put_distribution(out, "held_ms", &summary->held_ms);
    tt_json_put_distribution(out, "late_ms", &summary->late_ms);
    tt_json_close(out, '}');
}

static void put_steady(const tt_steady *steady, tt_buf *out) {
    if (!open_if(steady->ok > 0, out, "steady")) return;
    tt_json_put_count(out, "requests", steady->ok);
    tt_json_put_number(out, "opening_ms", tt_ms(steady->opening_us));
    tt_json_put_number(out, "steady_ms", tt_ms(steady->steady_us));
    tt_json_put_number(out, "drain_ms", tt_ms(steady->drain_us));
    tt_json_put_distribution(out, "ttft_ms", &steady->ttft_ms);
    tt_json_put_distribution(out, "gap_ms", &steady->gap_ms);
    tt_json_put_distribution(out, "tpot_ms", &steady->tpot_ms);
    tt_json_put_distribution(out, "ttlt_ms", &steady->ttlt_ms);
    tt_json_put_number(out, "output_tokens_per_s", steady->output_tokens_per_s);
    tt_json_put_number(out, "requests_per_s", steady->requests_per_s);
    tt_json_close(out, '}');
}

static void put_sessions(const tt_sessions *sessions, tt_buf *out) {
    if (!open_if(sessions->sessions > 0, out, "sessions")) return;
    tt_json_put_count(out, "count", sessions->sessions);
    tt_json_put_count(out, "published_turns", sessions->published);
    tt_json_put_count(out, "unpublished_turns", sessions->unpublished);
    tt_json_put_distribution(out, "time_to_publish_ms", &sessions->publish_ms);
    tt_json_open(out, "before_the_answer", '[');
    for (const tt_publish_part *part = sessions->parts; part < sessions->parts + sessions->part_count;
         part++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_count(out, "turns", part->turns);
        tt_json_put_number(out, "model_ms", part->model_ms);
        tt_json_put_number(out, "tools_ms", part->after_ms);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    tt_json_put_number(out, "answer_ms", sessions->final_ms);
    tt_json_open(out, "steps", '[');
    for (const tt_step_figures *step = sessions->steps; step < sessions->steps + sessions->step_count;
         step++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_distribution(out, "ttft_ms", &step->ttft_ms);
        tt_json_put_number(out, "prompt_tokens", step->prompt_tokens);
        tt_json_put_number(out, "cached_tokens", step->cached_tokens);
        tt_json_close(out, '}');
    }
    tt_buf_puts(out, "]}");
}

void tt_render_load_json(const tt_summary *summary, tt_buf *out) {
    tt_json_put_number(out, "requests_per_s", summary->ok ? summary->requests_per_s : NAN);
    tt_json_put_distribution(out, "prompt_length_error", &summary->prompt_error);
    put_open_loop(summary, out);
    put_steady(&summary->steady, out);
    put_sessions(&summary->sessions, out);
    if (open_if(!isnan(cached_share(summary)), out, "prefix_cache")) {
        tt_json_put_number(out, "share", cached_share(summary));
        tt_json_put_number(out, "saved_at_most_ms", summary->cache_saving_ms);
        tt_json_close(out, '}');
    }
    if (open_if(summary->cost.n > 0, out, "cost")) {
        tt_json_put_distribution(out, "per_request", &summary->cost);
        tt_json_put_number(out, "total", total_cost(summary));
        tt_json_close(out, '}');
    }
}
