#pragma once

#include "base/error.h"
#include "record/model.h"

/* `path` may be any part of a split file. `out` starts as tt_model_unknown(). */
bool tt_gguf_read(const char *path, tt_model *out, tt_error *err);
