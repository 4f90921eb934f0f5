#include "analysis/diagnosis.h"

#include <stdlib.h>

#include "analysis/causes/replicas.h"
#include "analysis/causes/search.h"
#include "analysis/placement.h"
#include "analysis/remedy.h"
#include "base/say.h"

_Static_assert((int)TT_CAUSE_COUNT <= (int)TT_MAX_FINDINGS, "every cause needs room");

static void add_time(tt_diagnosis *diagnosis, const tt_case *run_case) {
    double *spent_ms = diagnosis->spent_ms, connect_ms = 0, reasoning_ms = 0, stalls_ms = 0;
    for (size_t i = 0; i < run_case->measured->count; i++) {
        connect_ms += tt_or_zero(tt_connect_ms(run_case->measured->items[i]));
        reasoning_ms += tt_streamed_reasoning_ms(run_case->measured->items[i]);
    }
    const tt_gaps *gaps = &run_case->summary->gaps;
    for (size_t i = 0; i < gaps->stall_count; i++) {
        const tt_stall *stall = &gaps->stalls[i];
        double excess_ms = tt_stall_excess_ms(run_case, stall);
        stalls_ms += excess_ms;
        if (tt_ms(tt_stall_window(stall).to_us - tt_first_us(stall->request)) <=
            tt_streamed_reasoning_ms(stall->request))
            reasoning_ms -= excess_ms;
    }
    const tt_wait *waits = &run_case->all_waits;
    spent_ms[TT_SPENT_CONNECTION] += connect_ms + waits->network_ms;
    spent_ms[TT_SPENT_QUEUE] += waits->queue_ms;
    spent_ms[TT_SPENT_LOAD] += waits->load_ms;
    spent_ms[TT_SPENT_PREFILL] += waits->prefill_ms;
    spent_ms[TT_SPENT_OTHER_WAIT] += waits->other_ms + waits->late_ms + waits->gateway_ms;
    spent_ms[TT_SPENT_REASONING] += waits->reasoning_ms + reasoning_ms;
    spent_ms[TT_SPENT_DECODE] += waits->held_ms + run_case->decode_ms - reasoning_ms - stalls_ms;
    spent_ms[TT_SPENT_STALLS] += stalls_ms;
    diagnosis->total_ms += connect_ms - waits->connect_ms + run_case->total_ms;
}

/* A gain on one replica is a part of the whole's. */
static void weigh_gain(tt_remedy *remedy, tt_shares shares) {
    if (shares.ttlt <= 0 || shares.ttlt >= 1) return;
    remedy->ttft *= shares.ttft, remedy->tpot *= shares.tpot, remedy->ttlt *= shares.ttlt;
    if (shares.ttlt < 0.99) remedy->gap_p99 = NAN;
}

static tt_shares shares_of(const tt_summary *part, const tt_summary *whole) {
    double share = (double)part->ok / (double)whole->ok;
    if (part->ok == whole->ok || !part->ok) return (tt_shares){1, 1, 1};
    return (tt_shares){share * part->ttft_ms.mean / whole->ttft_ms.mean,
                       share * part->tpot_ms.mean / whole->tpot_ms.mean,
                       share * part->ttlt_ms.mean / whole->ttlt_ms.mean};
}

static void add_gain(tt_finding *to, const tt_finding *from) {
    to->shares.ttft += from->shares.ttft, to->shares.tpot += from->shares.tpot,
        to->shares.ttlt += from->shares.ttlt;
    to->remedy.ttft += tt_or_zero(from->remedy.ttft);
    to->remedy.tpot += tt_or_zero(from->remedy.tpot);
    to->remedy.ttlt += tt_or_zero(from->remedy.ttlt);
}

/* One cause in several protocols is one finding, with the evidence of the costliest. */
static void add_finding(tt_diagnosis *diagnosis, tt_finding finding, const tt_summary *summary) {
    const tt_protocol *protocol = summary->protocol;
    if (!finding.source) finding.source = tt_run_source(diagnosis->run, summary->source);
    finding.group = (size_t)(protocol - diagnosis->run->protocols);
    finding.probe = protocol->probe;
    finding.protocols = 1;
    tt_finding *same = diagnosis->findings, *end = same + diagnosis->listed_count;
    while (same < end && same->cause != finding.cause) same++;
    if (same == end) {
        diagnosis->findings[diagnosis->listed_count++] = finding;
        return;
    }
    /* Two looks at one protocol see the same time, and the later is an experiment's. */
    bool is_same_time = same->group == finding.group &&
                        (same->source == finding.source || finding.cause == &tt_cause_uneven_replicas);
    double cost_ms = is_same_time ? fmax(same->cost_ms, finding.cost_ms) : same->cost_ms + finding.cost_ms;
    /* What one plain stream shows says more than what an experiment provoked. */
    bool is_plainer = tt_probe_provokes(same->probe) && !tt_probe_provokes(finding.probe);
    bool replaces = is_plainer || is_same_time ||
                    (finding.cost_ms > same->cost_ms && (!*same->probe || tt_probe_provokes(same->probe)));
    tt_signs_free(replaces ? &same->signs : &finding.signs);
    size_t protocols = same->protocols + !is_same_time;
    if (same->group == finding.group && !is_same_time)
        add_gain(replaces ? &finding : same, replaces ? same : &finding);
    if (replaces) *same = finding;
    same->protocols = protocols;
    same->cost_ms = cost_ms;
}

