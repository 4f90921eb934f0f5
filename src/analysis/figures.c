#include "analysis/figures.h"

#include <math.h>
#include <stdlib.h>

#include "record/finish.h"

/* Prose and code take 3 to 5 bytes a token; digits alone can take 1. */
static const double LEAST_BYTES_PER_TOKEN = 2, MOST_BYTES_PER_TOKEN = 6.5, MOST_BYTES_OF_ONE_TOKEN = 9;

void tt_requests_add(tt_requests *requests, const tt_request *request) {
    requests->items =
        tt_grow(requests->items, &requests->capacity, requests->count + 1, sizeof(tt_request *));
    requests->items[requests->count++] = request;
}

void tt_requests_free(tt_requests *requests) {
    free(requests->items);
    *requests = (tt_requests){0};
}

tt_distribution tt_distribution_over(const tt_requests *requests, tt_figure *figure) {
    tt_samples samples = {0};
    for (size_t i = 0; i < requests->count; i++) tt_samples_add(&samples, figure(requests->items[i]));
    return tt_distribution_take(&samples);
}

double tt_known_ms(int64_t us) {
    return us < 0 ? NAN : tt_ms(us);
}

double tt_known(int64_t count) {
    return count < 0 ? NAN : (double)count;
}

static double since_due_ms(const tt_request *request, size_t index) {
    return index < request->chunk_count ? tt_ms(request->chunks[index].at_us - request->due_us) : NAN;
}

double tt_ttft_ms(const tt_request *request) {
    return since_due_ms(request, 0);
}

double tt_first_visible_ms(const tt_request *request) {
    size_t index = 0;
    while (index < request->chunk_count && request->chunks[index].kind != TT_CHUNK_TEXT) index++;
    return since_due_ms(request, index);
}

double tt_ttlt_ms(const tt_request *request) {
    return request->chunk_count ? since_due_ms(request, request->chunk_count - 1) : NAN;
}

int64_t tt_gap_us(const tt_request *request, size_t index) {
    if (request->lacks_gaps) return TT_UNKNOWN;
    const tt_chunk *later = &request->chunks[index], *earlier = later - 1;
    int64_t gap_us = later->at_us - earlier->at_us, doubt_us = request->merge_window_us;
    if (!later->merged && !earlier->merged) return gap_us;
    /* A silence far longer than our lateness was the server's all the same. Most of it must be certain, or
     * our own long absence would turn a slow model's usual gap into a stall. */
    bool outlasts_doubt = doubt_us >= 0 && tt_ms(gap_us - doubt_us) >= fmax(TT_MIN_STALL_MS, tt_ms(doubt_us));
    return outlasts_doubt ? gap_us : TT_UNKNOWN;
}

double tt_gap_ms(const tt_request *request, size_t index) {
    return tt_known_ms(tt_gap_us(request, index));
}

double tt_cost(const tt_protocol *protocol, const tt_request *request) {
    double cached = isnan(protocol->prices.cached) ? 0 : (double)TT_MAX(request->cached_tokens, 0),
           written = isnan(protocol->prices.cache_write) ? 0 : (double)TT_MAX(request->cache_write_tokens, 0);
    return ((tt_known(request->prompt_tokens) - cached - written) * protocol->prices.in +
            (cached > 0 ? cached * protocol->prices.cached : 0) +
            (written > 0 ? written * protocol->prices.cache_write : 0) +
            tt_known(request->output_tokens) * protocol->prices.out) /
           1e6;
}

int64_t tt_streamed_chunks(const tt_request *request) {
    return request->lacks_gaps ? request->streamed_chunks : (int64_t)request->chunk_count;
}

int64_t tt_output_tokens(const tt_request *request) {
    return request->output_tokens >= 0 ? request->output_tokens : tt_streamed_chunks(request);
}

typedef struct {
    double tokens, bytes; /* that were streamed */
    bool counted;         /* the server counted each chunk */
    bool summarised;      /* the reasoning that was streamed is shorter than what was counted */
} streamed;

static streamed streamed_of(const tt_request *request) {
    /* Whole numbers, since these sums are the inner loop of every large summary. */
    uint64_t bytes = 0, tokens = 0, reasoned = 0, uncounted = 0;
    for (const tt_chunk *chunk = request->chunks; chunk && chunk < request->chunks + request->chunk_count;
         chunk++) {
        bytes += chunk->size_bytes;
        tokens += chunk->tokens;
        uncounted += !chunk->tokens;
        if (chunk->kind == TT_CHUNK_REASONING) reasoned += chunk->size_bytes;
    }
    streamed result = {(double)tokens, (double)bytes, .counted = !uncounted};
    double reasoning_bytes = (double)reasoned, chunks = tt_known(tt_streamed_chunks(request));
    if (result.counted) return result;
    result.tokens = request->hid_reasoning ? chunks : tt_known(tt_output_tokens(request));
    double answer_tokens = result.tokens - (double)request->reasoning_tokens;
    if (request->reasoning_tokens > 0 && answer_tokens > 0 && result.bytes > reasoning_bytes) {
        double shown_tokens = reasoning_bytes * answer_tokens / (result.bytes - reasoning_bytes);
        bool was_hidden = shown_tokens < (double)request->reasoning_tokens / 2 && result.tokens > chunks + 1;
        if (was_hidden) result.tokens = answer_tokens + round(shown_tokens);
        result.summarised = was_hidden && reasoning_bytes > 0;
    }
    /* Servers count the end-of-text token, which comes after the last chunk and is never streamed. */
    if (result.tokens == chunks + 1 && tt_finish_of(request) == TT_FINISH_END_TOKEN) result.tokens = chunks;
    return result;
}

