#include "analysis/trust.h"

#include <math.h>
#include <stdio.h>

#include "base/say.h"
#include "record/finish.h"

static const double MAX_FLAWED_SHARE = 0.01, LATE_SHARE_OF_TTFT = 0.02, MAX_IDLE_SHARE = 0.05;
/* With no kernel stamps, bytes wait while we work on other streams. */
static const double MAX_USER_CLOCK_CPU_SHARE = 0.5;
/* A few answers of digits, in chunks of several tokens, look miscounted and are not. */
static const double MAX_MISCOUNTED_SHARE = 0.1;
enum { LATE_SEND_US = 5000, LATE_READ_US = 50000 };

static bool too_many(int64_t flawed, int64_t all) {
    return (double)flawed > MAX_FLAWED_SHARE * (double)all;
}

bool tt_has_unread_output(const tt_request *request) {
    return *request->unread_field &&
           !(request->output_tokens >= 0 && request->output_tokens <= (int64_t)request->chunk_count + 1);
}

void tt_trust_add(tt_trust *trust, const tt_request *request) {
    trust->out_of_sockets += request->error == TT_FAIL_CLIENT;
    trust->sends += request->outcome != TT_OUTCOME_UNSENT;
    int64_t unheld_us = request->sent_us - request->due_us - TT_MAX(request->held_us, 0);
    double late_ms = tt_ms(request->late_us >= 0 ? request->late_us : unheld_us);
    /* Between an agent's steps, our idling counts in the time to publish. */
    if (request->step > 0) late_ms = fmax(late_ms, tt_ms(request->idle_us));
    trust->idle_ms += tt_ms(TT_MAX(request->idle_us, 0));
    trust->busy_ms += tt_ms(TT_MAX(request->end_us - request->due_us, 0));
    /* A trace sends many long prompts at one moment, which no client can write at once. */
    trust->late_sends += late_ms > fmax(tt_ms(LATE_SEND_US), LATE_SHARE_OF_TTFT * tt_ttft_ms(request));
    trust->delayed += request->proxy_wait_us >= LATE_READ_US;
    if (request->outcome != TT_OUTCOME_OK) return;
    trust->ok++;
    trust->unread += tt_has_unread_output(request);
    trust->miscounted += tt_count_disagrees(request);
    trust->unknown_finishes += tt_finish_of(request) == TT_FINISH_UNKNOWN;
    trust->late_firsts +=
        request->chunk_count && request->chunks->merged && request->merge_window_us >= LATE_READ_US;
    trust->clock_stepped |= request->clock_stepped;
    trust->chunks += TT_MAX(tt_streamed_chunks(request), (int64_t)request->chunk_count);
    trust->user_stamped += TT_MIN(TT_MAX(request->user_stamped, 0), (int64_t)request->chunk_count);
    for (size_t i = 0; i < request->chunk_count; i++) trust->merged += request->chunks[i].merged;
}

static void find_overload(tt_trust *trust, const tt_protocol *protocol, bool by_user) {
    const char *advice = tt_protocol_is_observed(protocol)
                             ? "give the proxy a free core, or run several"
                             : "give it a free core or more --threads, or lower the load";
    if (trust->out_of_sockets) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "this machine ran out of files or ports, so the server did not get the load asked for");
    } else if (too_many(trust->merged, trust->chunks) && protocol->kind == TT_SEEN_BY_LIBRARY) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "your code took %.1f%% of chunks late; do less inside the loop that reads the stream",
                 100.0 * (double)trust->merged / (double)trust->chunks);
    } else if (too_many(trust->merged, trust->chunks)) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "tokentail fell behind and read %.1f%% of chunks late; %s",
                 100.0 * (double)trust->merged / (double)trust->chunks, advice);
    } else if (too_many(trust->late_firsts, trust->ok) && protocol->kind != TT_SEEN_BY_LIBRARY) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "tokentail read the first chunk of %lld request%s late; %s", (long long)trust->late_firsts,
                 tt_plural(trust->late_firsts), advice);
    } else if (too_many(trust->delayed, trust->sends)) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "the proxy stalled %lld call%s, which these figures do not show; %s",
                 (long long)trust->delayed, tt_plural(trust->delayed), advice);
    } else if (trust->idle_ms > MAX_IDLE_SHARE * (trust->idle_ms + trust->busy_ms)) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "tokentail left its streams idle for %.0f%% of the time; %s",
                 100 * trust->idle_ms / (trust->idle_ms + trust->busy_ms), advice);
    } else if (too_many(trust->late_sends, trust->sends) && protocol->kind == TT_IMPORTED) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "%s sent %lld request%s late, which counts in their latencies", protocol->target.transport,
                 (long long)trust->late_sends, tt_plural(trust->late_sends));
    } else if (too_many(trust->late_sends, trust->sends)) {
        snprintf(trust->doubt, sizeof trust->doubt, "tokentail sent %lld request%s late; %s",
                 (long long)trust->late_sends, tt_plural(trust->late_sends), advice);
    } else if (by_user && trust->cpu_share > MAX_USER_CLOCK_CPU_SHARE) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "tokentail was too busy to time chunks without kernel timestamps; %s", advice);
    }
    trust->overloaded = *trust->doubt;
}

/* The warnings give the details. */
static void find_misreading(tt_trust *trust) {
    const char *doubt = too_many(trust->unread, trust->ok)
                            ? "answers held text in a field that tokentail does not time"
                        : (double)trust->miscounted > MAX_MISCOUNTED_SHARE * (double)trust->ok
                            ? "the server's token counts disagree with the text that came"
                        : too_many(trust->unknown_finishes, trust->ok)
                            ? "answers ended for a reason that may mean that they were cut"
                            : "";
    tt_span_copy(trust->doubt, sizeof trust->doubt, tt_span_of(doubt));
}

void tt_trust_finish(tt_trust *trust, const tt_run *run, const tt_protocol *protocol,
                     tt_concurrency reached) {
    trust->cpu_share =
        run->end.measuring_us > 0 ? tt_known(run->end.cpu_us) / (double)run->end.measuring_us : NAN;
    bool by_user = too_many(trust->user_stamped, trust->chunks) || !*protocol->target.clock ||
                   strcmp(protocol->target.clock, "user") == 0;
    trust->clock = by_user ? "user" : protocol->target.clock;
    if (*protocol->doubt) {
        tt_span_copy(trust->doubt, sizeof trust->doubt, tt_span_of(protocol->doubt));
    } else if (!trust->ok) {
        snprintf(trust->doubt, sizeof trust->doubt, "no request succeeded");
    } else if (trust->clock_stepped) {
        snprintf(trust->doubt, sizeof trust->doubt,
                 "the system clock was stepped during the run; run it again");
    } else {
        find_overload(trust, protocol, by_user);
    }
    if (!*trust->doubt && tt_concurrency_fell_short(protocol, reached, trust->sends))
        snprintf(
            trust->doubt, sizeof trust->doubt,
            "at most %.24s of the %.24s streams were open at once, so these figures are of a lighter load",
            COUNT(reached.peak), COUNT(protocol->load.streams));
    if (!*trust->doubt) find_misreading(trust);
    trust->trusted = !*trust->doubt;
}
