#include "wire/reply.h"

#include <stdio.h>

#include "base/secrets.h"
#include "base/text.h"
#include "record/finish.h"
#include "wire/http.h"
#include "wire/refusal.h"

enum { MAX_STRAY_BYTES = 256 * 1024, MAX_SHORT_WINDOW_US = 50000, MIN_PATH_CLUMP = 4 };

void tt_reply_begin(tt_reply *reply, const tt_api *api, tt_request *request, bool keep_answer) {
    tt_framer_reset(&reply->framer, api->framing);
    tt_event_pattern_reset(&reply->pattern);
    tt_buf_truncate(&reply->stray, 0);
    tt_buf_truncate(&reply->answer, 0);
    tt_buf_truncate(&reply->gathered, 0);
    tt_calls_free(&reply->calls);
    memset(&reply->now, 0, sizeof reply->now);
    reply->now.api = api;
    reply->now.request = request;
    reply->now.keep_answer = keep_answer && !api->pooling;
}

void tt_reply_free(tt_reply *reply) {
    tt_framer_free(&reply->framer);
    tt_event_pattern_free(&reply->pattern);
    tt_buf *buffers[] = {&reply->text,  &reply->reasoning, &reply->tool,    &reply->unwrapped,
                         &reply->stray, &reply->answer,    &reply->gathered};
    tt_calls_free(&reply->calls);
    for (size_t i = 0; i < TT_COUNT(buffers); i++) tt_buf_free(buffers[i]);
}

void tt_reply_list_places(const tt_reply *reply, const void **places) {
    const tt_request *request = reply->now.request;
    tt_span around = tt_buf_span(&reply->pattern.around);
    const void *all[TT_REPLY_PLACES] = {&reply->framer,
                                        &reply->framer.type,
                                        &reply->pattern,
                                        &reply->now,
                                        &reply->now.event_count,
                                        &reply->now.last_bytes,
                                        &reply->gathered,
                                        tt_buf_text(&reply->gathered) + reply->gathered.len,
                                        &request->error,
                                        &request->chunk_count,
                                        request->chunks ? request->chunks + request->chunk_count : NULL,
                                        around.ptr,
                                        around.ptr + around.len / 2,
                                        around.ptr + around.len};
    memcpy((void *)places, (const void *)all, sizeof all);
}

static void note_advice(tt_reply *reply, tt_span headers) {
    tt_span location = tt_http_header(headers, "location"), retry = tt_http_header(headers, "retry-after");
    /* A redirect's query may hold a key. */
    tt_span value = location.len ? tt_span_cut(&location, '?') : retry;
    char clean[120];
    int64_t seconds = 0;
    tt_text_clean(clean, sizeof clean, value);
    if (value.len)
        snprintf(reply->now.advice, sizeof reply->now.advice, " (%s %s%s)",
                 value.ptr == retry.ptr ? "retry after" : "to", clean,
                 tt_parse_digits(value, &seconds) ? " s" : "");
}

static void note_limits_and_front(tt_request *request, tt_span headers) {
    static const char *const proxies[] = {"nginx",   "openresty",  "cloudflare", "envoy",
                                          "apache",  "caddy",      "varnish",    "haproxy",
                                          "traefik", "cloudfront", "kong"};
    for (tt_span name, value; tt_http_next_header(&headers, &name, &value);) {
        int64_t number = 0;
        bool is_number = tt_parse_digits(value, &number) && number < INT32_MAX;
        if (is_number && tt_span_is_nocase(name, "retry-after-ms"))
            request->retry_after_us = number * TT_US_PER_MS;
        if (is_number && tt_span_is_nocase(name, "retry-after") && request->retry_after_us < 0)
            request->retry_after_us = number * TT_US_PER_S;
        if (is_number && tt_span_has_nocase(name, "ratelimit") && tt_span_has_nocase(name, "remaining")) {
            int64_t *left =
                tt_span_has_nocase(name, "token") ? &request->tokens_left : &request->requests_left;
            *left = *left < 0 ? number : TT_MIN(*left, number);
        }
        if (!tt_span_is_nocase(name, "server") && !tt_span_is_nocase(name, "via")) continue;
        for (size_t i = 0; i < TT_COUNT(proxies); i++)
            if (tt_span_has_nocase(value, proxies[i]))
                tt_span_copy(request->front, sizeof request->front, tt_span_of(proxies[i]));
    }
}

