#include "record/run.h"

#include <math.h>
#include <stdlib.h>

#define MACHINE(...) TT_FIELD(tt_machine, __VA_ARGS__, )
const tt_field tt_machine_fields[] = {
    MACHINE(cpu, TEXT),      MACHINE(cores, COUNT), MACHINE(ram_bytes, COUNT),
    MACHINE(os, TEXT),       MACHINE(arch, TEXT),   MACHINE(power, TEXT),
    MACHINE(governor, TEXT), MACHINE(gpu, TEXT),    {0},
};

#define HEADER(...) TT_FIELD(tt_header, __VA_ARGS__, )
const tt_field tt_header_fields[] = {
    HEADER(tokentail, TEXT), HEADER(started_unix_us, COUNT), HEADER(started_monotonic_us, COUNT),
    HEADER(boot, TEXT),      HEADER(clock_error_us, COUNT),  {0},
};

#define SERVER(...) TT_FIELD(tt_server, __VA_ARGS__, )
const tt_field tt_server_fields[] = {
    SERVER(name, TEXT),
    SERVER(version, TEXT),
    SERVER(model, TEXT),
    SERVER(quantisation, TEXT),
    SERVER(model_bytes, COUNT),
    SERVER(parameters, COUNT),
    SERVER(context_tokens, COUNT),
    SERVER(slots, COUNT),
    SERVER(was_asleep, FLAG),
    SERVER(loaded_bytes, COUNT),
    SERVER(gpu_bytes, COUNT),
    SERVER(bytes_per_token, COUNT),
    SERVER(kv_bytes_per_token, COUNT),
    SERVER(bandwidth_bytes_per_s, COUNT),
    SERVER(load_us, COUNT),
    SERVER(local, FLAG),
    {0},
};

#define PROTOCOL(...) TT_FIELD(tt_protocol, __VA_ARGS__, )
// NOLINTNEXTLINE(bugprone-macro-parentheses): it names a member
#define PART(part, member, kind) TT_FIELD_AS(#member, tt_protocol, part.member, kind, )
#define NAMED(name, member, kind) TT_FIELD_AS(name, tt_protocol, member, kind, )
const tt_field tt_protocol_fields[] = {
    PROTOCOL(id, COUNT),
    PROTOCOL(source, COUNT),
    PART(target, url, TEXT),
    PART(target, api, TEXT),
    PART(target, model, TEXT),
    PART(target, transport, TEXT),
    PROTOCOL(probe, TEXT),
    PART(target, clock, TEXT),
    PART(load, prompts, TEXT),
    PART(load, prompts_hash, TEXT),
    PART(load, salt, TEXT),
    PART(load, prompt_count, COUNT),
    PART(load, prompt_tokens, COUNT),
    PART(load, seed, COUNT),
    PART(load, max_tokens, COUNT),
    PART(load, cap_field, TEXT),
    PART(load, fixed_length, FLAG),
    PART(load, temperature, NUMBER),
    PART(load, requests, COUNT),
    PART(load, duration_us, COUNT),
    PART(load, streams, COUNT),
    PART(load, warmup, COUNT),
    PART(target, timeout_us, COUNT),
    PART(target, replica_header, TEXT),
    PART(load, sessions, COUNT),
    PART(load, has_sessions, FLAG),
    PART(load, shares_prefixes, FLAG),
    PART(load, arrivals, TEXT),
    PART(load, rate_per_s, NUMBER),
    PART(load, end_rate_per_s, NUMBER),
    PART(load, burstiness, NUMBER),
    PART(load, trace_speed, NUMBER),
    PART(load, mix_share, NUMBER),
    PART(load, rounds, COUNT),
    PART(load, threads, COUNT),
    PART(load, rank, COUNT),
    PART(load, ranks, COUNT),
    PART(load, missing_ranks, COUNT),
    PART(load, rank_clock_error_us, COUNT),
    PART(load, start_unix_us, COUNT),
    PART(load, template_tokens, NUMBER),
    PART(load, tokens_per_word, NUMBER),
    NAMED("gpu_price", gpu_price_per_hour, NUMBER),
    NAMED("gpus", gpus, COUNT),
    NAMED("price_in", prices.in, NUMBER),
    NAMED("price_out", prices.out, NUMBER),
    NAMED("price_cached", prices.cached, NUMBER),
    NAMED("price_cache_write", prices.cache_write, NUMBER),
    PART(load, workload, JSON),
    PART(target, header_names, JSON),
    PART(load, extra, JSON),
    PROTOCOL(labels, JSON),
    PROTOCOL(doubt, TEXT),
    PART(load, awaited, FLAG),
    PART(load, pooling, TEXT),
    PART(target, driver_options, JSON),
    PART(load, adapted, JSON),
    PROTOCOL(aim, JSON),
    NAMED("sweep", step.axis, TEXT),
    NAMED("sweep_value", step.value, NUMBER),
    NAMED("step_is_whole", step.is_whole, FLAG),
    PART(candidate, setting, JSON),
    PART(candidate, command, STRING),
    PART(candidate, crash, TEXT),
    PART(candidate, crash_log, STRING),
    PART(candidate, was_dropped, FLAG),
    {0},
};

static const char *const end_names[] = {"", "done", "interrupted", "gave-up", NULL};

#define END(...) TT_FIELD(tt_end, __VA_ARGS__, )
const tt_field tt_end_fields[] = {
    END(reason, ENUM, end_names), END(at_us, COUNT), END(cpu_us, COUNT), END(measuring_us, COUNT), {0},
};

tt_run tt_run_blank(void) {
    tt_run run = {0};
    tt_fields_reset(tt_header_fields, &run.header);
    tt_fields_reset(tt_machine_fields, &run.header.machine);
    tt_fields_reset(tt_end_fields, &run.end);
    return run;
}

