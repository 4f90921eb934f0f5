#include "render/summary.h"

#include <math.h>
#include <stdio.h>

#include "analysis/metric_table.h"
#include "analysis/run_floor.h"
#include "base/say.h"
#include "render/answers.h"
#include "render/energy.h"
#include "render/fleet.h"
#include "render/summary_inputs.h"
#include "render/summary_load.h"

enum { BAR_COLUMNS = 36, STALLS_SHOWN = 3 };

static void add_verdict(const tt_summary *summary, tt_screen *screen) {
    static const char *const endings[] = {"", ", and it is smooth", ", a little unevenly",
                                          ", but it stutters", ", but in bursts"};
    if (!summary->ok) {
        tt_screen_row(screen, TT_BAD, NULL, "%s, so there is nothing to measure.",
                      summary->failed ? "Every request failed" : "No request finished");
        return;
    }
    tt_buf text = {0};
    if (summary->protocol->kind == TT_PREDICTED) tt_buf_puts(&text, "Predicted: ");
    if (tt_protocol_is_pooling(summary->protocol)) {
        tt_say_pooling_verdict(summary, &text);
    } else if (summary->decode_tokens_per_s.n) {
        tt_buf_printf(&text, "The first token comes in %s, then %s tokens a second%s.",
                      MS(summary->ttft_ms.p50), NUMBER(summary->decode_tokens_per_s.p50),
                      endings[summary->gaps.smoothness]);
    } else if (summary->gaps.ms.p50 > 0) {
        tt_buf_printf(&text, "The first token comes in %s, then a chunk every %s%s.",
                      MS(summary->ttft_ms.p50), MS(summary->gaps.ms.p50), endings[summary->gaps.smoothness]);
    } else if (summary->protocol->load.awaited) {
        tt_buf_printf(&text, "The whole answer comes in %s.", MS(summary->ttlt_ms.p50));
    } else if (summary->gaps.blurred) {
        tt_buf_printf(&text, "The answer comes within %s.", MS(summary->ttlt_ms.p50));
    } else {
        tt_buf_printf(&text, "The answer comes in %s, all at once.", MS(summary->ttlt_ms.p50));
    }
    if (summary->sessions.part_count)
        tt_buf_printf(&text, " The final answer begins %s after the user asks.",
                      MS(summary->sessions.publish_ms.p50));
    if (summary->failed)
        tt_buf_printf(&text, " %s of %s requests failed.", COUNT(summary->failed),
                      COUNT(summary->failed + summary->ok));
    if (summary->hung) tt_buf_printf(&text, " That leaves out %s that hung.", COUNT(summary->hung));
    if (summary->unsent && *summary->protocol->load.arrivals && summary->run->end.reason == TT_END_DONE &&
        summary->protocol->load.missing_ranks <= 0)
        tt_buf_printf(&text, " It did not keep up: %s requests were never sent.", COUNT(summary->unsent));
    if (!summary->trust.trusted) tt_buf_puts(&text, " Do not trust these times: see below.");
    tt_screen_row(screen, TT_STRONG, NULL, "%s", text.ptr);
    tt_buf_free(&text);
}

void tt_add_target_name(const tt_protocol *protocol, tt_buf *parts) {
    const char *model = *protocol->server.model ? protocol->server.model : protocol->target.model;
    if (protocol->kind == TT_SEEN_BY_LIBRARY) {
        tt_add_part(parts, "%s%sfrom your code", model, *model ? ", " : "");
        return;
    }
    if (protocol->kind == TT_PREDICTED) {
        tt_add_part(parts, "%s%spredicted and not measured", model, *model ? ", " : "");
        return;
    }
    if (protocol->kind == TT_IMPORTED) {
        tt_add_part(parts, "%s%simported from %s", model, *model ? ", " : "", protocol->target.transport);
        return;
    }
    tt_add_part(parts, "%s%s%s", model, *model ? " on " : "",
                *protocol->server.name ? protocol->server.name : protocol->target.url);
    if (tt_protocol_is_pooling(protocol)) {
        tt_buf_printf(parts, ", %s", strcmp(protocol->load.pooling, "embed") == 0 ? "embeddings" : "rerank");
    } else if (protocol->load.awaited &&
               (protocol->kind == TT_SEEN_BY_PROXY || protocol->kind == TT_SEEN_BY_CAPTURE))
        tt_buf_puts(parts, ", not streamed");
}

