#include "analysis/warnings.h"

#include <math.h>
#include <stdio.h>

#include "base/say.h"
#include "record/finish.h"

/* Prose and code take 3 to 5 bytes a token, and no common tokenizer averages over this. */
static const double MAX_BYTES_PER_TOKEN = 9;
static const double MIN_SHARE_OF_ASKED_PROMPT = 0.75, MAX_PROMPT_ERROR = 0.02;
/* An end-of-text token takes one more step after the last chunk, which is no fault. */
static const double MAX_TRAILING_SHARE = 0.1, LEAST_TRAILING_MS = 20, TRAILING_STEPS = 2;
/* In a shorter prompt the chat template outweighs the text. */
enum { MIN_TELLING_PROMPT_BYTES = 1000 };

static void warn(tt_summary *summary, const char *id, const char *format, ...) TT_PRINTF(3, 4);
static void warn(tt_summary *summary, const char *id, const char *format, ...) {
    if (summary->warning_count == TT_MAX_WARNINGS) return;
    tt_warning *warning = &summary->warnings[summary->warning_count++];
    warning->id = id;
    va_list args;
    va_start(args, format);
    vsnprintf(warning->text, sizeof warning->text, format, args);
    va_end(args);
}

static bool prompt_was_cut(const tt_protocol *protocol, const tt_request *request) {
    double tokens = tt_known(request->prompt_tokens);
    int64_t asked = request->asked_prompt_tokens >= 0 || protocol->load.workload
                        ? request->asked_prompt_tokens
                        : protocol->load.prompt_tokens;
    /* Ollama cuts to the size of its context, and reports the count after the cut. */
    bool fills_context =
        protocol->server.context_tokens > 0 &&
        tt_for_each_input(request, request->prompt_tokens) >= protocol->server.context_tokens - 1;
    bool too_few_for_text = request->prompt_bytes >= MIN_TELLING_PROMPT_BYTES &&
                            (double)request->prompt_bytes > MAX_BYTES_PER_TOKEN * tokens;
    /* A cut may also keep a few tokens and half the window. That shows where the text would not have fitted.
     */
    double context = tt_known(protocol->server.context_tokens), bytes = tt_known(request->prompt_bytes);
    bool is_half = fabs(tokens - context / 2 - 2) <= 3;
    bool overflows = asked < 0 && request->prompt_bytes >= MIN_TELLING_PROMPT_BYTES &&
                     (is_half ? bytes > 5.5 * tokens : bytes > 7 * tokens && bytes > 4 * context);
    return request->truncated || fills_context || overflows || too_few_for_text ||
           tokens < MIN_SHARE_OF_ASKED_PROMPT * tt_known(asked);
}

static int64_t cap_of(const tt_protocol *protocol, const tt_request *request) {
    return request->max_tokens > 0 ? request->max_tokens : protocol->load.max_tokens;
}

static bool cap_was_ignored(const tt_protocol *protocol, const tt_request *request) {
    /* Chunks are only a rough count, and some servers count one token past the cap. */
    int64_t cap = cap_of(protocol, request), slack = request->output_tokens >= 0 ? 1 : cap / 2 + 1;
    return cap > 0 && tt_output_tokens(request) - TT_MAX(request->reasoning_tokens, 0) > cap + slack;
}

static bool length_was_not_held(const tt_protocol *protocol, const tt_request *request) {
    if (!protocol->load.fixed_length) return false;
    if (request->output_tokens >= 0) return request->output_tokens < cap_of(protocol, request);
    /* With neither a count nor a reason, as on Triton, only chunks that are tokens can show a short answer.
     */
    if (tt_finish_of(request) == TT_FINISH_NOT_GIVEN)
        return tt_tokens_per_chunk(request) == 1 && !protocol->load.awaited &&
               (double)tt_streamed_chunks(request) < 0.9 * (double)cap_of(protocol, request);
    return tt_finish_of(request) != TT_FINISH_CAP;
}