tt_server tt_server_blank(void) {
    tt_server server = {0};
    tt_fields_reset(tt_server_fields, &server);
    return server;
}

tt_protocol tt_protocol_blank(void) {
    tt_protocol protocol = {.server = tt_server_blank()};
    tt_fields_reset(tt_protocol_fields, &protocol);
    return protocol;
}

static void unlink_requests(tt_run *run) {
    free(run->following);
    run->following = NULL;
}

void tt_run_free(tt_run *run) {
    for (size_t i = 0; i < run->protocol_count; i++) tt_fields_free(tt_protocol_fields, &run->protocols[i]);
    tt_run_drop_requests(run);
    for (size_t i = 0; i < run->source_count; i++) {
        tt_source_free(run->sources[i]);
        free(run->sources[i]);
    }
    free(run->sources);
    free(run->protocols);
    free(run->requests);
    *run = tt_run_blank();
}

tt_protocol *tt_run_add_protocol(tt_run *run, const tt_protocol *protocol) {
    unlink_requests(run);
    run->protocols =
        tt_grow(run->protocols, &run->protocol_capacity, run->protocol_count + 1, sizeof *protocol);
    run->protocols[run->protocol_count] = *protocol;
    return &run->protocols[run->protocol_count++];
}

tt_request *tt_run_add_request(tt_run *run, const tt_request *request) {
    unlink_requests(run);
    run->requests = tt_grow(run->requests, &run->request_capacity, run->request_count + 1, sizeof *request);
    run->requests[run->request_count] = *request;
    return &run->requests[run->request_count++];
}

tt_protocol *tt_run_protocol(const tt_run *run, int64_t id) {
    if (id >= 0 && (size_t)id < run->protocol_count && run->protocols[id].id == id)
        return &run->protocols[id];
    for (size_t i = run->protocol_count; i-- > 0;)
        if (run->protocols[i].id == id) return &run->protocols[i];
    return NULL;
}

tt_source *tt_run_add_source(tt_run *run, const tt_source *source) {
    tt_source *kept = tt_alloc(1, sizeof *kept), *whole = tt_run_source(run, source->part_of);
    *kept = *source;
    kept->id = (int64_t)run->source_count;
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) kept->series[i].lost = &kept->series[TT_LOST];
    if (whole) {
        kept->next_part = whole->first_part;
        whole->first_part = kept;
    }
    run->sources = tt_grow(run->sources, &run->source_capacity, run->source_count + 1, sizeof(tt_source *));
    return run->sources[run->source_count++] = kept;
}

tt_source *tt_run_source(const tt_run *run, int64_t id) {
    return id >= 0 && (size_t)id < run->source_count ? run->sources[id] : NULL;
}

int64_t tt_source_of(const tt_run *run, const tt_request *request) {
    return request->source >= 0 ? request->source : tt_run_protocol(run, request->protocol)->source;
}

void tt_run_link_requests(tt_run *run) {
    unlink_requests(run);
    run->following = tt_alloc(run->request_count + run->protocol_count, sizeof *run->following);
    size_t *firsts = run->following + run->request_count;
    for (size_t i = 0; i < run->protocol_count; i++) firsts[i] = run->request_count;
    for (size_t i = run->request_count; i-- > 0;) {
        size_t *first = &firsts[tt_run_protocol(run, run->requests[i].protocol) - run->protocols];
        run->following[i] = *first;
        *first = i;
    }
}

const tt_request *tt_run_next_request(const tt_run *run, const tt_protocol *protocol,
                                      const tt_request *after) {
    size_t count = run->request_count, at = after ? (size_t)(after - run->requests) + 1 : 0;
    if (run->following && (after || tt_run_protocol(run, protocol->id) == protocol))
        at = run->following[after ? at - 1 : count + (size_t)(protocol - run->protocols)];
    while (at < count && run->requests[at].protocol != protocol->id) at++;
    return at < count ? &run->requests[at] : NULL;
}

bool tt_prompts_are_all_new(const tt_protocol *protocol) {
    tt_span source = tt_span_of(protocol->load.prompts);
    return !protocol->load.shares_prefixes &&
           (tt_span_is(source, "builtin") || tt_span_is(source, "generated") || tt_span_is(source, "trace") ||
            tt_span_is(source, "replay"));
}

void tt_run_drop_requests(tt_run *run) {
    unlink_requests(run);
    for (size_t i = 0; i < run->request_count; i++) tt_request_free(&run->requests[i]);
    run->request_count = 0;
}

bool tt_has_a_steady_load(const tt_protocol *protocol) {
    return *protocol->load.arrivals ? protocol->load.rate_per_s > 0 && !(protocol->load.end_rate_per_s >= 0)
                                    : protocol->load.streams > 1;
}

const char *tt_work_difference(const tt_protocol *a, const tt_protocol *b) {
    if (strcmp(a->load.prompts_hash, b->load.prompts_hash) != 0) return "prompts";
    if (a->load.max_tokens != b->load.max_tokens || a->load.fixed_length != b->load.fixed_length)
        return "answer lengths";
    if (!tt_span_is(tt_span_of(a->load.workload), b->load.workload ? b->load.workload : ""))
        return "workloads";
    bool rates_differ = islessgreater(a->load.rate_per_s, b->load.rate_per_s) ||
                        islessgreater(a->load.trace_speed, b->load.trace_speed) ||
                        islessgreater(a->load.burstiness, b->load.burstiness) ||
                        islessgreater(fmax(a->load.end_rate_per_s, -1), fmax(b->load.end_rate_per_s, -1));
    return rates_differ || strcmp(a->load.arrivals, b->load.arrivals) != 0 ? "rates" : NULL;
}