static void add_context(const tt_summary *summary, tt_screen *screen) {
    const tt_protocol *protocol = summary->protocol;
    tt_buf parts = {0};
    if (*protocol->probe) tt_add_part(&parts, "experiment %s", protocol->probe);
    tt_add_target_name(protocol, &parts);
    tt_add_part(&parts, "%s ok, %s failed", COUNT(summary->ok), COUNT(summary->failed));
    if (summary->cancelled) tt_buf_printf(&parts, ", %s cancelled", COUNT(summary->cancelled));
    if (summary->unsent) tt_buf_printf(&parts, ", %s unsent", COUNT(summary->unsent));
    tt_add_load_name(protocol, &parts);
    const tt_concurrency *reached = &summary->concurrency;
    if (reached->peak > 1 || (reached->peak == 1 && protocol->load.streams > 1))
        tt_add_part(&parts, "concurrency %s on average, at most %s", NUMBER(reached->mean),
                    COUNT(reached->peak));
    for (tt_json_walk labels = tt_json_enter((tt_json){tt_span_of(protocol->labels)});
         tt_json_next(&labels);) {
        char name[40], value[80];
        tt_json_clean_text(labels.key, name, sizeof name);
        tt_json_clean_text(labels.value, value, sizeof value);
        tt_add_part(&parts, "%s=%s", name, value);
    }
    tt_screen_parts(screen, TT_PLAIN, NULL, &parts);
}

/* Returns whether a figure was marked. */
static bool add_figures(tt_screen *screen, const char *name, const tt_distribution *ms) {
    bool loose_p95 = ms->n && ms->n < tt_samples_to_bound(0.95),
         loose_p99 = ms->n && ms->n < tt_samples_to_bound(0.99);
    tt_buf_printf(&screen->text, "%-20s%9s", name, NUMBER(ms->mean));
    tt_screen_styled(screen, TT_STRONG, " %8s", NUMBER(ms->p50));
    tt_buf_printf(&screen->text, " %8s%c%8s%c%8s %10s\n", NUMBER(ms->p95), loose_p95 ? '*' : ' ',
                  NUMBER(ms->p99), loose_p99 ? '*' : ' ', NUMBER(ms->max), COUNT(ms->n));
    return loose_p99;
}

static bool add_metric(const tt_summary *summary, tt_metric metric, tt_screen *screen) {
    const tt_metric_row *row = &tt_metric_table[metric];
    if (metric == TT_PUBLISH ? !summary->sessions.sessions
                             : row->needs_stream && summary->protocol->load.awaited)
        return false;
    tt_buf name = {0};
    tt_buf_puts(&name, row->label);
    if (row->short_form && !tt_protocol_is_pooling(summary->protocol))
        tt_buf_printf(&name, " (%s)", row->short_form);
    if (metric == TT_TPOT ? summary->tpot_is_estimated : metric == TT_GAP && tt_gaps_are_estimated(summary))
        tt_buf_puts(&name, " ~");
    bool marked = add_figures(screen, tt_buf_text(&name), tt_metric_distribution(summary, metric));
    tt_buf_free(&name);
    const tt_distribution *from_send = metric == TT_TTFT ? &summary->sent_ttft_ms : &summary->sent_ttlt_ms;
    if ((metric == TT_TTFT || metric == TT_TTLT) && from_send->n)
        add_figures(screen, "  from the send", from_send);
    return marked;
}

