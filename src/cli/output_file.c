#include "cli/output_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

bool tt_may_write_from(const char *input, const char *output, bool overwrite, tt_error *err) {
    struct stat from, to;
    if (stat(input, &from) == 0 && stat(output, &to) == 0 && from.st_dev == to.st_dev &&
        from.st_ino == to.st_ino)
        return tt_fail(err, "choose another name", "%s is the file to read", output);
    return tt_may_create_file(output, overwrite, err);
}

bool tt_write_output(const tt_run *run, void (*write)(const tt_run *, tt_sink *), const char *path,
                     bool overwrite, tt_error *err) {
    tt_sink sink = {.fd = path ? tt_create_file(path, overwrite, err) : STDOUT_FILENO};
    if (sink.fd < 0) return false;
    write(run, &sink);
    int failure = tt_sink_finish(&sink);
    if (path && close(sink.fd) != 0 && !failure) failure = errno;
    /* A reader such as `head` has had what it wanted. */
    if (!failure || (!path && failure == EPIPE)) return true;
    /* A part would pass for the whole. */
    if (path && tt_is_regular_file(path)) unlink(path);
    return tt_fail(err, "check the disk", "cannot write %s: %s", path ? path : "to standard output",
                   strerror(failure));
}
