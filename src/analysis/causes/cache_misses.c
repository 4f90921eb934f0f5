#include "analysis/causes/cache_misses.h"

#include "analysis/causes/cache_loss.h"
#include "analysis/causes/prompt_work.h"

static const double LEAST_TOLD_SHARE = 0.02, MS_PER_HOUR = 3.6e6;

typedef struct {
    tt_cache_misses *misses;
    const tt_case *run_case;
    tt_prompt_setting setting;
    tt_cache_record record;
    bool losses_have_a_pattern;
} tally;

/* What a hit would have saved, at the price of tokens; else the GPUs' time, at theirs. */
static double money_of(const tt_summary *summary, const tt_request *request, double tokens, double ms) {
    const tt_prices *prices = &summary->protocol->prices;
    double paid =
        request->cache_write_tokens > 0 && !isnan(prices->cache_write) ? prices->cache_write : prices->in;
    return prices->in >= 0 ? tokens * (paid - prices->cached) / 1e6
                           : ms / MS_PER_HOUR * summary->energy.gpus * summary->energy.price_per_hour;
}

static void charge(const tally *self, tt_miss_kind kind, const tt_request *request, double tokens,
                   double ms_a_token) {
    if (!(tokens > TT_LEAST_MISSED_TOKENS / 2)) return;
    tt_cache_miss *miss = &self->misses->kinds[kind];
    miss->requests++;
    miss->tokens += tokens;
    miss->ms += tokens * ms_a_token;
    miss->money += money_of(self->run_case->summary, request, tokens, tokens * ms_a_token);
    if (tokens <= miss->example_tokens) return;
    miss->example = request, miss->example_tokens = tokens,
    miss->protocol = self->run_case->summary->protocol;
    miss->hit_age_ms = self->record.hit_age_ms.p99,
    miss->hit_distance_bytes = self->record.hit_distance_bytes.p99;
}

static void add_request(const tally *self, const tt_request *request, double prefill_ms) {
    tt_prompt_work work = tt_prompt_work_of(&self->setting, request);
    double tokens = tt_prompt_tokens(request), ms_a_token = prefill_ms / work.computed;
    self->misses->requests++;
    self->misses->prompt_tokens += tokens;
    if (work.missed <= TT_LEAST_MISSED_TOKENS) return;
    double misrouted = fmin(fmax(tt_misrouted_tokens(request), 0), work.missed);
    double of_start = fmax(work.shared_start - misrouted - (tokens - work.computed), 0);
    double changed = work.missed - misrouted - of_start;
    /* A chat template may put the tools after the system prompt, so that a change there loses them too. */
    if (tt_breaks_a_prefix(request) && request->tools_bytes > 0 &&
        request->prefix_bytes < request->tools_bytes + TT_MAX(request->system_bytes, 0)) {
        double of_tools = fmin(of_start, 2 * tokens * tt_share_of_prompt(request, request->tools_bytes));
        changed += of_tools, of_start -= of_tools;
    }
    charge(self, TT_MISS_REPLICA, request, misrouted, ms_a_token);
    charge(self, tt_change_in(request), request, changed, ms_a_token);
    if (tt_lost_its_start(request) || self->setting.cache_is_off)
        charge(self, self->losses_have_a_pattern ? tt_kind_of_loss(&self->record, request) : TT_MISS_NOT_HELD,
               request, of_start, ms_a_token);
}

/* Behind a balancer that is not seen, a few misses are old or far by chance, and most are not. */
static bool most_losses_stand_out(const tt_cache_record *record, const tt_requests *requests) {
    size_t losses = 0, named = 0;
    for (size_t i = 0; i < requests->count; i++) {
        const tt_request *request = requests->items[i];
        if (!tt_request_is_measured(request) || !tt_lost_its_start(request) || request->prefix_age_us <= 0 ||
            tt_breaks_a_prefix(request))
            continue;
        losses++;
        named += tt_kind_of_loss(record, request) != TT_MISS_NOT_HELD;
    }
    return 2 * named > losses;
}

void tt_add_cache_misses(tt_cache_misses *misses, const tt_case *run_case) {
    const tt_requests *all = &run_case->summary->all;
    tally self = {misses, run_case, tt_prompt_setting_of(run_case), tt_cache_record_of(all)};
    self.losses_have_a_pattern = most_losses_stand_out(&self.record, all);
    for (size_t i = 0; i < run_case->measured->count; i++)
        add_request(&self, run_case->measured->items[i],
                    fmax(run_case->waits[i].prefill_ms - tt_or_zero(self.setting.fixed_ms), 0));
    for (size_t i = 0; run_case->summary->protocol->load.awaited && i < all->count; i++)
        if (tt_request_is_measured(all->items[i]))
            add_request(&self, all->items[i], tt_server_prefill_ms(all->items[i]));
    tt_cache_record_free(&self.record);
}

tt_miss_kind tt_main_miss_kind(const tt_cache_misses *misses) {
    tt_miss_kind most = TT_MISS_NOT_HELD;
    for (tt_miss_kind kind = 0; kind < TT_MISS_KINDS; kind++)
        if (misses->kinds[kind].tokens > misses->kinds[most].tokens) most = kind;
    return most;
}

size_t tt_list_miss_kinds(const tt_cache_misses *misses, tt_miss_kind out[TT_MISS_KINDS]) {
    size_t count = 0;
    for (tt_miss_kind kind = 0; kind < TT_MISS_KINDS; kind++) {
        double tokens = misses->kinds[kind].tokens;
        if (tokens < fmax(LEAST_TOLD_SHARE * misses->prompt_tokens, TT_SHORT_PROMPT_TOKENS)) continue;
        size_t at = count++;
        for (; at && misses->kinds[out[at - 1]].tokens < tokens; at--) out[at] = out[at - 1];
        out[at] = kind;
    }
    return count;
}