static void add_table(const tt_summary *summary, tt_screen *screen) {
    tt_screen_styled(screen, TT_FAINT, "%-20s%9s %8s %8s %8s %8s %10s", "ms", "mean", "p50", "p95", "p99",
                     "max", "n");
    tt_buf_putc(&screen->text, '\n');
    bool marked = false;
    for (tt_metric metric = 0; metric <= TT_PUBLISH; metric++) marked |= add_metric(summary, metric, screen);
    tt_buf notes = {0};
    if (marked)
        tt_add_part(&notes, "* too few samples: p95 needs %zu, p99 %zu", tt_samples_to_bound(0.95),
                    tt_samples_to_bound(0.99));
    if (tt_gaps_are_estimated(summary) && isnan(summary->tokens_per_chunk)) {
        tt_add_part(&notes, "~ estimates: chunks hold several tokens and the server counts none, so these "
                            "are times between chunks");
    } else if (tt_gaps_are_estimated(summary)) {
        tt_add_part(&notes,
                    "~ estimates: a chunk holds %.2f tokens on average, and ITL is the time between chunks",
                    summary->tokens_per_chunk);
    } else if (summary->tpot_is_estimated) {
        tt_add_part(&notes, "~ estimate: the server does not say how many tokens each chunk holds");
    }
    tt_screen_parts(screen, TT_FAINT, NULL, &notes);
}

static void add_histogram(const tt_gaps *gaps, tt_screen *screen) {
    const char *label = "ITL";
    for (size_t i = 0; i < TT_GAP_BINS; i++) {
        const tt_gap_bin *bin = &gaps->bins[i];
        if (!bin->count) continue;
        char range[48];
        if (i == 0) {
            snprintf(range, sizeof range, "under %g ms", bin->below_ms);
        } else if (isinf(bin->below_ms)) {
            snprintf(range, sizeof range, "from %g ms", bin[-1].below_ms);
        } else {
            snprintf(range, sizeof range, "%g-%g ms", bin[-1].below_ms, bin->below_ms);
        }
        tt_buf_printf(&screen->text, "%-*s%-21s", TT_LABEL_COLUMNS, label, range);
        tt_screen_bar(screen, i + 1 == TT_GAP_BINS ? TT_WARN : TT_PLAIN,
                      (double)bin->count / (double)gaps->ms.n, BAR_COLUMNS);
        tt_buf_printf(&screen->text, " %10s\n", COUNT(bin->count));
        label = "";
    }
}

static void add_stalls(const tt_gaps *gaps, tt_screen *screen) {
    if (!gaps->ms.n) return;
    tt_buf parts = {0};
    tt_add_part(&parts, "%s", gaps->stall_count ? COUNT(gaps->stall_count) : "none");
    if (!isnan(gaps->tail_ratio)) tt_add_part(&parts, "tail ratio %.1f", gaps->tail_ratio);
    tt_add_part(&parts, "%s", tt_smoothness_name(gaps->smoothness));
    for (size_t i = 0; i < TT_MIN(gaps->stall_count, STALLS_SHOWN); i++) {
        const tt_stall_note *stall = &gaps->worst[i];
        tt_buf_printf(&parts, "%s %s at token %s (request %s)", i ? "," : " · worst", MS(tt_ms(stall->us)),
                      COUNT(stall->token), COUNT(stall->request));
    }
    tt_screen_parts(screen, gaps->stall_count ? TT_WARN : TT_PLAIN, "stalls", &parts);
}

