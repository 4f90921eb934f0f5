#include "os/privilege.h"

/* macOS has none. */
bool tt_drop_capabilities(void) {
    return true;
}

void tt_add_command_to_allow_capture(tt_buf *out) {
    tt_buf_puts(out, "sudo tokentail top");
}
