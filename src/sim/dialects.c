#include <math.h>

#include "base/json_write.h"
#include "sim/dialect.h"
#include "sim/words.h"

/* The last one takes every path that is left. */
static const tt_sim_dialect *const dialects[] = {&tt_sim_openai, &tt_sim_ollama, &tt_sim_llamacpp};

const tt_sim_dialect *tt_sim_dialect_of(tt_span path) {
    size_t i = 0;
    while (i + 1 < TT_COUNT(dialects) && !tt_span_starts(path, dialects[i]->prefix)) i++;
    return dialects[i];
}

const tt_sim_page *tt_sim_page_of(const tt_sim_dialect *dialect, tt_span path) {
    for (const tt_sim_page *page = dialect->pages; page->path; page++)
        if (tt_span_is(path, page->path)) return page;
    return NULL;
}

void tt_sim_put_tokens(tt_buf *out, const char *key, const tt_sim_call *call, int64_t first, int64_t last) {
    tt_json_open(out, key, '"');
    tt_sim_add_tokens(out, &call->plan, first, last);
    tt_json_close(out, '"');
}

bool tt_sim_read_integer(tt_json value, int64_t *out) {
    if (!tt_json_is_set(value)) return true;
    double number = tt_json_number(value);
    if (number != floor(number)) return false;
    *out = (int64_t)fmax(fmin(number, 0x1p53), -0x1p53);
    return true;
}
