#include "record/request.h"

#include <stdlib.h>

#include "base/text.h"

static const char *const outcome_names[] = {"failed", "ok", "cancelled", "unsent", NULL};

#define FIELD(...) TT_FIELD(tt_request, __VA_ARGS__, )
const tt_field tt_request_fields[] = {
    FIELD(id, COUNT),
    FIELD(protocol, COUNT),
    FIELD(source, COUNT),
    FIELD(round, COUNT),
    FIELD(session, COUNT),
    FIELD(step, COUNT),
    FIELD(rank, COUNT),
    FIELD(stream, COUNT),
    FIELD(index, COUNT),
    FIELD(turn, COUNT),
    FIELD(branch, COUNT),
    FIELD(publishes, FLAG),
    FIELD(warmup, FLAG),
    FIELD(outcome, ENUM, outcome_names),
    FIELD(error, ENUM, tt_failure_names),
    FIELD(message, TEXT),
    FIELD(status, COUNT),
    FIELD(finish, TEXT),
    FIELD(http, TEXT),
    FIELD(due_us, COUNT),
    FIELD(sent_us, COUNT),
    FIELD(head_us, COUNT),
    FIELD(end_us, COUNT),
    FIELD(held_us, COUNT),
    FIELD(late_us, COUNT),
    FIELD(idle_us, COUNT),
    FIELD(dns_us, COUNT),
    FIELD(tcp_us, COUNT),
    FIELD(tls_us, COUNT),
    FIELD(resent, FLAG),
    FIELD(asked_prompt_tokens, COUNT),
    FIELD(max_tokens, COUNT),
    FIELD(prompt_bytes, COUNT),
    FIELD(prompt_tokens, COUNT),
    FIELD(cached_tokens, COUNT),
    FIELD(output_tokens, COUNT),
    FIELD(reasoning_tokens, COUNT),
    FIELD(prefix_bytes, COUNT),
    FIELD(repeated_bytes, COUNT),
    FIELD(prefix_break, TEXT),
    FIELD(prefix_tokens, COUNT),
    FIELD(prefix_age_us, COUNT),
    FIELD(prefix_distance_bytes, COUNT),
    FIELD(shared_with, COUNT),
    FIELD(shared_bytes, COUNT),
    FIELD(inputs, COUNT),
    FIELD(images, COUNT),
    FIELD(audio_us, COUNT),
    FIELD(truncated, FLAG),
    FIELD(hid_reasoning, FLAG),
    FIELD(unread_field, TEXT),
    FIELD(served_model, TEXT),
    FIELD(server_load_us, COUNT),
    FIELD(server_prefill_us, COUNT),
    FIELD(server_decode_us, COUNT),
    FIELD(server_total_us, COUNT),
    FIELD(draft_tokens, COUNT),
    FIELD(accepted_draft_tokens, COUNT),
    FIELD(cache_write_tokens, COUNT),
    FIELD(server_queue_us, COUNT),
    FIELD(peak_memory_bytes, COUNT),
    FIELD(upstream, COUNT),
    FIELD(attempts, COUNT),
    FIELD(opener_us, COUNT),
    FIELD(slow_client_us, COUNT),
    FIELD(missed_packets, FLAG),
    FIELD(proxy_wait_us, COUNT),
    FIELD(tools_bytes, COUNT),
    FIELD(system_bytes, COUNT),
    FIELD(front, TEXT),
    FIELD(replica_prefix_bytes, COUNT),
    FIELD(retry_after_us, COUNT),
    FIELD(requests_left, COUNT),
    FIELD(tokens_left, COUNT),
    FIELD(rtt_us, COUNT),
    FIELD(retransmits, COUNT),
    FIELD(out_of_order, COUNT),
    FIELD(user_stamped, COUNT),
    FIELD(merge_window_us, COUNT),
    FIELD(clock_stepped, FLAG),
    FIELD(imported, FLAG),
    FIELD(lacks_gaps, FLAG),
    FIELD(streamed_chunks, COUNT),
    FIELD(validity, ENUM, tt_validity_names),
    FIELD(answer_hash, COUNT),
    FIELD(prompt, STRING),
    FIELD(answer, STRING),
    {0},
};

tt_request tt_request_blank(void) {
    tt_request request = {0};
    tt_fields_reset(tt_request_fields, &request);
    request.protocol = request.round = request.step = request.rank = 0;
    return request;
}

void tt_request_free(tt_request *request) {
    tt_fields_free(tt_request_fields, request);
    free(request->unchecked);
    request->unchecked = NULL;
    free(request->chunks);
    request->chunks = NULL;
    request->chunk_count = request->chunk_capacity = 0;
}

tt_request tt_request_copy(const tt_request *request) {
    tt_request copy = *request;
    copy.prompt = copy.answer = NULL;
    copy.unchecked = NULL;
    copy.chunks = tt_alloc(request->chunk_count, sizeof(tt_chunk));
    copy.chunk_capacity = request->chunk_count;
    if (request->chunk_count) memcpy(copy.chunks, request->chunks, request->chunk_count * sizeof(tt_chunk));
    return copy;
}

size_t tt_request_bytes(const tt_request *request) {
    return sizeof *request + request->chunk_count * sizeof(tt_chunk);
}

void tt_request_reserve(tt_request *request, size_t chunk_count) {
    request->chunks = tt_grow(request->chunks, &request->chunk_capacity, chunk_count, sizeof(tt_chunk));
}

void tt_request_add_chunk(tt_request *request, tt_chunk chunk) {
    tt_request_reserve(request, request->chunk_count + 1);
    request->chunks[request->chunk_count++] = chunk;
}

void tt_request_fail(tt_request *request, tt_failure kind, const char *format, ...) {
    if (request->error) return;
    request->outcome = TT_OUTCOME_FAILED;
    request->error = kind;
    tt_buf message = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&message, format, args);
    va_end(args);
    tt_text_clean(request->message, sizeof request->message, tt_buf_span(&message));
    tt_buf_free(&message);
}

void tt_note_replica(tt_request *request, tt_span header) {
    tt_span last = header;
    while (header.len) last = tt_span_cut(&header, ',');
    tt_text_clean(request->replica, sizeof request->replica, tt_span_trim(last));
}
