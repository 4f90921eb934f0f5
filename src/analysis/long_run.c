#include "analysis/long_run.h"

#include <stdlib.h>

#include "analysis/causes/search.h"
#include "analysis/excerpt.h"
#include "analysis/reading.h"

/* Of requests. A diagnosis takes about as much again. */
static const size_t MOST_HELD_BYTES = 32 * TT_MIB, USUAL_BYTES = 10 * TT_MIB, EPISODE_BYTES = 6 * TT_MIB;
static const int64_t LEAST_LONG_US = 1800 * TT_US_PER_S;
/* Of what an episode added, a cause must have grown by so much. */
static const double LEAST_EXPLAINED_SHARE = 1.0 / 3;

/* The parts of an experiment take turns, and no stretch stands for the others. */
static bool is_one_flow(const tt_run *run) {
    const tt_protocol *first = run->protocols;
    return !*first->probe && !*first->step.axis && !first->candidate.setting && first->kind != TT_IMPORTED &&
           (first->load.rounds <= 1 || first->load.mix_share > 0);
}

static void hear(void *course, const tt_run *run, const tt_request *request) {
    tt_course_add(course, run, request);
}

/* What each cause costs in calm times: for a request, and as a share of the time. */
typedef struct {
    double ms[TT_CAUSE_COUNT], share[TT_CAUSE_COUNT];
} usual_costs;

static double requests_in(const tt_diagnosis *diagnosis) {
    return fmax((double)(diagnosis->ok + diagnosis->failed + diagnosis->given_up), 1);
}

static usual_costs costs_in(const tt_run *run, int64_t group) {
    usual_costs costs = {{0}};
    tt_diagnosis *diagnosis = tt_diagnose_group(run, group, NULL, NULL);
    for (const tt_finding *finding = diagnosis->findings;
         finding < diagnosis->findings + diagnosis->listed_count; finding++) {
        costs.ms[tt_place_of_cause(finding->cause)] = finding->cost_ms / requests_in(diagnosis);
        costs.share[tt_place_of_cause(finding->cause)] = finding->cost_ms / fmax(diagnosis->total_ms, 1);
    }
    tt_diagnosis_free(diagnosis);
    return costs;
}

/* A cause that slows everything costs more whenever there is more work, and is no news for that. */
static double growth_ms(const tt_diagnosis *diagnosis, const tt_finding *finding, const usual_costs *usual) {
    size_t place = tt_place_of_cause(finding->cause);
    return finding->cost_ms -
           fmax(usual->ms[place] * requests_in(diagnosis),
                finding->cause->slows_everything ? usual->share[place] * diagnosis->total_ms : 0);
}

typedef struct {
    const tt_diagnosis *diagnosis;
    const tt_episode *episode;
    const usual_costs *usual;
    double requests, tokens; /* of the episode's group and source; the second is a mean */
} inquiry;

static bool is_hit(const tt_run *run, const tt_episode *episode, const tt_request *request) {
    return !request->warmup && request->protocol == run->protocols[episode->group].id &&
           (episode->source < 0 || tt_source_of(run, request) == episode->source);
}

static tt_failure count_hit(inquiry *self) {
    const tt_run *run = self->diagnosis->recorded;
    size_t failures[TT_FAILURE_KINDS] = {0};
    tt_failure commonest = 0;
    for (const tt_request *request = run->requests; request < run->requests + run->request_count; request++) {
        if (!is_hit(run, self->episode, request)) continue;
        if (request->error && ++failures[request->error] > failures[commonest]) commonest = request->error;
        self->requests++;
        self->tokens += (double)TT_MAX(tt_output_tokens(request), 0);
    }
    self->tokens /= fmax(self->requests, 1);
    return commonest;
}

static bool is_there(const tt_episode *episode, const tt_finding *finding) {
    const tt_source *source = finding->source;
    return episode->source < 0 ||
           (source && (source->id == episode->source || source->part_of == episode->source));
}

static bool speaks_of(const tt_finding *finding, tt_watch_kind kind) {
    if (kind == TT_WATCH_FAILURES) return finding->cause == &tt_cause_rate_limit || finding->is_of_failures;
    tt_phase phase = tt_watch_table[kind].figure == TT_FIRST_OUTPUT ? TT_PHASE_TTFT : TT_PHASE_GAP;
    return !finding->is_of_failures && !finding->is_left_out &&
           (finding->phase == phase || finding->cause->slows_everything);
}

/* The cause that grew most, if that accounts for the shift. That one replica differs is only the last resort.
 */
