#include "analysis/causes/prompt_work.h"

double tt_share_of_prompt(const tt_request *request, int64_t bytes) {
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
        double share = tt_share_of_prompt(request, request->prefix_bytes);
        double ms = request->warmup ? prefill_or_wait_ms(request) : run_case->waits[measured++].prefill_ms;
        if (request->cached_tokens < 0 && tt_prompt_tokens(request) > TT_SHORT_PROMPT_TOKENS &&
            (share > 0.5 || share < 0.1))
            tt_samples_add(share > 0.5 ? &shared : &fresh, ms / tt_prompt_tokens(request));
    }
    return tt_distribution_take(&shared).p50 > 0.8 * tt_distribution_take(&fresh).p50;
}

/* A short prompt's wait shows what is not the prompt's doing. All of a run's experiments share one server. */
static double fixed_wait_ms(const tt_case *run_case) {
    const tt_protocol *protocol = run_case->summary->protocol;
    double least_ms = NAN, short_tokens = TT_SHORT_PROMPT_TOKENS;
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

tt_prompt_setting tt_prompt_setting_of(const tt_case *run_case) {
    return (tt_prompt_setting){tt_prompts_are_all_new(run_case->summary->protocol), cache_seems_off(run_case),
                               fixed_wait_ms(run_case)};
}

tt_prompt_work tt_prompt_work_of(const tt_prompt_setting *setting, const tt_request *request) {
    double tokens = tt_prompt_tokens(request), start = tt_share_of_prompt(request, request->prefix_bytes),
           repeated = tt_share_of_prompt(request, request->repeated_bytes);
    tt_prompt_work work = {setting->cache_is_off ? tokens : tt_new_prompt_tokens(request),
                           .shared_start = tt_prefix_tokens(request)};
    double behind_it = repeated > start ? (tokens - work.shared_start) * (repeated - start) / (1 - start) : 0;
    if (!setting->are_salted) work.missed = fmax(work.shared_start + behind_it - (tokens - work.computed), 0);
    return work;
}
