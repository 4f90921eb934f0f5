/* The words for each sign, and the lever where the sign decides it.
 *
 * {o:F}, {e:F} and {c:F} are its observed, expected and calm values, and {0:F} to {3:F} the rest. F is ms, n
 * (a count), x (a number), % (a share), B (bytes), s (a plural's ending) or if (nothing, but it must be
 * positive). {t} is its text, {w} where its request's prompt differs, {k} why a cache missed, {b} what
 * blocked the threads, and {f} the kind of failure. A part in brackets is left out where a value in it is
 * absent. */
#include "render/sign.h"

const tt_sign_words tt_sign_table[TT_SIGN_KINDS] = {
    /* Before the server began. */
    [TT_SIGN_was_unloaded] = {"the model was not loaded"},
    [TT_SIGN_was_asleep] = {"the model was asleep when the run began"},
    [TT_SIGN_loads] =
        {"the server spent {o:ms} loading the model for {0:n} of {1:n} requests[ (the warm-up){2:if}]"},
    [TT_SIGN_waited_for_loads] = {"their first output took {o:ms}[, against {c:ms} for the rest]"},
    [TT_SIGN_first_request] =
        {"the first request waited {o:ms} for its first token[, and later ones {c:ms}]"},
    [TT_SIGN_like_a_queue] = {"a queue at that moment would look the same"},
    [TT_SIGN_reloads] = {"the model was loaded again for {o:n} of {0:n} requests, within seconds of its last "
                         "use, at {1:ms} a load"},
    [TT_SIGN_our_other_models] = {"the run asks this server for other models too"},
    [TT_SIGN_their_other_models] =
        {"another client asks for another model, or for this one with other options"},
    [TT_SIGN_capped] = {"requests came faster than the cap of {0:n} streams let them through, and waited "
                        "{o:ms} for one, of {1:ms} to the first token",
                        "lower --rate, or raise tokentail's --concurrency if the server has room for more"},
    [TT_SIGN_queue_wait] =
        {"a request waited {o:ms} before the server began on it, of {0:ms} to its first token"},
    [TT_SIGN_own_prefill] = {"by the server's own timings a prefill took {o:ms}"},
    [TT_SIGN_lost_in_queue] = {"{o:n} timed out or were given up while they waited"},
    [TT_SIGN_fewer_streamed] = {"it streamed to at most {o:n} of our {e:n} at once"},
    [TT_SIGN_slots] = {"it has {o:n} slot{o:s}"},
    [TT_SIGN_waiting] = {"its metrics show up to {o:n} waiting"},
    [TT_SIGN_free_slots] = {"slots were free, so it waited for other prompts' prefill"},
    [TT_SIGN_refused] = {"{o:n} of {0:n} requests were refused: {t}"},
    [TT_SIGN_no_allowance] =
        {"{0:n} replies said that the rate limit was used up, and their first token came {o:ms} late"},
    /* The prompt and the answer. */
    [TT_SIGN_computed_again] = {"about {o:n} of a prompt's {0:n} tokens had been sent in an earlier prompt, "
                                "yet were computed again"},
    [TT_SIGN_prompts_differ] = {": the prompts first differ {w}",
                                "move what changes (a date, an id, the question) to the end of the prompt, "
                                "after all that stays the same"},
    [TT_SIGN_prompts_alike] =
        {", though the prompts start alike: the server's cache is off, too small, or on another replica"},
    [TT_SIGN_kind_of_miss] = {"in {o:n} request{o:s} {k}"},
    [TT_SIGN_cached] = {"the replies count {o:n} cached tokens a prompt"},
    [TT_SIGN_hit_rate] = {"its metrics show a hit rate of {o:%}"},
    [TT_SIGN_long_prompts] = {"{0:n} of {1:n} prompts were long, with a mean of {o:n} new tokens"},
    [TT_SIGN_timed_prefill] = {"they took {o:ms} to prefill, {0:ms} for each 1,000"},
    [TT_SIGN_untimed_prefill] = {"they took up to {o:ms} to prefill, {0:ms} for each 1,000"},
    [TT_SIGN_reasoned] = {"{o:n} of {0:n} answers began with reasoning"},
    [TT_SIGN_text_came_late] =
        {", which held the first visible text back by {o:ms}[; {0:n} reached the cap before any{0:if}]"},
    [TT_SIGN_unstreamed] = {"not all the reasoning was streamed, so its time is estimated from its token "
                            "count and the answer's TPOT"},
    [TT_SIGN_missed] = {"{t}"},
    [TT_SIGN_long_answers] = {"answers have up to {o:n} tokens at {0:ms} each, and about {e:n} would fit"},
    [TT_SIGN_near_floor] =
        {"a token takes {o:ms}, and reading {0:B} of weights at {1:B} a second takes {e:ms}"},
    [TT_SIGN_agent_wait] = {"a user waits {0:ms} for the answer to begin, and {o:ms} of that goes to {1:x} "
                            "earlier steps: {2:ms} in the model and {3:ms} in tools"},
    [TT_SIGN_longest_step] = {"step {0:n} takes the longest, {o:ms}"},
    [TT_SIGN_mostly_tools] =
        {"most of that time is spent in tools",
         "speed up or cache the tools, run independent ones in parallel, and show progress meanwhile"},
    /* The batch. */
    [TT_SIGN_in_a_batch] = {"ITL is {c:ms} with one request running, and {o:ms}"},
    [TT_SIGN_batch_size] = {" in a batch of {o:n}"},
    [TT_SIGN_beside_prefills] =
        {"a request's tokens were delayed by {o:ms} in all while our other requests were prefilled"},
    [TT_SIGN_our_prefill] = {"while request {0:n}'s {o:n}-token prompt was prefilled"},
    [TT_SIGN_their_prefill] = {"while the server prefilled some {o:n} tokens for another client"},
    [TT_SIGN_computed_elsewhere] =
        {"while the server was fully busy with something else, most likely another client's prompt"},
    [TT_SIGN_preempted] = {"while the server preempted {o:n} request{o:s}[, with its KV cache {0:%} full]"},
    [TT_SIGN_like_its_batch] = {"like the gaps around it, in a batch of {o:n}"},
    /* The host. */
    [TT_SIGN_calm_pace] = {"ITL was {o:ms} while that lasted, and {c:ms} in calm stretches"},
    [TT_SIGN_earlier_pace] = {"a token takes {o:ms}, against {e:ms} in the earlier run"},
    [TT_SIGN_earlier_ttft] = {"the first token takes {o:ms}, against {e:ms} in the earlier run"},
    [TT_SIGN_blocked] = {"in {o:%} of the readings, the server's threads {b}"},
    [TT_SIGN_blocked_in_stall] = {"while the server's threads {b}"},
    [TT_SIGN_slept] = {"while the server's threads slept, as on a lock: they wanted {o:x} cores, against "
                       "{c:x} over the run"},
    [TT_SIGN_throttled] =
        {"its cgroup allows {e:x} cores while it wanted {o:x}, and stopped it for {0:%} of the time"},
    [TT_SIGN_at_quota] = {"its processes used {o:x} of those {e:x}"},
    [TT_SIGN_throttled_in_stall] = {"while its cgroup throttled the server to {0:x} cores, for {o:%} of the "
                                    "time[ against {c:%} in calm stretches]"},
    [TT_SIGN_stolen] = {"the hypervisor gave {o:x} of this machine's {0:n} cores to other guests",
                        "move to a virtual machine with dedicated cores"},
    [TT_SIGN_waited_for_cores] = {"the server's threads waited {o:ms} for a core in each second"},
    [TT_SIGN_neighbours] = {", while other processes used {o:x} of its {0:n} cores[: {t}]"},
    [TT_SIGN_kept_off] = {"while other processes kept the server off the CPU for {0:ms}, {o:%} of the time[ "
                          "against {c:%} in calm stretches]"},
    [TT_SIGN_stolen_in_stall] = {"while the hypervisor kept the server off the CPU for {0:ms}, {o:%} of the "
                                 "time[ against {c:%} in calm stretches]"},
    [TT_SIGN_threads] = {"{o:x} of the server's threads wanted to run at once on {e:n} core{e:s}, and waited "
                         "{0:ms} in each second"},
    [TT_SIGN_few_neighbours] = {", while other processes used {o:x} of a core"},
    [TT_SIGN_read_disk] =
        {"while it decoded, the server read {o:B} a second from the disk, with {0:x} major faults a second"},
    [TT_SIGN_refaults] = {"{o:x} evicted pages a second had to be read back"},
    [TT_SIGN_swap_ins] = {"{o:x} pages a second came back from swap"},
    [TT_SIGN_memory_pressure] = {"memory pressure was {o:%}"},
    [TT_SIGN_swapped] = {"{o:B} of it is in swap"},
    [TT_SIGN_memory_limit] = {"its cgroup allows {o:B}"},
    [TT_SIGN_read_in_stall] = {"while the server read {o:B} from the disk in {0:n} major faults"},
    [TT_SIGN_gpu_shared] =
        {"other processes ({0:n} that compute) kept the server's GPU busy for {o:%} of the time"},
    [TT_SIGN_gpu_in_stall] =
        {"while other processes used {o:%} of the GPU[, against {c:%} in calm stretches]"},
    [TT_SIGN_said_on_cpu] = {"the server says that {o:B} of the model's {e:B} is on the GPU"},
    [TT_SIGN_seen_on_cpu] = {"at most {o:B} of the model's {e:B} is on the GPU"},
    [TT_SIGN_share_on_cpu] =
        {", so {o:%} of it runs on the CPU; the cost supposes a GPU {0:n} times as fast"},
    [TT_SIGN_tasks_waited] = {"tasks on the server's machine waited for a core {o:%} of the time, with "
                              "{0:x}[ of its {1:n}] cores in use"},
    [TT_SIGN_busy_without_us] = {"{o:x} cores were in use while we sent nothing"},
    [TT_SIGN_never_idle] =
        {"the machine was never measured without our load, so the server's own threads would look the same"},
    [TT_SIGN_machine_paged] = {"the server's machine had {o:n} major page faults a second[, read {0:B} a "
                               "second][, and waited for that {1:%} of the time]"},
    [TT_SIGN_only_the_machine] =
        {"whose tasks those were is not known, since the server's own process was not watched"},
    [TT_SIGN_which_gpu] = {" (on {t})"},
    [TT_SIGN_gpu_neighbour] =
        {", most of all {t}",
         "stop the other program, or unload its model; Activity Monitor's % GPU column lists it"},
    [TT_SIGN_unpacked] = {"macOS reported memory pressure[ at its critical level{0:if}], and {o:x} "
                          "compressed pages a second were unpacked on the machine"},
    [TT_SIGN_over_wired_limit] =
        {"the server holds {o:B}, and macOS keeps at most {e:B} in place for the GPU"},
    [TT_SIGN_low_power] = {"Low Power Mode was on for {o:%} of the run"},
    [TT_SIGN_low_power_unmeasured] = {"the cost supposes that it takes {o:%} of the time, and --baseline "
                                      "with a run without it would measure that"},
    /* Growth. */
    [TT_SIGN_grew_with_context] = {"ITL is {c:ms} at {0:n} tokens of context and {o:ms} at {1:n}"},
    [TT_SIGN_early_and_late] = {", in early and late requests alike"},
    [TT_SIGN_like_heat] = {"one more long answer would tell this from thermal throttling"},
    [TT_SIGN_grew_in_each] = {"ITL grew from {c:ms} to {o:ms} within an answer"},
    [TT_SIGN_began_afresh] = {", and fell back at the start of the next, in {o:n} of {0:n}"},
    [TT_SIGN_deep_context] =
        {"a token takes {o:ms} after a prompt of {0:n} tokens, and took {c:ms} after the warm-up's {1:n}"},
    [TT_SIGN_like_its_context] = {"like the gaps around it, at {o:n} tokens of context"},
    [TT_SIGN_drifted] =
        {"ITL grew from {c:ms} to {o:ms} over {0:ms}[, and did not reset with a new request{1:if}]"},
    [TT_SIGN_clock_fell] = {"the {t}'s clock fell from {c:n} to {o:n} MHz"},
    [TT_SIGN_heat_limited] = {"the {t} reported thermal throttling"},
    [TT_SIGN_temperature] = {"the {t} reached {o:n} °C"},
    [TT_SIGN_power_limited] = {"the GPU was at its power limit"},
    [TT_SIGN_no_sensors] = {"no counter here tells thermal throttling from a busy neighbour"},
    [TT_SIGN_clocks_held] =
        {"the clock speeds that we can see did not fall, so a busy neighbour is as likely"},
    /* On the way. */
    [TT_SIGN_few_accepted] = {"only {o:%} of the drafted tokens were accepted; the cost supposes that each "
                              "rejected token takes a fifth of a step"},
    [TT_SIGN_came_whole] = {"answers of {0:n} tokens came within {o:ms}"},
    [TT_SIGN_made_slowly] = {", though the server took {o:ms} to make them"},
    [TT_SIGN_clumps] = {"{o:%} of the chunks came in bursts, some {0:n} at a time after {1:ms} of silence"},
    [TT_SIGN_blocks] = {"the text comes in blocks of some {o:n} tokens, {0:ms} apart, as from a content "
                        "filter or a long stream interval"},
    [TT_SIGN_front] = {"the replies come through {t}"},
    [TT_SIGN_nagle] = {"that is the delay of Nagle's algorithm against a delayed acknowledgement",
                       "set TCP_NODELAY on the server's or the proxy's sockets"},
    [TT_SIGN_like_any_buffer] =
        {"a buffering or compressing proxy, a content filter and speculative decoding all look like this"},
    [TT_SIGN_backlog] =
        {"after which {o:n} chunks came at once: they were generated on time, and delayed in transit"},
    [TT_SIGN_whole_calls] = {"{o:n} of {0:n} answers held a tool call that came whole, after a silence"},
    [TT_SIGN_held_call] = {"while the server's parser held a tool call back until it was whole"},
    [TT_SIGN_new_connections] = {"{0:n} of {1:n} requests opened a new connection, which took {o:ms} (TCP "
                                 "{2:ms}[, TLS {3:ms}]) on top of the first token's wait"},
    [TT_SIGN_round_trip] = {"a round trip takes {o:ms}, of {0:ms} to the first token"},
    [TT_SIGN_lost_segments] = {"{o:n} TCP segments came out of order and we retransmitted {0:n}"},
    [TT_SIGN_holes] = {"{o:n} times the stream stood still and then caught up at once"},
    [TT_SIGN_late_on_lossy_path] = {"{0:n} first tokens came {o:ms} later than the server's times explain"},
    [TT_SIGN_sent_again] = {"while a lost TCP segment was retransmitted"},
    [TT_SIGN_like_a_loss] =
        {"after which the backlog came at once, as after a lost segment (or a proxy's pause)"},
    /* The books. */
    [TT_SIGN_foreign] = {"its metrics show {o:x} requests besides ours, in {0:%} of their readings"},
    [TT_SIGN_beside_them] = {"ITL was {o:ms} beside them, and {c:ms} without"},
    [TT_SIGN_never_away] =
        {"their load hardly ever paused, so the cost supposes that they took half their share of each step"},
    [TT_SIGN_none_ahead] = {"a request waited {o:ms} in the server, with none of ours ahead of it"},
    [TT_SIGN_lost_between] = {"time is lost between the server and us"},
    [TT_SIGN_off_its_clock] = {"{o:ms} of a first token's {0:ms} is missing from the server's own timings"},
    [TT_SIGN_slow_to_arrive] = {"an answer that it made in {e:ms} took {o:ms} to arrive"},
    [TT_SIGN_computed_on] =
        {"an answer took {o:ms} longer than the decode time that the server reported, and the "
         "server used {0:x} cores meanwhile, as for log probabilities or a grammar"},
    [TT_SIGN_like_a_steady_queue] = {"with no metrics, a steady queue of other clients would look the same"},
    [TT_SIGN_two_paces] = {"{0:n} of {1:n} requests took {o:ms} a token and the rest {c:ms}, though their "
                           "batches and contexts do not explain it"},
    [TT_SIGN_every_second] = {"it is every second request"},
    [TT_SIGN_take_turns] = {"slow and fast requests alternate"},
    /* A fleet. */
    [TT_SIGN_slow_replica] = {"{t} is slow", "take the slow replica out of the balancer, and fix it; "
                                             "tokentail why with its own URL and --host finds the cause"},
    [TT_SIGN_overloaded_replica] =
        {"{t} is overloaded",
         "send that replica less: balance by requests in flight (nginx's least_conn, the SGLang router's "
         "--policy power_of_two), and move any clients that go to it directly"},
    [TT_SIGN_failing_replica] = {"{t} failed {o:n} of its {0:n} requests, while the others answered",
                                 "take that replica out of the balancer, and read its log"},
    [TT_SIGN_told_by_steps] = {" (its requests were identified by their token timing)"},
    [TT_SIGN_replica_pace] = {"its median TPOT is {o:ms}, against {c:ms} on the others"},
    [TT_SIGN_replica_ttft] = {"its median TTFT is {o:ms}, against {c:ms} on the others"},
    [TT_SIGN_pages_pace] = {"its metrics show {o:ms} a token, against {c:ms}"},
    [TT_SIGN_pages_ttft] = {"its metrics show a mean TTFT of {o:ms}, against {c:ms}"},
    [TT_SIGN_pages_queue] = {"a mean of {o:x} requests waited there, against {c:x}"},
    [TT_SIGN_in_like_batches] = {"in batches of equal size its gaps are {o:x} times theirs"},
    [TT_SIGN_replica_work] = {"it did {o:x} times the work of another"},
    [TT_SIGN_like_others_load] = {"without its metrics, other clients' load on it would look the same"},
    [TT_SIGN_cause_there] = {"the cause there is {t}"},
    [TT_SIGN_more_replicas] = {"and so are {o:n} more"},
    [TT_SIGN_misrouted] = {"{o:n} of them had gone to another replica before",
                           "route a session or a prefix to the same replica each time: hash on a session "
                           "header, or use the SGLang router's --policy cache_aware"},
    /* Patterns, and the rest. */
    [TT_SIGN_cache_step] = {"where the KV cache passes a multiple of {o:n} tokens"},
    [TT_SIGN_same_place] = {"the same place as in {o:n} other answer{o:s}"},
    [TT_SIGN_beat] = {"in a regular pattern of one stall every {o:ms}"},
    [TT_SIGN_stalls] = {"{0:n} stall{0:s}[, {1:n} of them of this kind]; the worst was {o:ms} at token {2:n} "
                        "of request {3:n},"},
    [TT_SIGN_also_stalls] = {"it also made {o:n} stall{o:s}"},
    [TT_SIGN_leads_to] = {"the {t} comes from that"},
    [TT_SIGN_counted_under] = {"{o:%} of this is counted under {t}"},
    [TT_SIGN_no_sockets] = {"this machine ran out of sockets: {t}"},
    [TT_SIGN_we_were_late] = {"{t}"},
    [TT_SIGN_failed] = {"{o:n} of {0:n} requests failed ({f}): {t}"},
    [TT_SIGN_given_up] =
        {"the clients of {o:n} requests gave up waiting, after {0:ms} on average; {1:n} had no token yet"},
    [TT_SIGN_unknown_wait] = {"{o:ms} of a first token's {0:ms} is neither prefill nor the network; other "
                              "clients' requests, or a gateway, may be ahead of ours"},
    [TT_SIGN_missed_for_nothing] = {"{t}, and no cause was found"},
    [TT_SIGN_long_tail] = {"ITL p99 is {o:ms}, against a median of {c:ms}"},
    [TT_SIGN_no_counters] = {"with no counters from the server to tell why"},
    [TT_SIGN_quiet_counters] = {"while the server used {o:x} cores and no counter tells why"},
    /* Experiments. */
    [TT_SIGN_cold_and_warm] = {"first token in {o:ms} cold, {e:ms} warm"},
    [TT_SIGN_new_and_reused] = {"first token in {o:ms} new ({0:ms} of set-up), {e:ms} reused"},
    [TT_SIGN_two_prompts] = {"first token in {e:ms} at {0:n} tokens, {o:ms} at {1:n}: {2:ms} for each 1,000"},
    [TT_SIGN_same_and_fresh] = {"first token in {o:ms} with the same prefix, {e:ms} with a fresh one"},
    [TT_SIGN_two_contexts] = {"{e:ms} a token after a prompt of {0:n} tokens, {o:ms} after {1:n}"},
    [TT_SIGN_alone_and_together] =
        {"{e:ms} a token alone, {o:ms} in {0:n} streams; first token in {1:ms} and {2:ms}"},
    [TT_SIGN_one_unfinished] = {"unknown: one of the two requests did not finish"},
    [TT_SIGN_ended_too_soon] = {"unknown: the stream had ended before the long prompt went out"},
    [TT_SIGN_beside_a_prompt] = {"worst gap {o:ms} beside a long prompt, {e:ms} alone[; its first token came "
                                 "after the stream's end{0:if}]"},
    [TT_SIGN_failed_without] = {"unknown: no request succeeded without {t}"},
    [TT_SIGN_with_and_without] =
        {"{e:ms} a token with {t}, and {o:ms} without; first token in {0:ms} and {1:ms}"},
    [TT_SIGN_gap_by_prompt] = {"ITL is {e:ms} after a prompt of {0:n} tokens, and {o:ms} after {1:n}"},
    [TT_SIGN_ttft_by_prompt] = {"the first token takes {o:ms} more for each 1,000 tokens of prompt"},
};
