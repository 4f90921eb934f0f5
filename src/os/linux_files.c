#include "os/linux_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/units.h"

const char *tt_system_root = "";

static void format_path(char path[PATH_MAX], const char *format, va_list args) TT_PRINTF(2, 0);
static void format_path(char path[PATH_MAX], const char *format, va_list args) {
    tt_span_copy(path, PATH_MAX, tt_span_of(tt_system_root));
    vsnprintf(path + strlen(path), PATH_MAX - strlen(path), format, args);
}

tt_span tt_read_system_file(tt_buf *scratch, const char *path_format, ...) {
    char path[PATH_MAX], block[1 << 14];
    va_list args;
    va_start(args, path_format);
    format_path(path, path_format, args);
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

double tt_number_in(tt_span text) {
    size_t len = 0;
    int64_t number = 0;
    while (len < text.len && tt_is_digit(text.ptr[len])) len++;
    return tt_parse_digits(tt_span_head(text, len), &number) ? (double)number : NAN;
}

void tt_read_columns(tt_span text, double *columns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        text = tt_span_trim(text);
        columns[i] = tt_number_in(tt_span_cut(&text, ' '));
    }
}

void tt_each_numbered_entry(void (*visit)(void *context, int number), void *context, const char *path_format,
                            ...) {
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    format_path(path, path_format, args);
    va_end(args);
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        int64_t number = 0;
        if (tt_parse_digits(tt_span_of(entry->d_name), &number) && number <= INT_MAX)
            visit(context, (int)number);
    }
    closedir(folder);
}