static void add_tokens(const tt_summary *summary, tt_screen *screen) {
    tt_buf parts = {0};
    if (summary->prompt_tokens >= 0) tt_buf_printf(&parts, "%s in, ", COUNT(summary->prompt_tokens));
    tt_buf_printf(&parts, "%s out (%s)", COUNT(summary->output_tokens),
                  !summary->counted_by_server               ? "counted as chunks"
                  : summary->protocol->kind == TT_PREDICTED ? "predicted"
                  : summary->protocol->kind == TT_IMPORTED  ? "as imported"
                                                            : "server");
    tt_add_part(&parts, "%s a second overall", NUMBER(summary->output_tokens_per_s));
    for (size_t i = 0; i < summary->finish_count; i++)
        tt_buf_printf(&parts, "%s %s %s", i ? "," : " · finish", summary->finishes[i].name,
                      COUNT(summary->finishes[i].count));
    tt_screen_parts(screen, TT_PLAIN, "tokens", &parts);
}

static void add_start(const tt_summary *summary, tt_screen *screen) {
    tt_buf parts = {0};
    if (summary->cold && summary->cold->outcome == TT_OUTCOME_OK)
        tt_add_part(&parts, "%s in %s (warm-up, left out)",
                    summary->protocol->load.awaited ? "answer" : "first token",
                    MS(tt_ttft_ms(summary->cold)));
    const char *label = parts.len ? "cold" : "set-up";
    if (summary->tcp_ms.n) tt_add_part(&parts, "TCP %s", MS(summary->tcp_ms.p50));
    if (summary->tls_ms.n) tt_add_part(&parts, "TLS %s", MS(summary->tls_ms.p50));
    if (summary->dns_ms.max >= 1) tt_add_part(&parts, "DNS %s", MS(summary->dns_ms.max));
    if (summary->resent)
        tt_add_part(&parts, "%s sent again after the server closed an idle connection",
                    COUNT(summary->resent));
    tt_screen_parts(screen, TT_PLAIN, label, &parts);
}

static void add_server_timings(const tt_summary *summary, tt_screen *screen) {
    tt_buf parts = {0};
    if (summary->server_decode_tokens_per_s.n)
        tt_add_part(&parts, "decode %s tokens a second (measured here %s)",
                    NUMBER(summary->server_decode_tokens_per_s.p50),
                    NUMBER(summary->decode_tokens_per_s.p50));
    if (summary->server_queue_ms.n) tt_add_part(&parts, "queue %s", MS(summary->server_queue_ms.p50));
    if (summary->server_prefill_ms.n) tt_add_part(&parts, "prefill %s", MS(summary->server_prefill_ms.p50));
    if (summary->server_load_ms.p50 >= 1) tt_add_part(&parts, "load %s", MS(summary->server_load_ms.p50));
    tt_screen_parts(screen, TT_PLAIN, "server", &parts);
}

static void add_driver(const tt_summary *summary, tt_screen *screen) {
    tt_buf parts = {0};
    if (summary->protocol->server.load_us >= 0)
        tt_add_part(&parts, "loaded in %s (left out)", MS(tt_ms(summary->protocol->server.load_us)));
    if (summary->peak_memory_bytes > 0)
        tt_add_part(&parts, "peak memory %s", SIZE(tt_known(summary->peak_memory_bytes)));
    tt_screen_parts(screen, TT_PLAIN, "model", &parts);
}

void tt_render_run_floor(const tt_summary *summary, tt_screen *screen) {
    const tt_server *server = &summary->protocol->server;
    double floor_ms = tt_floor_of_run_ms(summary), ratio = summary->tpot_ms.p50 / floor_ms;
    if (!isfinite(ratio)) return;
    tt_screen_row(screen, TT_PLAIN, "floor", "%s a token (%s at %s/s); this run takes %.1f times that",
                  MS(floor_ms), SIZE(tt_known(server->bytes_per_token)),
                  SIZE(tt_known(server->bandwidth_bytes_per_s)), ratio);
}

