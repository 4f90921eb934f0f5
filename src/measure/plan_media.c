#include "measure/plan_media.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/say.h"
#include "workload/clip.h"
#include "workload/media.h"

/* Of one request, before it is compressed and encoded. */
enum { MAX_ATTACHED_MIB = 256 };

static const char *const OPTIONS[TT_MEDIA_KINDS] = {"images", "audio"};

static void add_to_description(tt_protocol_load *described, const char *option, const char *value) {
    tt_buf json = {0};
    tt_buf_puts(&json, described->workload ? described->workload : "{}");
    tt_json_reopen(&json);
    tt_json_put_text(&json, option, value);
    tt_json_close(&json, '}');
    free(described->workload);
    described->workload = json.ptr;
}

static void describe(const tt_media *media, tt_media_kind kind, tt_protocol_load *described) {
    tt_buf text = {0};
    tt_media_spec_write(kind, &media->specs[kind], &text);
    add_to_description(described, OPTIONS[kind], text.ptr);
    tt_buf_free(&text);
    uint64_t hash = strtoull(described->prompts_hash, NULL, 16);
    for (size_t i = 0; i < media->files[kind].count; i++)
        hash = tt_hash(hash, tt_buf_span(&media->files[kind].items[i].bytes));
    snprintf(described->prompts_hash, sizeof described->prompts_hash, "%016" PRIx64, hash);
}

static double most_bytes(const tt_media *media, tt_media_kind kind) {
    const tt_media_spec *spec = &media->specs[kind];
    double each = kind == TT_IMAGE ? 3 * (double)(spec->picture.width * spec->picture.height)
                                   : tt_ms(spec->clip_us) / 1e3 * (double)TT_CLIP_BYTES_PER_S;
    for (size_t i = 0; i < media->files[kind].count; i++)
        each = fmax(each, (double)media->files[kind].items[i].bytes.len);
    return each * (double)spec->count;
}

static bool check_size(double bytes, const char *option, tt_error *err) {
    return bytes <= (double)(MAX_ATTACHED_MIB * TT_MIB) ||
           tt_fail(err, "send fewer or smaller ones",
                   "--%s would put %s in one request, over the limit of %d MiB", option, SIZE(bytes),
                   MAX_ATTACHED_MIB);
}

static bool plan_kind(tt_media *media, tt_media_kind kind, const char *typed, int64_t side, tt_error *err) {
    tt_media_spec *spec = &media->specs[kind];
    if (!tt_media_spec_parse(kind, typed, spec, err)) return false;
    if (side && spec->paths)
        return tt_fail(err, "give a count and a format, as in --images 2x512x512:png",
                       "a sweep over image-size cannot resize your own files");
    if (side) spec->picture.width = spec->picture.height = side;
    /* The user's own clips can go without the library, which only tells their lengths. */
    if (kind == TT_AUDIO && !tt_clip_prepare(spec->paths ? &(tt_error){0} : err) && !spec->paths)
        return false;
    if (kind == TT_IMAGE && !spec->paths && !tt_picture_prepare(spec->picture, err)) return false;
    return (!spec->paths || tt_media_files_load(&media->files[kind], kind, spec->paths, err)) &&
           check_size(most_bytes(media, kind), OPTIONS[kind], err);
}

bool tt_plan_media(tt_workload *workload, const tt_load *load, tt_protocol_load *described, tt_error *err) {
    const char *typed[TT_MEDIA_KINDS] = {!load->images && load->image_side ? "512x512" : load->images,
                                         load->audio};
    if (!typed[TT_IMAGE] && !typed[TT_AUDIO] && !load->inputs) return true;
    tt_media *media = workload->media = tt_alloc(1, sizeof *media);
    media->inputs = load->inputs;
    for (tt_media_kind kind = 0; kind < TT_MEDIA_KINDS; kind++) {
        if (!typed[kind]) continue;
        if (!plan_kind(media, kind, typed[kind], kind == TT_IMAGE ? load->image_side : 0, err)) return false;
        describe(media, kind, described);
    }
    return true;
}

void tt_plan_media_free(tt_workload *workload) {
    for (tt_media_kind kind = 0; workload->media && kind < TT_MEDIA_KINDS; kind++)
        tt_media_files_free(&workload->media->files[kind]);
    free(workload->media);
    workload->media = NULL;
}

