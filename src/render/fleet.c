#include "render/fleet.h"

#include <math.h>

#include "analysis/fleet.h"
#include "base/json_write.h"
#include "base/say.h"
#include "base/text.h"
#include "render/summary.h"

enum { MOST_ROWS = 10, NAME_COLUMNS = 22 };
static const char *const state_names[] = {"even", "slow", "overloaded", "failing"};

/* Replicas' names tend to differ at their ends. */
static void add_name(const char *whole, tt_buf *out) {
    const char *scheme_end = strstr(whole, "://");
    tt_span name = tt_span_of(scheme_end ? scheme_end + strlen("://") : whole);
    if (tt_span_ends(name, "/metrics")) name.len -= strlen("/metrics");
    bool is_cut = tt_utf8_count(name) > NAME_COLUMNS;
    for (uint32_t code; is_cut && tt_utf8_count(name) >= NAME_COLUMNS;)
        name = tt_span_skip(name, TT_MAX(tt_utf8_decode(name, &code), 1));
    tt_buf_printf(out, "%s%.*s%*s", is_cut ? "…" : "", TT_SPAN_ARGS(name),
                  NAME_COLUMNS - is_cut - (int)tt_utf8_count(name), "");
}

static void add_row(const tt_replica *row, tt_screen *screen) {
    add_name(row->name, &screen->text);
    const tt_replica_figures *page = &row->page;
    tt_buf_printf(
        &screen->text, "%6s%8s%c%7s%c%8s%8s%8s", row->ok ? COUNT(row->ok) : "-",
        NUMBER(row->ok ? row->ttft_ms.p50 : page->ttft_ms), row->ok || isnan(page->ttft_ms) ? ' ' : '~',
        NUMBER(row->ok ? row->tpot_ms.p50 : page->tpot_ms), row->ok || isnan(page->tpot_ms) ? ' ' : '~',
        NUMBER(row->ttlt_ms.max), NUMBER(page->running), NUMBER(page->waiting));
    if (row->state) tt_screen_styled(screen, TT_WARN, " %s", state_names[row->state]);
    if (row->state == TT_REPLICA_FAILING) tt_buf_printf(&screen->text, " %s", COUNT(row->failed));
    tt_buf_putc(&screen->text, '\n');
}

void tt_render_fleet(const tt_summary *summary, tt_screen *screen) {
    tt_fleet fleet = tt_fleet_of(summary);
    if (!fleet.count) return;
    tt_screen_styled(screen, TT_FAINT, "%-*s%6s%8s %7s %8s%8s%8s", NAME_COLUMNS, "replica", "ok", "TTFT",
                     "TPOT", "worst", "running", "waiting");
    tt_buf_putc(&screen->text, '\n');
    bool has_pages = false, is_inferred = false;
    double misrouted = 0;
    for (size_t i = 0; i < fleet.count; i++) {
        const tt_replica *row = &fleet.items[i];
        if (i < MOST_ROWS) add_row(row, screen);
        has_pages |= i < MOST_ROWS && !row->ok && !isnan(row->page.tpot_ms);
        is_inferred |= row->source->is_inferred;
        misrouted += fmax(row->misrouted_tokens, 0);
    }
    tt_buf notes = {0};
    tt_add_part(&notes, "ms: medians, and the worst request's whole time");
    if (has_pages) tt_add_part(&notes, "~ a mean, by its own metrics");
    if (is_inferred) tt_add_part(&notes, "requests were put on replicas by the steps that they shared");
    if (fleet.count > MOST_ROWS) tt_add_part(&notes, "--json lists %s more", COUNT(fleet.count - MOST_ROWS));
    tt_screen_parts(screen, TT_FAINT, NULL, &notes);
    if (misrouted >= 0.05 * (double)summary->prompt_tokens && summary->prompt_tokens > 0)
        tt_screen_row(screen, TT_WARN, "routing",
                      "%.0f%% of the prompt tokens had been sent before, but only to another replica",
                      100 * misrouted / (double)summary->prompt_tokens);
    tt_fleet_free(&fleet);
}

static void put_page(const tt_replica *row, tt_buf *out) {
    if (isnan(row->page.running) && isnan(row->page.requests)) {
        tt_json_put_text(out, "metrics", NULL);
        return;
    }
    tt_json_open(out, "metrics", '{');
    tt_json_put_number(out, "requests", row->page.requests);
    tt_json_put_number(out, "output_tokens", row->page.output_tokens);
    tt_json_put_number(out, "ttft_ms", row->page.ttft_ms);
    tt_json_put_number(out, "gap_ms", row->page.tpot_ms);
    tt_json_put_number(out, "running", row->page.running);
    tt_json_put_number(out, "waiting", row->page.waiting);
    tt_json_put_number(out, "kv_share", row->kv_share);
    tt_json_close(out, '}');
}

void tt_put_replicas(const tt_summary *summary, tt_buf *out) {
    tt_fleet fleet = tt_fleet_of(summary);
    for (size_t i = 0; i < fleet.count; i++) {
        const tt_replica *row = &fleet.items[i];
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "name", row->name);
        tt_json_put_count(out, "group", summary->protocol - summary->run->protocols + 1);
        tt_json_put_text(out, "state", state_names[row->state]);
        tt_json_put_bool(out, "inferred", row->source->is_inferred);
        tt_json_put_count(out, "ok", row->ok);
        tt_json_put_count(out, "failed", row->failed);
        tt_json_put_distribution(out, "ttft_ms", &row->ttft_ms);
        tt_json_put_distribution(out, "tpot_ms", &row->tpot_ms);
        tt_json_put_distribution(out, "ttlt_ms", &row->ttlt_ms);
        tt_json_put_number(out, "cached_share", row->cached_share);
        tt_json_put_number(out, "misrouted_tokens", round(row->misrouted_tokens));
        put_page(row, out);
        tt_json_close(out, '}');
    }
    tt_fleet_free(&fleet);
}
