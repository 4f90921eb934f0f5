/* Ollama's models on disk. No server is asked. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Whether the text has the form [[HOST/]NAMESPACE/]MODEL[:TAG], and is not plainly a path. */
bool tt_is_ollama_name(const char *text);
/* Fills the empty `path` with that of the model's GGUF blob. */
bool tt_ollama_find_weights(const char *name, tt_buf *path, tt_error *err);