static const tt_finding *cause_of(const inquiry *self, tt_watch_kind kind) {
    const tt_diagnosis *diagnosis = self->diagnosis;
    const tt_shift *shift = &self->episode->shifts[kind];
    const tt_finding *best = NULL, *uneven = NULL;
    double least_ms = kind == TT_WATCH_FAILURES
                          ? 0
                          : LEAST_EXPLAINED_SHARE * fmax(shift->added, 0) * self->requests *
                                (kind == TT_WATCH_PACE ? self->tokens : 1),
           best_ms = least_ms;
    for (const tt_finding *finding = diagnosis->findings;
         shift->has_changed && finding < diagnosis->findings + diagnosis->listed_count; finding++) {
        double grown_ms = growth_ms(diagnosis, finding, self->usual);
        if (finding->cause == &tt_cause_unexplained || !speaks_of(finding, kind) ||
            !is_there(self->episode, finding))
            continue;
        if (finding->cause == &tt_cause_uneven_replicas) {
            if (grown_ms > least_ms) uneven = finding;
        } else if (grown_ms > best_ms) {
            best = finding, best_ms = grown_ms;
        }
    }
    return best ? best : uneven;
}

/* A slower server also queues, and a fuller one also slows. So a cause that load alone does not bring comes
 * first. */
static const tt_finding *root_cause(const inquiry *self, tt_watch_kind *lead) {
    const tt_finding *found[TT_WATCHES];
    for (tt_watch_kind kind = 0; kind < TT_WATCHES; kind++) found[kind] = cause_of(self, kind);
    for (tt_watch_kind kind = 0; kind < TT_WATCHES; kind++)
        if (found[kind] && !found[kind]->cause->can_be_provoked) return found[*lead = kind];
    /* The queue behind a slowdown that nothing explains is not its cause. */
    if (self->episode->shifts[TT_WATCH_PACE].has_changed && !found[TT_WATCH_PACE]) {
        *lead = TT_WATCH_PACE;
        return NULL;
    }
    static const tt_watch_kind order[] = {TT_WATCH_FIRST_TAIL, TT_WATCH_FIRST_MEDIAN, TT_WATCH_PACE,
                                          TT_WATCH_LONGEST_GAP, TT_WATCH_FAILURES};
    for (size_t i = 0; i < TT_COUNT(order); i++)
        if (found[order[i]]) return found[*lead = order[i]];
    return NULL;
}

/* Files that name no sources number them as they meet them, so an excerpt may number them otherwise. */
static int64_t same_source_in(const tt_run *run, const tt_source *source) {
    const tt_source *same = source ? tt_run_source(run, source->id) : NULL;
    if (same && strcmp(same->name, source->name) == 0) return same->id;
    for (size_t i = 0; source && i < run->source_count; i++)
        if (strcmp(run->sources[i]->name, source->name) == 0) return (int64_t)i;
    return TT_UNKNOWN;
}

/* A wait is told from the quickest request of its server, and in a standing queue none is quick. So the
 * episode borrows, as warm-ups, the usual stretch's quickest and its quickest for a prompt's size. */
static void borrow_the_quickest(tt_run *run, const tt_run *usual, size_t group) {
    const tt_request **best = tt_alloc(2 * usual->source_count, sizeof(tt_request *));
    for (const tt_request *request = NULL;
         (request = tt_run_next_request(usual, &usual->protocols[group], request));) {
        if (!tt_request_is_measured(request) || !tt_run_source(usual, tt_source_of(usual, request))) continue;
        const tt_request **own = &best[2 * tt_source_of(usual, request)];
        if (!own[0] || tt_ttft_ms(request) < tt_ttft_ms(own[0])) own[0] = request;
        if (!own[1] || tt_ttft_ms(request) / tt_new_prompt_tokens(request) <
                           tt_ttft_ms(own[1]) / tt_new_prompt_tokens(own[1]))
            own[1] = request;
    }
    for (size_t i = 0; i < 2 * usual->source_count; i++) {
        int64_t source = best[i] ? same_source_in(run, usual->sources[i / 2]) : TT_UNKNOWN;
        if (source < 0 || (i % 2 && best[i] == best[i - 1])) continue;
        tt_request copy = tt_request_copy(best[i]);
        copy.protocol = run->protocols[group].id, copy.source = source, copy.warmup = true;
        tt_run_add_request(run, &copy);
    }
    free(best);
    tt_run_link_requests(run);
}

static void explain_from(const tt_run *run, const tt_run *whole, const usual_costs *usual,
                         const tt_long_rules *rules, tt_explained *out) {
    tt_diagnosis *diagnosis = tt_diagnose_group(run, (int64_t)out->episode.group + 1, NULL, NULL);
    tt_episode here = out->episode;
    here.source = same_source_in(run, tt_run_source(whole, here.source));
    inquiry self = {diagnosis, &here, usual};
    out->failure = count_hit(&self);
    const tt_finding *finding = root_cause(&self, &out->episode.lead);
    if (finding) {
        out->cause = finding->cause, out->confidence = finding->confidence, out->cost_ms = finding->cost_ms;
        rules->word(diagnosis, finding, out);
    }
    tt_diagnosis_free(diagnosis);
}

