/* From what the user typed to a model that we know how to ask: on a server, at a service, or in a driver. */
#pragma once

#include "target/state.h"

/* Checks the input, and contacts nothing. The operand may go on with #MODEL, #api=NAME and #key-env=VARIABLE,
 * which stand in for those options. Free the target whatever the result. */
bool tt_target_parse(tt_target *target, const char *operand, const tt_target_settings *settings,
                     tt_error *err);
/* For work that needs tokens, such as "the experiments". It refuses only a target that embeds or ranks. */
bool tt_check_target_generates(const char *operand, const tt_target_settings *settings, const char *work,
                               tt_error *err);
/* Waits for the server if told to, and asks it what it is. One that does not answer is no error here:
 * the run's own requests will fail, and say why. */
bool tt_target_identify(tt_target *target, tt_error *err);
/* Fills the part of a protocol that says where its requests go. */
void tt_target_describe(const tt_target *target, tt_protocol *protocol);
/* Gives `ask` the target's model, and leaves out a temperature that it would refuse and the user did not
 * give. */
tt_ask tt_target_ask(const tt_target *target, tt_ask ask, bool temperature_was_given);
void tt_target_free(tt_target *target);
