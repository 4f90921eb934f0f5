#include "analysis/ranking.h"

#include <math.h>
#include <stdlib.h>

/* A smaller difference is none that anyone would feel. */
static const double NOTICEABLE = 1.02, MAX_LOST_SHARE = 0.01;
/* By the rounds taken. Two say little of how a server differs from start to start. */
static const double HOPELESS_AFTER_TWO = 1.5, HOPELESS_LATER = 1.15;

static tt_measure usual_goal(const tt_protocol *protocol) {
    if (protocol->load.has_sessions) return (tt_measure){TT_PUBLISH, 0.5};
    if (protocol->load.streams > 1 && !*protocol->load.arrivals) return (tt_measure){TT_THROUGHPUT};
    /* To one length, or the model that says least would win. */
    return (tt_measure){TT_TTLT, 0.5, protocol->load.awaited ? 0 : TT_MAX(protocol->load.max_tokens, 0)};
}

static tt_interval how_much_worse(tt_change change) {
    tt_interval ratio = change.ratio;
    return tt_more_is_better(change.measure.metric)
               ? (tt_interval){1 / ratio.estimate, 1 / ratio.high, 1 / ratio.low}
               : ratio;
}

static bool is_clearly(tt_interval times_worse) {
    return times_worse.low > 1 && times_worse.estimate > NOTICEABLE;
}

typedef enum { MEETS, MAY_MEET, MISSES, BREAKS_ANSWERS, LOSES_REQUESTS, DROPPED, BROKEN } tier;

static tier tier_of(const tt_candidate *candidate) {
    const tt_summary *summary = candidate->summary;
    if (candidate->is_broken) return BROKEN;
    if (summary->protocol->candidate.was_dropped) return DROPPED;
    if ((double)summary->failed > MAX_LOST_SHARE * (double)summary->ok) return LOSES_REQUESTS;
    if (candidate->sounder) return BREAKS_ANSWERS;
    if (candidate->check.verdict == TT_FAIL || candidate->strain > 1) return MISSES;
    return candidate->check.verdict == TT_PASS ? MEETS : MAY_MEET;
}

/* Less is better. */
static double score_of(const tt_candidate *candidate, tt_measure goal) {
    double value = tt_more_is_better(goal.metric) ? -candidate->goal.estimate : candidate->goal.estimate;
    return isnan(value) ? INFINITY : value;
}

static bool goes_before(const tt_candidate *a, const tt_candidate *b, tt_measure goal) {
    if (tier_of(a) != tier_of(b)) return tier_of(a) < tier_of(b);
    if (tier_of(a) == MISSES && a->strain != b->strain) return a->strain < b->strain;
    return score_of(a, goal) < score_of(b, goal);
}

static const tt_summary *sounder_than(const tt_summary *summary, const tt_summary *all) {
    const tt_summary *best = NULL;
    double best_share = 0;
    for (const tt_summary *other = all;
         tt_invalid_answers(summary) && other < all + summary->run->protocol_count; other++) {
        if (other == summary || !tt_checked_answers(other) || *other->protocol->candidate.crash) continue;
        tt_change change = tt_change_between(other, summary, (tt_measure){TT_VALID});
        if (is_clearly(how_much_worse(change)) && change.base > best_share)
            best = other, best_share = change.base;
    }
    return best;
}

static tt_candidate candidate_of(const tt_aim *aim, const tt_summary *summary, const tt_summary *all) {
    tt_candidate candidate = {summary, .goal = tt_estimate(summary, aim->goal),
                              .times_worse = {NAN, NAN, NAN},
                              .is_broken = *summary->protocol->candidate.crash || !summary->ok};
    if (!candidate.is_broken) candidate.sounder = sounder_than(summary, all);
    if (summary != all) candidate.agreement = tt_agreement_between(all, summary);
    if (!aim->budget.count || candidate.is_broken) return candidate;
    candidate.check = tt_check_budget(&aim->budget, summary, aim->allows_untrusted);
    const tt_gate *gate = tt_tightest_gate(&candidate.check);
    candidate.strain = gate ? tt_gate_strain(gate) : 0;
    return candidate;
}

