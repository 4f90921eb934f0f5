#include "measure/line_models.h"

static bool names_one_throughout(const tt_workload *workload) {
    const tt_line_settings *lines = tt_workload_lines(workload);
    if (lines->model_count != 1) return false;
    for (int64_t i = 0; i < tt_workload_count(workload); i++)
        if (!tt_workload_line(workload, i).model) return false;
    return true;
}

void tt_plan_line_models(tt_workload *workload, const tt_load *load, size_t target_count) {
    size_t named = tt_workload_lines(workload)->model_count;
    if (!named || !load->may_mix || load->mix_count || load->is_spread || target_count > 1 ||
        names_one_throughout(workload))
        return;
    for (int64_t i = 0; i < tt_workload_count(workload); i++) {
        size_t model = tt_workload_line(workload, i).model;
        workload->weights[model ? model - 1 : named]++;
    }
    workload->weight_count = named + (workload->weights[named] > 0);
    workload->mixes_by_line = true;
}

const char *tt_line_model(const tt_workload *workload, size_t index) {
    const tt_line_settings *lines = tt_workload_lines(workload);
    if (workload->mixes_by_line) return index < lines->model_count ? lines->models[index] : NULL;
    return names_one_throughout(workload) ? lines->models[0] : NULL;
}

void tt_note_line_settings(const tt_workload *workload, const tt_api *api, const char *model,
                           const tt_notes *notes) {
    const tt_line_settings *lines = tt_workload_lines(workload);
    const char *only = tt_line_model(workload, 0);
    if (lines->model_count && !workload->mixes_by_line && !tt_span_is(tt_span_of(model), only ? only : "\n"))
        tt_note(notes,
                only ? "note: the prompt file's model is not sent, since you chose another"
                     : "note: the prompt file's models are not sent; only run mixes them, on one target");
    if (workload->max_tokens.count && !workload->has_usual_cap &&
        lines->most_tokens > tt_workload_most_tokens(workload))
        tt_note(notes, "note: --max-tokens also limits the lines whose own max_tokens is higher");
    if (lines->has_tools && !api->takes_tools)
        tt_note(notes, "note: the prompt file's tools are not sent, since the %s API has none", api->name);
    if (lines->has_formats && !api->write_terms)
        tt_note(notes,
                "note: the prompt file's response_format is checked but not sent, since the %s API has none",
                api->name);
}