static bool has_one_token_a_chunk(const tt_request *request, streamed all) {
    return all.tokens == (double)tt_streamed_chunks(request) && !all.summarised;
}

static double first_chunk_tokens(const tt_request *request, streamed all) {
    if (all.counted) return request->chunks[0].tokens;
    /* With no sizes to go by, one token is what the tools that we import from assume too. */
    if (has_one_token_a_chunk(request, all) || all.bytes == 0) return 1;
    double by_share = all.tokens * request->chunks[0].size_bytes / all.bytes;
    double most = all.tokens - (double)(request->chunk_count - 1);
    /* With fewer tokens than chunks something on the way has cut tokens up. */
    return most < 1 ? by_share : fmin(fmax(round(by_share), 1), most);
}

double tt_tpot_ms(const tt_request *request) {
    if (request->chunk_count < 2 || request->hid_reasoning) return NAN;
    streamed all = streamed_of(request);
    double later_tokens = all.tokens - first_chunk_tokens(request, all);
    int64_t span_us = request->chunks[request->chunk_count - 1].at_us - request->chunks[0].at_us;
    /* Chunks that came at one moment show no pace, and a TPOT of 0 would pass any limit. */
    return later_tokens > 0 && span_us > 0 ? tt_ms(span_us) / later_tokens : NAN;
}

bool tt_tpot_is_estimated(const tt_request *request) {
    streamed all = streamed_of(request);
    return request->chunk_count > 1 && !all.counted &&
           (!has_one_token_a_chunk(request, all) || isnan(tt_tokens_per_chunk(request)));
}

double tt_tokens_per_chunk(const tt_request *request) {
    streamed all = streamed_of(request);
    double chunks = tt_known(tt_streamed_chunks(request));
    bool is_counted = all.counted || (request->output_tokens >= 0 && !request->hid_reasoning);
    return is_counted ? all.tokens / chunks : all.bytes > MOST_BYTES_OF_ONE_TOKEN * chunks ? NAN : 1;
}

bool tt_is_one_token_a_chunk(double tokens_per_chunk) {
    return fabs(tokens_per_chunk - 1) < 0.05;
}

bool tt_count_disagrees(const tt_request *request) {
    if (request->output_tokens < 0 || request->hid_reasoning || request->lacks_gaps ||
        request->chunk_count < 2)
        return false;
    streamed all = streamed_of(request);
    double chunks = (double)request->chunk_count, bytes_per_token = all.bytes / all.tokens;
    if (all.counted && request->reasoning_tokens > 0) return false;
    return all.bytes > 0 && ((all.tokens > 1.5 * chunks + 2 && bytes_per_token < LEAST_BYTES_PER_TOKEN) ||
                             (chunks > 1.2 * all.tokens + 2 && bytes_per_token > MOST_BYTES_PER_TOKEN));
}

bool tt_came_all_at_once(const tt_request *request) {
    double span_ms = tt_ttlt_ms(request) - tt_ttft_ms(request);
    return request->chunk_count > 4 && span_ms < 0.005 * tt_ttft_ms(request) &&
           (span_ms == 0 || tt_tpot_ms(request) < 0.1);
}

double tt_decode_tokens_per_s(const tt_request *request) {
    double tpot_ms = tt_tpot_ms(request);
    return tpot_ms > 0 ? 1e3 / tpot_ms : NAN;
}

double tt_server_prefill_ms(const tt_request *request) {
    return tt_known_ms(request->server_prefill_us);
}

double tt_server_load_ms(const tt_request *request) {
    return tt_known_ms(request->server_load_us);
}

/* The first token comes out of the prefill, so the decode time spans one step fewer than the count. */
double tt_server_decode_tokens_per_s(const tt_request *request) {
    if (request->output_tokens < 2 || request->server_decode_us <= 0) return NAN;
    return (double)(request->output_tokens - 1) * 1e3 / tt_ms(request->server_decode_us);
}

double tt_connect_ms(const tt_request *request) {
    if (request->tcp_us < 0) return NAN;
    return tt_ms(TT_MAX(request->dns_us, 0) + request->tcp_us + TT_MAX(request->tls_us, 0));
}

tt_token_walk tt_walk_tokens(const tt_request *request) {
    streamed all = streamed_of(request);
    bool known = all.counted || has_one_token_a_chunk(request, all) || all.bytes == 0;
    return (tt_token_walk){
        .request = request, .counted = all.counted, .tokens_per_byte = known ? 0 : all.tokens / all.bytes};
}

int64_t tt_token_position(tt_token_walk *walk, size_t index) {
    for (; walk->index < index; walk->index++) {
        const tt_chunk *chunk = &walk->request->chunks[walk->index];
        walk->tokens_before += walk->counted               ? chunk->tokens
                               : walk->tokens_per_byte > 0 ? walk->tokens_per_byte * chunk->size_bytes
                                                           : 1;
    }
    return llround(walk->tokens_before) + 1;
}
