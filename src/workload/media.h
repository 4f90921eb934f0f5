/* A visit's attachments: its images and clips, or its texts to embed or rank. Like its prompt, they follow
 * from the seed, the salt and its index. */
#pragma once

#include "workload/media_files.h"
#include "workload/media_spec.h"
#include "workload/workload.h"

enum { TT_QUERY_TOKENS = 16 }; /* against which texts are ranked */

typedef struct tt_media {
    tt_media_spec specs[TT_MEDIA_KINDS];
    tt_media_files files[TT_MEDIA_KINDS];
    int64_t inputs; /* or 0, for the API's usual number */
} tt_media;

/* Start from {0}. */
typedef struct {
    tt_buf json;   /* stands in the place of the body's mark */
    uint64_t hash; /* equal for equal images and clips */
    /* For the request's record; TT_UNKNOWN where it has none. */
    int64_t inputs, images, audio_us, text_bytes, asked_tokens;
} tt_attachments;

static inline bool tt_has_attachments(const tt_workload *workload, const tt_api *api) {
    return workload->media || api->pooling;
}

static inline int64_t tt_inputs_of(const tt_workload *workload, const tt_api *api) {
    return workload->media && workload->media->inputs ? workload->media->inputs : api->pooling->usual_inputs;
}

/* It takes milliseconds, so it is not for a measuring thread. It reuses the memory of `out`. */
void tt_attachments_make(const tt_workload *workload, const tt_api *api, int64_t index, tt_attachments *out);