static bool sends_own_prompts(const tt_protocol *protocol) {
    return !protocol->load.shares_prefixes &&
           (strcmp(protocol->load.prompts, "file") == 0 || strcmp(protocol->load.prompts, "text") == 0);
}

/* A generated image or clip stands before the text, and is new each time. */
static bool leads_with_new_media(const tt_protocol *protocol) {
    tt_json workload = {tt_span_of(protocol->load.workload)};
    tt_json first =
        tt_json_get(workload, tt_json_is_set(tt_json_get(workload, "images")) ? "images" : "audio");
    return tt_json_is_set(first) && !tt_span_has_nocase(first.raw, "FILES");
}

static bool hit_the_cache(const tt_protocol *protocol, const tt_request *request) {
    double share = tt_known(request->cached_tokens) / tt_known(request->prompt_tokens);
    /* A server computes the last token of a repeated prompt again. */
    bool is_repeat = request->cached_tokens > 0 && request->prompt_tokens > 0 &&
                     request->cached_tokens >= request->prompt_tokens - 1;
    return sends_own_prompts(protocol) &&
           (is_repeat || share > (request->prompt_bytes >= MIN_TELLING_PROMPT_BYTES ? 0.5 : 0.9));
}

static bool other_model_answered(const tt_protocol *protocol, const tt_request *request) {
    /* Of a name that was too long to store, such as a path, too little is left to tell. */
    if (tt_span_ends(tt_span_of(request->served_model), "...")) return false;
    return *protocol->target.model && *request->served_model &&
           strcmp(protocol->target.model, "default_model") != 0 &&
           !tt_span_has_nocase(tt_span_of(request->served_model), protocol->target.model) &&
           !tt_span_has_nocase(tt_span_of(protocol->target.model), request->served_model);
}

static bool came_all_at_once(const tt_protocol *protocol, const tt_request *request) {
    (void)protocol;
    return tt_came_all_at_once(request);
}

static bool has_unread_output(const tt_protocol *protocol, const tt_request *request) {
    (void)protocol;
    return tt_has_unread_output(request);
}

static bool count_disagrees(const tt_protocol *protocol, const tt_request *request) {
    (void)protocol;
    return tt_count_disagrees(request);
}

static bool has_unknown_finish(const tt_protocol *protocol, const tt_request *request) {
    (void)protocol;
    return tt_finish_of(request) == TT_FINISH_UNKNOWN;
}

static bool only_reasoned(const tt_protocol *protocol, const tt_request *request) {
    (void)protocol;
    return request->chunks[request->chunk_count - 1].kind == TT_CHUNK_REASONING &&
           isnan(tt_first_visible_ms(request));
}

static bool hid_reasoning(const tt_protocol *protocol, const tt_request *request) {
    (void)protocol;
    return request->hid_reasoning;
}

typedef enum {
    CUT,
    OVER_CAP,
    SHORT,
    OTHER_MODEL,
    ONLY_REASONED,
    ALL_AT_ONCE,
    CACHED,
    UNSEEN_REASONING,
    UNREAD,
    MISCOUNTED,
    UNKNOWN_FINISH
} sign;
static bool (*const signs[TT_WARNED_SIGNS])(const tt_protocol *, const tt_request *) = {
    prompt_was_cut,    cap_was_ignored,  length_was_not_held, other_model_answered,
    only_reasoned,     came_all_at_once, hit_the_cache,       hid_reasoning,
    has_unread_output, count_disagrees,  has_unknown_finish};