void tt_reply_head(tt_reply *reply, int status, tt_span headers, int64_t at_us) {
    tt_request *request = reply->now.request;
    request->status = status;
    request->head_us = at_us;
    reply->now.refused = status < 200 || status > 299;
    reply->now.is_plain_json =
        tt_span_has_nocase(tt_http_header(headers, "content-type"), "application/json");
    if (reply->now.refused) note_advice(reply, headers);
    note_limits_and_front(request, headers);
    if (reply->now.api->pooling) tt_decode_pooling_head(headers, request);
    tt_span encoding = tt_http_header(headers, "content-encoding");
    if (!reply->now.refused && encoding.len && !tt_span_is_nocase(encoding, "identity"))
        tt_request_fail(request, TT_FAIL_MALFORMED,
                        "the reply is compressed (%.*s) though we asked for none; turn that off in the proxy",
                        TT_SPAN_ARGS(encoding));
}

/* Returns false once it is full. */
static bool keep_stray(tt_reply *reply, tt_span bytes) {
    tt_buf_add(&reply->stray, tt_span_head(bytes, MAX_STRAY_BYTES - reply->stray.len));
    return reply->stray.len < MAX_STRAY_BYTES;
}

/* A chunk that shares a late read with a later event took that event's stamp. A finish event follows
 * its last token at once, so it counts against that token only when we were away for long. */
static void mark_merged(tt_request *request, const tt_arrival *arrival, bool is_output) {
    if (!arrival->window_us || !request->chunk_count || !(is_output || arrival->was_away)) return;
    tt_chunk *previous = &request->chunks[request->chunk_count - 1];
    if (previous->at_us != arrival->at_us) return;
    previous->merged = true;
    request->merge_window_us = TT_MAX(request->merge_window_us, arrival->window_us);
}

/* Tokens that made no output of their own, such as half a character, fall to the next chunk. */
static uint16_t take_new_tokens(tt_reply *reply, int64_t tokens_so_far) {
    const tt_request *request = reply->now.request;
    bool all_counted = !request->chunk_count || request->chunks[request->chunk_count - 1].tokens;
    int64_t added = tokens_so_far - reply->now.counted_tokens;
    if (!all_counted || added < 1 || added > UINT16_MAX) return 0;
    reply->now.counted_tokens = tokens_so_far;
    return (uint16_t)added;
}

typedef struct {
    tt_span text, reasoning, tool;
} output;

static size_t size_of(const output *said) {
    return said->text.len + said->reasoning.len + said->tool.len;
}

static void add_chunk(tt_reply *reply, const output *said, int64_t tokens_so_far, const tt_arrival *arrival) {
    tt_request *request = reply->now.request;
    if (request->chunk_count == TT_MAX_CHUNKS ||
        (reply->now.keep_answer && reply->answer.len > TT_MAX_EVENT_BYTES)) {
        tt_request_fail(request, TT_FAIL_TOO_LARGE,
                        "the answer is over the limit of 10 million chunks, or 32 MiB when stored");
        return;
    }
    reply->now.finish_is_early |= reply->now.finished;
    reply->now.finished = reply->now.has_closing_count = false;
    tt_span text = said->text;
    reply->now.think.saw_reasoning |= said->reasoning.len > 0;
    tt_chunk_kind kind = text.len ? tt_think_classify(&reply->now.think, text, request) : TT_CHUNK_BLANK;
    if (kind == TT_CHUNK_BLANK && said->tool.len) kind = TT_CHUNK_TOOL;
    if (kind == TT_CHUNK_BLANK && said->reasoning.len) kind = TT_CHUNK_REASONING;
    /* With no stamp, even a lone chunk of a late read has our time and not its own. */
    bool is_blurred = (!arrival->by_kernel || arrival->is_overtaken) && arrival->window_us;
    if (is_blurred) request->merge_window_us = TT_MAX(request->merge_window_us, arrival->window_us);
    if (!arrival->by_kernel) request->user_stamped = TT_MAX(request->user_stamped, 0) + 1;
    tt_request_add_chunk(request, (tt_chunk){.at_us = arrival->at_us,
                                             .size_bytes = (uint32_t)size_of(said),
                                             .tokens = take_new_tokens(reply, tokens_so_far),
                                             .kind = (char)kind,
                                             .merged = is_blurred});
    reply->now.gathers &= reply->gathered.len + reply->calls.bytes + text.len <= TT_MAX_GATHERED_BYTES;
    if (reply->now.gathers) tt_buf_add(&reply->gathered, text);
    if (!reply->now.keep_answer) return;
    tt_buf_add(&reply->answer, said->reasoning);
    tt_buf_add(&reply->answer, text);
    tt_buf_add(&reply->answer, said->tool);
}

