/* Giving up the right to capture, and root's. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Whether it runs as root with no user behind a sudo, so that it will become nobody. */
bool tt_is_bare_root(void);
/* Root becomes the user behind sudo, or nobody. Any other user loses the program's capabilities, which must
 * happen before a thread is started. Neither can be undone. */
bool tt_give_up_privilege(tt_error *err);

/* What each system supplies. */
bool tt_drop_capabilities(void);
void tt_add_command_to_allow_capture(tt_buf *out);