static void add_machine(const tt_summary *summary, tt_screen *screen) {
    const tt_machine *machine = &summary->run->header.machine;
    bool local = summary->protocol->server.local;
    tt_buf parts = {0};
    if (*machine->cpu) tt_add_part(&parts, "%s", machine->cpu);
    if (machine->cores > 0)
        tt_add_part(&parts, "%s core%s", COUNT(machine->cores), tt_plural(machine->cores));
    if (machine->ram_bytes > 0) tt_add_part(&parts, "%.0f GiB", (double)machine->ram_bytes / 0x1p30);
    if (*machine->gpu && strcmp(machine->gpu, machine->cpu) != 0) tt_add_part(&parts, "%s", machine->gpu);
    if (strcmp(machine->power, "battery") == 0) tt_add_part(&parts, "on battery");
    if (*machine->governor) tt_add_part(&parts, "%s governor", machine->governor);
    if (parts.len && summary->protocol->kind == TT_SEEN_BY_LIBRARY)
        tt_buf_puts(&parts, " (where your code ran)");
    else if (parts.len && summary->protocol->kind != TT_LOAD_ON_DRIVER)
        tt_buf_puts(&parts, local ? " (client; server on loopback)" : " (the client, not the server)");
    tt_screen_parts(screen, TT_PLAIN, "machine", &parts);
}

static void add_trust(const tt_summary *summary, tt_screen *screen) {
    const tt_trust *trust = &summary->trust;
    tt_buf text = {0};
    bool is_imported = summary->protocol->kind == TT_IMPORTED,
         is_predicted = summary->protocol->kind == TT_PREDICTED,
         by_user = is_imported || is_predicted || strcmp(trust->clock, "user") == 0;
    if (!trust->trusted) {
        tt_buf_printf(&text, "poor: %s", trust->doubt);
    } else if (is_predicted) {
        tt_buf_puts(&text, "predicted: these times come from a model of the server");
    } else if (is_imported) {
        tt_buf_printf(&text, "unchecked: %s took these times, and does not say how late it read",
                      summary->protocol->target.transport);
    } else {
        tt_buf_printf(&text, "%s: %s timestamps, %s chunk%s read late", by_user ? "fair" : "good",
                      by_user ? "no kernel" : trust->clock, trust->merged ? COUNT(trust->merged) : "no",
                      trust->merged > 1 ? "s" : "");
        if (!isnan(trust->cpu_share))
            tt_buf_printf(&text, ", client at %.1f%% of a core", 100 * trust->cpu_share);
    }
    if (summary->gaps.blurred)
        tt_buf_printf(&text, "; %s gap%s next to a late read left out", COUNT(summary->gaps.blurred),
                      tt_plural((int64_t)summary->gaps.blurred));
    tt_screen_parts(screen, !trust->trusted ? TT_BAD : by_user ? TT_WARN : TT_GOOD, "trust", &text);
}

void tt_render_summary(const tt_summary *summary, tt_screen *screen) {
    add_verdict(summary, screen);
    add_context(summary, screen);
    if (summary->ok) {
        add_table(summary, screen);
        add_histogram(&summary->gaps, screen);
        add_stalls(&summary->gaps, screen);
        tt_render_fleet(summary, screen);
        if (!tt_protocol_is_pooling(summary->protocol)) add_tokens(summary, screen);
        tt_render_inputs(summary, screen);
        tt_render_answers(summary, screen);
        tt_render_load(summary, screen);
        tt_render_energy(summary, screen);
        add_start(summary, screen);
        add_driver(summary, screen);
        add_server_timings(summary, screen);
        tt_render_run_floor(summary, screen);
        add_machine(summary, screen);
        add_trust(summary, screen);
    }
    for (tt_failure kind = 0; kind < TT_FAILURE_KINDS; kind++) {
        if (!summary->errors[kind].count) continue;
        tt_screen_row(screen, TT_BAD, "error", "%s × %s: %s", COUNT(summary->errors[kind].count),
                      tt_failure_names[kind], summary->errors[kind].message);
        tt_screen_row(screen, TT_PLAIN, "", "next: %s", tt_next_step(summary->protocol, kind));
    }
    for (size_t i = 0; i < summary->warning_count; i++)
        tt_screen_row(screen, TT_WARN, "warning", "%s", summary->warnings[i].text);
}
