#include "render/why.h"

#include "analysis/causes/search.h"
#include "analysis/run_floor.h"
#include "base/json_write.h"
#include "render/cache_misses.h"
#include "render/episodes.h"
#include "render/fleet.h"
#include "render/lever.h"
#include "render/sign.h"
#include "render/unseen.h"

const char *const tt_confidence_names[] = {NULL, "low", "medium", "high"};

const tt_owner_name tt_owner_names[TT_OWNERS] = {
    {"unknown", "unknown"},     {"connection", "connection"},
    {"gateway", "gateway"},     {"queue", "queue"},
    {"load", "load"},           {"prefill", "prefill"},
    {"reasoning", "reasoning"}, {"decode", "decode"},
    {"batch", "batch"},         {"others_prefill", "others' prefill"},
    {"host", "host"},           {"delivery", "delivery"},
};

static void put_remedy(const tt_remedy *remedy, tt_buf *out) {
    if (isnan(remedy->ttft)) {
        tt_json_put_text(out, "gain", NULL);
    } else {
        tt_json_open(out, "gain", '{');
        tt_json_put_number(out, "ttft", remedy->ttft);
        tt_json_put_number(out, "tpot", remedy->tpot);
        tt_json_put_number(out, "gap_p99", remedy->gap_p99);
        tt_json_put_number(out, "ttlt", remedy->ttlt);
        tt_json_close(out, '}');
    }
    if (!remedy->setting) {
        tt_json_put_text(out, "change", NULL);
        return;
    }
    tt_json_open(out, "change", '{');
    tt_json_put_text(out, "setting", remedy->setting);
    tt_json_put_number(out, "from", remedy->from);
    tt_json_put_number(out, "to", remedy->to);
    tt_json_close(out, '}');
}

void tt_put_finding(const tt_diagnosis *diagnosis, const tt_finding *finding, tt_buf *out) {
    static const char *const phases[] = {"ttft", "gap", "ttlt"};
    tt_buf lever = {0}, evidence = {0};
    tt_word_signs(&finding->signs, &evidence);
    tt_add_lever(diagnosis, finding, &lever);
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "id", finding->cause->id);
    tt_json_put_text(out, "phase", phases[finding->phase]);
    tt_json_put_text(out, "confidence", tt_confidence_names[finding->confidence]);
    tt_json_put_number(out, "cost_ms", finding->cost_ms);
    tt_json_put_bool(out, "cost_is_rough", tt_cost_is_rough(finding));
    tt_json_put_text(out, "evidence", tt_buf_text(&evidence));
    tt_put_signs(&finding->signs, out);
    tt_json_put_text(out, "lever", tt_buf_text(&lever));
    put_remedy(&finding->remedy, out);
    tt_json_put_text(out, "probe", *finding->probe ? finding->probe : NULL);
    tt_json_put_count(out, "group", (int64_t)finding->group + 1);
    tt_json_put_text(out, "source", finding->source && *finding->source->name ? finding->source->name : NULL);
    tt_json_close(out, '}');
    tt_buf_free(&lever);
    tt_buf_free(&evidence);
}

/* The costliest of the episodes' causes that `is_put` lacks, if it cost at least so much. */
static bool put_episode_cause(const tt_long_run *excerpted, double least_ms, bool *is_put, tt_buf *out) {
    const tt_explained *best = NULL;
    for (size_t i = 0; excerpted && i < excerpted->explained_count; i++) {
        const tt_explained *own = &excerpted->explained[i];
        if (own->cause && !is_put[tt_place_of_cause(own->cause)] && own->cost_ms >= least_ms)
            best = own, least_ms = own->cost_ms;
    }
    if (!best) return false;
    tt_json_put_raw(out, NULL, tt_buf_span(&best->json));
    return is_put[tt_place_of_cause(best->cause)] = true;
}

/* An excerpt lacks the episodes, and a run that had some must not pass for healthy. */
static void put_findings(const tt_diagnosis *diagnosis, const char *key, tt_standing standing,
                         const tt_long_run *excerpted, tt_buf *out) {
    bool is_put[TT_CAUSE_COUNT] = {0};
    tt_json_open(out, key, '[');
    for (const tt_finding *finding = diagnosis->findings;
         finding < diagnosis->findings + diagnosis->listed_count; finding++) {
        if (finding->standing != standing) continue;
        while (put_episode_cause(excerpted, finding->cost_ms, is_put, out)) continue;
        if (!is_put[tt_place_of_cause(finding->cause)]) tt_put_finding(diagnosis, finding, out);
        is_put[tt_place_of_cause(finding->cause)] = true;
    }
    while (put_episode_cause(excerpted, 0, is_put, out)) continue;
    tt_json_close(out, ']');
}

static void put_sight(const tt_diagnosis *diagnosis, tt_buf *out) {
    tt_json_open(out, "unseen", '[');
    for (tt_unseen kind = 0; kind < TT_UNSEEN_KINDS; kind++) {
        if (!diagnosis->unseen[kind]) continue;
        tt_blind_spot spot = tt_blind_spot_of(kind, diagnosis->unseen[kind]);
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "id", spot.id);
        tt_json_put_text(out, "what", spot.what);
        tt_json_put_text(out, "how", spot.how);
        tt_json_open(out, "causes", '[');
        for (size_t i = 0; i < TT_CAUSE_COUNT; i++)
            if (tt_causes[i]->blind_where >> kind & 1) tt_json_put_text(out, NULL, tt_causes[i]->id);
        tt_json_close(out, ']');
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    tt_json_open(out, "headroom", '{');
    tt_json_put_number(out, "largest_batch", diagnosis->headroom.largest_batch);
    tt_json_put_number(out, "slots", diagnosis->headroom.slots);
    tt_json_put_number(out, "kv_share", diagnosis->headroom.kv_share);
    tt_json_put_number(out, "cache_hit_share", diagnosis->headroom.cache_hit_share);
    tt_json_close(out, '}');
    tt_json_open(out, "ledger_ms", '{');
    for (tt_owner owner = 0; owner < TT_OWNERS; owner++)
        tt_json_put_number(out, tt_owner_names[owner].key, diagnosis->ledger_ms[owner]);
    tt_json_close(out, '}');
    tt_json_put_text(out, "settings", tt_settings_of(tt_leading_summary(diagnosis)).text);
}

