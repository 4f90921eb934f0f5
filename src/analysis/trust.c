#include "analysis/trust.h"

#include <math.h>
#include <stdio.h>

static const double MAX_FLAWED_SHARE = 0.01;
/* With no kernel stamps, bytes wait while we work on other streams. */
static const double MAX_USER_CLOCK_CPU_SHARE = 0.5;
enum { LATE_SEND_US = 5000 };

static bool too_many(int64_t flawed, int64_t all) {
    return (double)flawed > MAX_FLAWED_SHARE * (double)all;
}

tt_trust tt_trust_of(const tt_run *run, const tt_protocol *protocol, const tt_requests *measured) {
    tt_trust trust = {.cpu_share = run->end.measuring_us > 0
                                       ? tt_known(run->end.cpu_us) / (double)run->end.measuring_us
                                       : NAN};
    bool stepped = false;
    for (size_t r = 0; r < measured->count; r++) {
        const tt_request *request = measured->items[r];
        stepped |= request->clock_stepped;
        trust.chunks += (int64_t)request->chunk_count;
        trust.user_stamped += TT_MIN(TT_MAX(request->user_stamped, 0), (int64_t)request->chunk_count);
        trust.late_sends += request->sent_us - request->due_us > LATE_SEND_US;
        for (size_t i = 0; i < request->chunk_count; i++) trust.merged += request->chunks[i].merged;
    }
    bool by_user = too_many(trust.user_stamped, trust.chunks) || !*protocol->clock ||
                   strcmp(protocol->clock, "user") == 0;
    trust.clock = by_user ? "user" : protocol->clock;

    trust.overloaded = measured->count && !stepped;
    if (!measured->count) {
        snprintf(trust.doubt, sizeof trust.doubt, "no request succeeded");
    } else if (stepped) {
        snprintf(trust.doubt, sizeof trust.doubt,
                 "the system clock was stepped during the run; run it again");
    } else if (too_many(trust.merged, trust.chunks)) {
        snprintf(trust.doubt, sizeof trust.doubt,
                 "tokentail fell behind and read %.1f%% of chunks late; give it a free core, or lower -c",
                 100.0 * (double)trust.merged / (double)trust.chunks);
    } else if (too_many(trust.late_sends, (int64_t)measured->count)) {
        snprintf(trust.doubt, sizeof trust.doubt, "tokentail sent %lld request%s late; give it a free core",
                 (long long)trust.late_sends, tt_plural(trust.late_sends));
    } else if (by_user && trust.cpu_share > MAX_USER_CLOCK_CPU_SHARE) {
        snprintf(trust.doubt, sizeof trust.doubt,
                 "tokentail was too busy to time chunks without kernel stamps; lower -c");
    } else {
        trust.trusted = true;
        trust.overloaded = false;
    }
    return trust;
}
