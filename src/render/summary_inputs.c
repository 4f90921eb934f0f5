#include "render/summary_inputs.h"

#include "base/json_write.h"
#include "base/say.h"

static tt_short_text mean_of(const tt_summary *summary, int64_t total) {
    double mean = (double)total / (double)summary->ok;
    return total % summary->ok ? tt_format_number(mean) : tt_format_whole(mean);
}

void tt_say_pooling_verdict(const tt_summary *summary, tt_buf *text) {
    bool ranks = strcmp(summary->protocol->load.pooling, "rerank") == 0;
    tt_buf_printf(text, "A request takes %s", MS(summary->ttlt_ms.p50));
    if (summary->inputs_per_s > 0)
        tt_buf_printf(text, ", and %s inputs a second are %s", NUMBER(summary->inputs_per_s),
                      ranks ? "ranked" : "embedded");
    tt_buf_putc(text, '.');
}

static void add_pooling(const tt_summary *summary, tt_screen *screen) {
    tt_buf parts = {0};
    if (summary->inputs > 0) {
        tt_add_part(&parts, "%s in all, %s a request", COUNT(summary->inputs),
                    mean_of(summary, summary->inputs).text);
        tt_add_part(&parts, "%s a second, in %s requests a second", NUMBER(summary->inputs_per_s),
                    NUMBER(summary->requests_per_s));
    }
    tt_screen_parts(screen, TT_PLAIN, "inputs", &parts);
    if (summary->prompt_tokens < 0) {
        tt_add_part(&parts, "the server does not count them");
    } else {
        tt_add_part(&parts, "%s in (server)", COUNT(summary->prompt_tokens));
        if (summary->inputs > 0)
            tt_buf_printf(&parts, ", %s an input",
                          COUNT((double)summary->prompt_tokens / (double)summary->inputs));
        tt_add_part(&parts, "%s a second overall", NUMBER(summary->input_tokens_per_s));
    }
    tt_screen_parts(screen, TT_PLAIN, "tokens", &parts);
}

static void add_option(const tt_protocol *protocol, const char *name, tt_buf *parts) {
    char value[40];
    tt_json_clean_text(tt_json_get((tt_json){tt_span_of(protocol->load.workload)}, name), value,
                       sizeof value);
    if (*value) tt_add_part(parts, "--%s %s", name, value);
}

void tt_render_inputs(const tt_summary *summary, tt_screen *screen) {
    if (tt_protocol_is_pooling(summary->protocol)) {
        add_pooling(summary, screen);
        return;
    }
    tt_buf parts = {0};
    add_option(summary->protocol, "images", &parts);
    add_option(summary->protocol, "audio", &parts);
    if (parts.len) tt_add_part(&parts, "the times include their upload");
    tt_screen_parts(screen, TT_PLAIN, "media", &parts);
}

void tt_render_inputs_json(const tt_summary *summary, tt_buf *out) {
    tt_json_put_count(out, "inputs", summary->inputs);
    tt_json_put_number(out, "inputs_per_s", summary->inputs_per_s);
    tt_json_put_number(out, "input_tokens_per_s", summary->input_tokens_per_s);
    tt_json_put_count(out, "images", summary->images);
    tt_json_put_number(out, "audio_ms", tt_known_ms(summary->audio_us));
}
