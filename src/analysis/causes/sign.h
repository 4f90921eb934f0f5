/* What a detector saw, as data. render/sign_table.c has the words for each, which also say what its values
 * are. */
#pragma once

#include "analysis/series.h"

/* The instrument that saw a sign. Two signs are independent where theirs differ. */
typedef enum {
    TT_WITNESS_NOBODY = 0,        /* a remark, which proves nothing */
    TT_WITNESS_CLOCK = 1 << 0,    /* our token times */
    TT_WITNESS_REQUESTS = 1 << 1, /* what we sent, and when */
    TT_WITNESS_SOCKET = 1 << 2,
    TT_WITNESS_REPLIES = 1 << 3, /* the server's own counts and times */
    TT_WITNESS_METRICS = 1 << 4,
    TT_WITNESS_SETTINGS = 1 << 5,
    TT_WITNESS_PROCESS = 1 << 6,
    TT_WITNESS_CGROUP = 1 << 7,
    TT_WITNESS_MACHINE = 1 << 8,
    TT_WITNESS_GPU = 1 << 9,
    TT_WITNESS_SENSORS = 1 << 10,
    TT_WITNESS_CONTROL = 1 << 11, /* the same work without the cause */
    TT_WITNESS_ITSELF = 1 << 12,  /* the cause is itself on record, so nothing is inferred */
    TT_WITNESS_TRIAL = TT_WITNESS_CLOCK | TT_WITNESS_CONTROL,
} tt_witness;

