/* The first token waited for the prompt: all that is new in it, or all that a cache should have held. */
#include "analysis/causes/cause.h"

#include "analysis/causes/cache_misses.h"
#include "analysis/causes/prompt_work.h"

typedef struct {
    double missed_ms, long_ms, prefill_ms;
    double tokens, computed, missed; /* summed over the requests */
    size_t long_prompts;
    tt_confidence confidence;
} prompt_costs;

static double repeated_share(const tt_request *request) {
    return tt_share_of_prompt(request, request->repeated_bytes);
}

static prompt_costs costs_of(const tt_case *run_case) {
    tt_prompt_setting setting = tt_prompt_setting_of(run_case);
    /* Where prompts are mostly alike, the first pays once for what the cache then holds. */
    bool are_alike =
        !setting.are_salted && tt_distribution_over(run_case->measured, repeated_share).p50 > 0.5;
    prompt_costs costs = {.confidence = run_case->summary->server_prefill_ms.n ? TT_HIGH
                                        : isnan(setting.fixed_ms)              ? TT_LOW
                                                                               : TT_MEDIUM};
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        tt_prompt_work work = tt_prompt_work_of(&setting, request);
        double prefill_ms = fmax(run_case->waits[i].prefill_ms - tt_or_zero(setting.fixed_ms), 0),
               surplus = work.computed - work.missed - TT_SHORT_PROMPT_TOKENS;
        if (are_alike && i == 0) surplus = 0;
        costs.prefill_ms += prefill_ms;
        if (work.missed > TT_LEAST_MISSED_TOKENS) costs.missed_ms += prefill_ms * work.missed / work.computed;
        costs.long_ms += prefill_ms * fmax(surplus, 0) / work.computed;
        costs.long_prompts += surplus > 0;
        costs.tokens += tt_prompt_tokens(request);
        costs.computed += work.computed;
        costs.missed += work.missed;
    }
    return costs;
}

static void note_the_main_kind(const tt_case *run_case, tt_finding *finding) {
    tt_cache_misses misses = {0};
    tt_add_cache_misses(&misses, run_case);
    tt_miss_kind kind = tt_main_miss_kind(&misses);
    const tt_cache_miss *miss = &misses.kinds[kind];
    if (kind == TT_MISS_REPLICA) {
        NOTE(finding, misrouted, tt_per_request(run_case, miss->tokens));
    } else if (kind == TT_MISS_NOT_HELD) {
        NOTE(finding, prompts_alike, 0);
    } else {
        if (kind <= TT_MISS_OTHER_CHANGE) NOTE(finding, prompts_differ, .request = miss->example);
        if (kind != TT_MISS_OTHER_CHANGE)
            NOTE(finding, kind_of_miss, (double)miss->requests, .with = {kind}, .request = miss->example);
    }
}

static tt_confidence find_cache_miss(const tt_case *run_case, tt_finding *finding) {
    prompt_costs costs = costs_of(run_case);
    finding->cost_ms = costs.missed_ms;
    if (!tt_delays_the_first_token(run_case, costs.missed_ms)) return TT_NOT_FOUND;
    NOTE(finding, computed_again, tt_per_request(run_case, costs.missed),
         .with = {tt_per_request(run_case, costs.tokens)});
    note_the_main_kind(run_case, finding);
    double hit_share = tt_ratio_around(run_case->counters, TT_PREFIX_HITS, TT_PREFIX_QUERIES, run_case->span);
    if (run_case->summary->cached_tokens >= 0)
        NOTE(finding, cached, tt_per_request(run_case, (double)run_case->summary->cached_tokens));
    if (!isnan(hit_share)) NOTE(finding, hit_rate, hit_share);
    return run_case->summary->cached_tokens >= 0 ? TT_HIGH : TT_MIN(costs.confidence, TT_MEDIUM);
}

static tt_confidence find_long_prompt(const tt_case *run_case, tt_finding *finding) {
    /* An experiment chose its own length. */
    if (*run_case->summary->protocol->probe) return TT_NOT_FOUND;
    prompt_costs costs = costs_of(run_case);
    finding->cost_ms = costs.long_ms;
    if (!tt_delays_the_first_token(run_case, costs.long_ms)) return TT_NOT_FOUND;
    NOTE(finding, long_prompts, tt_per_request(run_case, costs.computed),
         .with = {(double)costs.long_prompts, (double)run_case->measured->count});
    tt_add_sign(&finding->signs,
                (tt_sign){costs.confidence == TT_HIGH ? TT_SIGN_timed_prefill : TT_SIGN_untimed_prefill,
                          tt_per_request(run_case, costs.prefill_ms),
                          .with = {1e3 * costs.prefill_ms / costs.computed}});
    return costs.confidence;
}

const tt_cause tt_cause_prefix_cache_miss = {"prefix-cache-miss", TT_PHASE_TTFT, find_cache_miss,
                                             .can_be_provoked = true};
const tt_cause tt_cause_long_prompt = {"long-prompt", TT_PHASE_TTFT, find_long_prompt,
                                       .can_be_provoked = true};
