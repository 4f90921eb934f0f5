/* The calls of tokentail's own files: a run, and the bodies that the proxy or `top` kept. */
#include "workload/replay_file.h"

#include "base/file.h"
#include "base/random.h"
#include "base/say.h"
#include "record/run_file.h"
#include "workload/sharegpt.h"

/* Runs of one folder keep their distance in time. This leaves room for one that is older than the first. */
static const int64_t FIRST_RUN_AT_US = INT64_C(1) << 52;

static bool calls_a_tool(const tt_request *request) {
    return tt_span_has_nocase(tt_span_of(request->finish), "tool");
}

static int64_t prompt_tokens_of(const tt_request *request) {
    if (request->prompt_tokens > 0) return request->prompt_tokens;
    if (request->asked_prompt_tokens > 0) return request->asked_prompt_tokens;
    return (request->prompt_bytes + TT_BYTES_PER_TOKEN - 1) / TT_BYTES_PER_TOKEN;
}

static int64_t answer_tokens_of(const tt_request *request) {
    if (request->outcome == TT_OUTCOME_FAILED || request->inputs > 0) return 0;
    return request->output_tokens > 0 ? request->output_tokens
                                      : TT_MAX((int64_t)request->chunk_count, request->streamed_chunks);
}

/* The parts of a rotated run have one start, and their ids count on. */
static uint64_t recording_of(const tt_run *run) {
    return tt_mix(0, TT_MAX(run->header.started_unix_us, 0));
}

static tt_prefix_link link_of(uint64_t recording, const tt_request *request) {
    return (tt_prefix_link){tt_mix(recording, request->shared_with),
                            request->shared_with < 0 ? 0 : request->shared_bytes};
}

static void pass_over(tt_replay_reader *in, const tt_run *run, const tt_request *request) {
    if (request->shared_bytes >= 0)
        tt_unsent_calls_add(&in->unsent, tt_mix(recording_of(run), request->id),
                            link_of(recording_of(run), request));
}

/* Requests are written as they end, so the one that it shares with may be still to come. */
static bool knows_base(const tt_replay_reader *in, uint64_t recording, const tt_request *request) {
    uint64_t id = link_of(recording, request).id;
    return request->shared_with >= 0 &&
           (tt_id_map_get(&in->places, id) >= 0 || tt_is_unsent(&in->unsent, id) ||
            request->shared_with < tt_id_map_get(&in->first_ids, recording));
}

static void find_sharing(tt_replay_reader *in, uint64_t recording, const tt_request *request,
                         tt_call_facts *facts) {
    if (!request->shared_bytes || knows_base(in, recording, request)) {
        int64_t place = (int64_t)in->calls->count;
        tt_prefix_link own = {tt_mix(recording, request->id), request->prompt_bytes};
        tt_follow_prefix(&in->unsent, &in->places, link_of(recording, request), place, facts);
        /* A call that ended sooner may have named this one. */
        if (tt_is_unsent(&in->unsent, own.id)) tt_follow_prefix(&in->unsent, &in->places, own, place, facts);
        return;
    }
    int64_t old_bytes = request->shared_bytes > 0 ? request->shared_bytes : request->prefix_bytes;
    facts->shared_tokens =
        old_bytes >= 0 && old_bytes <= request->prompt_bytes && request->prompt_bytes > 0
            ? (int64_t)((double)facts->prompt_tokens * (double)old_bytes / (double)request->prompt_bytes)
            : request->cached_tokens;
}

