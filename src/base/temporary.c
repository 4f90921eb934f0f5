#include "base/temporary.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"

static const char *folder(void) {
    const char *named = getenv("TMPDIR");
    return named && *named ? named : "/tmp";
}

int tt_open_temporary(void) {
    tt_buf path = {0};
    tt_buf_printf(&path, "%s/tokentail-XXXXXX", folder());
    int fd = mkstemp(path.ptr);
    if (fd >= 0) unlink(path.ptr);
    tt_buf_free(&path);
    return fd;
}

bool tt_fail_to_keep_temporary(tt_error *err) {
    return tt_fail(err, "make room there, or set TMPDIR to another folder",
                   "cannot keep a temporary file in %s: %s", folder(), strerror(errno));
}
