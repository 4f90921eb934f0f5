#include "cli/driver_target.h"

#include "cli/target.h"

bool tt_names_a_model(const char *operand, const tt_driver_settings *settings) {
    return settings->program || tt_span_ends(tt_span_of(operand), ".gguf");
}

bool tt_driver_target_parse(tt_target *target, const char *operand, tt_error *err) {
    (void)target;
    return tt_fail(err, "serve it, and name the server's URL", "this build has no driver for %s", operand);
}

bool tt_driver_target_identify(tt_target *target, tt_error *err) {
    return tt_driver_target_parse(target, target->model, err);
}

void tt_driver_target_describe(const tt_target *target, tt_protocol *protocol) {
    protocol->server = target->server;
}

void tt_driver_target_free(tt_target *target) {
    target->route.driver = NULL;
}
