/* A sweep's curve, as a model that was fitted to the lower half of its steps predicts it. */
#include "page/parts.h"

#include <stdlib.h>

#include "model/server_model.h"
#include "render/curve.h"

enum { LEAST_STEPS = 3, MOST_TOKENS_A_STEP = 200000 };

static void add_step(tt_run *predicted, const tt_summary *measured, const tt_server_model *model) {
    tt_protocol protocol = *measured->protocol;
    protocol.kind = TT_PREDICTED;
    tt_fields_unshare(tt_protocol_fields, tt_run_add_protocol(predicted, &protocol));
    tt_recording recording = tt_recording_with(measured->run, measured->protocol);
    if (!recording.count) return;
    tt_replay replay = tt_replay_of(&recording, MOST_TOKENS_A_STEP);
    tt_replay_into(&replay, &model->design, predicted);
    free(recording.requests);
}

static void put_curve(const tt_curve *measured, const tt_server_model *model, size_t fitted, tt_buf *out) {
    tt_run run = tt_run_blank();
    for (size_t i = 0; i < measured->count; i++) add_step(&run, measured->steps[i].summary, model);
    tt_summary *summaries = tt_summarise_all(&run);
    tt_curve curve = tt_curve_of(&run, summaries);
    tt_json_open(out, "predicted", '{');
    tt_json_put_number(out, "fitted_up_to", measured->steps[fitted - 1].value);
    tt_render_curve_json(&curve, out);
    tt_json_close(out, '}');
    tt_curve_free(&curve);
    tt_summaries_free(&run, summaries);
    tt_run_free(&run);
}

void tt_page_put_predicted_curve(const tt_curve *measured, tt_buf *out) {
    /* The model has no term for encoding an image. */
    if (measured->count < LEAST_STEPS || measured->axis == TT_OVER_IMAGE) return;
    size_t fitted = (measured->count + 1) / 2;
    tt_recordings recordings = {0};
    for (const tt_step *step = measured->steps; step < measured->steps + fitted; step++)
        tt_recordings_keep(&recordings, tt_recording_with(step->summary->run, step->summary->protocol));
    tt_server_model *model = tt_alloc(1, sizeof *model);
    tt_error unfit = {0};
    if (tt_server_model_fit_recordings(model, recordings, measured->steps->summary->run, &unfit) &&
        tt_shows_a_batch(model) && tt_replays_well(model))
        put_curve(measured, model, fitted, out);
    tt_server_model_free(model);
    free(model);
}