void tt_warnings_add(tt_warnings_tally *tally, const tt_protocol *protocol, const tt_request *request) {
    bool we_hung_up = (request->error == TT_FAIL_TIMEOUT || request->error == TT_FAIL_RUNAWAY) &&
                      !tt_protocol_is_observed(protocol) && protocol->kind != TT_IMPORTED;
    if (we_hung_up && !tally->hung_up_us) tally->hung_up_us = request->end_us;
    if (!tt_request_is_measured(request)) return;
    if (tally->hung_up_us && request->sent_us >= tally->hung_up_us) {
        tally->after_hang_up++;
        tally->slowest_after_hang_up_ms = fmax(tally->slowest_after_hang_up_ms, tt_ttft_ms(request));
    }
    tally->busy_ms += tt_ms(request->end_us - request->due_us);
    tally->trailing_ms += tt_ms(request->end_us - request->due_us) - tt_ttlt_ms(request);
    for (size_t i = 0; i < TT_WARNED_SIGNS; i++) {
        if (!signs[i](protocol, request) || tally->counts[i]++) continue;
        tally->firsts[i] = *request;
        tally->firsts[i].chunks = NULL;
        tally->firsts[i].streamed_chunks = tt_streamed_chunks(request);
    }
}

typedef struct {
    const tt_warnings_tally *tally;
    const tt_request *first;
    char share[96];
} sighting;

static bool look_for(const tt_summary *summary, sign which, sighting *seen) {
    int64_t count = seen->tally->counts[which];
    seen->first = &seen->tally->firsts[which];
    snprintf(seen->share, sizeof seen->share, "%s of %s", tt_format_count(count).text,
             tt_format_count(summary->ok).text);
    return count > 0;
}

static void warn_of_other_work(const tt_warnings_tally *tally, tt_summary *summary) {
    const tt_protocol *protocol = summary->protocol;
    sighting seen = {tally};
    if (look_for(summary, CUT, &seen))
        warn(summary, "prompt-cut",
             "the server %s %s prompts (%s counted as %s tokens); raise its context size, or send less",
             seen.first->truncated ? "ran out of context on" : "seems to have cut", seen.share,
             tt_format_size(tt_known(seen.first->prompt_bytes)).text,
             tt_format_number(tt_known(seen.first->prompt_tokens)).text);
    if (look_for(summary, OVER_CAP, &seen))
        warn(summary, "cap-ignored",
             "the server ignored the cap of %lld tokens%s%s in %s answers (one had %lld); set its own field "
             "with "
             "--extra",
             (long long)cap_of(protocol, seen.first), *protocol->load.cap_field ? ", sent as " : "",
             protocol->load.cap_field, seen.share, (long long)tt_output_tokens(seen.first));
    if (look_for(summary, SHORT, &seen))
        warn(summary, "length-not-fixed",
             "the server ignored the fixed length of %lld tokens in %s answers (one had %lld); compare TPOT, "
             "not end-to-end latency",
             (long long)cap_of(protocol, seen.first), seen.share, (long long)tt_output_tokens(seen.first));
    if (look_for(summary, OTHER_MODEL, &seen))
        warn(summary, "other-model", "asked for %s, but the server answered as %s", protocol->target.model,
             seen.first->served_model);
    if (look_for(summary, ONLY_REASONED, &seen))
        warn(summary, "only-reasoning", "%s answers ended before any visible text; raise --max-tokens",
             seen.share);
    if (look_for(summary, UNSEEN_REASONING, &seen))
        warn(summary, "unseen-reasoning",
             "%s answers had hidden reasoning of unknown length, so they have no TPOT; use ITL instead",
             seen.share);
    if (look_for(summary, ALL_AT_ONCE, &seen))
        warn(summary, "all-at-once",
             "%s answers came all at once, so their ITL and TPOT are not the model's; look for a buffering "
             "proxy",
             seen.share);
    if (look_for(summary, CACHED, &seen)) {
        warn(summary, "cache-hit",
             "%s prompts hit the server's prefix cache, so the first token looks faster than for a new "
             "prompt; use more prompts, or --prompt-tokens",
             seen.share);
    } else if (sends_own_prompts(protocol) && summary->cached_tokens < 0 &&
               TT_MAX(summary->ok, summary->inputs) > protocol->load.prompt_count &&
               !leads_with_new_media(protocol)) {
        warn(summary, "prompts-repeat",
             "prompts were repeated, and a prefix cache would make %s look faster; use more "
             "prompts, or --prompt-tokens",
             tt_protocol_is_pooling(protocol) ? "them" : "the first token");
    }
}