static int earliest_first(const void *left, const void *right) {
    const tt_episode *a = &((const tt_explained *)left)->episode,
                     *b = &((const tt_explained *)right)->episode;
    if (a->from != b->from) return a->from < b->from ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

/* The reading of an excerpt stops before the recording's end, and its later groups. */
static bool load_excerpt(const tt_long_run *self, const tt_parts *parts, tt_window stretch, tt_run *run,
                         tt_error *err) {
    const tt_run *whole = &self->whole.run;
    if (!tt_load_excerpt(parts, &self->course, stretch, run, err)) return false;
    while (run->protocol_count < whole->protocol_count) {
        tt_protocol *added = tt_run_add_protocol(run, &whole->protocols[run->protocol_count]);
        tt_fields_unshare(tt_protocol_fields, added);
        added->source = same_source_in(run, tt_run_source(whole, added->source));
    }
    tt_run_link_requests(run);
    run->end = whole->end;
    return true;
}

static bool explain_all(tt_long_run *self, const tt_parts *parts, const tt_episodes *episodes,
                        const tt_long_rules *rules, tt_error *err) {
    usual_costs usual[TT_MAX_EXPLAINED] = {{{0}}};
    bool ok = true;
    self->explained_count = TT_MIN(episodes->count, TT_MAX_EXPLAINED);
    for (size_t i = 0; ok && i < self->explained_count; i++) {
        const tt_episode *episode = &episodes->items[i];
        size_t same = 0;
        while (episodes->items[same].group != episode->group) same++;
        if (same == i) usual[i] = costs_in(&self->excerpt, (int64_t)episode->group + 1);
        self->explained[i].episode = *episode;
        tt_run run = tt_run_blank();
        ok = load_excerpt(self, parts, tt_stretch_within(&self->course, episode, EPISODE_BYTES), &run, err);
        if (ok) borrow_the_quickest(&run, &self->excerpt, episode->group);
        if (ok) explain_from(&run, &self->whole.run, &usual[same], rules, &self->explained[i]);
        tt_run_free(&run);
    }
    qsort(self->explained, self->explained_count, sizeof *self->explained, earliest_first);
    return ok;
}

static bool look_by_windows(tt_long_run *self, const tt_parts *parts, const tt_long_rules *rules,
                            tt_error *err) {
    tt_episodes episodes = tt_find_episodes(&self->course);
    self->could_tell = episodes.could_tell;
    self->episode_count = episodes.count;
    bool ok = true;
    if (self->whole.is_folded || episodes.count) {
        self->stretch = tt_usual_stretch(&self->course, &episodes, USUAL_BYTES);
        ok = load_excerpt(self, parts, self->stretch, &self->excerpt, err) &&
             explain_all(self, parts, &episodes, rules, err);
        tt_take_prices(&self->excerpt, rules->priced);
    }
    free(episodes.items);
    return ok;
}

bool tt_long_run_read(tt_long_run *self, const tt_parts *parts, tt_long_rules rules, tt_error *err) {
    bool can_go_back = true;
    for (size_t i = 0; i < parts->count; i++) can_go_back &= parts->items[i].is_file;
    self->file_count = parts->count;
    self->excerpt = tt_run_blank();
    self->course = (tt_course){TT_MAX(parts->from_us, tt_parts_start_us(parts)), .only_group = rules.group};
    tt_fold_rules folding = {
        rules.holds_all || !can_go_back || parts->items->first_due_us < 0 ? SIZE_MAX : MOST_HELD_BYTES,
        rules.wants_summaries ? TT_INTO_BRIEFS : TT_INTO_NOTHING,
        rules.budget ? tt_deadlines_of(rules.budget) : (tt_deadlines){0},
        rules.priced,
        is_one_flow,
        hear,
        &self->course};
    if (!tt_fold(parts, folding, &self->whole, err)) return false;
    tt_course_finish(&self->course);
    const tt_course *course = &self->course;
    self->has_windows = course->window_count && can_go_back &&
                        (self->whole.is_folded || (is_one_flow(&self->whole.run) &&
                                                   course->last_end_us - course->start_us >= LEAST_LONG_US));
    if (self->has_windows) return look_by_windows(self, parts, &rules, err);
    return !self->whole.is_folded || tt_fail(err, "add --whole", "the run holds only warm-ups");
}

void tt_long_run_free(tt_long_run *self) {
    for (size_t i = 0; i < self->explained_count; i++) {
        tt_buf_free(&self->explained[i].signs);
        tt_buf_free(&self->explained[i].lever);
        tt_buf_free(&self->explained[i].json);
    }
    tt_run_free(&self->excerpt);
    tt_course_free(&self->course);
    tt_folded_run_free(&self->whole);
}
