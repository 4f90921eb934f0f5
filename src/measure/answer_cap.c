#include "measure/answer_cap.h"

enum { DEFAULT_MAX_TOKENS = 60 };

void tt_cap_workload(tt_workload *workload) {
    workload->has_usual_cap =
        !workload->max_tokens.count && !tt_workload_is_recorded(workload) && !workload->dialogues.count;
    if (workload->has_usual_cap) workload->max_tokens = tt_spread_fixed(DEFAULT_MAX_TOKENS);
}

static bool caps_vary(const tt_workload *workload) {
    return !workload->max_tokens.count || tt_spread_varies(&workload->max_tokens) ||
           tt_spread_most(&workload->session.steps) > 1 || tt_workload_lines(workload)->most_tokens;
}

bool tt_choose_cap_rule(const tt_load *load, const tt_workload *workload, const tt_body *body, bool is_alone,
                        tt_cap_rule *rule, tt_error *err) {
    bool is_default = !load->max_tokens.count && !load->fixed_length && !caps_vary(workload);
    *rule = body->max_tokens != tt_workload_most_tokens(workload) ? TT_CAP_OF_BODY
            : is_default && is_alone                              ? TT_CAP_MAY_RISE
                                                                  : TT_CAP_OF_WORKLOAD;
    return *rule != TT_CAP_OF_BODY || body->api->pooling || !caps_vary(workload) ||
           tt_fail(err, "leave that field out",
                   "--extra cannot change the cap, since this workload sets one for each request");
}
