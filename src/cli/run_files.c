#include "cli/run_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/say.h"
#include "cli/output_file.h"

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
static bool add_path(tt_run_files *files, const char *path, size_t folder, tt_error *err) {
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
    identity.folder = folder;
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
    if (count < 0 && errno == ENOTDIR) return add_path(files, operand, 0, err);
    if (count < 0)
        return tt_fail(err, "give a run file, or a folder of them", "cannot read %s: %s", operand,
                       strerror(errno));
    files->folder_count++;
    bool ok = count > 0 ||
              tt_fail(err, "make some with tokentail run -o FILE.jsonl", "%s holds no .jsonl files", operand);
    for (int i = 0; i < count; i++) {
        tt_buf path = {0};
        tt_buf_printf(&path, "%s%s%s", operand, tt_span_ends(tt_span_of(operand), "/") ? "" : "/",
                      entries[i]->d_name);
        ok = ok && add_path(files, path.ptr, files->folder_count, err);
        tt_buf_free(&path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

void tt_run_files_free(tt_run_files *files) {
    for (size_t i = 0; i < files->count; i++) free(files->paths[i]);
    for (size_t i = 0; i < files->run_count; i++) tt_parts_free(&files->runs[i]);
    free(files->runs);
    free(files->paths);
    free(files->identities);
}

/* Such as the proxy's log or its bodies: JSON lines that are plainly no run. */
static bool is_of_another_kind(const char *path) {
    char start[1024] = "";
    FILE *file = tt_open_input(path, &(tt_error){0});
    if (!file) return false;
    size_t size = fread(start, 1, sizeof start - 1, file);
    bool is_other = !ferror(file) && (!size || (*start == '{' && !strstr(start, "\"kind\"")));
    fclose(file);
    return is_other;
}

typedef struct {
    tt_run_files *files;
    tt_part *parts;  /* one for each file */
    size_t *folders; /* of each run's first file */
    bool *is_joined; /* for each folder, from 1: all of its traffic is one run */
} sorting;

static bool has_one_start(const tt_part *a, const tt_part *b) {
    return a->started_unix_us == b->started_unix_us && a->started_monotonic_us == b->started_monotonic_us;
}

/* A part may have been begun before any call, and a recording's folder may hold its log. */
static bool adds_nothing(const sorting *self, size_t file) {
    const tt_part *part = &self->parts[file];
    size_t folder = self->files->identities[file].folder;
    for (size_t i = 0; !part->has_protocols && part->is_file && i < self->files->count; i++) {
        if (!self->parts[i].may_be_rotated) continue;
        bool is_beside = folder && self->files->identities[i].folder == folder && self->is_joined[folder];
        if (part->is_unused && (is_beside || has_one_start(part, &self->parts[i]))) return true;
        if (!is_beside) continue;
        if (!is_of_another_kind(part->path)) return false;
        say_left_out(part->path, "not a run file", "");
        return true;
    }
    return false;
}

static const tt_part *overlapping(const tt_parts *run, const tt_part *part) {
    for (size_t i = 0; i < run->count; i++)
        if (tt_parts_overlap(&run->items[i], part)) return &run->items[i];
    return NULL;
}

static void find_rotated_folders(sorting *self) {
    const tt_file_identity *identities = self->files->identities;
    for (size_t i = 0; i < self->files->count; i++)
        for (size_t other = i;
             identities[i].folder && other-- > 0 && identities[other].folder == identities[i].folder;)
            self->is_joined[identities[i].folder] |=
                tt_are_of_one_recording(&self->parts[i], &self->parts[other]) &&
                !tt_parts_overlap(&self->parts[i], &self->parts[other]);
}

static bool belongs_to(const sorting *self, size_t file, size_t run) {
    const tt_part *part = &self->parts[file];
    const tt_parts *parts = &self->files->runs[run];
    size_t folder = self->files->identities[file].folder;
    bool is_restart = self->is_joined[folder] && self->folders[run] == folder && part->may_be_rotated &&
                      parts->items->may_be_rotated;
    return (is_restart || tt_are_of_one_recording(part, parts->items)) && !overlapping(parts, part);
}

static bool begin_sorting(sorting *self, const tt_words *operands, tt_error *err) {
    tt_run_files *files = self->files;
    bool ok = true;
    for (size_t i = 0; ok && i < operands->count; i++) ok = tt_run_files_add(files, operands->items[i], err);
    files->runs = tt_alloc(files->count, sizeof *files->runs);
    self->parts = tt_alloc(files->count, sizeof *self->parts);
    self->folders = tt_alloc(files->count, sizeof *self->folders);
    self->is_joined = tt_alloc(files->folder_count + 1, sizeof *self->is_joined);
    for (size_t i = 0; ok && i < files->count; i++) self->parts[i] = tt_part_at(files->paths[i]);
    return ok;
}

/* 3 for calls.000003.jsonl; else TT_UNKNOWN. */
static int64_t number_of(const tt_part *part) {
    tt_span name = tt_uncompressed_name(part->path);
    size_t tail = strlen(".000003.jsonl");
    int64_t number = 0;
    bool is_numbered = name.len > tail && name.ptr[name.len - tail] == '.' &&
                       tt_parse_digits((tt_span){name.ptr + name.len - tail + 1, strlen("000003")}, &number);
    return is_numbered ? number : TT_UNKNOWN;
}

static void warn_of_missing_parts(const tt_parts *run) {
    for (size_t i = 1; i < run->count; i++) {
        const tt_part *part = &run->items[i];
        if (!tt_are_of_one_recording(part - 1, part) || number_of(part - 1) < 0 ||
            number_of(part) <= number_of(part - 1) + 1)
            continue;
        tt_error cleaned;
        tt_error_set(&cleaned, TT_EXIT_OK, "", "%s and %s", part[-1].path, part->path);
        fprintf(stderr, "warning: a part is missing between %s, so its time counts as idle\n", cleaned.cause);
    }
}

static bool end_sorting(sorting *self, bool ok) {
    for (size_t i = 0; ok && i < self->files->run_count; i++) warn_of_missing_parts(&self->files->runs[i]);
    free(self->parts);
    free(self->folders);
    free(self->is_joined);
    return ok;
}

bool tt_find_runs(tt_run_files *files, const tt_words *operands, bool keeps_restarts_apart, tt_error *err) {
    sorting self = {files};
    bool ok = begin_sorting(&self, operands, err);
    if (ok && !keeps_restarts_apart) find_rotated_folders(&self);
    for (size_t file = 0; ok && file < files->count; file++) {
        if (adds_nothing(&self, file)) continue;
        size_t run = self.parts[file].may_be_rotated ? 0 : files->run_count;
        while (run < files->run_count && !belongs_to(&self, file, run)) run++;
        if (run == files->run_count) {
            files->runs[files->run_count++] = tt_parts_blank();
            self.folders[run] = files->identities[file].folder;
        }
        tt_parts_add(&files->runs[run], self.parts[file]);
    }
    return end_sorting(&self, ok);
}

static bool check_can_join(const tt_parts *run, const tt_part *part, tt_error *err) {
    const tt_part *other = overlapping(run, part);
    if (other)
        return tt_fail(err, "leave one of them out", "%s and %s hold the same requests", other->path,
                       part->path);
    if (part->is_traffic && part->started_unix_us > 0) return true;
    if (part->is_file && !part->has_protocols) {
        tt_run unread = tt_run_blank();
        bool is_sound = tt_run_load(part->path, &unread, err);
        tt_run_free(&unread);
        if (!is_sound) return false;
    }
    return tt_fail(
        err, "name one file; tokentail merge joins ranks, and compare and history take several runs",
        "%s is not a file of recorded traffic, so it cannot be read as one run with others", part->path);
}

/* A surplus word is not repeated: it is often half of an unquoted header, key and all. */
static bool check_are_there(const tt_words *operands, tt_error *err) {
    for (size_t i = 0; i < operands->count; i++)
        if (access(operands->items[i], F_OK) != 0)
            return !i ? tt_fail_to_open(operands->items[0], err)
                      : tt_fail(err, "name a run file, a folder, or the parts of a recording",
                                "argument %zu of %zu is no file; is a quote missing?", i + 1,
                                operands->count);
    return true;
}

bool tt_find_one_run(tt_run_files *files, const tt_words *operands, const tt_selection *selection,
                     tt_error *err) {
    sorting self = {files};
    if (!check_are_there(operands, err) || !begin_sorting(&self, operands, err))
        return end_sorting(&self, false);
    bool ok = true;
    for (size_t folder = 1; folder <= files->folder_count; folder++) self.is_joined[folder] = true;
    files->runs[files->run_count++] = tt_parts_blank();
    for (size_t file = 0; ok && file < files->count; file++) {
        if (adds_nothing(&self, file)) continue;
        ok = files->count == 1 || check_can_join(files->runs, &self.parts[file], err);
        tt_parts_add(files->runs, self.parts[file]);
    }
    return end_sorting(&self, ok && tt_select_stretch(selection, files->runs, err));
}

bool tt_may_write_beside(const tt_run_files *files, const char *output, bool overwrite, tt_error *err) {
    for (size_t i = 0; i < files->count; i++)
        if (!tt_may_write_from(files->paths[i], output, overwrite, err)) return false;
    return true;
}