static bool same_moment(const tt_stall *a, const tt_stall *b) {
    tt_window first = tt_stall_window(a), second = tt_stall_window(b);
    return tt_window_ms((tt_window){TT_MAX(first.from_us, second.from_us),
                                    TT_MIN(first.to_us, second.to_us)}) > fmax(a->ms, b->ms) / 2;
}

static int longest_first(const void *left, const void *right) {
    double a = ((const tt_blame *)left)->stall.ms, b = ((const tt_blame *)right)->stall.ms;
    return (a < b) - (a > b);
}

static void add_blames(tt_diagnosis *diagnosis, const tt_case *run_case) {
    const tt_gaps *gaps = &run_case->summary->gaps;
    diagnosis->stall_count += gaps->stall_count;
    for (size_t s = 0; s < gaps->stall_count; s++) {
        const tt_stall *stall = &gaps->stalls[s];
        bool is_full = diagnosis->blame_count == TT_MAX_BLAMES, is_told = false;
        if (is_full && stall->ms <= diagnosis->blames[TT_MAX_BLAMES - 1].stall.ms) return;
        for (size_t i = 0; i < diagnosis->blame_count; i++)
            is_told |= same_moment(stall, &diagnosis->blames[i].stall);
        if (is_told) continue;
        tt_window window = tt_stall_window(stall);
        tt_blame blame = {
            *stall, .streams = tt_streaming_at(run_case->timeline, window.from_us / 2 + window.to_us / 2)};
        for (size_t i = 0; i < gaps->stall_count; i++)
            blame.streams_hit += same_moment(stall, &gaps->stalls[i]);

        blame.cause = tt_blame_stall(run_case, stall, &blame.confidence, &blame.sign);
        diagnosis->blames[is_full ? TT_MAX_BLAMES - 1 : diagnosis->blame_count++] = blame;
        qsort(diagnosis->blames, diagnosis->blame_count, sizeof blame, longest_first);
    }
}

static double mean_gap_ms(const tt_request *request) {
    return request->chunk_count > 1
               ? (tt_ttlt_ms(request) - tt_ttft_ms(request)) / (double)(request->chunk_count - 1)
               : NAN;
}

static double prompt_tokens(const tt_request *request) {
    return tt_known(request->prompt_tokens);
}

static void add_views(tt_diagnosis *diagnosis) {
    static const struct {
        const char *name, *key;
        tt_counter sum, count;
        double scale;
        tt_figure *ours;
    } histograms[] = {
        {"TTFT", "ttft_ms", TT_TTFT_SUM_S, TT_TTFT_COUNT, 1e3, tt_ttft_ms},
        {"ITL", "gap_ms", TT_GAP_SUM_S, TT_GAP_COUNT, 1e3, mean_gap_ms},
        {"end-to-end", "ttlt_ms", TT_TOTAL_SUM_S, TT_TOTAL_COUNT, 1e3, tt_ttlt_ms},
        {"prompt", "prompt_tokens", TT_PROMPT_SIZE_SUM, TT_PROMPT_SIZE_COUNT, 1, prompt_tokens}};
    const tt_run *run = diagnosis->run;
    const tt_counters *counters = &tt_leading_summary(diagnosis)->counters;
    /* A server counts each text that it embeds or ranks as a request. */
    if (tt_protocol_is_pooling(tt_leading_summary(diagnosis)->protocol)) return;
    for (size_t h = 0; h < TT_COUNT(histograms); h++) {
        tt_window window = tt_sampled_around(counters, histograms[h].count, (tt_window){0, INT64_MAX});
        double server =
            histograms[h].scale * tt_ratio_around(counters, histograms[h].sum, histograms[h].count, window);
        /* The server counts the warm-up too, so here we do. */
        tt_requests within = {0};
        for (size_t i = 0; !isnan(server) && i < run->request_count; i++) {
            const tt_request *request = &run->requests[i];
            const tt_summary *group =
                &diagnosis->summaries[tt_run_protocol(run, request->protocol) - run->protocols];
            if (request->outcome != TT_OUTCOME_OK || tt_source_of(run, request) != group->source ||
                group->counters.series[histograms[h].count] != counters->series[histograms[h].count])
                continue;
            int64_t counted_us =
                histograms[h].sum == TT_TTFT_SUM_S ? tt_first_us(request) : tt_last_us(request);
            if (counted_us > window.from_us && counted_us <= window.to_us) tt_requests_add(&within, request);
        }
        if (within.count)
            diagnosis->views[diagnosis->view_count++] =
                (tt_two_views){histograms[h].name, histograms[h].key, server,
                               tt_distribution_over(&within, histograms[h].ours).mean};
        tt_requests_free(&within);
    }
}