static void warn_of_misreading(const tt_warnings_tally *tally, tt_summary *summary) {
    sighting seen = {tally};
    if (look_for(summary, UNREAD, &seen))
        warn(summary, "unread-output",
             "%s answers held text in the field \"%s\", which tokentail does not know and did not time, so "
             "TTFT and "
             "TPOT may be wrong; try another --api",
             seen.share, seen.first->unread_field);
    if (look_for(summary, MISCOUNTED, &seen))
        warn(summary, "count-disagrees",
             "in %s answers the server's count does not fit the text (one had %s tokens in %s chunks), so "
             "TTFT and "
             "TPOT may be wrong; it may hide its reasoning, or leave reasoning out of its count",
             seen.share, COUNT(seen.first->output_tokens), COUNT(seen.first->streamed_chunks));
    if (look_for(summary, UNKNOWN_FINISH, &seen))
        warn(summary, "unknown-finish",
             "%s answers ended with a reason that tokentail does not know (\"%s\"); they count as good, but "
             "may have been cut",
             seen.share, seen.first->finish);
}

static void warn_of_our_waits(const tt_warnings_tally *tally, tt_summary *summary) {
    const tt_protocol *protocol = summary->protocol;
    if (tally->after_hang_up)
        warn(summary, "after-hang-up",
             "%s good requests were sent after tokentail had hung up on another. If the server went on with "
             "that "
             "one, they waited for it (their worst TTFT is %s); raise --timeout to rule that out",
             COUNT(tally->after_hang_up), MS(tally->slowest_after_hang_up_ms));
    double trailing_ms = tally->trailing_ms / (double)summary->ok;
    if (!*protocol->load.arrivals && !tt_protocol_is_observed(protocol) && protocol->kind != TT_IMPORTED &&
        tally->trailing_ms > MAX_TRAILING_SHARE * tally->busy_ms &&
        trailing_ms > fmax(LEAST_TRAILING_MS, TRAILING_STEPS * summary->gaps.ms.mean))
        warn(
            summary, "slow-close",
            "replies ended %s after their last token on average, and the next request waited for that, which "
            "lowered the load and the throughput by %.0f%%; --rate does not wait",
            MS(trailing_ms), 100 * tally->trailing_ms / tally->busy_ms);
}