static void judge(const tt_ranking *ranking, tt_candidate *rival) {
    const tt_candidate *leader = ranking->leader;
    tier its = tier_of(rival), best = tier_of(leader);
    rival->is_beaten = its >= DROPPED || (its == BREAKS_ANSWERS && best < its);
    if (rival->is_broken) return;
    rival->times_worse =
        how_much_worse(tt_change_between(leader->summary, rival->summary, ranking->aim.goal));
    /* One that misses the budget is judged by what it misses, and one that loses requests by those. */
    tt_interval deciding = rival->times_worse;
    const tt_gate *gate = tt_tightest_gate(&rival->check);
    if (its == MISSES && gate)
        deciding = how_much_worse(tt_change_between(leader->summary, rival->summary, gate->limit.measure));
    if (its == LOSES_REQUESTS && best < its)
        deciding = tt_change_between(leader->summary, rival->summary, (tt_measure){TT_ERRORS}).ratio;
    bool fails = rival->check.verdict == TT_FAIL;
    rival->is_beaten |= (best == MEETS && fails) || is_clearly(deciding) ||
                        (best <= MAY_MEET && is_clearly(rival->times_worse));
    int64_t rounds = rival->summary->protocol->load.rounds;
    /* While the leader may yet miss the budget, one with more room under it stays. */
    bool is_no_fallback = fails || rival->strain >= leader->strain || leader->check.verdict == TT_PASS;
    rival->is_hopeless = its < DROPPED && rounds >= 2 && is_no_fallback &&
                         deciding.low > (rounds == 2 ? HOPELESS_AFTER_TWO : HOPELESS_LATER);
}

static void find_trade_off(tt_ranking *ranking) {
    tt_candidate *end = ranking->candidates + ranking->count;
    for (tt_candidate *each = ranking->candidates; each < end; each++) {
        double tail_ms = each->summary->gaps.ms.p99, rate = each->summary->output_tokens_per_s;
        if (each->is_broken || isnan(tail_ms + rate)) continue;
        if (!ranking->smoothest || tail_ms < ranking->smoothest->summary->gaps.ms.p99)
            ranking->smoothest = each;
        if (!ranking->busiest || rate > ranking->busiest->summary->output_tokens_per_s)
            ranking->busiest = each;
        each->is_efficient = true;
        for (const tt_candidate *other = ranking->candidates; other < end; other++)
            if (!other->is_broken && other->summary->gaps.ms.p99 < tail_ms &&
                other->summary->output_tokens_per_s > rate)
                each->is_efficient = false;
    }
}

/* Against the run's first candidate, which is most likely today's setting; else against whichever does best.
 */
static void find_drawback(tt_ranking *ranking, tt_measure measure) {
    tt_drawback found = {0};
    for (const tt_candidate *other = ranking->candidates + 1; other < ranking->candidates + ranking->count;
         other++) {
        if (other->is_broken) continue;
        tt_change change = tt_change_between(other->summary, ranking->leader->summary, measure);
        if (!is_clearly(how_much_worse(change))) continue;
        bool is_first = other->summary->protocol == other->summary->run->protocols;
        if (is_first || !found.other ||
            how_much_worse(change).estimate > how_much_worse(found.change).estimate)
            found = (tt_drawback){other, change};
        if (is_first) break;
    }
    if (found.other) ranking->drawbacks[ranking->drawback_count++] = found;
}

tt_ranking tt_ranking_of(const tt_run *run, const tt_summary *summaries) {
    static const tt_measure felt[TT_MAX_DRAWBACKS] = {{TT_TTFT, 0.5},  {TT_TTFT, 0.9}, {TT_TPOT, 0.5},
                                                      {TT_GAP, 0.99},  {TT_TTLT, 0.5}, {TT_PUBLISH, 0.5},
                                                      {TT_THROUGHPUT}, {TT_ERRORS},    {TT_VALID}};
    tt_ranking ranking = {.candidates = tt_alloc(run->protocol_count, sizeof *ranking.candidates)};
    if (!run->protocol_count) return ranking;
    ranking.aim = tt_aim_from_json(run->protocols->aim);
    if (!ranking.aim.has_goal) ranking.aim.goal = usual_goal(run->protocols);
    for (; ranking.count < run->protocol_count; ranking.count++) {
        tt_candidate candidate = candidate_of(&ranking.aim, &summaries[ranking.count], summaries);
        size_t at = ranking.count;
        for (; at && goes_before(&candidate, &ranking.candidates[at - 1], ranking.aim.goal); at--)
            ranking.candidates[at] = ranking.candidates[at - 1];
        ranking.candidates[at] = candidate;
    }
    if (ranking.candidates->is_broken) return ranking;
    ranking.leader = ranking.candidates;
    /* One round cannot tell a better setting from a better moment. */
    ranking.is_clear = ranking.leader->summary->protocol->load.rounds >= 2;
    for (size_t i = 1; i < ranking.count; i++) {
        judge(&ranking, &ranking.candidates[i]);
        ranking.is_clear &= ranking.candidates[i].is_beaten;
    }
    find_trade_off(&ranking);
    for (size_t i = 0; i < TT_COUNT(felt); i++) find_drawback(&ranking, felt[i]);
    return ranking;
}

void tt_ranking_free(tt_ranking *ranking) {
    free(ranking->candidates);
}
