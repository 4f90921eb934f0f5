/* Notes on this machine. Cheap: they are read before the first request. */
#pragma once

#include "record/run.h"

/* Fills what the system tells, and leaves the rest as it was. */
void tt_machine_describe(tt_machine *machine);
/* Fills what the header says of the clocks, by which runs of several machines are lined up. */
void tt_machine_describe_clock(tt_header *header);
