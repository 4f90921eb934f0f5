/* Whether two sources speak of the same thing, by the names and addresses that each has. */
#pragma once

#include "record/source.h"

bool tt_are_of_one_server(const tt_source *a, const tt_source *b);
bool tt_are_on_one_machine(const tt_source *a, const tt_source *b);