static void add_sight(tt_diagnosis *diagnosis, const tt_case *run_case) {
    const tt_summary *group = &diagnosis->summaries[run_case->summary->protocol - diagnosis->run->protocols];
    unsigned unseen = tt_unseen_in(run_case);
    for (tt_unseen kind = 0; kind < TT_UNSEEN_KINDS; kind++)
        if (unseen >> kind & 1 && !diagnosis->unseen[kind]) diagnosis->unseen[kind] = group;
    tt_headroom headroom = tt_headroom_in(run_case);
    if (run_case->measured->count && !(headroom.largest_batch <= diagnosis->headroom.largest_batch))
        diagnosis->headroom = headroom;
}

static void diagnose_on_one_server(tt_diagnosis *diagnosis, const tt_summary *summary,
                                   const tt_budget *budget, const tt_summary *baseline) {
    tt_summary seen = *summary;
    bool is_rejudged = summary->gaps.smoothness == TT_BURSTY;
    if (is_rejudged) seen.gaps = tt_gaps_for_causes(&summary->measured);
    /* An answer that came whole does not show where its time went. */
    if (summary->protocol->load.awaited) seen.measured.count = 0;
    tt_case run_case = tt_case_of(&seen, diagnosis->timelines, budget, baseline);
    tt_finding findings[TT_CAUSE_COUNT];
    tt_ledger ledger;
    size_t count = tt_find_causes(&run_case, findings, &ledger);
    for (size_t i = 0; i < count; i++) {
        findings[i].remedy = tt_remedy_for(&run_case, &findings[i]);
        findings[i].shares =
            shares_of(summary, &diagnosis->summaries[summary->protocol - diagnosis->run->protocols]);
        weigh_gain(&findings[i].remedy, findings[i].shares);
        add_finding(diagnosis, findings[i], summary);
    }
    for (tt_owner owner = 0; owner < TT_OWNERS; owner++) diagnosis->ledger_ms[owner] += ledger.ms[owner];
    tt_ledger_free(&ledger);
    if (!*summary->protocol->probe) tt_add_cache_misses(&diagnosis->cache_misses, &run_case);
    for (size_t i = seen.measured.count; i < summary->measured.count; i++)
        diagnosis->ledger_ms[TT_BY_UNKNOWN] += tt_ttlt_ms(summary->measured.items[i]);
    add_sight(diagnosis, &run_case);
    add_time(diagnosis, &run_case);
    add_blames(diagnosis, &run_case);
    tt_case_free(&run_case);
    if (is_rejudged) tt_gaps_free(&seen.gaps);
}

/* The ids of the sources that took its requests, each once. */
static tt_samples sources_of(const tt_summary *summary) {
    tt_samples ids = {0};
    for (size_t i = 0; i < summary->all.count; i++) {
        double id = (double)tt_source_of(summary->run, summary->all.items[i]);
        size_t at = 0;
        while (at < ids.count && ids.values[at] != id) at++;
        if (at == ids.count) tt_samples_add(&ids, id);
    }
    return ids;
}

static void diagnose_on_each_server(tt_diagnosis *diagnosis, const tt_summary *whole, const tt_budget *budget,
                                    const tt_summary *baseline) {
    tt_samples ids = sources_of(whole);
    bool is_one = !ids.count || (ids.count == 1 && (int64_t)*ids.values == whole->source);
    if (is_one) diagnose_on_one_server(diagnosis, whole, budget, baseline);
    for (size_t i = 0; !is_one && i < ids.count; i++) {
        tt_summary part;
        tt_summarise_source(whole->run, whole->protocol, (int64_t)ids.values[i], &part);
        /* A turn's steps may go to several servers, so its time is weighed whole, and once. */
        tt_summary seen = part;
        seen.sessions = i ? (tt_sessions){0} : whole->sessions;
        diagnose_on_one_server(diagnosis, &seen, budget, baseline);
        tt_summary_free(&part);
    }
    tt_samples_free(&ids);
}

