/* What a run costs: the prices that the user gives, and the notice before a paid run. */
#pragma once

#include "cli/options.h"
#include "experiment/trial.h"

/* `prices` holds none, one for all, or one for each of `count` targets. */
bool tt_choose_price(const tt_words *prices, size_t index, size_t count, tt_protocol *protocol,
                     tt_error *err);
tt_usage tt_most_usage(const tt_trial *trial, const tt_protocol *protocol);
/* " about N prompt tokens and at most M output tokens", and what they cost at the protocol's prices. */
void tt_add_usage(tt_usage usage, const tt_protocol *priced, tt_buf *text);
/* Tells on standard error the most that the trial can use of this protocol's target. */
void tt_say_most_usage(const tt_trial *trial, const tt_protocol *protocol);
