#include "options.h"

#include <ctype.h>
#include <stdio.h>

#include "base/json_write.h"
#include "base/units.h"
#include "os/capacity.h"

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

/* As llama-server has them. */
enum { DEFAULT_SEQUENCES = 4, DEFAULT_BATCH = 2048 };
enum { DEFAULT_CONTEXT = 4096, MAX_SEQUENCES = 256, MAX_THREADS = 512, MAX_COUNT = 1 << 23 };

/* A second thread on a core, or one on a slow core, holds every step back. */
static int64_t default_threads(void) {
    int64_t usable = tt_capacity_now().cores;
#ifdef __APPLE__
    int fast = 0;
    size_t size = sizeof fast;
    return sysctlbyname("hw.perflevel0.physicalcpu", &fast, &size, NULL, 0) == 0 ? fast
                                                                                 : TT_MAX(usable / 2, 1);
#else
    FILE *file = fopen("/sys/devices/system/cpu/smt/active", "r");
    bool shares_cores = file && fgetc(file) == '1';
    if (file) fclose(file);
    return TT_MAX(shares_cores ? usable / 2 : usable, 1);
#endif
}

static bool read_count(const char *name, const char *text, int64_t least, int64_t most, int64_t *count,
                       tt_error *err) {
    if (tt_parse_count(tt_span_of(text), count) && *count >= least && *count <= most) return true;
    char next_step[128];
    snprintf(next_step, sizeof next_step, "give a whole number from %s to %s", tt_format_count(least).text,
             tt_format_count(most).text);
    return tt_fail(err, next_step, "%s cannot be '%s'", name, text);
}

static bool read_option(const char *name, const char *text, driver_options *options, tt_error *err) {
    tt_span key = tt_span_of(name), value = tt_span_of(text);
    if (tt_span_is(key, "threads")) return read_count(name, text, 1, MAX_THREADS, &options->threads, err);
    if (tt_span_is(key, "context")) return read_count(name, text, 2, MAX_COUNT, &options->context, err);
    if (tt_span_is(key, "batch")) return read_count(name, text, 1, MAX_COUNT, &options->batch, err);
    if (tt_span_is(key, "sequences"))
        return read_count(name, text, 1, MAX_SEQUENCES, &options->sequences, err);
    if (tt_span_is(key, "gpu_layers"))
        return tt_span_is(value, "all") || read_count(name, text, 0, MAX_COUNT, &options->gpu_layers, err);
    if (tt_span_is(key, "kv_type")) {
        tt_span_copy(options->kv_type, sizeof options->kv_type, value);
    } else if (tt_span_is(key, "flash_attention")) {
        tt_span_copy(options->flash_attention, sizeof options->flash_attention, value);
    } else if (tt_span_is(key, "template")) {
        tt_span_copy(options->template, sizeof options->template, value);
    } else {
        return tt_fail(err,
                       "this driver takes threads, context, gpu_layers, kv_type, batch, flash_attention, "
                       "sequences, template",
                       "there is no option '%s'", name);
    }
    return true;
}

bool options_read(tt_json load, driver_options *options, tt_error *err) {
    int64_t streams = tt_json_count(tt_json_get(load, "streams"));
    *options = (driver_options){.threads = default_threads(),
                                .context = DEFAULT_CONTEXT,
                                .batch = DEFAULT_BATCH,
                                .sequences = streams > 0 ? TT_MIN(streams, MAX_SEQUENCES) : DEFAULT_SEQUENCES,
                                .gpu_layers = TT_UNKNOWN,
                                .kv_type = "f16",
                                .flash_attention = "auto"};
    for (tt_json_walk given = tt_json_enter(tt_json_get(load, "options")); tt_json_next(&given);) {
        char name[64], text[64];
        tt_json_clean_text(given.key, name, sizeof name);
        tt_json_clean_text(given.value, text, sizeof text);
        for (char *c = text; *c; c++) *c = (char)tolower((unsigned char)*c);
        if (!read_option(name, text, options, err)) return false;
    }
    return options->batch >= options->sequences ||
           tt_fail(err, "raise --batch, or lower -c", "a batch of %lld cannot hold a token of %lld sequences",
                   (long long)options->batch, (long long)options->sequences);
}

void options_write(const driver_options *options, tt_buf *out) {
    tt_json_open(out, "options", '{');
    tt_json_put_count(out, "threads", options->threads);
    tt_json_put_count(out, "context", options->context);
    tt_json_put_count(out, "batch", options->batch);
    tt_json_put_count(out, "sequences", options->sequences);
    if (options->gpu_layers < 0) {
        tt_json_put_text(out, "gpu_layers", "all");
    } else {
        tt_json_put_count(out, "gpu_layers", options->gpu_layers);
    }
    tt_json_put_text(out, "kv_type", options->kv_type);
    tt_json_put_text(out, "flash_attention", options->flash_attention);
    if (*options->template) tt_json_put_text(out, "template", options->template);
    tt_json_close(out, '}');
}
