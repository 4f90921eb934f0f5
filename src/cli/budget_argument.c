#include "cli/budget_argument.h"

#include <unistd.h>

#include "base/file.h"
#include "workload/encoding.h"

enum { MAX_BUDGET_FILE_BYTES = 1 << 20 };

bool tt_load_budget(const char *argument, tt_budget *budget, tt_error *err) {
    if (tt_is_preset(tt_span_of(argument)) || access(argument, F_OK) != 0)
        return tt_budget_parse(tt_span_of(argument), budget, err);
    tt_buf bytes = {0}, text = {0};
    bool ok = tt_read_file(argument, MAX_BUDGET_FILE_BYTES, &bytes, err) &&
              tt_decode_text(argument, tt_buf_span(&bytes), &text, err);
    tt_erase_code_fence(&text);
    ok = ok && tt_budget_parse_file(argument, tt_buf_span(&text), budget, err);
    tt_buf_free(&bytes);
    tt_buf_free(&text);
    return ok;
}
