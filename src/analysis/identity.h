/* Whether two sources speak of the same thing, by the names and addresses that each has. */
#pragma once

#include "record/run.h"

bool tt_are_of_one_server(const tt_source *a, const tt_source *b);
bool tt_are_on_one_machine(const tt_source *a, const tt_source *b);
/* Its name, without the labels of its page where no other replica is on that page. */
tt_span tt_short_name(const tt_run *run, const tt_source *source);
