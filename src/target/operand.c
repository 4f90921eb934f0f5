#include "target/operand.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "target/services.h"

/* A bare word is a mistyped target or a file, and must not be looked up as a host. */
bool tt_is_address(const char *operand) {
    struct in_addr address;
    return strchr(operand, ':') || tt_span_is_nocase(tt_span_of(operand), "localhost") ||
           inet_pton(AF_INET, operand, &address) == 1;
}

static bool names_a_place(const char *place) {
    return tt_server_named(place) || tt_service_named(tt_span_of(place)) ||
           (tt_is_address(place) && !tt_has_extension(place, ".jsonl"));
}

static char *copy_place(const char *operand) {
    return tt_span_dup((tt_span){operand, strcspn(operand, "#")});
}

bool tt_names_a_target(const char *operand) {
    char *place = copy_place(operand);
    bool names = names_a_place(place);
    free(place);
    return names;
}

/* "mlx:8080" is a host and its port. */
bool tt_has_mlx_prefix(const char *operand) {
    tt_span rest = tt_span_of(operand);
    if (!strchr(operand, ':') || !tt_span_is_nocase(tt_span_cut(&rest, ':'), "mlx")) return false;
    int64_t port = 0;
    return access(rest.ptr, F_OK) == 0 || !tt_parse_digits(tt_span_cut(&rest, '/'), &port);
}

char *tt_copy_model_path(const char *operand) {
    return tt_span_dup(
        (tt_span){operand, access(operand, F_OK) == 0 ? strlen(operand) : strcspn(operand, "#")});
}

bool tt_names_a_model(const char *operand, const tt_driver_settings *settings) {
    if (strstr(operand, "://")) return false;
    char *path = tt_copy_model_path(operand);
    bool names = tt_has_mlx_prefix(path) || tt_span_is_nocase(tt_span_of(strrchr(path, '.')), ".gguf") ||
                 (settings->program && (tt_is_regular_file(path) || !tt_names_a_target(path)));
    free(path);
    return names;
}

/* In "llamacpp#model.gguf" the file's name is only the server's name for its model. */
bool tt_is_for_a_driver(const char *operand, const tt_driver_settings *settings) {
    char *place = copy_place(operand);
    bool is_file = tt_names_a_model(names_a_place(place) ? place : operand, settings);
    free(place);
    return is_file;
}
