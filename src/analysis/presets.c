#include "analysis/presets.h"

static const struct {
    const char *name;
    size_t count;
    tt_limit limits[3];
} by_use[] = {
    {"chat", 3, {{{TT_TTFT, 0.9}, 300}, {{TT_TTLT, 0.9, 500}, 8000}, {{TT_SMOOTHNESS}, TT_UNEVEN_RATIO}}},
    {"completion", 2, {{{TT_TTFT, 0.9}, 200}, {{TT_TTLT, 0.9, 100}, 1000}}},
    {"review", 2, {{{TT_TTFT, 0.9}, 1000}, {{TT_TTLT, 0.9, 1500}, 15000}}},
    {"drafting", 2, {{{TT_TTFT, 0.9}, 2000}, {{TT_TTLT, 0.9}, 60000}}},
    {"local", 3, {{{TT_TTFT, 0.9}, 500}, {{TT_TPOT, 0.9}, 120}, {{TT_SMOOTHNESS}, TT_UNEVEN_RATIO}}},
    {"batch", 2, {{{TT_THROUGHPUT}, 0}, {{TT_ERRORS}, 0}}},
};

/* MLPerf Inference's rules of July 2026. The two short names stand for Llama 2 70B's. */
static const struct {
    const char *name;
    double ttft_ms, tpot_ms;
} mlperf[] = {
    {"mlperf-server", 2000, 200},
    {"mlperf-interactive", 450, 40},
    {"mlperf-llama3.1-8b-server", 2000, 100},
    {"mlperf-llama3.1-8b-interactive", 500, 30},
    {"mlperf-llama2-70b-server", 2000, 200},
    {"mlperf-llama2-70b-interactive", 450, 40},
    {"mlperf-llama3.1-405b-server", 6000, 175},
    {"mlperf-llama3.1-405b-interactive", 4500, 80},
    {"mlperf-mixtral-8x7b-server", 2000, 200},
    {"mlperf-deepseek-r1-server", 2000, 80},
    {"mlperf-deepseek-r1-interactive", 1500, 15},
    {"mlperf-gpt-oss-120b-server", 3000, 80},
    {"mlperf-gpt-oss-120b-interactive", 2000, 20},
};

bool tt_preset_named(tt_span name, tt_budget *preset) {
    *preset = (tt_budget){0};
    for (size_t i = 0; i < TT_COUNT(by_use); i++) {
        if (!tt_span_is_nocase(name, by_use[i].name)) continue;
        memcpy(preset->limits, by_use[i].limits, sizeof by_use[i].limits);
        preset->count = by_use[i].count;
    }
    for (size_t i = 0; i < TT_COUNT(mlperf); i++)
        if (tt_span_is_nocase(name, mlperf[i].name))
            *preset = (tt_budget){
                {{{TT_TTFT, 0.99}, mlperf[i].ttft_ms}, {{TT_TPOT, 0.99}, mlperf[i].tpot_ms}}, 2, true};
    for (size_t i = 0; i < preset->count; i++) preset->limits[i].is_preset = true;
    return preset->count;
}

const char *tt_preset_name(size_t index) {
    if (index < TT_COUNT(by_use)) return by_use[index].name;
    index -= TT_COUNT(by_use);
    return index < TT_COUNT(mlperf) ? mlperf[index].name : NULL;
}
