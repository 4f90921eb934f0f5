#include "render/why.h"

#include "analysis/identity.h"
#include "analysis/likeness.h"
#include "analysis/run_floor.h"
#include "base/say.h"
#include "render/cache_misses.h"
#include "render/fleet.h"
#include "render/lever.h"
#include "render/sign.h"
#include "render/summary.h"
#include "render/unseen.h"
#include "render/verdicts.h"

enum { BAR_COLUMNS = 30, BLAMES_SHOWN = 5 };

static void add_cost(const tt_diagnosis *diagnosis, const tt_finding *finding, tt_buf *out) {
    tt_buf_printf(out, "cost %s%s", tt_cost_is_rough(finding) ? "about " : "", MS(finding->cost_ms));
    bool has_share = !finding->cause->is_outside_the_time && !finding->is_of_failures &&
                     finding->cost_ms <= diagnosis->total_ms;
    if (has_share && diagnosis->total_ms > 0)
        tt_buf_printf(out, ", %.0f%% of the time", 100 * finding->cost_ms / diagnosis->total_ms);
}

static bool is_awaited(const tt_protocol *protocol) {
    return protocol->load.awaited;
}

static bool all_are(const tt_run *run, bool (*is_so)(const tt_protocol *)) {
    for (size_t i = 0; i < run->protocol_count; i++)
        if (!is_so(&run->protocols[i])) return false;
    return true;
}

static void add_verdict(const tt_diagnosis *diagnosis, tt_screen *screen) {
    const tt_finding *top = diagnosis->findings;
    tt_buf cost = {0};
    if (diagnosis->finding_count) add_cost(diagnosis, top, &cost);
    if (!diagnosis->finding_count) {
        tt_screen_row(
            screen, TT_STRONG, NULL,
            diagnosis->ok && all_are(diagnosis->run, tt_protocol_is_pooling)
                ? "Embeddings and scores come whole, so they do not show where their time went; a sweep over "
                  "inputs or streams shows what it grows with."
            : diagnosis->ok && all_are(diagnosis->run, is_awaited)
                ? "Answers that came whole do not show where their time went; run again without --no-stream."
            : !diagnosis->ok             ? "No request finished, so there is nothing to explain."
            : tt_saw_it_whole(diagnosis) ? "No cause found: nothing cost this run much time."
                                         : "Cannot tell: nothing that was seen cost this run much time, but "
                                           "a part of the server was unseen.");
    } else if (top->cause == &tt_cause_client_overload) {
        tt_screen_row(screen, TT_STRONG, NULL, "%s could not keep up, so doubt all that follows.",
                      diagnosis->run->protocols[0].kind == TT_SEEN_BY_LIBRARY ? "Your code"
                                                                              : "tokentail itself");
    } else if (!diagnosis->ok) {
        tt_screen_row(screen, TT_STRONG, NULL, "Every request failed.");
    } else if (top->is_of_failures) {
        tt_screen_row(screen, TT_STRONG, NULL, "%s of %s requests %s.",
                      COUNT(diagnosis->failed + diagnosis->given_up),
                      COUNT(diagnosis->ok + diagnosis->failed + diagnosis->given_up),
                      !diagnosis->given_up ? "failed"
                      : diagnosis->failed  ? "failed or were given up by their clients"
                                           : "were given up by their clients");
    } else if (top->cause == &tt_cause_unexplained) {
        tt_screen_row(screen, TT_STRONG, NULL, "The evidence does not explain the largest loss, which %s.",
                      cost.ptr);
    } else {
        tt_screen_row(screen, TT_STRONG, NULL, "The main cause is %s%s: it %s.",
                      top->confidence == TT_LOW ? "perhaps " : "", top->cause->id, cost.ptr);
    }
    tt_buf_free(&cost);
}