static bool take_by_pattern(tt_reply *reply, tt_span data, const tt_arrival *arrival) {
    tt_json string = tt_event_pattern_match(&reply->pattern, data);
    if (!string.raw.len) return false;
    tt_span text = {string.raw.ptr + 1, string.raw.len - 2};
    if (memchr(text.ptr, '\\', text.len)) {
        tt_buf_truncate(&reply->text, 0);
        tt_json_text(string, &reply->text);
        text = tt_buf_span(&reply->text);
    }
    mark_merged(reply->now.request, arrival, true);
    add_chunk(reply, reply->pattern.is_reasoning ? &(output){.reasoning = text} : &(output){text}, TT_UNKNOWN,
              arrival);
    return true;
}

/* Gateways keep a stream alive with a word where JSON belongs. */
static bool is_keep_alive(tt_span data) {
    static const char *const words[] = {"ping",       "pong",       "keepalive", "keep-alive",
                                        "keep_alive", "keep alive", "heartbeat", "processing"};
    while (data.len && strchr(":[ ", *data.ptr)) data = tt_span_skip(data, 1);
    for (size_t i = 0; i < TT_COUNT(words); i++)
        if (tt_span_is_nocase(tt_span_head(data, strlen(words[i])), words[i]))
            return !tt_span_has_nocase(data, "error") && !tt_span_has_nocase(data, "fail");
    return false;
}

/* A bare [DONE] also ends an answer that was cut, as in llama-cpp-python's server. */
static void take_done(tt_reply *reply, int64_t at_us) {
    reply->now.finished |= reply->now.has_closing_count || reply->now.finish_is_early;
    reply->now.last_seen = true;
    reply->now.finished_us = at_us;
}

static void take_ending(tt_reply *reply, const tt_event *event, bool has_output, int64_t at_us) {
    tt_request *request = reply->now.request;
    bool counts_every_chunk = request->chunk_count > 1 && request->chunks[0].tokens;
    if (event->tokens_so_far > 0)
        reply->now.has_closing_count = !has_output || (!counts_every_chunk && request->chunk_count > 1);
    if (tt_json_has_text(event->finish)) {
        tt_json_clean_text(event->finish, request->finish, sizeof request->finish);
        tt_judge_finish(request);
    }
    reply->now.finished |= event->finished;
    reply->now.last_seen |= event->last;
    if (event->finished || event->last) reply->now.finished_us = at_us;
}

static bool is_awaited(const tt_reply *reply) {
    return tt_framing_is_whole(reply->now.api->framing);
}

static void take_event(tt_reply *reply, tt_span data, const tt_arrival *arrival) {
    tt_request *request = reply->now.request;
    reply->now.event_count++;
    if (!reply->framer.type.len && take_by_pattern(reply, data, arrival)) return;
    if (tt_span_is(data, "[DONE]")) {
        take_done(reply, arrival->at_us);
        return;
    }
    tt_json json;
    tt_json_status status = tt_json_parse(data, &json);
    if (status == TT_JSON_INVALID && is_keep_alive(data)) return;
    if (status == TT_JSON_TOO_DEEP) {
        tt_request_fail(request, TT_FAIL_TOO_LARGE, "an event nests deeper than the limit of %d levels",
                        TT_JSON_MAX_DEPTH);
    } else if (status != TT_JSON_OK) {
        /* Broken JSON may hold the answer, which is stored only on request. Plain text is the server's
         * complaint. */
        tt_span shown = tt_span_starts(data, "{") ? TT_SPAN("it is cut short or garbled") : data;
        tt_request_fail(request, TT_FAIL_MALFORMED, "an event is not JSON: %.*s", TT_SPAN_ARGS(shown));
    }
    tt_event event = {
        &reply->text,
        &reply->reasoning,
        &reply->tool,
        .tokens_so_far = TT_UNKNOWN,
        .type = reply->framer.type,
        .unwrapped = &reply->unwrapped,
        .calls = reply->now.gathers && reply->calls.bytes <= TT_MAX_GATHERED_BYTES ? &reply->calls : NULL};
    tt_buf_truncate(event.text, 0);
    tt_buf_truncate(event.reasoning, 0);
    tt_buf_truncate(event.tool, 0);
    const tt_api *api = reply->now.api;
    (is_awaited(reply) && api->decode_whole ? api->decode_whole : api->decode)(json, &event, request);
    if (tt_is_error(event.error)) tt_fail_in_stream(request, event.error.raw);
    if (request->error) return;

    output said = {tt_buf_span(event.text), tt_buf_span(event.reasoning), tt_buf_span(event.tool)};
    mark_merged(request, arrival, size_of(&said) > 0);
    if (size_of(&said)) add_chunk(reply, &said, event.tokens_so_far, arrival);
    if (!size_of(&said)) tt_unread_search(&reply->now.unread, event.carrier);
    tt_event_pattern_learn(&reply->pattern, api, data, &event);
    if (event.tokens_so_far >= 0) request->output_tokens = event.tokens_so_far + event.tokens_beside;
    if (!*request->served_model && tt_json_has_text(event.model))
        tt_json_clean_text(event.model, request->served_model, sizeof request->served_model);
    take_ending(reply, &event, size_of(&said) > 0, arrival->at_us);
    reply->now.hid_reasoning |= event.hides_reasoning;
}

