#include "cli/run_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "base/say.h"

/* Takes the path. A run that counted twice would pass for a repeat that agreed exactly. */
static bool add_path(tt_run_files *files, char *path, tt_error *err) {
    char *real = realpath(path, NULL);
    bool is_new = true;
    for (size_t i = 0; real && is_new && i < files->count; i++)
        is_new = strcmp(files->real_paths[i], real) != 0;
    if (!is_new || files->count == TT_MAX_RUN_FILES) {
        free(path);
        free(real);
        return !is_new || tt_fail(err, "name fewer", "there are over %s run files", COUNT(TT_MAX_RUN_FILES));
    }
    files->paths[files->count] = path;
    files->real_paths[files->count++] = real ? real : tt_span_dup(tt_span_of(path));
    return true;
}

static int is_run_file(const struct dirent *entry) {
    return entry->d_name[0] != '.' && tt_span_is_nocase(tt_span_of(strrchr(entry->d_name, '.')), ".jsonl");
}

bool tt_run_files_add(tt_run_files *files, const char *operand, tt_error *err) {
    if (!files->paths) {
        files->paths = tt_alloc(TT_MAX_RUN_FILES, sizeof(char *));
        files->real_paths = tt_alloc(TT_MAX_RUN_FILES, sizeof(char *));
    }
    struct dirent **entries = NULL;
    int count = scandir(operand, &entries, is_run_file, alphasort);
    if (count < 0 && errno == ENOTDIR) return add_path(files, tt_span_dup(tt_span_of(operand)), err);
    if (count < 0)
        return tt_fail(err, "give a run file, or a folder of them", "cannot read %s: %s", operand,
                       strerror(errno));
    bool ok = count > 0 ||
              tt_fail(err, "make some with tokentail run -o FILE.jsonl", "%s holds no .jsonl files", operand);
    for (int i = 0; i < count; i++) {
        tt_buf path = {0};
        tt_buf_printf(&path, "%s%s%s", operand, tt_span_ends(tt_span_of(operand), "/") ? "" : "/",
                      entries[i]->d_name);
        ok = ok && add_path(files, tt_buf_take(&path), err);
        tt_buf_free(&path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

void tt_run_files_free(tt_run_files *files) {
    for (size_t i = 0; i < files->count; i++) {
        free(files->paths[i]);
        free(files->real_paths[i]);
    }
    free(files->paths);
    free(files->real_paths);
}

bool tt_check_group(const tt_run *run, int64_t group, tt_error *err) {
    return group <= (int64_t)run->protocol_count ||
           tt_fail(err, "tokentail show lists them in order", "there is no group %s: the run has %zu",
                   COUNT(group), run->protocol_count);
}
