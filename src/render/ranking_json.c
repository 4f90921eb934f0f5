#include "render/ranking.h"

#include "base/json_write.h"
#include "render/answers.h"
#include "render/groups.h"

static void put_interval(tt_buf *out, const char *key, tt_interval interval) {
    tt_json_open(out, key, '{');
    tt_json_put_number(out, "estimate", interval.estimate);
    tt_json_put_number(out, "low", interval.low);
    tt_json_put_number(out, "high", interval.high);
    tt_json_close(out, '}');
}

static void put_setting(tt_buf *out, const char *key, const tt_candidate *candidate) {
    const char *setting = candidate ? candidate->summary->protocol->candidate.setting : NULL;
    tt_json_put_raw(out, key, tt_span_of(setting ? setting : "null"));
}

static void put_candidate(tt_buf *out, const tt_candidate *candidate) {
    const tt_protocol *protocol = candidate->summary->protocol;
    tt_json_open(out, NULL, '{');
    put_setting(out, "setting", candidate);
    tt_json_put_count(out, "group", protocol - candidate->summary->run->protocols + 1);
    tt_json_put_text(out, "state",
                     *protocol->candidate.crash        ? "crashed"
                     : candidate->is_broken            ? "no-answer"
                     : protocol->candidate.was_dropped ? "dropped"
                                                       : "measured");
    tt_json_put_count(out, "rounds", protocol->load.rounds);
    put_interval(out, "goal", candidate->goal);
    put_interval(out, "times_worse", candidate->times_worse);
    tt_json_put_bool(out, "beaten", candidate->is_beaten);
    tt_json_put_bool(out, "efficient", candidate->is_efficient);
    tt_json_put_bool(out, "breaks_answers", candidate->sounder);
    tt_render_answers_json(candidate->summary, out);
    tt_json_put_agreement(out, candidate->agreement);
    tt_json_put_verdict(out, &candidate->check);
    tt_json_put_text(out, "command", protocol->candidate.command);
    tt_json_put_text(out, "crash", *protocol->candidate.crash ? protocol->candidate.crash : NULL);
    tt_json_put_text(out, "log", protocol->candidate.crash_log);
    tt_json_close(out, '}');
}

void tt_render_ranking_json(const tt_ranking *ranking, tt_buf *out) {
    const tt_candidate *leader = ranking->leader;
    if (ranking->aim.budget.count)
        tt_json_put_text(out, "verdict", tt_verdict_name(leader ? leader->check.verdict : TT_FAIL));
    tt_json_open(out, "tuning", '{');
    tt_json_put_text(out, "goal", tt_measure_name(ranking->aim.goal).text);
    put_setting(out, "best", leader);
    tt_json_put_bool(out, "clear", ranking->is_clear);
    tt_json_put_text(out, "command", leader ? leader->summary->protocol->candidate.command : NULL);
    put_setting(out, "shortest_tail", ranking->smoothest);
    put_setting(out, "most_throughput", ranking->busiest);
    tt_json_open(out, "worse", '[');
    for (const tt_drawback *each = ranking->drawbacks; each < ranking->drawbacks + ranking->drawback_count;
         each++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "measure", tt_measure_name(each->change.measure).text);
        put_setting(out, "than", each->other);
        tt_json_put_number(out, "from", each->change.base);
        tt_json_put_number(out, "to", each->change.new);
        put_interval(out, "ratio", each->change.ratio);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    tt_json_open(out, "candidates", '[');
    for (size_t i = 0; i < ranking->count; i++) put_candidate(out, &ranking->candidates[i]);
    tt_json_close(out, ']');
    tt_json_close(out, '}');
}
