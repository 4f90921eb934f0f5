#include "os/privilege.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"

enum { USUAL_NOBODY = 65534 };

static int64_t id_in(const char *variable) {
    int64_t id = 0;
    return tt_parse_digits(tt_span_of(getenv(variable)), &id) && id < UINT32_MAX ? id : 0;
}

bool tt_is_bare_root(void) {
    return geteuid() == 0 && getuid() == 0 && !id_in("SUDO_UID");
}

static bool leave_root(void) {
    const struct passwd *nobody = getpwnam("nobody");
    uid_t user = nobody ? nobody->pw_uid : USUAL_NOBODY;
    gid_t group = nobody ? nobody->pw_gid : USUAL_NOBODY;
    if (getuid() != 0) {
        user = getuid(), group = getgid();
    } else if (id_in("SUDO_UID")) {
        user = (uid_t)id_in("SUDO_UID");
        if (id_in("SUDO_GID")) group = (gid_t)id_in("SUDO_GID");
    }
    return setgroups(1, &group) == 0 && setgid(group) == 0 && setuid(user) == 0;
}

bool tt_give_up_privilege(tt_error *err) {
    return ((geteuid() != 0 || leave_root()) && tt_drop_capabilities()) ||
           tt_fail(err,
                   "run it as an ordinary user, or in a container that may change its user (CAP_SETUID and "
                   "CAP_SETGID)",
                   "cannot give up its privilege, so no packet is read: %s", strerror(errno));
}
