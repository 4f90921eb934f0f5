#include "os/linux_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

tt_span tt_read_system_file(tt_buf *scratch, const char *path_format, ...) {
    char path[PATH_MAX], block[1 << 14];
    va_list args;
    va_start(args, path_format);
    vsnprintf(path, sizeof path, path_format, args);
    va_end(args);
    tt_buf_truncate(scratch, 0);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return TT_SPAN("");
    ssize_t got = read(fd, block, sizeof block);
    close(fd);
    if (got > 0) tt_buf_add(scratch, (tt_span){block, (size_t)got});
    return tt_span_trim(tt_buf_span(scratch));
}

tt_span tt_value_of(tt_span text, const char *key) {
    while (text.len) {
        tt_span line = tt_span_cut(&text, '\n'), value = tt_span_skip(line, strlen(key));
        if (!tt_span_starts(line, key) || !value.len || !strchr(":= \t", value.ptr[0])) continue;
        value = tt_span_trim(value);
        return tt_span_starts(value, ":") || tt_span_starts(value, "=") ? tt_span_trim(tt_span_skip(value, 1))
                                                                        : value;
    }
    return TT_SPAN("");
}
