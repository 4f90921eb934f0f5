#include "engine/rotation.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "os/output.h"
#include "record/run_file.h"

/* "run.jsonl" becomes "run.000001.jsonl", so that names sort by age. No file of an earlier run is replaced.
 */
static void find_free_name(tt_rotation *rotation, tt_buf *name) {
    tt_span stem = tt_span_of(rotation->path);
    bool has_ending = tt_span_ends(stem, ".jsonl");
    if (has_ending) stem.len -= strlen(".jsonl");
    do {
        tt_buf_truncate(name, 0);
        tt_buf_printf(name, "%.*s.%06lld%s", TT_SPAN_ARGS(stem), (long long)++rotation->last_number,
                      has_ending ? ".jsonl" : "");
    } while (access(name->ptr, F_OK) == 0);
}

static void remove_the_oldest(tt_rotation *rotation) {
    tt_buf *names = &rotation->set_aside;
    size_t len = strlen(names->ptr) + 1;
    unlink(names->ptr);
    memmove(names->ptr, names->ptr + len, names->len - len);
    tt_buf_truncate(names, names->len - len);
    rotation->set_aside_count--;
}

static void change_over(tt_rotation *rotation, int *fd, int fresh) {
    close(*fd);
    *fd = fresh;
    rotation->bytes = 0;
    rotation->opening_written = 0;
    rotation->has_lines = rotation->is_torn = false;
}

static void write_end(int fd, int64_t now_us) {
    tt_buf end = {0};
    tt_encode_end(&(tt_end){TT_END_DONE, now_us, TT_UNKNOWN, TT_UNKNOWN}, &end);
    tt_write_all(fd, tt_buf_span(&end));
    tt_buf_free(&end);
}

/* Someone has moved, removed or emptied the file, as logrotate does. A new one starts, unless the name now
 * holds something else. Returns whether there is a file to write to. */
static bool start_again(tt_rotation *rotation, int *fd, tt_file_fate fate, int64_t now_us) {
    struct stat status;
    bool is_empty = stat(rotation->path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size;
    int fresh = tt_create_file(rotation->path, is_empty, &(tt_error){0});
    if (fresh >= 0 && fate == TT_FILE_MOVED) write_end(*fd, now_us);
    if (fresh >= 0) change_over(rotation, fd, fresh);
    return fresh >= 0 || fate == TT_FILE_MOVED;
}

/* Where a new file cannot be made, the old one goes on. */
static void rotate(tt_rotation *rotation, int *fd, int64_t now_us) {
    tt_buf name = {0};
    find_free_name(rotation, &name);
    bool moved = rename(rotation->path, name.ptr) == 0;
    int fresh = moved ? tt_create_file(rotation->path, false, &(tt_error){0}) : -1;
    if (fresh >= 0) {
        write_end(*fd, now_us);
        change_over(rotation, fd, fresh);
        if (rotation->keep) tt_buf_add(&rotation->set_aside, (tt_span){name.ptr, name.len + 1});
        if (rotation->keep && ++rotation->set_aside_count > rotation->keep) remove_the_oldest(rotation);
    } else {
        if (moved) rename(name.ptr, rotation->path);
        rotation->last_number--;
    }
    tt_buf_free(&name);
}

bool tt_rotation_write(tt_rotation *rotation, int *fd, tt_span lines, int64_t now_us) {
    if (!lines.len && rotation->opening_written == rotation->opening.len) return true;
    tt_file_fate fate = tt_fate_of(*fd, rotation->path);
    if ((fate != TT_FILE_IN_PLACE && !start_again(rotation, fd, fate, now_us)) || rotation->is_torn)
        return false;
    bool is_full = rotation->max_bytes && rotation->bytes + (int64_t)lines.len > rotation->max_bytes,
         is_old = rotation->max_age_us && now_us - rotation->opened_us >= rotation->max_age_us;
    if (lines.len && rotation->has_lines && (is_full || is_old) && fate == TT_FILE_IN_PLACE &&
        tt_is_regular_file(rotation->path))
        rotate(rotation, fd, now_us);
    tt_span opening = tt_span_skip(tt_buf_span(&rotation->opening), rotation->opening_written);
    if (!tt_write_unless_stuck(*fd, opening) || !tt_write_unless_stuck(*fd, lines)) {
        rotation->is_torn = ftruncate(*fd, rotation->bytes) != 0 || lseek(*fd, rotation->bytes, SEEK_SET) < 0;
        return false;
    }
    rotation->opening_written += opening.len;
    rotation->bytes += (int64_t)(opening.len + lines.len);
    if (!rotation->has_lines) rotation->opened_us = now_us;
    rotation->has_lines |= lines.len > 0;
    return true;
}

void tt_rotation_free(tt_rotation *rotation) {
    tt_buf_free(&rotation->opening);
    tt_buf_free(&rotation->set_aside);
}
