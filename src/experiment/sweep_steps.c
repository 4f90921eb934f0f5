#include "experiment/sweep_steps.h"

#include <math.h>
#include <stdlib.h>

#include "base/say.h"
#include "experiment/vary.h"
#include "workload/media.h"

enum {
    MOST_STREAMS = 1024,
    MOST_COSTLY_STREAMS = 16,
    RATE_DOUBLINGS = 12,
    LEAST_TOKENS = 128,
    LEAST_DEPTH = 512,
    MOST_TOKENS = 32768,
    MOST_UNCHECKED_TOKENS = 8192,
    SPARE_TOKENS = 256,
    MOST_INPUTS = 256,
    LEAST_IMAGE_SIDE = 128,
    MOST_IMAGE_SIDE = 2048,
    /* An opening wave, a steady part and a drain. */
    WAVES = 4,
    LEAST_WAVES = 3,
    LEAST_REQUESTS = 12,
    LEAST_LENGTH_REQUESTS = 6,
    LEAST_ARRIVALS = 60,
    LIFETIMES_OF_ARRIVALS = 8,
};
static const double MOST_RATE = 1e6, LEAST_RATE = 0.001, USUAL_VISIT_S = 3;
static const char EXAMPLE[] = "give a list or a range, as in streams=1,2,4 or rate=0.5-20";

static bool parse_axis(const char *name, tt_axis *axis, tt_error *err) {
    static const char *const spellings[TT_AXES][4] = {
        {"streams", "c", "concurrency", "users"},
        {"rate", "rps", "qps"},
        {"prompt-tokens", "prompt_tokens", "prompt", "prompt-length"},
        {"depth", "context", "prefix-tokens", "context-depth"},
        {"inputs", "batch-size", "batch", "documents"},
        {"image-size", "image_size", "image-side", "resolution"}};
    for (*axis = 0; *axis < TT_AXES; ++*axis)
        for (size_t i = 0; i < TT_COUNT(spellings[0]) && spellings[*axis][i]; i++)
            if (tt_span_is_nocase(tt_span_of(name), spellings[*axis][i])) return true;
    return tt_fail(err,
                   "give streams, rate, prompt-tokens, depth, inputs or image-size; a server's own settings "
                   "are for tokentail tune",
                   "a sweep cannot vary '%s'", name);
}

static bool parse_value(tt_axis axis, tt_span text, double *value, tt_error *err) {
    const double least[] = {1, LEAST_RATE, 1, TT_MIN_BLOCK_TOKENS, 1, TT_LEAST_IMAGE_SIDE},
                 most[] = {TT_MAX_STREAMS,       MOST_RATE,     TT_MAX_PROMPT_TOKENS,
                           TT_MAX_PROMPT_TOKENS, TT_MAX_INPUTS, TT_MAX_IMAGE_SIDE};
    if (text.len > 1 && text.ptr[0] == '0' && tt_is_digit(text.ptr[1]))
        return tt_fail(err, "commas part the values here, so write 1000 for 1,000",
                       "--vary cannot hold '%.*s'", TT_SPAN_ARGS(text));
    if (!tt_parse_number(text, value) || (axis != TT_OVER_RATE && *value != floor(*value)))
        return tt_fail(err, EXAMPLE, "--vary %s cannot hold '%.*s'", tt_axis_names[axis], TT_SPAN_ARGS(text));
    return (*value >= least[axis] && *value <= most[axis]) || (axis == TT_OVER_DEPTH && *value == 0) ||
           tt_fail(err, EXAMPLE, "--vary %s takes values from %g to %s", tt_axis_names[axis], least[axis],
                   COUNT(most[axis]));
}

static void add_rung(tt_ladder *ladder, double value) {
    size_t at = tt_count_below(ladder->rungs, ladder->count, value);
    if (ladder->count == TT_MAX_RUNGS || (at < ladder->count && ladder->rungs[at] == value)) return;
    memmove(&ladder->rungs[at + 1], &ladder->rungs[at], (ladder->count++ - at) * sizeof value);
    ladder->rungs[at] = value;
}

static bool parse_range(tt_sweep_steps *steps, tt_span low, tt_span high, tt_error *err) {
    double from = 0, to = 0;
    if (!parse_value(steps->axis, low, &from, err) || !parse_value(steps->axis, high, &to, err)) return false;
    if (from >= to) return tt_fail(err, "put the lower value first", "the range of --vary does not rise");
    tt_ladder_double(&steps->ladder, from > 0 ? from : (double)LEAST_DEPTH, to);
    add_rung(&steps->ladder, from);
    steps->ladder.refines = true;
    return true;
}

static bool parse_values(tt_sweep_steps *steps, const tt_vary *vary, tt_error *err) {
    tt_span low, high;
    steps->is_automatic = !vary->count;
    if (vary->count == 1 && tt_split_range(tt_span_of(vary->values[0]), &low, &high))
        return parse_range(steps, low, high, err);
    for (size_t i = 0; i < vary->count; i++) {
        double value = 0;
        if (!*vary->values[i] && i) continue;
        if (!parse_value(steps->axis, tt_span_of(vary->values[i]), &value, err)) return false;
        add_rung(&steps->ladder, value);
    }
    return true;
}

