#include "observe/model_paths.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/units.h"

static int by_name(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

tt_paths tt_paths_in(const char *folder, const char *prefix, const char *suffix) {
    tt_paths paths = {0};
    DIR *listing = opendir(folder);
    if (!listing) return paths;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        tt_span name = tt_span_of(entry->d_name);
        if (!tt_span_starts(name, ".") && tt_span_starts(name, prefix) && tt_span_ends(name, suffix))
            tt_paths_add(&paths, folder, name);
    }
    closedir(listing);
    if (paths.count) qsort(paths.items, paths.count, sizeof *paths.items, by_name);
    return paths;
}

void tt_paths_add(tt_paths *paths, const char *folder, tt_span name) {
    tt_buf path = {0};
    tt_buf_printf(&path, "%s%s%.*s", folder, tt_span_ends(tt_span_of(folder), "/") ? "" : "/",
                  TT_SPAN_ARGS(name));
    paths->items = tt_grow(paths->items, &paths->capacity, paths->count + 1, sizeof *paths->items);
    paths->items[paths->count++] = tt_buf_take(&path);
}

bool tt_paths_have_name(const tt_paths *paths, tt_span name) {
    for (size_t i = paths->count; i > 0; i--)
        if (tt_span_is(name, tt_path_name(paths->items[i - 1]).ptr)) return true;
    return false;
}

void tt_paths_free(tt_paths *paths) {
    for (size_t i = 0; i < paths->count; i++) free(paths->items[i]);
    free(paths->items);
    *paths = (tt_paths){0};
}

bool tt_path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

tt_span tt_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return tt_span_of(slash ? slash + 1 : path);
}

char *tt_path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return tt_span_dup(slash ? (tt_span){path, slash == path ? 1 : (size_t)(slash - path)} : TT_SPAN("."));
}

static bool drop_suffix(tt_span *text, const char *suffix) {
    if (!tt_span_ends(*text, suffix)) return false;
    text->len -= strlen(suffix);
    return true;
}

static bool drop_number(tt_span *text, int64_t *out) {
    tt_span whole = *text;
    while (text->len && tt_is_digit(text->ptr[text->len - 1])) text->len--;
    return tt_parse_digits(tt_span_skip(whole, text->len), out);
}

bool tt_part_name_parse(const char *path, const char *suffix, tt_part_name *out) {
    out->stem = tt_span_of(path);
    return drop_suffix(&out->stem, suffix) && drop_number(&out->stem, &out->count) &&
           drop_suffix(&out->stem, "-of-") && drop_number(&out->stem, &out->number) &&
           drop_suffix(&out->stem, "-");
}
