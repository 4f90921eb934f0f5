#include "render/lever.h"

#include "base/say.h"
#include "render/cache_misses.h"
#include "render/sign.h"

/* A smaller change is within the error of any prediction. */
static const double LEAST_TOLD_CHANGE = 0.03;

static const struct flag {
    const char *setting, *server, *name, *caveat;
} flags[] = {
    {"slots", "llama-server", "-np", "raise -c with it, which the slots share"},
    {"slots", "ollama", "OLLAMA_NUM_PARALLEL",
     "Ollama keeps one slot for some model families, and its log then says so"},
    {"slots", "vllm", "--max-num-seqs"},
    {"slots", "sglang", "--max-running-requests"},
    {"slots", "mlx", "--decode-concurrency",
     "with --kv-bits or --draft-model it serves one request at a time"},
    {"slots", "sim", "--slots"},
    {"slots", NULL, "slots"},
    {"prefill-chunk", "llama-server", "-b"},
    {"prefill-chunk", "ollama", "num_batch"},
    {"prefill-chunk", "vllm", "--max-num-batched-tokens"},
    {"prefill-chunk", "sglang", "--chunked-prefill-size", "add --enable-mixed-chunk with it"},
    {"prefill-chunk", "mlx", "--prefill-step-size"},
    {"prefill-chunk", "sim", "--prefill-chunk"},
    {"prefill-chunk", NULL, "prefill chunk"},
    {"threads", "llama-server", "-t"},
    {"threads", "ollama", "num_thread"},
    {"threads", NULL, "threads (OMP_NUM_THREADS)"},
    {"cpu-limit", NULL, "CPU limit in cores"},
};

/* The usual next step is to run the experiments with everything watched; NULL where none of that was done. */
static const char *next_look(const tt_summary *summary) {
    bool was_watched = summary->counters.series[TT_SERVER_CPU_US]->count && summary->counters.has_metrics;
    if (!*summary->protocol->probe)
        return was_watched ? "read the server's log for that time, or run tokentail why URL" : NULL;
    return was_watched ? "read the server's log for that time"
                       : "read the server's log for that time, and run this again on its own machine, with "
                         "--pid and --metrics";
}

static const struct flag *flag_for(const char *setting, const char *server) {
    for (const struct flag *flag = flags; setting && flag < flags + TT_COUNT(flags); flag++)
        if (strcmp(flag->setting, setting) == 0 && (!flag->server || strcmp(flag->server, server) == 0))
            return flag;
    return NULL;
}

static void add_gain(const tt_remedy *remedy, tt_buf *out) {
    const struct {
        const char *name;
        double change;
    } figures[] = {{"TTFT", remedy->ttft},
                   {"ITL p99", remedy->gap_p99},
                   {"TPOT", remedy->tpot},
                   {"total time", remedy->ttlt}};
    const char *separator = ": ";
    for (size_t i = 0; i < TT_COUNT(figures); i++) {
        bool is_last = i + 1 == TT_COUNT(figures);
        if (fabs(figures[i].change) >= LEAST_TOLD_CHANGE) {
            tt_buf_printf(out, "%s%s about %+.0f%%", separator, figures[i].name, 100 * figures[i].change);
            separator = ", ";
        } else if (is_last && *separator == ',') {
            tt_buf_puts(out, isnan(figures[i].change)
                                 ? ", but total time may rise, as this run shows nothing of a batch"
                                 : ", total time about the same");
        }
    }
}

static const char *lever_for_lateness(const tt_protocol *protocol, const tt_request *request) {
    if (request->imported)
        return "give the tool that measured more cores, or repeat the measurement with tokentail run";
    if (protocol->kind == TT_SEEN_BY_LIBRARY)
        return "hand each item to a queue, and do the slow work on another thread or task";
    return protocol->kind == TT_SEEN_BY_PROXY
               ? "give the proxy a free core, or spread the traffic over several proxies"
               : NULL;
}

/* NULL where no sign asks for another than the cause's usual one. */
static const char *lever_of_signs(const tt_finding *finding, const tt_protocol *protocol) {
    for (size_t i = 0; i < finding->signs.count; i++) {
        const tt_sign *sign = &finding->signs.items[i];
        if (sign->kind == TT_SIGN_slow_replica && tt_find_sign(&finding->signs, TT_SIGN_cause_there))
            return "take the slow replica out of the balancer until the cause there is mended";
        if (sign->kind == TT_SIGN_failed) return tt_next_step(protocol, sign->request->error);
        if (sign->kind == TT_SIGN_we_were_late) return lever_for_lateness(protocol, sign->request);
        if (sign->kind == TT_SIGN_with_and_without && finding->cause == &tt_cause_slow_gateway)
            return "look at what the gateway does for each request, such as checks, logging and retries, or "
                   "go past it";
        if (tt_sign_table[sign->kind].lever) return tt_sign_table[sign->kind].lever;
    }
    return NULL;
}

void tt_add_lever(const tt_diagnosis *diagnosis, const tt_finding *finding, tt_buf *out) {
    const tt_summary *summary = &diagnosis->summaries[finding->group];
    const char *server = summary->protocol->server.name, *own = lever_of_signs(finding, summary->protocol),
               *lever = own;
    const tt_remedy *remedy = &finding->remedy;
    const struct flag *flag = flag_for(remedy->setting, server);
    if (!lever && finding->cause == &tt_cause_unexplained) lever = next_look(summary);
    const tt_sign *miss = tt_find_sign(&finding->signs, TT_SIGN_kind_of_miss);
    if (miss) {
        tt_add_miss_lever((tt_miss_kind)*miss->with, summary, out);
    } else if (lever) {
        tt_buf_puts(out, lever);
    } else if (flag) {
        tt_buf_printf(out, "%s %s's %s ",
                      isnan(remedy->from)         ? "set"
                      : remedy->to > remedy->from ? "raise"
                                                  : "lower",
                      *server ? server : "the server", flag->name);
        if (!isnan(remedy->from)) tt_buf_printf(out, "from %g ", remedy->from);
        tt_buf_printf(out, "to %g", remedy->to);
    } else {
        tt_server_settings settings = tt_settings_of(summary);
        bool is_servers = false;
        lever = tt_usual_lever(finding->cause, server, summary->protocol->target.api, &settings, &is_servers);
        if (is_servers && finding->cause != &tt_cause_unexplained) tt_buf_printf(out, "on %s, ", server);
        tt_buf_puts(out, lever);
    }
    add_gain(remedy, out);
    if (flag && flag->caveat && !own && !(remedy->to < remedy->from && strcmp(flag->setting, "slots") == 0))
        tt_buf_printf(out, "; %s", flag->caveat);
}
