#include "cli/run_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/random.h"
#include "base/say.h"

static void say_left_out(const char *path, const char *why, const char *other) {
    tt_error cleaned;
    tt_error_set(&cleaned, TT_EXIT_OK, "", "%s is %s%s", path, why, other);
    fprintf(stderr, "left out: %s\n", cleaned.cause);
}

static uint64_t hash_of(const char *path, size_t max_blocks) {
    char block[1 << 14];
    uint64_t hash = TT_HASH_START;
    FILE *file = tt_open_input(path, &(tt_error){0});
    for (size_t i = 0; file && i < max_blocks && !feof(file) && !ferror(file); i++)
        hash = tt_hash(hash, (tt_span){block, fread(block, 1, sizeof block, file)});
    bool was_read = file && !ferror(file);
    if (file) fclose(file);
    return was_read ? hash : tt_hash(hash, tt_span_of(path));
}

static bool is_same_file(const tt_file_identity *a, const tt_file_identity *b) {
    return a->inode == b->inode && a->device == b->device;
}

/* The place of that file, or of a copy of it; else the count. Only files that start alike are read whole. */
static size_t place_of(tt_run_files *files, const char *path, tt_file_identity *identity) {
    for (size_t i = 0; i < files->count; i++) {
        tt_file_identity *other = &files->identities[i];
        if (is_same_file(identity, other)) return i;
        if (!identity->start_hash || identity->start_hash != other->start_hash) continue;
        if (!identity->hash) identity->hash = hash_of(path, SIZE_MAX);
        if (!other->hash) other->hash = hash_of(files->paths[i], SIZE_MAX);
        if (identity->hash == other->hash) return i;
    }
    return files->count;
}

/* A run that counted twice would pass for a repeat that agreed exactly. */
static bool add_path(tt_run_files *files, const char *path, tt_error *err) {
    struct stat status;
    tt_file_identity identity = {.inode = files->count,
                                 .device = UINT64_MAX}; /* its reader tells what is wrong */
    if (stat(path, &status) == 0)
        identity = (tt_file_identity){status.st_ino, (uint64_t)status.st_dev,
                                      S_ISREG(status.st_mode) && status.st_size ? hash_of(path, 1) : 0};
    size_t place = place_of(files, path, &identity);
    if (place < files->count) {
        if (!is_same_file(&identity, &files->identities[place]))
            say_left_out(path, "a copy of ", files->paths[place]);
        return true;
    }
    if (files->count == TT_MAX_RUN_FILES)
        return tt_fail(err, "name fewer", "there are over %s run files", COUNT(TT_MAX_RUN_FILES));
    files->paths[files->count] = tt_span_dup(tt_span_of(path));
    files->identities[files->count++] = identity;
    return true;
}

static int is_run_file(const struct dirent *entry) {
    return entry->d_name[0] != '.' && tt_has_extension(entry->d_name, ".jsonl");
}

bool tt_run_files_add(tt_run_files *files, const char *operand, tt_error *err) {
    if (!files->paths) {
        files->paths = tt_alloc(TT_MAX_RUN_FILES, sizeof(char *));
        files->identities = tt_alloc(TT_MAX_RUN_FILES, sizeof *files->identities);
    }
    struct dirent **entries = NULL;
    int count = scandir(operand, &entries, is_run_file, alphasort);
    if (count < 0 && errno == ENOTDIR) return add_path(files, operand, err);
    if (count < 0)
        return tt_fail(err, "give a run file, or a folder of them", "cannot read %s: %s", operand,
                       strerror(errno));
    bool ok = count > 0 ||
              tt_fail(err, "make some with tokentail run -o FILE.jsonl", "%s holds no .jsonl files", operand);
    for (int i = 0; i < count; i++) {
        tt_buf path = {0};
        tt_buf_printf(&path, "%s%s%s", operand, tt_span_ends(tt_span_of(operand), "/") ? "" : "/",
                      entries[i]->d_name);
        ok = ok && add_path(files, path.ptr, err);
        tt_buf_free(&path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

void tt_run_files_free(tt_run_files *files) {
    for (size_t i = 0; i < files->count; i++) free(files->paths[i]);
    free(files->paths);
    free(files->identities);
}

bool tt_check_group(const tt_run *run, int64_t group, tt_error *err) {
    return group <= (int64_t)run->protocol_count ||
           tt_fail(err, "tokentail show lists them in order", "there is no group %s: the run has %zu",
                   COUNT(group), run->protocol_count);
}
