#include "analysis/causes/replicas.h"

#include "analysis/remedy.h"

enum { MOST_NAMED = 3 };

static void add_signs(const tt_replica *replica, tt_finding *finding) {
    if (replica->state == TT_REPLICA_FAILING) {
        tt_quote(NOTE(finding, failing_replica, (double)replica->failed,
                      .with = {(double)(replica->failed + replica->ok)}),
                 replica->name);
        return;
    }
    const tt_replica_figures *page = &replica->page, *others = &replica->others_page;
    tt_sign named = {replica->state == TT_REPLICA_SLOW ? TT_SIGN_slow_replica : TT_SIGN_overloaded_replica};
    tt_quote(tt_add_sign(&finding->signs, named), replica->name);
    if (replica->source->is_inferred) NOTE(finding, told_by_steps, 0);
    if (!replica->is_judged_by_page && replica->is_slow_paced)
        NOTE(finding, replica_pace, replica->ours.tpot_ms, .calm = replica->others_ours.tpot_ms);
    if (!replica->is_judged_by_page && replica->is_late)
        NOTE(finding, replica_ttft, replica->ours.ttft_ms, .calm = replica->others_ours.ttft_ms);
    if (replica->is_slow_paced && page->tpot_ms >= TT_MIN_BASELINE_SLOWDOWN * others->tpot_ms)
        NOTE(finding, pages_pace, page->tpot_ms, .calm = others->tpot_ms);
    if (replica->is_late && page->ttft_ms >= TT_MIN_BASELINE_SLOWDOWN * others->ttft_ms)
        NOTE(finding, pages_ttft, page->ttft_ms, .calm = others->ttft_ms);
    if (page->waiting >= 2 * others->waiting + 0.25)
        NOTE(finding, pages_queue, page->waiting, .calm = others->waiting);
    if (!isnan(replica->like_batch_slowness)) NOTE(finding, in_like_batches, replica->like_batch_slowness);
    if (!isnan(replica->more_work)) NOTE(finding, replica_work, replica->more_work);
    if (replica->state == TT_REPLICA_SLOW && isnan(page->running)) NOTE(finding, like_others_load, 0);
}

/* The costliest cause that only this replica has. A queue or a large batch only follows from its being slow.
 */
static const tt_finding *cause_on(const tt_replica *replica, const tt_finding *found, size_t count) {
    const tt_finding *worst = NULL;
    for (const tt_finding *one = found; one < found + count; one++) {
        bool follows =
            one->cause->can_be_provoked && replica->is_slow_paced && replica->state == TT_REPLICA_SLOW;
        if (one->source == replica->source && one->protocols == 1 && !follows && !one->is_left_out &&
            one->cause != &tt_cause_unexplained && one->cause != &tt_cause_uneven_replicas &&
            one->cost_ms >= replica->cost_ms / 4 && (!worst || one->cost_ms > worst->cost_ms))
            worst = one;
    }
    return worst;
}

static tt_remedy remedy_for(const tt_summary *whole, const tt_replica *worst, double cost_ms) {
    tt_remedy remedy = TT_NO_REMEDY;
    /* An overloaded replica's work would go to the others, and slow them by what this run cannot tell. */
    if (worst->is_judged_by_page || worst->state != TT_REPLICA_SLOW) return remedy;
    double share = (double)worst->ok / (double)whole->ok;
    remedy.ttft = -fmax(share * (worst->ttft_ms.mean - worst->others_ours.ttft_ms) / whole->ttft_ms.mean, 0);
    remedy.tpot = -fmax(share * (worst->tpot_ms.mean - worst->others_ours.tpot_ms) / whole->tpot_ms.mean, 0);
    remedy.ttlt = -cost_ms / (double)whole->ok / whole->ttlt_ms.mean;
    return remedy;
}

bool tt_find_uneven_replicas(const tt_summary *whole, const tt_finding *found, size_t found_count,
                             tt_finding *finding) {
    tt_fleet fleet = tt_fleet_of(whole);
    const tt_replica *worst = NULL;
    size_t named = 0;
    *finding = (tt_finding){&tt_cause_uneven_replicas, TT_PHASE_GAP, TT_HIGH};
    for (const tt_replica *replica = fleet.items; replica && replica < fleet.items + fleet.count; replica++) {
        if (!replica->state) continue;
        if (!worst) worst = replica;
        /* A replica that could not be matched to its page has two rows. */
        if (replica->is_judged_by_page == worst->is_judged_by_page) finding->cost_ms += replica->cost_ms;
        if (named++ >= MOST_NAMED) continue;
        add_signs(replica, finding);
        const tt_finding *cause = cause_on(replica, found, found_count);
        if (cause) tt_quote(NOTE(finding, cause_there, 0), cause->cause->id);
    }
    if (worst) {
        if (named > MOST_NAMED) NOTE(finding, more_replicas, (double)(named - MOST_NAMED));
        finding->is_of_failures = worst->state == TT_REPLICA_FAILING;
        const tt_finding *failures = found;
        while (failures < found + found_count &&
               !(failures->source == worst->source && failures->is_of_failures))
            failures++;
        const tt_sign *how =
            failures < found + found_count ? tt_find_sign(&failures->signs, TT_SIGN_failed) : NULL;
        if (finding->is_of_failures && how) tt_add_sign(&finding->signs, *how);
        if (!finding->is_of_failures)
            finding->cost_ms = fmin(finding->cost_ms, 0.95 * whole->ttlt_ms.mean * (double)whole->ok);
        finding->phase = worst->is_slow_paced ? TT_PHASE_GAP : TT_PHASE_TTFT;
        finding->source = worst->source;
        if (worst->source->is_inferred && isnan(worst->page.running)) finding->confidence = TT_MEDIUM;
        finding->is_rough = worst->is_judged_by_page;
        finding->remedy = remedy_for(whole, worst, worst->cost_ms);
    }
    tt_fleet_free(&fleet);
    return named > 0;
}