static void take_frame(tt_reply *reply, tt_frame frame, tt_span data, const tt_arrival *arrival) {
    tt_request *request = reply->now.request;
    switch (frame) {
    case TT_FRAME_MORE: break;
    case TT_FRAME_EVENT: take_event(reply, data, arrival); break;
    case TT_FRAME_ERROR: tt_fail_in_stream(request, data); break;
    case TT_FRAME_TOO_LARGE:
        tt_request_fail(request, TT_FAIL_TOO_LARGE, "an event is over the limit of %zu MiB",
                        TT_MAX_EVENT_BYTES / TT_MIB);
        break;
    case TT_FRAME_DAMAGED:
        tt_request_fail(request, TT_FAIL_MALFORMED,
                        "a message of the event stream is damaged: its checksum or a length is wrong");
        break;
    case TT_FRAME_STRAY:
        if (!(keep_stray(reply, data) && keep_stray(reply, TT_SPAN("\n"))) && !reply->now.event_count)
            tt_fail_as_no_stream(request, tt_buf_span(&reply->stray));
        break;
    }
}

bool tt_reply_feed(tt_reply *reply, tt_span bytes, const tt_arrival *arrival) {
    if (reply->now.refused) return keep_stray(reply, bytes);
    if (bytes.len) reply->now.last_bytes = *arrival;
    while (bytes.len && !reply->now.request->error) {
        /* Anything more than the end of a line may have come in a later segment. */
        if (bytes.len > 1) mark_merged(reply->now.request, arrival, false);
        tt_span data = {0};
        tt_frame frame = tt_framer_next(&reply->framer, &bytes, &data);
        take_frame(reply, frame, data, arrival);
    }
    return !reply->now.request->error;
}

static void judge(tt_reply *reply, tt_failure broke, const char *message) {
    tt_request *request = reply->now.request;
    tt_span stray = tt_buf_span(&reply->stray);
    long long chunks = (long long)request->chunk_count;
    tt_json bare;
    tt_json_parse(stray, &bare);
    if (reply->now.refused) {
        tt_fail_by_status(request, stray, reply->now.advice);
    } else if (stray.len && !reply->now.event_count) {
        tt_fail_as_no_stream(request, stray);
    } else if (tt_is_error(tt_json_get(bare, "error"))) {
        tt_fail_in_stream(request, stray);
    } else if (broke && (!reply->now.finished || (reply->now.finish_is_early && !reply->now.last_seen) ||
                         (!chunks && !reply->now.last_seen && request->output_tokens < 0))) {
        tt_request_fail(request, broke, request->status < 0 ? "%s" : "%s, after %lld chunk%s", message,
                        chunks, tt_plural(chunks));
    } else if (!reply->now.finished && is_awaited(reply)) {
        tt_request_fail(request, TT_FAIL_UNFINISHED, "the reply holds no finished answer");
    } else if (!reply->now.finished) {
        tt_request_fail(request, TT_FAIL_UNFINISHED,
                        "the stream ended after %lld chunk%s, before the server said that it had finished",
                        chunks, tt_plural(chunks));
    } else if (!chunks && *request->unread_field) {
        tt_request_fail(request, TT_FAIL_MALFORMED,
                        "the answer came in a field that tokentail does not know: %s", request->unread_field);
    } else if (!chunks && request->output_tokens > 1) {
        tt_request_fail(request, TT_FAIL_NO_OUTPUT,
                        "the server counted %lld tokens but streamed none (finish: %s); hidden reasoning may "
                        "have used the cap",
                        (long long)request->output_tokens, request->finish);
    } else if (!chunks) {
        tt_request_fail(request, TT_FAIL_NO_OUTPUT, "the answer held no output (finish: %s)",
                        request->finish);
    } else if (reply->now.is_plain_json && reply->now.event_count == 1 && !is_awaited(reply)) {
        tt_request_fail(request, TT_FAIL_NOT_STREAMED, "the reply is one JSON object, not a stream");
    }
}

