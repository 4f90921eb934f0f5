/* A target that is a model file, which a driver process runs. */
#pragma once

#include "base/error.h"
#include "record/run.h"

typedef struct {
    const char *program;
} tt_driver_settings;

/* The rows for a command whose settings hold a tt_target_settings named `target`. */
// clang-format off
#define TT_DRIVER_OPTIONS(owner) \
    {"driver", 0, TT_OPT_TEXT, offsetof(owner, target.driver.program), "NAME", "what runs a model file"}
// clang-format on

struct tt_target;

bool tt_names_a_model(const char *operand, const tt_driver_settings *settings);
/* These stand in for their tt_target_ namesakes. */
bool tt_driver_target_parse(struct tt_target *target, const char *operand, tt_error *err);
bool tt_driver_target_identify(struct tt_target *target, tt_error *err);
void tt_driver_target_describe(const struct tt_target *target, tt_protocol *protocol);
void tt_driver_target_free(struct tt_target *target);