// clang-format off
#define TT_SIGNS(X) \
    /* Before the server began. */ \
    X(was_unloaded, SETTINGS) X(was_asleep, SETTINGS) X(loads, REPLIES) X(waited_for_loads, CLOCK) \
    X(first_request, CLOCK) X(like_a_queue, NOBODY) X(reloads, REPLIES) X(our_other_models, REQUESTS) \
    X(their_other_models, NOBODY) X(capped, ITSELF) X(queue_wait, CLOCK) X(own_prefill, REPLIES) \
    X(lost_in_queue, CLOCK) X(fewer_streamed, CLOCK) X(slots, SETTINGS) X(waiting, METRICS) \
    X(free_slots, NOBODY) X(refused, ITSELF) X(no_allowance, REPLIES) \
    /* The prompt and the answer. */ \
    X(computed_again, REQUESTS) X(prompts_differ, REQUESTS) X(prompts_alike, REQUESTS) X(cached, REPLIES) \
    X(kind_of_miss, REQUESTS) \
    X(hit_rate, METRICS) X(long_prompts, REQUESTS) X(timed_prefill, REPLIES) X(untimed_prefill, CLOCK) \
    X(reasoned, REPLIES) X(text_came_late, CLOCK) X(unstreamed, NOBODY) X(missed, CLOCK) \
    X(long_answers, REPLIES) X(near_floor, MACHINE) X(agent_wait, ITSELF) X(longest_step, ITSELF) \
    X(mostly_tools, NOBODY) \
    /* The batch. */ \
    X(in_a_batch, CLOCK) X(batch_size, REQUESTS) X(beside_prefills, CLOCK) X(our_prefill, REQUESTS) \
    X(their_prefill, METRICS) X(computed_elsewhere, PROCESS) X(preempted, METRICS) \
    X(like_its_batch, CLOCK) \
    /* The host. */ \
    X(calm_pace, CLOCK) X(earlier_pace, CONTROL) X(earlier_ttft, CONTROL) X(blocked, PROCESS) \
    X(blocked_in_stall, PROCESS) X(slept, PROCESS) X(throttled, CGROUP) X(at_quota, PROCESS) \
    X(throttled_in_stall, CGROUP) X(stolen, MACHINE) X(waited_for_cores, PROCESS) X(neighbours, MACHINE) \
    X(kept_off, PROCESS) X(stolen_in_stall, MACHINE) X(threads, PROCESS) X(few_neighbours, MACHINE) \
    X(read_disk, PROCESS) X(refaults, CGROUP) X(swap_ins, MACHINE) X(memory_pressure, MACHINE) \
    X(swapped, PROCESS) X(memory_limit, NOBODY) X(read_in_stall, PROCESS) X(gpu_shared, GPU) \
    X(gpu_in_stall, GPU) X(said_on_cpu, ITSELF) X(seen_on_cpu, GPU) X(share_on_cpu, NOBODY) \
    X(tasks_waited, MACHINE) X(busy_without_us, MACHINE) X(never_idle, NOBODY) X(machine_paged, MACHINE) \
    X(only_the_machine, NOBODY) \
    X(which_gpu, NOBODY) X(gpu_neighbour, NOBODY) X(unpacked, MACHINE) X(over_wired_limit, PROCESS) \
    X(low_power, SETTINGS) X(low_power_unmeasured, NOBODY) \
    /* Growth. */ \
    X(grew_with_context, CLOCK) X(early_and_late, CONTROL) X(like_heat, NOBODY) X(grew_in_each, CLOCK) \
    X(began_afresh, CONTROL) X(deep_context, CLOCK) X(like_its_context, CLOCK) X(drifted, CLOCK) \
    X(clock_fell, SENSORS) X(heat_limited, SENSORS) X(temperature, NOBODY) X(power_limited, SENSORS) \
    X(no_sensors, NOBODY) X(clocks_held, NOBODY) \
    /* On the way. */ \
    X(few_accepted, REPLIES) X(came_whole, CLOCK) X(made_slowly, REPLIES) X(clumps, CLOCK) \
    X(blocks, CLOCK) X(front, REPLIES) X(nagle, SOCKET) X(like_any_buffer, NOBODY) X(backlog, CLOCK) \
    X(whole_calls, REPLIES) X(held_call, REPLIES) X(new_connections, ITSELF) X(round_trip, ITSELF) \
    X(lost_segments, SOCKET) X(holes, CLOCK) X(late_on_lossy_path, CLOCK) X(sent_again, SOCKET) \
    X(like_a_loss, CLOCK) \
    /* The books. */ \
    X(foreign, METRICS) X(beside_them, CLOCK) X(never_away, NOBODY) X(none_ahead, CLOCK) \
    X(lost_between, CLOCK) X(off_its_clock, REPLIES) X(slow_to_arrive, REPLIES) \
    X(computed_on, PROCESS) \
    X(like_a_steady_queue, NOBODY) X(two_paces, CLOCK) X(every_second, REQUESTS) X(take_turns, NOBODY) \
    /* A fleet. */ \
    X(slow_replica, NOBODY) X(overloaded_replica, NOBODY) X(told_by_steps, NOBODY) X(replica_pace, TRIAL) \
    X(replica_ttft, TRIAL) X(pages_pace, METRICS) X(pages_ttft, METRICS) X(pages_queue, METRICS) \
    X(replica_work, NOBODY) X(like_others_load, NOBODY) X(cause_there, NOBODY) X(more_replicas, NOBODY) \
    X(in_like_batches, NOBODY) X(failing_replica, ITSELF) X(misrouted, REQUESTS) \
    /* Patterns, and the rest. */ \
    X(cache_step, CLOCK) X(same_place, CLOCK) X(beat, CLOCK) X(stalls, CLOCK) X(also_stalls, CLOCK) \
    X(leads_to, NOBODY) X(counted_under, NOBODY) X(no_sockets, ITSELF) X(we_were_late, ITSELF) \
    X(failed, ITSELF) X(given_up, ITSELF) X(unknown_wait, CLOCK) X(missed_for_nothing, CLOCK) \
    X(long_tail, CLOCK) X(no_counters, NOBODY) X(quiet_counters, NOBODY) \
    /* Experiments. */ \
    X(cold_and_warm, TRIAL) X(new_and_reused, TRIAL) X(two_prompts, TRIAL) X(same_and_fresh, TRIAL) \
    X(two_contexts, TRIAL) X(alone_and_together, TRIAL) X(one_unfinished, NOBODY) \
    X(ended_too_soon, NOBODY) X(beside_a_prompt, TRIAL) X(failed_without, NOBODY) \
    X(with_and_without, TRIAL) X(gap_by_prompt, TRIAL) X(ttft_by_prompt, TRIAL)
// clang-format on

typedef enum {
#define X(name, witness) TT_SIGN_##name,
    TT_SIGNS(X)
#undef X
        TT_SIGN_KINDS
} tt_sign_kind;

typedef struct {
    tt_sign_kind kind;
    double observed, expected, calm; /* the last is the same figure where the cause was absent */
    double with[4];
    tt_window window;
    const tt_request *request;
    char text[256]; /* a name, or another's message */
} tt_sign;

/* Start from {0}. */
typedef struct {
    tt_sign *items;
    size_t count, capacity;
} tt_signs;

#define SIGN(name, ...) ((tt_sign){TT_SIGN_##name, __VA_ARGS__})

/* Returns the stored sign, which the next one may move. */
tt_sign *tt_add_sign(tt_signs *signs, tt_sign sign);
void tt_quote(tt_sign *sign, const char *text);
const tt_sign *tt_find_sign(const tt_signs *signs, tt_sign_kind kind);
tt_witness tt_witness_of(tt_sign_kind kind);
/* Whether two independent witnesses saw them, or the cause is itself on record. */
bool tt_are_corroborated(const tt_signs *signs);
void tt_signs_free(tt_signs *signs);
