#pragma once

#include "base/error.h"
#include "record/model.h"

#define TT_SAFETENSORS_INDEX_SUFFIX ".safetensors.index.json"

/* A shard stands for its whole model. In both, `out` starts as tt_model_unknown(). */
bool tt_safetensors_read_file(const char *path, tt_model *out, tt_error *err);
bool tt_safetensors_read_folder(const char *folder, tt_model *out, tt_error *err);
