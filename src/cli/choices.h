/* The words that a shell may offer for a value, from the tables that will judge them. */
#pragma once

#include "base/buf.h"
#include "cli/options.h"

/* Each appends words that need no quoting, with a space before each; nothing where any value goes. */
void tt_choices_for_option(const tt_option *option, tt_buf *out);
void tt_choices_for_operand(const tt_command *command, tt_buf *out);
