/* A spec, a file's first bytes, a body that the sim searches for images, and a conversation that gets the
 * mark. */
#include <stdlib.h>

#include "sim/media.h"
#include "workload/media.h"

static void mark(const tt_api *api, tt_span messages) {
    tt_buf marked = {0};
    tt_mark_messages(api, messages, messages, &marked);
    if (tt_json_parse(tt_buf_span(&marked), &(tt_json){0}) == TT_JSON_INVALID ||
        !tt_find_mark(tt_buf_span(&marked)).len)
        abort();
    tt_buf_free(&marked);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span input = {(const char *)data, size};
    char *text = tt_span_dup(input);
    for (tt_media_kind kind = 0; kind < TT_MEDIA_KINDS; kind++) {
        tt_media_spec spec;
        if (tt_media_spec_parse(kind, text, &spec, &(tt_error){0}) &&
            (spec.count < 1 || spec.count > TT_MAX_MEDIA_COUNT))
            abort();
        tt_media_format(kind, input);
    }
    free(text);
    tt_sim_read_media(&(tt_sim_prompt){0}, input);
    tt_json json;
    if (tt_json_parse(input, &json) != TT_JSON_OK || !tt_json_is_array(json)) return 0;
    for (const tt_api *const *api = tt_apis; *api; api++) mark(*api, json.raw);
    return 0;
}
