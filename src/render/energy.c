#include "render/energy.h"

#include "base/json_write.h"
#include "base/say.h"

static const struct {
    const char *id, *words;
} reasons[] = {
    [TT_WITHHELD_SHARED] = {"shared", "nothing is given for a token, since these requests were not the whole "
                                      "load on one server; measure one model at a time, or merge the ranks"},
    [TT_WITHHELD_FEW_SAMPLES] = {"few-samples", "not known, since fresh readings of power cover under two "
                                                "thirds of the measured time; run for longer"},
    [TT_WITHHELD_UNREAD_GPUS] = {"unread-gpus", "not known, since the power of some of the server's GPUs was "
                                                "not read; watch each machine with --host or --metrics"},
};

static bool has_meters(const tt_energy *energy) {
    return energy->metered_gpus || energy->metered_machines;
}

void tt_say_what_drew_power(const tt_energy *energy, tt_buf *out) {
    tt_buf_puts(out, "of ");
    if (energy->metered_gpus)
        tt_buf_printf(out, "%s %sGPU%s%s", COUNT(energy->metered_gpus),
                      energy->gpus_are_servers ? "" : "busy ", tt_plural((int64_t)energy->metered_gpus),
                      energy->metered_machines ? " and " : "");
    if (energy->metered_machines)
        tt_buf_printf(out, "the CPU packages of %s machine%s", COUNT(energy->metered_machines),
                      tt_plural((int64_t)energy->metered_machines));
    tt_buf_printf(out, "%s, with idle draw and others' use",
                  !energy->metered_gpus       ? " and no GPU"
                  : !energy->metered_machines ? " and no CPU"
                                              : "");
}

void tt_say_gpu_count(const tt_energy *energy, tt_buf *out) {
    static const char *const bases[] = {
        [TT_GPUS_UNKNOWN] = "",
        [TT_GPUS_OF_SERVER] = " that the server was seen on",
        [TT_GPUS_BUSY] = " seen at work, for whoever it was (--gpus sets the number)",
        [TT_GPUS_GIVEN] = ", as --gpus says",
        [TT_GPUS_ASSUMED] = ", assumed since none was seen (--gpus sets the number)",
    };
    tt_buf_printf(out, "%s GPU%s%s", COUNT(energy->gpus), energy->gpus == 1 ? "" : "s", bases[energy->basis]);
    if (energy->price_per_hour > 0)
        tt_buf_printf(out, ", at %s an hour%s", tt_format_money(energy->price_per_hour).text,
                      energy->gpus == 1 ? "" : " each");
}

void tt_render_energy(const tt_summary *summary, tt_screen *screen) {
    const tt_energy *energy = &summary->energy;
    tt_buf parts = {0};
    if (!isnan(energy->joules_per_token))
        tt_add_part(&parts, "%s J an output token", NUMBER(energy->joules_per_token));
    if (!isnan(energy->watts)) {
        tt_add_part(&parts, "%s W on average, ", NUMBER(energy->watts));
        tt_say_what_drew_power(energy, &parts);
    }
    if (energy->withheld && has_meters(energy)) tt_add_part(&parts, "%s", reasons[energy->withheld].words);
    tt_screen_parts(screen, TT_PLAIN, "energy", &parts);

    double cost = tt_cost_per_million(energy, summary->output_tokens_per_s),
           each_per_s = tt_tokens_per_gpu_s(energy, summary->output_tokens_per_s);
    if (!isnan(cost))
        tt_add_part(&parts, "%s for a million output tokens at this load", tt_format_money(cost).text);
    if (!isnan(each_per_s) && energy->gpus > 1)
        tt_add_part(&parts, "%s tokens a second each", NUMBER(each_per_s));
    if (parts.len) {
        tt_add_part(&parts, "for ");
        tt_say_gpu_count(energy, &parts);
    } else if (energy->withheld && energy->price_per_hour > 0 && !has_meters(energy)) {
        tt_add_part(&parts, "%s", reasons[energy->withheld].words);
    }
    tt_screen_parts(screen, energy->basis == TT_GPUS_ASSUMED ? TT_WARN : TT_PLAIN, "GPUs", &parts);
}

static void put_energy(const tt_energy *energy, tt_buf *out) {
    tt_json_open(out, "energy", '{');
    tt_json_put_number(out, "joules_per_output_token", energy->joules_per_token);
    tt_json_put_number(out, "joules", energy->joules);
    tt_json_put_number(out, "mean_watts", energy->watts);
    tt_json_put_number(out, "gpu_watts", energy->gpu_watts);
    tt_json_put_number(out, "cpu_watts", energy->cpu_watts);
    tt_json_put_count(out, "gpus_counted", (int64_t)energy->metered_gpus);
    tt_json_put_count(out, "machines_counted", (int64_t)energy->metered_machines);
    tt_json_put_number(out, "covered_share", energy->covered_share);
    tt_json_put_text(out, "withheld", reasons[energy->withheld].id);
    tt_json_close(out, '}');
}

static void put_gpus(const tt_energy *energy, double tokens_per_s, tt_buf *out) {
    static const char *const bases[] = {NULL, "server", "busy", "given", "assumed"};
    tt_json_open(out, "gpus", '{');
    tt_json_put_number(out, "count", energy->gpus);
    tt_json_put_text(out, "basis", bases[energy->basis]);
    tt_json_put_number(out, "tokens_per_gpu_s", tt_tokens_per_gpu_s(energy, tokens_per_s));
    tt_json_put_number(out, "price_per_hour", energy->price_per_hour);
    tt_json_put_number(out, "cost_per_million_tokens", tt_cost_per_million(energy, tokens_per_s));
    tt_json_close(out, '}');
}

void tt_render_energy_json(const tt_summary *summary, tt_buf *out) {
    if (has_meters(&summary->energy)) {
        put_energy(&summary->energy, out);
    } else {
        tt_json_put_text(out, "energy", NULL);
    }
    if (summary->energy.basis) {
        put_gpus(&summary->energy, summary->output_tokens_per_s, out);
    } else {
        tt_json_put_text(out, "gpus", NULL);
    }
}
