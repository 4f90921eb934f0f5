/* What it takes to run the program's code inside someone else's process. */
#pragma once

#include <stdbool.h>

#include "tokentail.h"

typedef tokentail_status tt_guest_work(void *argument);

/* Runs `work` in the C locale, with thread cancellation off. Where the program would exit for lack of
 * memory, this returns TOKENTAIL_MEMORY at once: take locks outside it. */
tokentail_status tt_as_guest(tt_guest_work *work, void *argument);

/* Rises in the child of each fork, from the first call of tt_count_forks on. */
extern unsigned tt_forks;
void tt_count_forks(void);

/* Copies a caller's struct, which may be NULL or from another release, into a zeroed one of ours. It fails
 * on a size that no release had, and on a member that we do not know being set. */
bool tt_take_struct(void *ours, size_t our_size, const void *theirs);
