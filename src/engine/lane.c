#include "engine/lane.h"

#include <stdlib.h>

#include "base/json_write.h"

void tt_lane_init(tt_lane *lane, const tt_endpoint *endpoint) {
    *lane = (tt_lane){
        .endpoint = endpoint, .protocol = tt_protocol_blank(), .adapting = PTHREAD_MUTEX_INITIALIZER};
}

void tt_lane_free(tt_lane *lane) {
    for (size_t i = 0; i <= lane->adaptations; i++) tt_body_free(&lane->bodies[i]);
    tt_fields_free(tt_protocol_fields, &lane->protocol);
}

static void note_adaptation(tt_protocol *protocol, const tt_body *body, const char *words,
                            const tt_request *refused) {
    tt_buf list = {0};
    tt_span earlier = tt_span_of(protocol->adapted);
    tt_buf_add(&list, earlier.len ? tt_span_head(earlier, earlier.len - 1) : TT_SPAN("["));
    tt_json_open(&list, NULL, '{');
    tt_json_put_text(&list, "change", words);
    tt_json_put_text(&list, "refusal", refused->message);
    tt_buf_puts(&list, "}]");
    free(protocol->adapted);
    protocol->adapted = tt_buf_take(&list);
    protocol->temperature = body->temperature;
}

bool tt_lane_adapt(tt_lane *lane, const tt_body *used, const tt_request *failed, tt_recorder *recorder) {
    if (failed->error != TT_FAIL_REFUSED) return false;
    tt_body changed = {0};
    char words[160];
    if (!tt_body_adapt(used, failed, &changed, words, sizeof words)) return false;
    pthread_mutex_lock(&lane->adapting);
    /* Requests that were in flight together are refused together, and the first changes it for all. */
    if (used == tt_lane_body(lane) && lane->adaptations < TT_MAX_ADAPTATIONS) {
        lane->bodies[lane->adaptations + 1] = changed;
        lane->adaptations++;
        note_adaptation(&lane->protocol, &changed, words, failed);
        tt_recorder_amend_protocol(recorder, &lane->protocol);
        if (lane->say_adapted) lane->say_adapted(&lane->protocol, words);
    } else {
        tt_body_free(&changed);
    }
    pthread_mutex_unlock(&lane->adapting);
    return used != tt_lane_body(lane);
}
