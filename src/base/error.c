#include "base/error.h"

#include "base/buf.h"
#include "base/text.h"

void tt_error_set(tt_error *err, tt_exit code, const char *next_step, const char *format, ...) {
    tt_buf cause = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&cause, format, args);
    va_end(args);
    err->code = code;
    tt_text_clean(err->cause, sizeof err->cause, tt_buf_span(&cause));
    tt_text_clean(err->next_step, sizeof err->next_step, tt_span_of(next_step));
    tt_buf_free(&cause);
}