static void diagnose_protocol(tt_diagnosis *diagnosis, size_t index, const tt_budget *budget,
                              const tt_run *baseline) {
    const tt_protocol *protocol = &diagnosis->run->protocols[index];
    tt_summary *summary = &diagnosis->summaries[index], before = {0};
    tt_summarise(diagnosis->run, protocol, summary);
    if (tt_probe_takes_away(protocol->probe) || (diagnosis->group && diagnosis->group != (int64_t)index + 1))
        return;
    if (baseline) tt_summarise(baseline, &baseline->protocols[index], &before);
    if (tt_probe_provokes(protocol->probe)) budget = NULL;
    diagnose_on_each_server(diagnosis, summary, budget, baseline ? &before : NULL);
    tt_finding uneven;
    if (tt_find_uneven_replicas(summary, diagnosis->findings, diagnosis->listed_count, &uneven))
        add_finding(diagnosis, uneven, summary);
    diagnosis->ok += summary->ok;
    diagnosis->failed += summary->failed;
    diagnosis->given_up += summary->hung;
    tt_miss misses[TT_LATENCIES] = {0};
    if (budget) tt_budget_misses(budget, summary, misses);
    for (tt_latency latency = 0; latency < TT_LATENCIES; latency++)
        if (misses[latency].over_ms > diagnosis->misses[latency].over_ms)
            diagnosis->misses[latency] = misses[latency];
    tt_summary_free(&before);
}

tt_diagnosis *tt_diagnose(const tt_run *run, const tt_budget *budget, const tt_run *baseline) {
    return tt_diagnose_group(run, 0, budget, baseline);
}

tt_diagnosis *tt_diagnose_group(const tt_run *run, int64_t group, const tt_budget *budget,
                                const tt_run *baseline) {
    tt_diagnosis *diagnosis = tt_alloc(1, sizeof *diagnosis);
    diagnosis->group = group;
    diagnosis->recorded = run;
    diagnosis->run = run = tt_place_on_replicas(run);
    diagnosis->has_budget = budget != NULL;
    diagnosis->headroom = (tt_headroom){NAN, NAN, NAN, NAN};
    diagnosis->timelines = tt_timelines_of(run);
    diagnosis->summaries = tt_alloc(run->protocol_count, sizeof(tt_summary));
    for (size_t i = 0; i < run->protocol_count; i++) diagnose_protocol(diagnosis, i, budget, baseline);
    diagnosis->experiments = tt_experiments_of(diagnosis->summaries, run->protocol_count);
    for (size_t i = 0; !group && i < TT_CROSS_CHECKS; i++) {
        tt_finding finding = {0};
        const tt_protocol *where = tt_cross_checks[i](diagnosis->summaries, run->protocol_count, &finding);
        if (where) add_finding(diagnosis, finding, &diagnosis->summaries[where - run->protocols]);
    }
    diagnosis->listed_count = tt_explain_away_overall(diagnosis->findings, diagnosis->listed_count);
    add_views(diagnosis);
    bool missed = false;
    for (tt_latency latency = 0; latency < TT_LATENCIES; latency++)
        missed |= diagnosis->misses[latency].over_ms > 0;
    diagnosis->finding_count = tt_rank_findings(diagnosis->findings, diagnosis->listed_count, missed);
    return diagnosis;
}

void tt_predict_gains(tt_diagnosis *diagnosis) {
    for (tt_finding *finding = diagnosis->findings; finding < diagnosis->findings + diagnosis->listed_count;
         finding++) {
        tt_remedy *remedy = &finding->remedy;
        bool had_gain = !isnan(remedy->ttft);
        tt_predict_remedy(&diagnosis->summaries[finding->group], finding->source, remedy);
        if (!had_gain) weigh_gain(remedy, finding->shares);
    }
}

void tt_diagnosis_free(tt_diagnosis *diagnosis) {

    for (size_t i = 0; i < diagnosis->listed_count; i++) tt_signs_free(&diagnosis->findings[i].signs);
    tt_summaries_free(diagnosis->run, diagnosis->summaries);
    tt_timelines_free(diagnosis->run, diagnosis->timelines);
    tt_placement_free(diagnosis->run, diagnosis->recorded);
    free(diagnosis);
}

static const char *difference(const tt_protocol *a, const tt_protocol *b) {
    if (strcmp(a->probe, b->probe) != 0) return "experiments";
    if (strcmp(a->target.model, b->target.model) != 0) return "models";
    if (tt_work_difference(a, b)) return tt_work_difference(a, b);
    return a->load.streams != b->load.streams ? "numbers of streams" : NULL;
}

bool tt_same_protocols(const tt_run *run, const tt_run *baseline, tt_error *err) {
    const char *differs = run->protocol_count != baseline->protocol_count ? "numbers of protocols" : NULL;
    for (size_t i = 0; !differs && i < run->protocol_count; i++)
        differs = difference(&run->protocols[i], &baseline->protocols[i]);
    if (differs)
        tt_error_set(err, TT_EXIT_UNDECIDED, "give a baseline that was made with the same options",
                     "the run and its baseline have different %s", differs);
    return !differs;
}