static void add_ledger(const tt_diagnosis *diagnosis, tt_screen *screen) {
    double total_ms = 0,
           requests = (double)TT_MAX(diagnosis->ok + diagnosis->failed + diagnosis->given_up, 1);
    for (tt_owner owner = 0; owner < TT_OWNERS; owner++) total_ms += diagnosis->ledger_ms[owner];
    if (!(total_ms > 0) || !diagnosis->ok) return;
    tt_screen_row(screen, TT_PLAIN, "time", "a mean request takes %s%s", MS(total_ms / requests),
                  requests > (double)diagnosis->ok ? ", with those that failed" : "");
    for (tt_owner place = 1; place <= TT_OWNERS; place++) {
        tt_owner owner = place % TT_OWNERS;
        double share = diagnosis->ledger_ms[owner] / total_ms;
        if (share < 0.005) continue;
        bool is_the_rest = owner == TT_BY_PREFILL && !tt_leading_summary(diagnosis)->server_prefill_ms.n;
        tt_buf_printf(&screen->text, "%*s%-18s", TT_LABEL_COLUMNS, "",
                      is_the_rest ? "prefill and rest" : tt_owner_names[owner].words);
        tt_screen_bar(screen, owner == TT_BY_UNKNOWN || owner >= TT_BY_OTHERS_PREFILL ? TT_WARN : TT_PLAIN,
                      share, BAR_COLUMNS);
        tt_buf_printf(&screen->text, " %10s %4.0f%%\n", MS(diagnosis->ledger_ms[owner] / requests),
                      100 * share);
    }
}

static void add_headroom(const tt_headroom *headroom, tt_screen *screen) {
    tt_buf parts = {0};
    if (headroom->largest_batch > 0)
        tt_add_part(&parts, "a batch of up to %s", COUNT(headroom->largest_batch));
    if (parts.len && headroom->slots > 0)
        tt_buf_printf(&parts, ", in %s slot%s", COUNT(headroom->slots), tt_plural((int64_t)headroom->slots));
    if (!isnan(headroom->kv_share))
        tt_add_part(&parts, "the KV cache up to %.0f%% full", 100 * headroom->kv_share);
    if (!isnan(headroom->cache_hit_share))
        tt_add_part(&parts, "%.0f%% of prompt tokens cached", 100 * headroom->cache_hit_share);
    tt_screen_parts(screen, TT_PLAIN, "room", &parts);
}

static size_t count_servers(const tt_run *run) {
    size_t count = 0;
    for (size_t i = 0; i < run->source_count; i++) count += run->sources[i]->part_of < 0;
    return count;
}

static void add_finding(const tt_diagnosis *diagnosis, size_t index, tt_screen *screen) {
    const tt_finding *finding = &diagnosis->findings[index];
    tt_buf cost = {0};
    add_cost(diagnosis, finding, &cost);
    tt_buf_putc(&screen->text, '\n');
    if (finding->standing && (!index || finding[-1].standing != finding->standing))
        tt_screen_row(screen, TT_STRONG, NULL,
                      finding->standing == TT_A_WEAKNESS
                          ? "Weaknesses, which only the experiments' harder work showed:"
                          : "Trade-offs, which are no fault while your SLO is met:");
    tt_screen_row(screen, finding->standing ? TT_PLAIN : TT_STRONG,
                  finding->standing ? "-" : COUNT(index + 1), "%s · %s · %s confidence", finding->cause->id,
                  cost.ptr, tt_confidence_names[finding->confidence]);
    tt_buf where = {0};
    if (*finding->probe) {
        tt_buf_printf(&where, "the probe %s", finding->probe);
    } else if (diagnosis->run->protocol_count > 1) {
        tt_add_group_name(&diagnosis->summaries[finding->group], &where);
    }
    if (finding->source && (count_servers(diagnosis->run) > 1 || finding->source->part_of >= 0) &&
        !diagnosis->run->protocols->candidate.setting)
        tt_buf_printf(&where, "%s%.*s", where.len ? ", at " : "",
                      TT_SPAN_ARGS(tt_short_name(diagnosis->run, finding->source)));
    if (finding->protocols > 1) {
        tt_screen_row(screen, TT_FAINT, "in", "%zu parts of the run; these signs are from %s",
                      finding->protocols, tt_buf_text(&where));
    } else if (where.len) {
        tt_screen_row(screen, TT_FAINT, "in", "%s", where.ptr);
    }
    tt_buf_free(&where);
    tt_buf_truncate(&cost, 0);
    tt_word_signs(&finding->signs, &cost);
    tt_screen_row(screen, TT_FAINT, "signs", "%s", tt_buf_text(&cost));
    tt_buf_truncate(&cost, 0);
    tt_add_lever(diagnosis, finding, &cost);
    tt_screen_row(screen, TT_GOOD, "lever", "%s", tt_buf_text(&cost));
    tt_buf_free(&cost);
}