static void put_time(const tt_diagnosis *diagnosis, tt_buf *out) {
    static const char *const keys[TT_SPENT_KINDS] = {
        "connection", "queue", "load", "prefill", "other_wait", "hidden_reasoning", "decode", "stalls"};
    if (!diagnosis->ok) {
        tt_json_put_text(out, "time_ms", NULL);
        return;
    }
    tt_json_open(out, "time_ms", '{');
    tt_json_put_number(out, "total", diagnosis->total_ms);
    for (tt_spent kind = 0; kind < TT_SPENT_KINDS; kind++)
        tt_json_put_number(out, keys[kind], diagnosis->spent_ms[kind]);
    tt_json_close(out, '}');
}

static void put_stalls(const tt_diagnosis *diagnosis, tt_buf *out) {
    tt_json_open(out, "stalls", '[');
    for (const tt_blame *blame = diagnosis->blames; blame < diagnosis->blames + diagnosis->blame_count;
         blame++) {
        tt_buf words = {0};
        tt_describe_blame(blame, &words);
        tt_json_open(out, NULL, '{');
        tt_json_put_number(out, "ms", blame->stall.ms);
        tt_json_put_count(out, "request", blame->stall.request->id);
        tt_json_put_count(out, "token", blame->stall.token);
        tt_json_put_count(out, "streams", (int64_t)blame->streams_hit);
        tt_json_put_text(out, "cause", blame->cause->id);
        tt_json_put_text(out, "confidence", tt_confidence_names[blame->confidence]);
        tt_json_put_text(out, "evidence", words.ptr);
        tt_json_close(out, '}');
        tt_buf_free(&words);
    }
    tt_json_close(out, ']');
}

static void put_experiments(const tt_experiments *experiments, tt_buf *out) {
    tt_json_open(out, "experiments", '[');
    for (const tt_experiment *result = experiments->items; result < experiments->items + experiments->count;
         result++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "id", result->id);
        tt_json_put_number(out, "control_ms", result->sign.expected);
        tt_json_put_number(out, "trial_ms", result->sign.observed);
        tt_json_put_number(out, "ms_per_1000_tokens", result->ms_per_1000_tokens);
        tt_buf words = {0};
        tt_word_sign(&result->sign, &words);
        tt_json_put_text(out, "result", tt_buf_text(&words));
        tt_buf_free(&words);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

static void put_all(const tt_diagnosis *diagnosis, const tt_long_run *excerpted, tt_buf *out) {
    const tt_counters *counters = &tt_leading_summary(diagnosis)->counters;
    put_findings(diagnosis, "causes", TT_A_FAULT, excerpted, out);
    put_findings(diagnosis, "weaknesses", TT_A_WEAKNESS, NULL, out);
    put_findings(diagnosis, "tradeoffs", TT_A_TRADEOFF, NULL, out);
    tt_put_cache_misses(diagnosis, out);
    put_sight(diagnosis, out);
    tt_json_open(out, "requests", '{');
    tt_json_put_count(out, "ok", excerpted ? excerpted->course.ok : diagnosis->ok);
    tt_json_put_count(out, "failed", excerpted ? excerpted->course.failed : diagnosis->failed);
    tt_json_put_count(out, "given_up", excerpted ? TT_UNKNOWN : diagnosis->given_up);
    tt_json_close(out, '}');
    tt_json_open(out, "replicas", '[');
    for (size_t i = 0; i < diagnosis->run->protocol_count; i++)
        if (!diagnosis->group || diagnosis->group == (int64_t)i + 1)
            tt_put_replicas(&diagnosis->summaries[i], out);
    tt_json_close(out, ']');
    put_time(diagnosis, out);
    put_stalls(diagnosis, out);
    put_experiments(&diagnosis->experiments, out);
    tt_json_open(out, "means", '{');
    for (size_t i = 0; i < diagnosis->view_count; i++) {
        tt_json_open(out, diagnosis->views[i].key, '{');
        tt_json_put_number(out, "server", diagnosis->views[i].server);
        tt_json_put_number(out, "here", diagnosis->views[i].here);
        tt_json_close(out, '}');
    }
    tt_json_close(out, '}');
    tt_json_put_number(out, "floor_ms", tt_floor_of_run_ms(tt_leading_summary(diagnosis)));
    tt_json_open(out, "watched", '{');
    tt_fields_write(tt_watched_fields, counters->watched, out);
    tt_json_put_bool(out, "metrics", counters->has_metrics);
    tt_json_close(out, '}');
    tt_json_open(out, "sources", '[');
    for (size_t i = 0; i < diagnosis->run->source_count; i++) {
        tt_json_open(out, NULL, '{');
        tt_fields_write(tt_source_fields, diagnosis->run->sources[i], out);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

void tt_render_why_json(const tt_diagnosis *diagnosis, tt_buf *out) {
    put_all(diagnosis, NULL, out);
}

void tt_render_long_why_json(const tt_long_run *run, const tt_diagnosis *diagnosis, tt_buf *out) {
    put_all(diagnosis, run->whole.is_folded ? run : NULL, out);
    tt_render_episodes_json(run, out);
}
