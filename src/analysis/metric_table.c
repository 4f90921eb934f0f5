#include "analysis/metric_table.h"

#define AT(member) offsetof(tt_summary, member)

const tt_metric_row tt_metric_table[TT_METRICS] = {
    [TT_TTFT] = {"ttft", "ms", "ttft_ms", "first token", "TTFT", AT(ttft_ms), tt_ttft_ms, true,
                 "From a request's last byte to the first output of its answer."},
    [TT_FIRST_VISIBLE] = {"first_visible", "ms", "first_visible_ms", "first visible", NULL,
                          AT(first_visible_ms), tt_first_visible_ms, true},
    [TT_GAP] = {"gap", "ms", "gap_ms", "inter-token", "ITL", AT(gaps.ms), NULL, true,
                "Between two output chunks of one answer."},
    [TT_TPOT] = {"tpot", "ms", "tpot_ms", "per token", "TPOT", AT(tpot_ms), tt_tpot_ms, true,
                 "An answer's mean time for each token after the first chunk."},
    [TT_TTLT] = {"ttlt", "ms", "ttlt_ms", "end-to-end", "TTLT", AT(ttlt_ms), tt_ttlt_ms, false,
                 "From a request's last byte to the last output of its answer."},
    [TT_PUBLISH] = {"publish", "ms", "time_to_publish_ms", "time to publish", NULL, AT(sessions.publish_ms),
                    NULL, true},
    [TT_LENGTH] = {"length", "tokens"},
    [TT_TAIL_RATIO] = {"tail_ratio", "ratio", .needs_stream = true},
    [TT_ERRORS] = {"errors", "share"},
    [TT_THROUGHPUT] = {"throughput", "tokens_per_s"},
    [TT_SMOOTHNESS] = {"smooth", "ratio", .needs_stream = true},
    [TT_VALID] = {"valid", "share", .label = "valid answers"},
};

const tt_distribution *tt_metric_distribution(const tt_summary *summary, tt_metric metric) {
    const void *member = (const char *)summary + tt_metric_table[metric].offset;
    return member;
}
