/* The path between us and the server: its set-up, its length and its losses. */
#include "analysis/causes/cause.h"

/* The path's share of the first token's wait from which a nearer or warmer one is worth having. */
static const double MIN_SHARE_OF_TTFT = 0.2, MIN_PATH_MS = 15;
/* Linux waits at least this long before it sends a lone segment again. */
static const double RETRANSMIT_MS = 200;
static const double MIN_LOSS_SHARE = 0.01;

static bool is_worth_having(const tt_case *run_case, double cost_ms) {
    return (cost_ms >= MIN_SHARE_OF_TTFT * run_case->ttft_ms &&
            tt_per_request(run_case, cost_ms) >= MIN_PATH_MS) ||
           tt_delays_the_first_token(run_case, cost_ms);
}

static tt_confidence find_setup(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    tt_distribution setup_ms = tt_distribution_over(run_case->measured, tt_connect_ms);
    /* The median, since a lost handshake takes a second and is no fault of the set-up. */
    finding->cost_ms = tt_or_zero(setup_ms.p50) * (double)setup_ms.n;
    /* Each stream must open one, and an experiment may open more on purpose. */
    if (tt_probe_provokes(summary->protocol->probe) ||
        (int64_t)setup_ms.n <= summary->protocol->load.streams ||
        !is_worth_having(run_case, finding->cost_ms))
        return TT_NOT_FOUND;
    NOTE(finding, new_connections, setup_ms.p50,
         .with = {(double)setup_ms.n, (double)summary->ok, summary->tcp_ms.p50, summary->tls_ms.p50});

    return TT_HIGH;
}

static tt_confidence find_distance(const tt_case *run_case, tt_finding *finding) {
    finding->cost_ms = run_case->all_waits.network_ms;
    if (!is_worth_having(run_case, finding->cost_ms)) return TT_NOT_FOUND;
    NOTE(finding, round_trip, tt_per_request(run_case, finding->cost_ms),
         .with = {run_case->summary->ttft_ms.mean});
    return TT_HIGH;
}

static bool saw_loss(const tt_request *request) {
    return request->out_of_order > 0 || request->retransmits > 0;
}

/* The server went on making tokens, and they came together once the hole was filled. */
static bool ends_in_a_backlog(const tt_case *run_case, const tt_request *request, size_t chunk) {
    double usual_ms = tt_pace_ms(run_case);
    return tt_ms(request->chunks[chunk].at_us - request->chunks[chunk - 1].at_us) > 1.5 * usual_ms &&
           tt_clump_after(request, chunk, usual_ms / 5) > 0;
}

/* The reply's first segment is lost with no count at our end, since none follows it until it is sent again.
 */
static void add_late_first_tokens(const tt_case *run_case, tt_finding *finding) {
    double late_ms = 0, count = 0;
    for (size_t i = 0; i < run_case->measured->count; i++) {
        double ms = run_case->waits[i].other_ms + run_case->waits[i].gateway_ms;
        if (ms >= RETRANSMIT_MS && run_case->measured->items[i]->retransmits <= 0) late_ms += ms, count++;
    }
    finding->cost_ms += late_ms;
    if (count > 0) NOTE(finding, late_on_lossy_path, late_ms / count, .with = {count});
}

static tt_confidence find_loss(const tt_case *run_case, tt_finding *finding) {
    int64_t out_of_order = 0, retransmits = 0, holes = 0;
    for (size_t r = 0; r < run_case->measured->count; r++) {
        const tt_request *request = run_case->measured->items[r];
        if (!saw_loss(request)) continue;
        out_of_order += TT_MAX(request->out_of_order, 0) % INT32_MAX;
        retransmits += TT_MAX(request->retransmits, 0) % INT32_MAX;
        if (request->retransmits > 0)
            finding->cost_ms += fmax(tt_ttft_ms(request) - run_case->summary->ttft_ms.p50, 0);
        /* No more holes are put down to loss than there were segments out of order. */
        for (int64_t i = 1, left = request->out_of_order; (size_t)i < request->chunk_count && left > 0; i++) {
            if (!ends_in_a_backlog(run_case, request, (size_t)i)) continue;
            finding->cost_ms +=
                tt_ms(request->chunks[i].at_us - request->chunks[i - 1].at_us) - tt_pace_ms(run_case);
            holes++;
            left--;
        }
    }
    if (holes + retransmits < 2 || finding->cost_ms < MIN_LOSS_SHARE * run_case->total_ms)
        return TT_NOT_FOUND;
    NOTE(finding, lost_segments, (double)out_of_order, .with = {(double)retransmits});
    if (holes) NOTE(finding, holes, (double)holes);
    add_late_first_tokens(run_case, finding);
    return TT_HIGH;
}

static tt_confidence explain_loss(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    const tt_request *request = stall->request;
    bool is_last = stall->chunk + 1 == request->chunk_count;
    if (!is_last && !ends_in_a_backlog(run_case, request, stall->chunk)) return TT_NOT_FOUND;
    if (saw_loss(request)) return BLAME(is_last ? TT_MEDIUM : TT_HIGH, sign, sent_again, 0);
    /* A sender that has one segment in flight loses it with no trace here but the length of its timer. */
    bool fits_the_timer =
        stall->ms >= RETRANSMIT_MS && !is_last && run_case->summary->gaps.smoothness != TT_BURSTY;
    if (run_case->server->local || !fits_the_timer || !isnan(run_case->stall_period_ms)) return TT_NOT_FOUND;
    return BLAME(TT_LOW, sign, like_a_loss, 0);
}

const tt_cause tt_cause_connection_setup = {"connection-setup", TT_PHASE_TTFT, find_setup,
                                            .is_outside_the_time = true};
const tt_cause tt_cause_network_distance = {"network-distance", TT_PHASE_TTFT, find_distance,
                                            .ignores_server_speed = true};
const tt_cause tt_cause_packet_loss = {"packet-loss", TT_PHASE_GAP,   find_loss,
                                       explain_loss,  TT_BY_DELIVERY, .ignores_server_speed = true};