bool tt_sweep_steps_parse(const char *text, tt_sweep_steps *steps, tt_error *err) {
    *steps = (tt_sweep_steps){.requests = TT_UNKNOWN, .visit_s = NAN};
    tt_vary vary;
    bool ok = tt_vary_parse(text ? text : "streams", &vary, err) &&
              parse_axis(vary.name, &steps->axis, err) && parse_values(steps, &vary, err);
    tt_vary_free(&vary);
    return ok;
}

bool tt_sweep_steps_check(const tt_sweep_steps *steps, const tt_load *load, tt_error *err) {
    if (load->mix_count) return tt_fail(err, "sweep one model at a time", "a sweep cannot go with --mix");
    bool has_prompts = tt_load_has_own_prompts(load), has_rate = tt_load_has_rate(load);
    const char *const rivals[] = {load->streams > 0  ? "-c"
                                  : has_rate         ? "--rate"
                                  : load->trace_path ? "--trace"
                                                     : NULL,
                                  has_rate ? "--rate" : NULL,
                                  load->prompt_tokens.count ? "--prompt-tokens"
                                  : has_prompts             ? "prompts of your own"
                                                            : NULL,
                                  load->prefix_tokens.count ? "--prefix-tokens"
                                  : load->prefixes > 1      ? "--prefixes"
                                                            : NULL,
                                  load->inputs ? "--inputs" : NULL,
                                  NULL};
    return !rivals[steps->axis] ||
           tt_fail(err, "give the steps as in --vary streams=1,2,4 or --vary rate=1,2,4",
                   "a sweep over %s cannot go with %s", tt_axis_names[steps->axis], rivals[steps->axis]);
}

void tt_sweep_steps_fit(tt_sweep_steps *steps, bool is_costly, int64_t context_tokens,
                        int64_t answer_tokens) {
    tt_ladder *ladder = &steps->ladder;
    ladder->refines = true;
    if (steps->axis == TT_OVER_STREAMS) {
        tt_ladder_double(ladder, 1, is_costly ? MOST_COSTLY_STREAMS : MOST_STREAMS);
    } else if (steps->axis == TT_OVER_INPUTS) {
        tt_ladder_double(ladder, 1, MOST_INPUTS);
    } else if (steps->axis == TT_OVER_IMAGE) {
        tt_ladder_double(ladder, LEAST_IMAGE_SIDE, MOST_IMAGE_SIDE);
    } else if (steps->axis == TT_OVER_RATE) {
        /* Even a server that takes one request at a time keeps up with this. */
        double first = fmin(tt_round_rate(0.6 / steps->visit_s), MOST_RATE);
        tt_ladder_double(ladder, first, fmin(ldexp(first, RATE_DOUBLINGS), MOST_RATE));
        ladder->may_go_lower = true;
    } else {
        int64_t least = steps->axis == TT_OVER_DEPTH ? LEAST_DEPTH : LEAST_TOKENS,
                room = context_tokens > 0 ? context_tokens - answer_tokens - SPARE_TOKENS
                                          : MOST_UNCHECKED_TOKENS;
        tt_ladder_double(ladder, (double)least, (double)TT_MAX(TT_MIN(room, MOST_TOKENS), LEAST_TOKENS));
        if (steps->axis == TT_OVER_DEPTH) add_rung(ladder, 0);
    }
}

static int64_t requests_for(const tt_sweep_steps *steps, const tt_load *load, double rate) {
    int64_t streams = tt_load_has_rate(load) ? 0 : TT_MAX(load->streams, 1);
    if (steps->requests > 0) return TT_MAX(steps->requests, streams > 1 ? LEAST_WAVES * streams : 0);
    if (load->duration_us > 0) return TT_UNKNOWN;
    double usual = tt_axis_is_load(steps->axis) ? LEAST_REQUESTS : LEAST_LENGTH_REQUESTS;
    if (steps->axis == TT_OVER_RATE)
        usual = fmax(LEAST_ARRIVALS, rate * (double)LIFETIMES_OF_ARRIVALS *
                                         (isnan(steps->visit_s) ? USUAL_VISIT_S : steps->visit_s));
    return (int64_t)fmin(fmax(usual, (double)TT_MAX(WAVES * streams, steps->least_requests)), INT32_MAX);
}

void tt_sweep_steps_apply(const tt_sweep_steps *steps, double value, tt_load *load) {
    switch (steps->axis) {
    case TT_OVER_STREAMS: load->streams = (int64_t)value; break;
    case TT_OVER_RATE: load->rate_per_s = load->end_rate_per_s = value; break;
    case TT_OVER_PROMPT: load->prompt_tokens = tt_spread_fixed((int64_t)value); break;
    case TT_OVER_INPUTS: load->inputs = (int64_t)value; break;
    case TT_OVER_IMAGE: load->image_side = (int64_t)value; break;
    default:
        load->prefix_tokens =
            (int64_t)value >= TT_MIN_BLOCK_TOKENS ? tt_spread_fixed((int64_t)value) : (tt_spread){0};
        load->prefixes = TT_UNKNOWN;
        load->marks_cache = true;
    }
    load->requests = requests_for(steps, load, value);
    /* One more fills the cache. */
    load->requests += steps->axis == TT_OVER_DEPTH && load->requests > 0;
}
