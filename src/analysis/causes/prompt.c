/* The first token waited for the prompt: all that is new in it, or all that a cache should have held. */
#include "analysis/causes/cause.h"

#include "analysis/prefix_break.h"

/* What a question and its chat template take; no lever shortens that. */
static const double SHORT_PROMPT_TOKENS = 256;

static double share_of_prompt(const tt_request *request, int64_t bytes) {
    return request->prompt_bytes > 0 && bytes > 0 ? fmin((double)bytes / (double)request->prompt_bytes, 1)
                                                  : 0;
}

static double prefill_or_wait_ms(const tt_request *request) {
    return request->server_prefill_us >= 0 ? tt_server_prefill_ms(request) : tt_ttft_ms(request);
}

/* Where the server does not say what it cached: whether requests with a shared start were no quicker. */
static bool cache_seems_off(const tt_case *run_case) {
    if (!run_case->measured->count) return false; /* awaited answers have no waits */
    tt_samples shared = {0}, fresh = {0};
    for (size_t i = 0, measured = 0; i < run_case->summary->all.count; i++) {
        const tt_request *request = run_case->summary->all.items[i];
        if (request->outcome != TT_OUTCOME_OK) continue;
        double share = share_of_prompt(request, request->prefix_bytes);
        double ms = request->warmup ? prefill_or_wait_ms(request) : run_case->waits[measured++].prefill_ms;
        if (request->cached_tokens < 0 && tt_prompt_tokens(request) > SHORT_PROMPT_TOKENS &&
            (share > 0.5 || share < 0.1))
            tt_samples_add(share > 0.5 ? &shared : &fresh, ms / tt_prompt_tokens(request));
    }
    return tt_distribution_take(&shared).p50 > 0.8 * tt_distribution_take(&fresh).p50;
}

/* Our own salt breaks the prefix on purpose. */
static bool is_salted(const tt_case *run_case) {
    return tt_prompts_are_all_new(run_case->summary->protocol);
}

typedef struct {
    double computed,
        missed; /* prompt tokens that the server computed, and those of them that it had seen before */
} prompt_work;

static prompt_work work_of(const tt_case *run_case, const tt_request *request, bool cache_is_off) {
    double tokens = tt_prompt_tokens(request);
    prompt_work work = {cache_is_off ? tokens : tt_new_prompt_tokens(request)};
    if (!is_salted(run_case))
        work.missed =
            fmax(tokens * share_of_prompt(request, request->repeated_bytes) - (tokens - work.computed), 0);
    return work;
}

/* A short prompt's wait shows what is not the prompt's doing. All of a run's experiments share one server. */
static double fixed_wait_ms(const tt_case *run_case) {
    const tt_protocol *protocol = run_case->summary->protocol;
    double least_ms = NAN, short_tokens = SHORT_PROMPT_TOKENS;
    /* A timed prefill is all the prompt's doing, so one of the usual length is no measure of the rest. */
    if (run_case->summary->server_prefill_ms.n)
        short_tokens = fmin(short_tokens, tt_distribution_over(run_case->measured, tt_prompt_tokens).max / 2);
    const tt_requests *own = &run_case->summary->all;
    for (size_t i = 0; i < (*protocol->probe ? run_case->summary->run->request_count : own->count); i++) {
        const tt_request *request = *protocol->probe ? &run_case->summary->run->requests[i] : own->items[i];
        if (request->outcome == TT_OUTCOME_OK && tt_prompt_tokens(request) <= short_tokens)
            least_ms = fmin(least_ms, prefill_or_wait_ms(request));
    }
    return least_ms;
}

typedef struct {
    double missed_ms, long_ms, prefill_ms;
    double tokens, computed, missed, shared_start; /* summed over the requests */
    size_t long_prompts;
    tt_confidence confidence;
} prompt_costs;

static double repeated_share(const tt_request *request) {
    return share_of_prompt(request, request->repeated_bytes);
}

static prompt_costs costs_of(const tt_case *run_case) {
    /* Where prompts are mostly alike, the first pays once for what the cache then holds. */
    bool are_alike =
        !is_salted(run_case) && tt_distribution_over(run_case->measured, repeated_share).p50 > 0.5;
    bool cache_is_off = cache_seems_off(run_case);
    double fixed_ms = fixed_wait_ms(run_case);
    prompt_costs costs = {.confidence = run_case->summary->server_prefill_ms.n ? TT_HIGH
                                        : isnan(fixed_ms)                      ? TT_LOW
                                                                               : TT_MEDIUM};
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        prompt_work work = work_of(run_case, request, cache_is_off);
        double prefill_ms = fmax(run_case->waits[i].prefill_ms - tt_or_zero(fixed_ms), 0),
               surplus = work.computed - work.missed - SHORT_PROMPT_TOKENS;
        if (are_alike && i == 0) surplus = 0;
        costs.prefill_ms += prefill_ms;
        /* A cache keeps whole blocks, and a template adds words: a few tokens are always computed again. */
        if (work.missed > SHORT_PROMPT_TOKENS / 4)
            costs.missed_ms += prefill_ms * work.missed / work.computed;
        costs.long_ms += prefill_ms * fmax(surplus, 0) / work.computed;
        costs.long_prompts += surplus > 0;
        costs.tokens += tt_prompt_tokens(request);
        costs.computed += work.computed;
        costs.missed += work.missed;
        costs.shared_start += tt_prompt_tokens(request) * share_of_prompt(request, request->prefix_bytes);
    }
    return costs;
}

/* The request whose shared start is of the median length, among those that lost by it if any did. */
static const tt_request *usual_break(const tt_case *run_case) {
    const tt_request *const *requests = run_case->measured->items;
    bool any_breaks = false;
    for (size_t i = 0; i < run_case->measured->count; i++) any_breaks |= tt_breaks_a_prefix(requests[i]);
    tt_samples starts = {0};
    for (size_t i = 0; i < run_case->measured->count; i++)
        if (!any_breaks || tt_breaks_a_prefix(requests[i]))
            tt_samples_add(&starts, (double)requests[i]->prefix_bytes);
    tt_distribution_of(&starts);
    size_t at = 0;
    while ((double)requests[at]->prefix_bytes != starts.values[starts.count / 2]) at++;
    tt_samples_free(&starts);
    return requests[at];
}

static tt_confidence find_cache_miss(const tt_case *run_case, tt_finding *finding) {
    prompt_costs costs = costs_of(run_case);
    finding->cost_ms = costs.missed_ms;
    if (!tt_delays_the_first_token(run_case, costs.missed_ms)) return TT_NOT_FOUND;
    NOTE(finding, computed_again, tt_per_request(run_case, costs.missed),
         .with = {tt_per_request(run_case, costs.tokens)});
    tt_distribution misrouted = tt_distribution_over(run_case->measured, tt_misrouted_tokens);
    if (misrouted.mean * (double)misrouted.n >= costs.missed / 2) {
        NOTE(finding, misrouted, fmin(misrouted.mean, tt_per_request(run_case, costs.missed)));
    } else if (costs.shared_start < costs.tokens - costs.computed + costs.missed / 2) {
        NOTE(finding, prompts_differ, .request = usual_break(run_case));

    } else {
        NOTE(finding, prompts_alike, 0);
    }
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