static void warn_of_the_load(tt_summary *summary) {
    const tt_protocol *protocol = summary->protocol;
    if (summary->unsent && *protocol->load.arrivals && summary->run->end.reason == TT_END_DONE)
        warn(summary, "backlog",
             "%s arrivals were still waiting for a stream when time was up, so the true waits are longer "
             "than these; "
             "lower --rate, or raise tokentail's --concurrency",
             tt_format_count(summary->unsent).text);
    if (protocol->load.tokens_per_word > 0 && summary->prompt_error.p50 > MAX_PROMPT_ERROR)
        warn(summary, "prompt-length",
             "by the server's count prompts were %.0f%% off the length asked for; its template alone takes "
             "about %.0f tokens",
             100 * summary->prompt_error.p50, protocol->load.template_tokens);
    if (protocol->prices.in >= 0 && (int64_t)summary->cost.n < summary->ok)
        warn(summary, "no-cost", "%s answers came without token counts, so their cost is not known",
             tt_format_count(summary->ok - (int64_t)summary->cost.n).text);
    int64_t overrun_us =
        summary->run->header.started_unix_us + summary->warm_at_us - protocol->load.start_unix_us;
    if (protocol->load.start_unix_us > 0 && summary->warm_at_us && overrun_us > 0)
        warn(summary, "late-start",
             "the warm-up ran %s past the agreed start; give a later --start-at, or --warmup 0",
             tt_format_ms(tt_ms(overrun_us)).text);
    if (summary->hung)
        warn(summary, "hung",
             "%s requests were cancelled in a long silence, as when a client gives up waiting. They are left "
             "out of the latencies above; check and compare rank them as infinitely slow",
             tt_format_count(summary->hung).text);
    if (summary->missed_packets)
        warn(summary, "missed-packets",
             "the capture lacks packets of %s requests, which count as cancelled and are not timed; capture "
             "whole packets (tcpdump -s 0), with a larger buffer (-B 65536)",
             tt_format_count(summary->missed_packets).text);
    if (summary->slow_clients)
        warn(summary, "slow-client",
             "%s answers were held back by clients that did not read; they count as cancelled and are not "
             "timed",
             tt_format_count(summary->slow_clients).text);
    if (protocol->load.missing_ranks > 0)
        warn(summary, "ranks-missing",
             "%lld of %lld ranks are missing, so the server had more load than this shows",
             (long long)protocol->load.missing_ranks, (long long)protocol->load.ranks);
    for (tt_json_walk changes = tt_json_enter((tt_json){tt_span_of(protocol->load.adapted)});
         tt_json_next(&changes);) {
        char change[96];
        tt_json_clean_text(tt_json_get(changes.value, "change"), change, sizeof change);
        warn(summary, "adapted", "%sthis run %s",
             tt_span_starts(tt_span_of(change), "raised") ? "" : "the server refused a parameter, so ",
             change);
    }
}

static void warn_of_the_sources(tt_summary *summary) {
    const char *header = summary->protocol->target.replica_header;
    bool was_sent = false;
    for (size_t i = 0; i < summary->run->source_count; i++)
        was_sent |= summary->run->sources[i]->is_named_by_replies;
    if (*header && summary->ok && !was_sent)
        warn(summary, "no-replica-header",
             "no reply had the header %s; have the balancer add it, or check its spelling", header);
    const tt_source *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < summary->run->source_count; i++) {
        const tt_series *lost = &summary->run->sources[i]->series[TT_LOST];
        bool was_lost = false;
        for (size_t at = 0; at < lost->count; at++) was_lost |= lost->points[at].value > 0;
        if (was_lost && !count++) first = summary->run->sources[i];
    }
    if (first)
        warn(summary, "lost-readings",
             "%.80s%s could not be read for a part of the run, so that part is not used as evidence%s%s",
             first->name, count > 1 ? " and others" : "", *first->watched.trouble ? ": " : "",
             first->watched.trouble);
}

void tt_warnings_finish(const tt_warnings_tally *tally, tt_summary *summary) {
    tt_end_reason end = summary->run->end.reason;
    if (end == TT_END_NONE)
        warn(summary, "no-end",
             "the run was killed or is still going; these are the requests that its file holds");
    if (end == TT_END_INTERRUPTED)
        warn(summary, "interrupted", "the run was interrupted; these are the requests that had finished");
    if (end == TT_END_GAVE_UP)
        warn(summary, "gave-up", "the run stopped early, since request after request failed");
    if (summary->cold && summary->cold->error && !summary->errors[summary->cold->error].count)
        warn(summary, "warmup-failed", "the warm-up failed: %s", summary->cold->message);
    if (summary->run->sample_spacing_us)
        warn(summary, "thinned-counters",
             "the counters were thinned to a sample every %s, so what rests on them is approximate and may "
             "miss a peak; the latencies are exact",
             MS(tt_ms(summary->run->sample_spacing_us)));
    warn_of_other_work(tally, summary);
    warn_of_misreading(tally, summary);
    warn_of_our_waits(tally, summary);
    warn_of_the_load(summary);
    warn_of_the_sources(summary);
}
