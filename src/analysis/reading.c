#include "analysis/reading.h"

#include <math.h>

static const double USUAL_FIRST_MS = 1000, READING_PACE_MS = 120;

double tt_fluidity(const tt_request *request, double first_ms, double pace_ms) {
    tt_token_walk walk = tt_walk_tokens(request);
    double met = 0, missed = 0, slack_ms = 0;
    int64_t position = 0, before_us = request->due_us;
    for (size_t i = 0; i < request->chunk_count; i++) {
        /* Further tokens of the chunk before came with no wait at all. */
        int64_t next = tt_token_position(&walk, i);
        double instant = (double)TT_MAX(next - position - 1, 0);
        met += instant;
        slack_ms += instant * pace_ms;
        double spare_ms = slack_ms + (i ? pace_ms : first_ms) - tt_ms(request->chunks[i].at_us - before_us);
        met += spare_ms >= 0;
        if (spare_ms < 0) missed += 1 + floor(-spare_ms / pace_ms);
        slack_ms = fmax(spare_ms, 0);
        position = next;
        before_us = request->chunks[i].at_us;
    }
    return request->chunk_count ? met / (met + missed) : NAN;
}

double tt_buffer_ms(const tt_request *request) {
    if (request->chunk_count < 2) return NAN;
    const tt_chunk *chunks = request->chunks;
    size_t last = request->chunk_count - 1;
    tt_token_walk walk = tt_walk_tokens(request), whole = walk;
    double steps = (double)TT_MAX(tt_token_position(&whole, last) - 1, 1), most_ms = 0;
    double pace_ms = tt_ms(chunks[last].at_us - chunks[0].at_us) / steps;
    for (size_t i = 1; i <= last; i++)
        most_ms = fmax(most_ms, tt_ms(chunks[i].at_us - chunks[0].at_us) -
                                    (double)(tt_token_position(&walk, i) - 1) * pace_ms);
    return most_ms;
}

tt_deadlines tt_deadlines_of(const tt_budget *budget) {
    double first_ms = NAN, pace_ms = NAN;
    const tt_limit *end = budget->limits + budget->count;
    for (const tt_limit *limit = budget->limits; limit < end; limit++) {
        tt_metric metric = limit->measure.metric;
        if (metric == TT_TTFT) first_ms = fmin(first_ms, limit->bound);
        if (metric == TT_TPOT || metric == TT_GAP) pace_ms = fmin(pace_ms, limit->bound);
    }
    for (const tt_limit *limit = budget->limits; limit < end; limit++)
        if (limit->measure.tokens > 1 && limit->bound > first_ms)
            pace_ms = fmin(pace_ms, (limit->bound - first_ms) / (double)(limit->measure.tokens - 1));
    return (tt_deadlines){isnan(first_ms) ? USUAL_FIRST_MS : first_ms,
                          isnan(pace_ms) ? READING_PACE_MS : pace_ms};
}

tt_reading tt_reading_of(const tt_budget *budget, const tt_summary *summary) {
    tt_deadlines deadlines = tt_deadlines_of(budget);
    tt_reading reading = {deadlines.first_ms, deadlines.pace_ms};
    bool has_gaps = summary->gaps.ms.n > 0;
    reading.buffer_ms = tt_distribution_over(has_gaps ? &summary->measured : &(tt_requests){0}, tt_buffer_ms);
    reading.fluidity = has_gaps && tt_metric_is_known(summary, TT_TTFT) ? 0 : NAN;
    double requests = (double)(summary->ok + tt_lost_count(summary));
    for (size_t i = 0; has_gaps && i < summary->measured.count; i++)
        reading.fluidity +=
            tt_fluidity(summary->measured.items[i], reading.first_ms, reading.pace_ms) / requests;
    if (has_gaps && summary->briefs) {
        reading.fluidity += summary->briefs->fluidity / requests;
        reading.buffer_ms = summary->briefs->buffer_ms;
    }
    return reading;
}
