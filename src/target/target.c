#include "target/target.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "target/driver_target.h"
#include "target/http_target.h"
#include "target/operand.h"

bool tt_target_parse(tt_target *target, const char *operand, const tt_target_settings *settings,
                     tt_error *err) {
    bool is_file = tt_is_for_a_driver(operand, &settings->driver);
    *target =
        (tt_target){is_file ? &tt_driver_target : &tt_http_target, settings, .server = tt_server_blank()};
    return (is_file || settings->target_count > 1 || tt_check_no_driver_settings(&settings->driver, err)) &&
           target->kind->parse(target, operand, err);
}

bool tt_check_target_generates(const char *operand, const tt_target_settings *settings, const char *work,
                               tt_error *err) {
    tt_target *target = tt_alloc(1, sizeof *target);
    tt_target_settings quiet = *settings;
    quiet.notes = NULL;
    bool pools =
        tt_target_parse(target, operand, &quiet, &(tt_error){0}) && target->api && target->api->pooling;
    tt_target_free(target);
    free(target);
    return !pools || tt_fail(err, "measure it with tokentail run, or sweep --vary inputs",
                             "%s need generated tokens, which embeddings and rerank have none of", work);
}

bool tt_target_identify(tt_target *target, tt_error *err) {
    return target->kind->identify(target, err);
}

void tt_target_describe(const tt_target *target, tt_protocol *protocol) {
    tt_protocol_target *notes = &protocol->target;
    tt_text_clean(notes->model, sizeof notes->model, tt_span_of(target->model));
    snprintf(notes->api, sizeof notes->api, "%s", target->api->name);
    snprintf(notes->transport, sizeof notes->transport, "%s", tt_route_transport(&target->route));
    notes->timeout_us = target->settings->timeout_us;
    protocol->server = target->server;
    target->kind->describe(target, protocol);
}

tt_ask tt_target_ask(const tt_target *target, tt_ask ask, bool temperature_was_given) {
    /* Anthropic's models refuse one behind other APIs too. */
    bool is_claude = target->service && tt_span_has_nocase(tt_span_of(target->model), "claude");
    if (!temperature_was_given && (is_claude || (target->api && target->api->shuns_temperature)))
        ask.temperature = NAN;
    ask.model = target->model ? target->model : "";
    ask.sends_blank_model = tt_kind_of_server(&target->server)->wants_blank_model;
    ask.awaited = target->settings->awaited;
    return ask;
}

void tt_target_free(tt_target *target) {
    if (target->kind) target->kind->release(target);
    free(target->operand);
    *target = (tt_target){0};
}
