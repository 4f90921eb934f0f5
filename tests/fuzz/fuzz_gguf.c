/* The input is a GGUF file past its magic and version. */
#include "model_fuzz.h"

enum { HOLE_BYTES = 4096 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span head = TT_SPAN("GGUF\3\0\0\0");
    size_t hole_bytes = size % 4 ? HOLE_BYTES : 0;
    write_file("model.gguf", head, (tt_span){(const char *)data, size}, hole_bytes);
    check_model(head.len + size + hole_bytes);
    return 0;
}