/* A short lateness of ours cannot have gathered far more chunks than the server makes in that time. Such a
 * clump came as one, from a proxy or after a lost segment. */
static void unmark_clumps_of_the_path(tt_request *request) {
    tt_chunk *chunks = request->chunks;
    size_t count = request->chunk_count;
    if (count < 2 || request->merge_window_us <= 0 || request->merge_window_us > MAX_SHORT_WINDOW_US) return;
    int64_t pace_us = (chunks[count - 1].at_us - chunks[0].at_us) / (int64_t)(count - 1);
    for (size_t from = 0, to = 0; from < count; from = to + 1) {
        for (to = from; to + 1 < count && chunks[to].merged && chunks[to + 1].at_us == chunks[to].at_us;)
            to++;
        if (to - from < MIN_PATH_CLUMP || (int64_t)(to - from) * pace_us <= 2 * request->merge_window_us)
            continue;
        for (size_t i = from; i < to; i++) chunks[i].merged = false;
    }
}

static void take_rest(tt_reply *reply, const tt_arrival *arrival, tt_failure broke) {
    tt_span data = {0};
    tt_frame frame = tt_framer_flush(&reply->framer, &data);
    tt_json whole;
    /* Half a line is what a cut looks like, not a fault of its own. */
    if (frame != TT_FRAME_EVENT || tt_json_parse(data, &whole) == TT_JSON_OK) {
        take_frame(reply, frame, data, is_awaited(reply) ? &reply->now.last_bytes : arrival);
    } else if (is_awaited(reply) && !broke && tt_span_starts(data, "<")) {
        tt_fail_as_no_stream(reply->now.request, data);
    } else if (is_awaited(reply) && !broke) {
        tt_request_fail(reply->now.request, TT_FAIL_MALFORMED,
                        "the reply is not one JSON object; it starts: %.*s",
                        TT_SPAN_ARGS(tt_span_head(data, 8)));
    }
    if (reply->now.api->ends_unmarked && !broke && reply->now.event_count &&
        !tt_framer_is_cut(&reply->framer))
        reply->now.finished = true;
}

/* Where reasoning was neither shown nor counted apart, the server's count would credit the streamed text with
 * it. */
static bool count_hides_reasoning(const tt_reply *reply) {
    const tt_request *request = reply->now.request;
    return reply->now.hid_reasoning && !reply->now.think.saw_reasoning && request->reasoning_tokens < 0 &&
           request->chunk_count > 1;
}

void tt_reply_end(tt_reply *reply, const tt_arrival *arrival, tt_failure broke, const char *message) {
    tt_request *request = reply->now.request;
    request->end_us = arrival->at_us;
    if (!request->error) take_rest(reply, arrival, broke);
    if (tt_unread_is_output(&reply->now.unread))
        tt_span_copy(request->unread_field, sizeof request->unread_field,
                     tt_span_of(reply->now.unread.field));
    judge(reply, broke, message);
    unmark_clumps_of_the_path(request);
    if (!request->error) request->outcome = TT_OUTCOME_OK;
    /* Some gateways fill the usage with zeros when they have no count. */
    if (request->chunk_count && request->output_tokens == 0) request->output_tokens = TT_UNKNOWN;
    if (reply->now.api->pooling && !request->error) request->output_tokens = 0;
    request->hid_reasoning = count_hides_reasoning(reply);
    if (request->prompt_tokens == 0) request->prompt_tokens = TT_UNKNOWN;
    if (reply->answer.len) {
        tt_buf masked = {0};
        tt_secrets_mask(&masked, tt_buf_span(&reply->answer));
        request->answer = tt_buf_take(&masked);
    }
}