/* The first option that only an answer has use for, or NULL. */
static const char *option_for_answers(const tt_workload *workload, const tt_load *load) {
    const struct {
        bool is_given;
        const char *name;
    } options[] = {{load->max_tokens.count, "--max-tokens"},
                   {load->fixed_length, "--fixed-length"},
                   {load->has_temperature && !isnan(load->temperature), "--temperature"},
                   {load->stops.count, "--stop"},
                   {load->cancel_share > 0, "--cancel"},
                   {tt_workload_has_sessions(workload), "sessions"},
                   {load->prefix_tokens.count, "a shared prefix"},
                   {load->marks_cache, "--cache-marks"}};
    for (size_t i = 0; i < TT_COUNT(options); i++)
        if (options[i].is_given) return options[i].name;
    return NULL;
}

static double longest_input_bytes(const tt_workload *workload) {
    int64_t most = tt_spread_most(&workload->prompt_tokens);
    for (int64_t i = 0; !tt_workload_is_sized(workload) && i < tt_workload_count(workload); i++)
        most = TT_MAX(most, tt_workload_said(workload, i, 0, NULL));
    return (double)(most * TT_BYTES_PER_TOKEN);
}

static bool check_pooling(const tt_api *api, const tt_workload *workload, const tt_load *load,
                          tt_error *err) {
    const char *needless = option_for_answers(workload, load);
    if (needless)
        return tt_fail(err, "leave it out; --inputs and --prompt-tokens size these requests",
                       "the %s API generates no text, so it cannot go with %s", api->name, needless);
    int64_t inputs = tt_inputs_of(workload, api);
    if (inputs > 1 && (load->trace_path || load->replay_path))
        return tt_fail(err, "give --inputs 1",
                       "each request of a trace has one length, so it cannot have %s inputs", COUNT(inputs));
    if (inputs > 1 && workload->mixes_by_line)
        return tt_fail(err, "give --model, or --inputs 1",
                       "the prompt file's lines name several models, which one request cannot hold");
    return check_size(longest_input_bytes(workload) * (double)inputs, "inputs", err);
}

bool tt_check_api_takes(const tt_api *api, const tt_workload *workload, const tt_load *load, tt_error *err) {
    static const char *const next_steps[TT_MEDIA_KINDS] = {
        "give --api openai, responses, anthropic, gemini, bedrock or ollama",
        "give --api openai, gemini or bedrock"};
    for (tt_media_kind kind = 0; workload->media && kind < TT_MEDIA_KINDS; kind++)
        if (workload->media->specs[kind].count && !tt_api_takes_media(api, kind))
            return tt_fail(err, next_steps[kind], "--%s cannot go with the %s API", OPTIONS[kind], api->name);
    if (api->pooling) return check_pooling(api, workload, load, err);
    return !load->inputs ||
           tt_fail(err, "add --api embeddings or --api rerank, or give such a route in the URL",
                   "--inputs counts texts to embed or rerank, and this target generates");
}

void tt_describe_pooling(const tt_api *api, const tt_workload *workload, tt_protocol_load *described) {
    if (!api->pooling) return;
    char inputs[24];
    snprintf(inputs, sizeof inputs, "%" PRId64, tt_inputs_of(workload, api));
    add_to_description(described, "inputs", inputs);
    tt_span_copy(described->pooling, sizeof described->pooling, tt_span_of(tt_pooling_name(api)));
}

void tt_note_media_files(const tt_workload *workload, const tt_notes *notes) {
    for (tt_media_kind kind = 0; workload->media && kind < TT_MEDIA_KINDS; kind++) {
        const tt_media_files *files = &workload->media->files[kind];
        if (files->skipped)
            tt_note(notes, "--%s leaves out %s of the folder's entries, which are of another kind",
                    OPTIONS[kind], COUNT(files->skipped));
        if (files->count)
            tt_note(notes,
                    "--%s sends its %s file%s in turn, and again when they run out; a server that caches "
                    "them is faster with one that it has seen",
                    OPTIONS[kind], COUNT(files->count), tt_plural((int64_t)files->count));
    }
}
