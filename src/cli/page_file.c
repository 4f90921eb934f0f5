#include "cli/page_file.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/output_file.h"

/* A page can be made again, so an earlier one is replaced unasked. Any other file is not. */
static bool is_a_report(const char *path) {
    char start[1024] = "";
    FILE *file = tt_is_regular_file(path) ? fopen(path, "rb") : NULL;
    if (!file) return false;
    size_t size = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    return size && strstr(start, "<title>tokentail report</title>");
}

bool tt_may_write_page(const char *input, const char *path, bool force, tt_error *err) {
    return tt_may_write_from(input, path, force || is_a_report(path), err);
}

bool tt_write_page(tt_span page, const char *path, bool force, tt_error *err) {
    int fd = tt_create_file(path, force || is_a_report(path), err);
    if (fd < 0) return false;
    int failure = tt_write_all(fd, page) ? 0 : errno;
    if (close(fd) != 0 && !failure) failure = errno;
    if (failure && tt_is_regular_file(path)) unlink(path);
    if (failure) return tt_fail(err, "check the disk", "cannot write %s: %s", path, strerror(failure));
    fprintf(stderr, "wrote %s (%s)\n", path, tt_format_size((double)page.len).text);
    return true;
}
