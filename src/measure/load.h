/* What to send, and when. What was not chosen is NULL, false, empty, NAN or TT_UNKNOWN, and a plan fills it
 * in. Text is borrowed. */
#pragma once

#include <math.h>

#include "base/units.h"
#include "base/words.h"
#include "workload/arrivals.h"
#include "workload/workload.h"

enum { TT_MAX_STREAMS = 100000, TT_MAX_RANKS = 10000, TT_MAX_INPUTS = 100000 };

typedef struct {
    tt_span model;
    double weight;
} tt_mixed_model;

typedef struct {
    const char *prompt, *prompts_path, *trace_path, *replay_path;
    tt_replay_stretch replay_stretch;
    const char *images, *audio; /* as they were typed */
    int64_t image_side;         /* that a sweep puts in place of their size; or 0 */
    int64_t inputs;             /* of one request for embeddings or a ranking; or 0 */
    const char *encoding;       /* of those files */
    tt_spread prompt_tokens, prefix_tokens, max_tokens, cancel_after;
    tt_session_shape session;
    int64_t prefixes;
    double cancel_share;
    tt_mixed_model mix[TT_MAX_MIX];
    size_t mix_count;
    bool may_mix; /* the models that the lines of a prompt file name */

    bool has_temperature, fixed_length, marks_cache;
    double temperature; /* NAN to send none */
    tt_words stops;
    const char *session_header, *replica_header;
    bool is_spread; /* over the targets, as the replicas of one service */

    double rate_per_s, end_rate_per_s; /* a ramp, where they differ */
    tt_arrival_pattern pattern;        /* TT_ARRIVE_CLOSED where none was chosen */
    double burstiness, trace_speed;
    int64_t requests, duration_us, streams, warmup, seed;

    bool is_virtual; /* it is played against a model, and opens no socket */
    bool has_salt;
    uint64_t salt;
    int64_t threads, rounds, cool_down_us, rank, ranks, start_unix_us;
} tt_load;

#define TT_BLANK_LOAD                                                                                        \
    {                                                                                                        \
        .prefixes = TT_UNKNOWN, .cancel_share = NAN, .rate_per_s = NAN, .end_rate_per_s = NAN,               \
        .burstiness = NAN, .trace_speed = NAN, .requests = TT_UNKNOWN, .duration_us = TT_UNKNOWN,            \
        .streams = TT_UNKNOWN, .warmup = TT_UNKNOWN, .seed = TT_UNKNOWN, .threads = TT_UNKNOWN,              \
        .rounds = TT_UNKNOWN, .cool_down_us = TT_UNKNOWN, .rank = TT_UNKNOWN, .ranks = TT_UNKNOWN,           \
        .start_unix_us = TT_UNKNOWN                                                                          \
    }

static inline bool tt_load_has_rate(const tt_load *load) {
    return !isnan(load->rate_per_s);
}

static inline bool tt_load_has_own_prompts(const tt_load *load) {
    return load->prompt || load->prompts_path || load->trace_path || load->replay_path;
}
