#include "os/privilege.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library has no call for it, and libcap would be a dependency for one line. */
bool tt_drop_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}

void tt_add_command_to_allow_capture(tt_buf *out) {
    char path[1024] = "";
    bool is_plain =
        readlink("/proc/self/exe", path, sizeof path - 1) > 0 &&
        !path[strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-")];
    tt_buf_printf(out, "sudo setcap cap_net_raw=ep %s", is_plain ? path : "\"$(command -v tokentail)\"");
}