static void add_blames(const tt_diagnosis *diagnosis, tt_screen *screen) {
    if (!diagnosis->blame_count) return;
    tt_screen_row(screen, TT_WARN, "stalls", "%s in all; the worst:", COUNT(diagnosis->stall_count));
    for (size_t i = 0; i < TT_MIN(diagnosis->blame_count, BLAMES_SHOWN); i++) {
        tt_buf words = {0};
        tt_describe_blame(&diagnosis->blames[i], &words);
        tt_screen_row(screen, TT_PLAIN, "      -", "%s", words.ptr);
        tt_buf_free(&words);
    }
}

static void add_views(const tt_diagnosis *diagnosis, tt_screen *screen) {
    tt_buf parts = {0};
    for (const tt_two_views *view = diagnosis->views; view < diagnosis->views + diagnosis->view_count;
         view++) {
        const char *unit = tt_span_ends(tt_span_of(view->key), "_ms") ? "ms" : "tokens";
        tt_add_part(&parts, "%s %s %s (here %s)", view->name, NUMBER(view->server), unit, NUMBER(view->here));
    }
    if (parts.len) tt_add_part(&parts, "means, over all its clients");
    tt_screen_parts(screen, TT_PLAIN, "server", &parts);
}

static void add_budget(const tt_diagnosis *diagnosis, tt_screen *screen) {
    if (!diagnosis->has_budget || !diagnosis->ok) return;
    tt_buf missed = {0};
    for (tt_latency latency = 0; latency < TT_LATENCIES; latency++)
        if (diagnosis->misses[latency].over_ms > 0)
            tt_add_part(&missed, "%s", diagnosis->misses[latency].words);
    tt_screen_row(screen, missed.len ? TT_WARN : TT_GOOD, "budget", "%s%s",
                  missed.len ? "missed: " : "the good requests' figures are within it", tt_buf_text(&missed));
    tt_buf_free(&missed);
}

static void add_watched(const tt_counters *counters, const char *server, tt_screen *screen) {
    bool has_process = counters->series[TT_SERVER_CPU_US]->count;
    const tt_watched *watched = counters->watched;
    tt_buf parts = {0};
    tt_add_part(&parts, "the replies%s%s", *server ? " of " : "", server);
    if (has_process) tt_add_part(&parts, "%s", *watched->process ? watched->process : "the server's process");
    if (has_process && watched->pid > 0) tt_buf_printf(&parts, " (pid %lld)", (long long)watched->pid);
    if (counters->series[TT_GPU_TOTAL_BYTES]->count) tt_add_part(&parts, "the GPU");
    if (counters->has_metrics) tt_add_part(&parts, "/metrics");
    tt_screen_parts(screen, TT_PLAIN, "watched", &parts);
}

static void add_sources(const tt_diagnosis *diagnosis, tt_screen *screen) {
    const tt_run *run = diagnosis->run;

    if (count_servers(run) < 2 || run->protocols->candidate.setting) {
        add_watched(&tt_leading_summary(diagnosis)->counters, "", screen);
    } else {
        for (size_t i = 0; i < run->source_count; i++) {
            if (run->sources[i]->part_of >= 0) continue;
            tt_counters counters = tt_counters_of(run, (int64_t)i, run->protocols->target.model);
            add_watched(&counters, run->sources[i]->name, screen);
        }
    }
    if (run->end.reason == TT_END_NONE || run->end.reason == TT_END_INTERRUPTED)
        tt_screen_row(screen, TT_WARN, "warning",
                      "the run did not reach its end; these are the requests that had finished");
    for (tt_unseen kind = 0; kind < TT_UNSEEN_KINDS; kind++) {
        if (!diagnosis->unseen[kind]) continue;
        tt_blind_spot spot = tt_blind_spot_of(kind, diagnosis->unseen[kind]);
        tt_screen_row(screen, TT_WARN, "unseen", "%s; %s", spot.what, spot.how);
    }
}

