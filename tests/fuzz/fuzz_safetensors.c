/* The input is tried as a safetensors header, and as the config.json beside a sound one. */
#include "model_fuzz.h"

enum { HOLE_BYTES = 4096 };

static void check(tt_span header, tt_span config) {
    char length[8];
    for (size_t i = 0; i < sizeof length; i++) length[i] = (char)((uint64_t)header.len >> 8 * i);
    write_file("model.safetensors", (tt_span){length, sizeof length}, header, HOLE_BYTES);
    write_file("config.json", TT_SPAN(""), config, 0);
    check_model(HOLE_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span input = {(const char *)data, size};
    check(input, TT_SPAN("{\"n_layer\":2,\"num_experts\":4,\"moe_k\":1,\"quantization\":{\"bits\":3}}"));
    check(TT_SPAN("{\"a.weight\":{\"dtype\":\"U32\",\"shape\":[4],\"data_offsets\":[0,16]}}"), input);
    return 0;
}
