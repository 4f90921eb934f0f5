#include "workload/media.h"

#include "base/json_write.h"
#include "workload/clip.h"

/* A visit's items have positions of their own. A warm-up's count down from -1, as it does. */
static int64_t position_of(int64_t index, int64_t count, int64_t item) {
    return index * count + item;
}

static void add_inputs(const tt_workload *workload, const tt_api *api, int64_t index, tt_attachments *out) {
    tt_prompt prompt = {0};
    if (api->pooling->ranks)
        tt_generate_prompt(&prompt.text, tt_hash(workload->salt, TT_SPAN("query")), workload->seed, index,
                           TT_QUERY_TOKENS);
    tt_open_inputs(api, tt_buf_span(&prompt.text), &out->json);
    out->inputs = tt_inputs_of(workload, api);
    int64_t tokens = out->text_bytes = 0;
    for (int64_t i = 0; i < out->inputs; i++) {
        tt_prompt_clear(&prompt);
        tokens += tt_workload_said(workload, position_of(index, out->inputs, i), 0, &prompt);
        tt_json_put_span(&out->json, NULL, tt_buf_span(&prompt.text));
        out->text_bytes += (int64_t)prompt.text.len;
    }
    tt_json_close(&out->json, ']');
    if (tt_workload_is_sized(workload)) out->asked_tokens = tokens;
    tt_prompt_free(&prompt);
}

static void add_length(tt_attachments *out, int64_t length_us) {
    out->audio_us = out->audio_us < 0 || length_us < 0 ? TT_UNKNOWN : out->audio_us + length_us;
}

static void add_own(const tt_media_files *files, const tt_api *api, tt_media_kind kind, int64_t position,
                    tt_attachments *out) {
    int64_t count = (int64_t)files->count, at = (position % count + count) % count;
    const tt_media_file *file = &files->items[at];
    tt_attach_media(api, kind, file->format, tt_buf_span(&file->bytes), &out->json);
    out->hash = tt_mix(out->hash, at);
    if (kind == TT_AUDIO) add_length(out, file->length_us);
}

static void add_generated(const tt_workload *workload, const tt_api *api, tt_media_kind kind,
                          int64_t position, tt_attachments *out) {
    const tt_media_spec *spec = &workload->media->specs[kind];
    tt_random random = tt_random_for(workload->salt, kind == TT_IMAGE ? "image" : "clip", position);
    out->hash = tt_mix(out->hash ^ random.state, position);
    tt_buf file = {0};
    if (kind == TT_IMAGE) {
        tt_picture_add(spec->picture, &random, &file);
    } else {
        tt_clip_add(spec->clip_us, &random, &file);
        add_length(out, spec->clip_us);
    }
    tt_attach_media(api, kind,
                    kind == TT_AUDIO       ? "wav"
                    : spec->picture.is_png ? "png"
                                           : "jpeg",
                    tt_buf_span(&file), &out->json);
    tt_buf_free(&file);
}

void tt_attachments_make(const tt_workload *workload, const tt_api *api, int64_t index, tt_attachments *out) {
    tt_buf_truncate(&out->json, 0);
    *out = (tt_attachments){out->json,  TT_HASH_START, TT_UNKNOWN, TT_UNKNOWN,
                            TT_UNKNOWN, TT_UNKNOWN,    TT_UNKNOWN};
    if (api->pooling) {
        add_inputs(workload, api, index, out);
        return;
    }
    const tt_media *media = workload->media;
    if (media->specs[TT_IMAGE].count) out->images = media->specs[TT_IMAGE].count;
    if (media->specs[TT_AUDIO].count) out->audio_us = 0;
    for (tt_media_kind kind = 0; kind < TT_MEDIA_KINDS; kind++) {
        for (int64_t i = 0, count = media->specs[kind].count; i < count; i++) {
            if (media->specs[kind].paths) {
                add_own(&media->files[kind], api, kind, position_of(index, count, i), out);
            } else {
                add_generated(workload, api, kind, position_of(index, count, i), out);
            }
        }
    }
}
