#include "render/cache_misses.h"

#include "base/json_write.h"
#include "base/say.h"
#include "render/lever.h"
#include "render/sign.h"

static const char *const words[TT_MISS_KINDS] = {
    [TT_MISS_TOOLS] = "a tool was added, removed or reworded",
    [TT_MISS_TOOL_ORDER] = "the same tools, or their keys, came in another order",
    [TT_MISS_TIME] = "a time or a date changed",
    [TT_MISS_ID] = "an id or a long number changed",
    [TT_MISS_SYSTEM] = "the system prompt changed",
    [TT_MISS_HISTORY] = "earlier messages were rewritten or dropped",
    [TT_MISS_OTHER_CHANGE] = "text that was sent before came after other text",
    [TT_MISS_REPLICA] = "the prompt's start had gone to another replica",
    [TT_MISS_EXPIRED] =
        "the unchanged start expired in a pause, unless clients that were not seen evicted it",
    [TT_MISS_EVICTED] = "other prompts evicted the unchanged start",
    [TT_MISS_EXPIRED_OR_EVICTED] =
        "the unchanged start expired or was evicted, and this run cannot tell which",
    [TT_MISS_NOT_HELD] = "the start was unchanged, and nothing shows why it was not cached",
};

const char *tt_miss_kind_words(tt_miss_kind kind) {
    return words[kind];
}

void tt_add_miss_lever(tt_miss_kind kind, const tt_summary *summary, tt_buf *out) {
    const char *server = summary->protocol->server.name, *api = summary->protocol->target.api;
    tt_server_settings settings = tt_settings_of(summary);
    bool is_servers = false;
    const char *lever = kind == TT_MISS_REPLICA        ? tt_sign_table[TT_SIGN_misrouted].lever
                        : kind == TT_MISS_OTHER_CHANGE ? tt_sign_table[TT_SIGN_prompts_differ].lever
                        : kind == TT_MISS_NOT_HELD
                            ? tt_usual_lever(&tt_cause_prefix_cache_miss, server, api, &settings, &is_servers)
                            : tt_lever_for_miss(kind, server, api, &is_servers);
    if (is_servers) tt_buf_printf(out, "on %s, ", server);
    tt_buf_puts(out, lever);
}

static void add_evidence(tt_miss_kind kind, const tt_cache_miss *miss, tt_buf *out) {
    const tt_request *request = miss->example;
    tt_buf_puts(out, words[kind]);
    if (kind <= TT_MISS_OTHER_CHANGE) {
        tt_buf_printf(out, "; request %s first differs ", COUNT(request->id));
        tt_say_where_it_differs(request, out);
    } else if (kind != TT_MISS_REPLICA && kind != TT_MISS_NOT_HELD) {
        tt_buf_printf(out,
                      "; request %s came back after %s and %s bytes of other prompts, and hits after up to "
                      "%s and %s bytes",
                      COUNT(request->id), MS(tt_ms(request->prefix_age_us)),
                      COUNT(request->prefix_distance_bytes), MS(miss->hit_age_ms),
                      COUNT(miss->hit_distance_bytes));
    }
}

static const tt_summary *summary_of(const tt_diagnosis *diagnosis, const tt_cache_miss *miss) {
    return &diagnosis->summaries[miss->protocol - diagnosis->run->protocols];
}

static bool is_by_tokens(const tt_cache_miss *miss) {
    return miss->protocol->prices.in >= 0;
}

static void add_cost(const tt_cache_misses *misses, const tt_cache_miss *miss, tt_buf *out) {
    tt_add_part(out, "%s of %s requests", COUNT(miss->requests), COUNT(misses->requests));
    tt_add_part(out, "about %s tokens", COUNT(miss->tokens));
    if (!isnan(miss->ms)) tt_add_part(out, "%s", MS(miss->ms));
    if (!isnan(miss->money))
        tt_add_part(out, "%s at the price of %s", tt_format_money(miss->money).text,
                    is_by_tokens(miss) ? "tokens" : "GPUs");
}

static bool is_told_above(const tt_diagnosis *diagnosis, const tt_buf *lever) {
    bool is_told = false;
    for (size_t i = 0; i < diagnosis->listed_count; i++) {
        tt_buf above = {0};
        tt_add_lever(diagnosis, &diagnosis->findings[i], &above);
        is_told |= tt_span_starts(tt_buf_span(&above), tt_buf_text(lever));
        tt_buf_free(&above);
    }
    return is_told;
}

void tt_render_cache_misses(const tt_diagnosis *diagnosis, tt_screen *screen) {
    tt_miss_kind kinds[TT_MISS_KINDS];
    size_t count = tt_list_miss_kinds(&diagnosis->cache_misses, kinds);
    if (!count) return;
    tt_buf_putc(&screen->text, '\n');
    tt_screen_row(screen, TT_STRONG, NULL, "Prompt cache misses, by what caused them:");
    for (size_t i = 0; i < count; i++) {
        const tt_cache_miss *miss = &diagnosis->cache_misses.kinds[kinds[i]];
        tt_buf text = {0};
        tt_buf_puts(&text, tt_miss_kind_names[kinds[i]]);
        add_cost(&diagnosis->cache_misses, miss, &text);
        tt_screen_parts(screen, TT_PLAIN, "-", &text);
        add_evidence(kinds[i], miss, &text);
        tt_screen_parts(screen, TT_FAINT, "signs", &text);
        tt_add_miss_lever(kinds[i], summary_of(diagnosis, miss), &text);
        if (!is_told_above(diagnosis, &text)) tt_screen_row(screen, TT_GOOD, "lever", "%s", text.ptr);
        tt_buf_free(&text);
    }
}

void tt_put_cache_misses(const tt_diagnosis *diagnosis, tt_buf *out) {
    tt_miss_kind kinds[TT_MISS_KINDS];
    size_t count = tt_list_miss_kinds(&diagnosis->cache_misses, kinds);
    tt_json_open(out, "cache_misses", '[');
    for (size_t i = 0; i < count; i++) {
        const tt_cache_miss *miss = &diagnosis->cache_misses.kinds[kinds[i]];
        tt_buf evidence = {0}, lever = {0};
        add_evidence(kinds[i], miss, &evidence);
        tt_add_miss_lever(kinds[i], summary_of(diagnosis, miss), &lever);
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "kind", tt_miss_kind_names[kinds[i]]);
        tt_json_put_count(out, "requests", (int64_t)miss->requests);
        tt_json_put_number(out, "tokens", round(miss->tokens));
        tt_json_put_number(out, "cost_ms", miss->ms);
        tt_json_put_number(out, "cost", miss->money);
        tt_json_put_text(out, "priced_by",
                         isnan(miss->money)   ? NULL
                         : is_by_tokens(miss) ? "tokens"
                                              : "gpus");
        tt_json_put_count(out, "example_request", miss->example->id);
        tt_json_put_text(out, "evidence", evidence.ptr);
        tt_json_put_text(out, "lever", lever.ptr);
        tt_json_close(out, '}');
        tt_buf_free(&evidence);
        tt_buf_free(&lever);
    }
    tt_json_close(out, ']');
}
