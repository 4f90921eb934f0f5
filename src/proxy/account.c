#include "proxy/account.h"

#include "base/say.h"

static void add_hedging(const tt_traffic_counts *counts, tt_buf *out) {
    tt_buf_printf(out, "hedging: %s more requests for %s (%.1f%%); %s won, and the cap held back %s",
                  COUNT(counts->hedges), COUNT(counts->hedgeable),
                  100.0 * (double)counts->hedges / (double)TT_MAX((long long)counts->hedgeable, 1),
                  COUNT(counts->hedge_wins), COUNT(counts->hedges_capped));
    if (counts->hedge_samples) {
        tt_buf_printf(out, "; a win saved at least %s, by %s of them\n",
                      MS(tt_ms(counts->hedge_saved_us) / (double)counts->hedge_samples),
                      COUNT(counts->hedge_samples));
    } else {
        tt_buf_puts(out, "; the saving is measured from the tenth win on\n");
    }
}

void tt_give_account(const tt_proxy_config *config, const tt_traffic_counts *counts, int64_t calls,
                     tt_buf *out) {
    tt_buf_printf(out, "%s calls timed, %s other requests passed on, %s refused\n", COUNT(calls),
                  COUNT(counts->passed), COUNT(counts->refused));
    if (config->hedge.is_on) add_hedging(counts, out);
    if (config->fails_over && config->upstream_count > 1)
        tt_buf_printf(out, "failover: %s more requests, which rescued %s\n", COUNT(counts->failovers),
                      COUNT(counts->rescued));
    if (config->keep_warm_us)
        tt_buf_printf(out,
                      "keep warm: %s more requests, of which %s failed; they waited %s for loading, and %s "
                      "callers came after an idle time\n",
                      COUNT(counts->warm_requests), COUNT(counts->warm_failures),
                      MS(tt_ms(counts->warm_load_us)), COUNT(counts->kept_warm));
    if (config->opener_text || config->has_opener_model)
        tt_buf_printf(out, "opener: %s more requests; %s answers began sooner, by %s in all\n",
                      COUNT(counts->opener_requests), COUNT(counts->openers),
                      MS(tt_ms(counts->opener_saved_us)));
    if (config->heartbeat_us)
        tt_buf_printf(out, "heartbeat: no more requests; %s comments\n", COUNT(counts->heartbeats));
    if (counts->lost_calls + counts->lost_records + counts->lost_lines + counts->lost_spans)
        tt_buf_printf(out,
                      "lost, since a disk, a pipe or the collector did not keep up: %s calls from the run "
                      "file, %s from the log, %s spans\n",
                      COUNT(counts->lost_calls + counts->lost_records),
                      COUNT(counts->lost_calls + counts->lost_lines), COUNT(counts->lost_spans));
}
