/* Any file gives a model whose figures agree with each other, or a refusal with a next step. */
#pragma once

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "observe/model.h"

static char folder[] = "/tmp/tokentail-fuzz-XXXXXX";
static int folder_fd = -1;

static inline void require(bool holds) {
    if (!holds) abort();
}

static inline void remove_folder(void) {
    unlinkat(folder_fd, "model.gguf", 0);
    unlinkat(folder_fd, "model.safetensors", 0);
    unlinkat(folder_fd, "config.json", 0);
    rmdir(folder);
}

/* A hole at the end gives tensors room that the fuzzer need not fill. */
static inline void write_file(const char *name, tt_span head, tt_span body, size_t hole_bytes) {
    if (folder_fd < 0) {
        require(mkdtemp(folder));
        folder_fd = open(folder, O_RDONLY);
        require(folder_fd >= 0 && atexit(remove_folder) == 0);
    }
    /* A new file each time: rewriting one makes some file systems flush it. */
    unlinkat(folder_fd, name, 0);
    int fd = openat(folder_fd, name, O_WRONLY | O_CREAT, 0600);
    require(fd >= 0 && tt_write_all(fd, head) && tt_write_all(fd, body));
    require(ftruncate(fd, (off_t)(head.len + body.len + hole_bytes)) == 0);
    close(fd);
}

static inline void check_model(size_t file_bytes) {
    tt_model model;
    tt_error err = {0};
    if (!tt_model_read(folder, &model, &err)) {
        require(err.code == TT_EXIT_INPUT && err.cause[0] && err.next_step[0]);
        return;
    }
    require(model.bytes_per_token > 0 && model.bytes_per_token <= model.weight_bytes);
    require(model.weight_bytes <= (int64_t)file_bytes);
    require(model.windowed_kv_bytes_per_token >= TT_UNKNOWN);
    require(model.windowed_kv_bytes_per_token <= model.kv_bytes_per_token);
    require(!strchr(model.name, '\033') && !strchr(model.quantisation, '\033'));
}