static bool is_same_target(const tt_protocol *a, const tt_protocol *b) {
    return strcmp(a->target.url, b->target.url) == 0 && strcmp(tt_model_of(a), tt_model_of(b)) == 0;
}

/* A tuning's candidates each have a port of their own, and are one server all the same. */
static void add_targets(const tt_run *run, tt_buf *parts) {
    const tt_protocol *first = run->protocols, *end = first + run->protocol_count;
    if (first->candidate.setting) tt_add_part(parts, "%s settings together", COUNT(run->protocol_count));
    const size_t most_named = 16;
    size_t found = 0;
    for (const tt_protocol *protocol = first;
         protocol < end && !first->candidate.setting && found <= most_named; protocol++) {
        const tt_protocol *earlier = first;
        while (!is_same_target(earlier, protocol)) earlier++;
        if (earlier == protocol && !tt_probe_takes_away(protocol->probe) && found++ < most_named)
            tt_add_target_name(protocol, parts);
    }
    if (found > most_named) tt_add_part(parts, "and more");
}

void tt_render_why(const tt_diagnosis *diagnosis, tt_screen *screen) {
    add_verdict(diagnosis, screen);
    tt_buf parts = {0};
    if (diagnosis->group) {
        tt_add_group_name(tt_leading_summary(diagnosis), &parts);
    } else {
        add_targets(diagnosis->run, &parts);
    }
    tt_add_part(&parts, "%s ok, %s failed", COUNT(diagnosis->ok), COUNT(diagnosis->failed));
    if (diagnosis->given_up) tt_buf_printf(&parts, ", %s given up", COUNT(diagnosis->given_up));
    tt_screen_parts(screen, TT_PLAIN, NULL, &parts);
    /* A mean over different experiments would describe none of them. */
    if (!diagnosis->experiments.count) add_ledger(diagnosis, screen);
    for (size_t i = 0; i < diagnosis->experiments.count; i++) {
        tt_word_sign(&diagnosis->experiments.items[i].sign, &parts);
        tt_screen_parts(screen, TT_PLAIN, diagnosis->experiments.items[i].title, &parts);
    }
    for (size_t i = 0; i < diagnosis->listed_count; i++) add_finding(diagnosis, i, screen);
    tt_render_cache_misses(diagnosis, screen);
    tt_buf_putc(&screen->text, '\n');
    if (diagnosis->run->protocol_count == 1 || diagnosis->group)
        tt_render_fleet(tt_leading_summary(diagnosis), screen);
    add_budget(diagnosis, screen);
    add_blames(diagnosis, screen);
    add_views(diagnosis, screen);
    if (!diagnosis->finding_count) add_headroom(&diagnosis->headroom, screen);
    tt_render_run_floor(tt_leading_summary(diagnosis), screen);
    add_sources(diagnosis, screen);
}

void tt_render_top_cause(const tt_diagnosis *diagnosis, tt_screen *screen) {
    if (!diagnosis->finding_count) {
        if (!all_are(diagnosis->run, is_awaited))
            tt_screen_row(screen, TT_GOOD, "cause",
                          tt_saw_it_whole(diagnosis)
                              ? "none found"
                              : "none found in what could be seen; why says what could not");
        return;
    }
    const tt_finding *top = diagnosis->findings;
    tt_buf cost = {0};
    add_cost(diagnosis, top, &cost);
    if (top->source && top->source->part_of >= 0)
        tt_buf_printf(&cost, ", at %.*s", TT_SPAN_ARGS(tt_short_name(diagnosis->run, top->source)));
    if (diagnosis->run->protocol_count > 1 && top->protocols < diagnosis->run->protocol_count) {
        tt_buf_puts(&cost, ", in ");
        tt_add_group_name(&diagnosis->summaries[top->group], &cost);
    }
    tt_screen_row(screen, TT_WARN, "cause", "%s %s (%s confidence)", top->cause->id, cost.ptr,
                  tt_confidence_names[top->confidence]);
    tt_buf_free(&cost);
}
