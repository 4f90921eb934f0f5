#include "measure/plan_replay.h"

#include "base/say.h"
#include "workload/replay_file.h"

static const double NEVER_US = 0x1p52, LONG_PAUSE_US = 60e6;

static double speed_of(const tt_load *load) {
    return isnan(load->trace_speed) ? 1 : load->trace_speed;
}

static tt_trace_need need_of(const tt_load *load) {
    tt_trace_need need = {load->requests, TT_UNKNOWN};
    if (load->duration_us < 0) return need;
    if (!tt_load_has_rate(load)) {
        need.until_us = llround(fmin((double)load->duration_us * speed_of(load), NEVER_US));
    } else if (need.rows < 0) {
        /* Twice the expected count, since arrivals are drawn by chance. */
        need.rows = llround(fmin(
            2 * fmax(load->rate_per_s, load->end_rate_per_s) * tt_ms(load->duration_us) / 1e3, NEVER_US));
    }
    return need;
}

static bool check_is_unshaped(const tt_load *load, tt_error *err) {
    const char *option = load->session.turns.count     ? "--turns"
                         : load->session.steps.count   ? "--steps"
                         : load->prefix_tokens.count   ? "--prefix-tokens"
                         : !isnan(load->cancel_share)  ? "--cancel"
                         : load->images || load->audio ? "--images or --audio"
                         : load->inputs                ? "--inputs"
                                                       : NULL;
    return !option ||
           tt_fail(err, "leave it out", "%s cannot go with a replay, which sends what was recorded", option);
}

static bool load_bodies(tt_workload *workload, const char *path, const tt_load *load, tt_error *err) {
    if (!tt_workload_load(workload, path, load->encoding, err)) return false;
    return (workload->prompts && tt_prompts_count(workload->prompts) == (int64_t)workload->recorded.count) ||
           tt_fail(err, "give the file to --prompts, or replay its run file",
                   "some bodies in %s hold no prompt that can be sent", path);
}

bool tt_plan_replay(tt_workload *workload, const tt_load *load, tt_error *err) {
    const char *path = load->replay_path ? load->replay_path : load->trace_path;
    if (!load->replay_path && !tt_is_replay_file(path))
        return tt_trace_load(path, load->encoding, need_of(load), &workload->trace, err);
    workload->replay_speed = speed_of(load);
    return check_is_unshaped(load, err) &&
           tt_replay_load(path, load->encoding, load->replay_stretch, &workload->recorded, err) &&
           (!workload->recorded.has_own_prompts || load_bodies(workload, path, load, err));
}

void tt_note_replay(const tt_workload *workload, const tt_load *load, const tt_notes *notes) {
    const tt_recorded_calls *calls = &workload->recorded;
    if (!calls->count) return;
    if (calls->has_sessions)
        tt_note(notes, "the replay has %s call%s in %s session%s", COUNT(calls->count),
                tt_plural((int64_t)calls->count), COUNT(calls->visit_count),
                tt_plural((int64_t)calls->visit_count));
    if (!calls->lacks_arrivals && load->streams > 0 && !tt_load_has_rate(load))
        tt_note(notes,
                "note: --concurrency sets the recorded arrival times aside, and keeps that many going");
    double pause_us = (double)calls->longest_pause_us / workload->replay_speed;
    if (pause_us > LONG_PAUSE_US)
        tt_note(notes, "note: a session pauses for up to %s; --trace-speed shortens pauses",
                MS(pause_us / 1e3));
}
