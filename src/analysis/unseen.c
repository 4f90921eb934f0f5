#include "analysis/unseen.h"

unsigned tt_unseen_in(const tt_case *run_case) {
    const tt_summary *summary = run_case->summary;
    const tt_counters *counters = run_case->counters;
    const tt_protocol *protocol = summary->protocol;
    if (!summary->measured.count || tt_probe_provokes(protocol->probe)) return 0;
    bool is_alone = protocol->kind == TT_LOAD_ON_DRIVER, is_timed = summary->server_prefill_ms.n > 0,
         has_counts = counters->series[TT_RUNNING]->count > 0 || counters->untold_replicas;
    unsigned unseen = 0;
    if (!tt_saw_the_model(summary) && !is_alone)
        unseen |=
            1U << (counters->series[TT_SERVER_CPU_US]->count ? TT_UNSEEN_BEHIND_GATEWAY : TT_UNSEEN_PROCESS);
    /* With one slot, another client shows as a wait that the server's own times hold. */
    if (!has_counts && !is_alone && protocol->kind != TT_SEEN_BY_CAPTURE &&
        !(is_timed && tt_setting_number(&run_case->settings, "slots") == 1))
        unseen |= 1U << TT_UNSEEN_CLIENTS;
    if (counters->untold_replicas) unseen |= 1U << TT_UNSEEN_REPLICA;
    if (unseen && !is_timed && !counters->series[TT_TTFT_COUNT]->count) unseen |= 1U << TT_UNSEEN_TIMES;
    if (protocol->load.extra && !*protocol->probe) unseen |= 1U << TT_UNSEEN_FIELDS;
    return unseen;
}

tt_headroom tt_headroom_in(const tt_case *run_case) {
    const tt_counters *counters = run_case->counters;
    double hit_share =
        tt_known(run_case->summary->cached_tokens) / tt_known(run_case->summary->prompt_tokens);
    return (tt_headroom){
        run_case->has_start_times ? fmax((double)run_case->crowd.most_streaming,
                                         tt_max_around(counters, TT_RUNNING, run_case->span))
                                  : NAN,
        tt_setting_number(&run_case->settings, "slots"), tt_max_around(counters, TT_KV_SHARE, run_case->span),
        isnan(hit_share) ? tt_ratio_around(counters, TT_PREFIX_HITS, TT_PREFIX_QUERIES, run_case->span)
                         : hit_share};
}
