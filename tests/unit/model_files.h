/* A scratch folder, and the reading of the model files that a test writes there. */
#pragma once

#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "observe/model.h"

#define IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, enter_scratch_folder, remove_scratch_folder)

static inline int enter_scratch_folder(void **state) {
    char *folder = tt_span_dup(TT_SPAN("/tmp/tokentail-model-XXXXXX"));
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline int remove_scratch_folder(void **state) {
    int result = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static inline void put_number(tt_buf *out, uint64_t value, int bytes) {
    for (int i = 0; i < bytes; i++) tt_buf_putc(out, (char)(value >> 8 * i));
}

/* The weights after `start` are a hole, so a large model costs nothing. */
static inline void write_file(const char *path, tt_span start, uint64_t hole_bytes) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_true(fd >= 0 && tt_write_all(fd, start) && ftruncate(fd, (off_t)(start.len + hole_bytes)) == 0);
    close(fd);
}

static inline tt_model read_model(const char *path) {
    tt_model model;
    tt_error err = {0};
    if (!tt_model_read(path, &model, &err)) fail_msg("%s", err.cause);
    return model;
}

static inline void assert_refused(const char *path, const char *cause) {
    tt_model model;
    tt_error err = {0};
    assert_false(tt_model_read(path, &model, &err));
    assert_contains(err.cause, cause);
    assert_true(err.code == TT_EXIT_INPUT && err.next_step[0] && model.bytes_per_token == TT_UNKNOWN);
}