static bool add_request(tt_replay_reader *in, const tt_run *run, const tt_request *request) {
    const tt_protocol *protocol = tt_run_protocol(run, request->protocol);
    int64_t started_us = TT_MAX(run->header.started_unix_us, 0);
    if (!in->calls->count) in->first_run_unix_us = started_us;
    uint64_t ids = recording_of(run),
             sessions = tt_protocol_is_observed(protocol) ? ids : tt_mix(ids, protocol->id);
    int64_t origin_us = FIRST_RUN_AT_US + started_us - in->first_run_unix_us;
    tt_call_facts facts = {.due_us = request->due_us < 0 ? TT_UNKNOWN : origin_us + request->due_us,
                           .end_us = origin_us + request->end_us,
                           .prompt_tokens = prompt_tokens_of(request),
                           .answer_tokens = answer_tokens_of(request),
                           .reasoning_tokens = request->reasoning_tokens,
                           .session = request->session < 0 ? 0 : tt_mix(sessions, request->session) | 1,
                           .publishes = request->session < 0 ? !calls_a_tool(request) : request->publishes,
                           .base = TT_NO_CALL,
                           .prompt_bytes = request->prompt_bytes};
    int64_t known = tt_id_map_get(&in->places, tt_mix(ids, request->id));
    if (known >= 0 && started_us && in->calls->items[known].due_us == facts.due_us &&
        in->calls->items[known].end_us == facts.end_us) {
        in->repeats++;
        return true;
    }
    if (!tt_can_be_sent(&facts)) {
        pass_over(in, run, request);
        in->calls->skipped++;
        return true;
    }
    bool has_media = request->images > 0 || request->audio_us > 0;
    /* Our own images and clips all differ, whatever text comes with them. */
    if (!tt_prompts_are_all_new(protocol) && (!has_media || tt_protocol_is_observed(protocol)))
        find_sharing(in, ids, request, &facts);
    size_t place = in->calls->count;
    if (!tt_recorded_calls_add(in->calls, facts, in->name, in->err)) return false;
    tt_id_map_put(&in->places, tt_mix(ids, request->id), (int64_t)place);
    tt_replay_note_model(in, tt_span_of(protocol->target.model));
    in->has_media |= has_media;
    return true;
}

static bool is_wanted(tt_replay_stretch stretch, int64_t due_unix_us) {
    return (!stretch.from_unix_us || due_unix_us >= stretch.from_unix_us) &&
           (!stretch.to_unix_us || due_unix_us < stretch.to_unix_us);
}

bool tt_replay_read_run(tt_replay_reader *in) {
    if (!tt_is_regular_file(in->name))
        return tt_fail(in->err, "name the file itself, which may be compressed",
                       "%s is a pipe, and a run cannot be replayed from one", in->name);
    tt_run run = tt_run_blank();
    tt_run_reader *reader = tt_run_reader_open(in->name, in->err);
    size_t uncounted = 0;
    bool ok = reader != NULL;
    for (; ok && tt_run_reader_next(reader, &run, in->err); tt_run_drop_requests(&run)) {
        const tt_request *request = run.requests;
        if (request->id >= 0 && tt_id_map_get(&in->first_ids, recording_of(&run)) < 0)
            tt_id_map_put(&in->first_ids, recording_of(&run), request->id);
        if (request->warmup || !is_wanted(in->stretch, run.header.started_unix_us + request->due_us)) {
            pass_over(in, &run, request);
            continue;
        }
        size_t before = in->calls->count;
        ok = add_request(in, &run, request);
        uncounted += in->calls->count > before && (request->prompt_tokens < 0 || request->output_tokens < 0);
    }
    if (uncounted)
        tt_buf_printf(&in->calls->notes,
                      "note: the server counted no tokens for %s of the calls in %s, so their lengths are "
                      "estimated from bytes and chunks\n",
                      COUNT(uncounted), in->name);
    tt_run_free(&run);
    return tt_run_reader_close(reader) && ok;
}

bool tt_replay_read_body(tt_replay_reader *in, tt_json line) {
    tt_json recorded = tt_json_get(line, "recorded"), body = tt_json_get(line, "body");
    int64_t session = tt_json_count(tt_json_get(recorded, "session")),
            counted = tt_json_count(tt_json_get(recorded, "prompt_tokens"));
    tt_call_facts facts = {.due_us = tt_json_count(tt_json_get(recorded, "due_us")),
                           .end_us = tt_json_count(tt_json_get(recorded, "end_us")),
                           .prompt_tokens =
                               counted > 0 ? counted : (int64_t)body.raw.len / TT_BYTES_PER_TOKEN + 1,
                           .answer_tokens = tt_json_count(tt_json_get(recorded, "output_tokens")),
                           .session = session < 0 ? 0 : tt_mix(0, session) | 1,
                           .publishes = session < 0 || tt_json_is_true(tt_json_get(recorded, "publishes")),
                           .base = TT_NO_CALL};
    in->calls->has_own_prompts = true;
    if (facts.due_us < 0 || facts.answer_tokens <= 0 || !tt_json_is_object(body))
        return tt_fail(in->err, "restore the line, or give the file to --prompts",
                       "%s line %zu lacks its body, due_us or output_tokens", in->name, in->line);
    return tt_recorded_calls_add(in->calls, facts, in->name, in->err);
}
