#include "workload/media_files.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "workload/clip.h"

static const char *const FORMATS[TT_MEDIA_KINDS] = {"PNG, JPEG, GIF or WebP", "WAV, MP3, FLAC or Ogg"};

const char *tt_media_format(tt_media_kind kind, tt_span file) {
    static const struct {
        tt_media_kind kind;
        const char *format, *start, *riff_type;
    } signs[] = {{TT_IMAGE, "png", "\x89PNG", ""},  {TT_IMAGE, "jpeg", "\xFF\xD8\xFF", ""},
                 {TT_IMAGE, "gif", "GIF8", ""},     {TT_IMAGE, "webp", "RIFF", "WEBP"},
                 {TT_AUDIO, "wav", "RIFF", "WAVE"}, {TT_AUDIO, "flac", "fLaC", ""},
                 {TT_AUDIO, "ogg", "OggS", ""},     {TT_AUDIO, "mp3", "ID3", ""}};
    for (size_t i = 0; i < TT_COUNT(signs); i++)
        if (signs[i].kind == kind && tt_span_starts(file, signs[i].start) &&
            tt_span_starts(tt_span_skip(file, 8), signs[i].riff_type))
            return signs[i].format;
    /* An MP3 with no tag starts with a frame: eleven set bits, a version, and layer III. */
    bool is_frame =
        file.len > 1 && tt_span_starts(file, "\xFF") && ((unsigned char)file.ptr[1] & 0xE6) == 0xE2;
    return kind == TT_AUDIO && is_frame ? "mp3" : NULL;
}

static bool is_of_kind(tt_media_kind kind, const char *path) {
    char start[12];
    FILE *file = tt_is_regular_file(path) ? fopen(path, "rb") : NULL;
    if (!file) return tt_is_regular_file(path); /* reading it will tell why not */
    size_t len = fread(start, 1, sizeof start, file);
    fclose(file);
    return tt_media_format(kind, (tt_span){start, len}) != NULL;
}

static bool add_file(tt_media_files *files, tt_media_kind kind, const char *path, tt_error *err) {
    files->items = tt_grow(files->items, &files->capacity, files->count + 1, sizeof *files->items);
    tt_media_file *file = &files->items[files->count++];
    *file = (tt_media_file){0};
    if (!tt_read_file(path, TT_MAX_MEDIA_FILES_MIB * TT_MIB, &file->bytes, err)) return false;
    file->format = tt_media_format(kind, tt_buf_span(&file->bytes));
    if (!file->format)
        return tt_fail(err, "convert it to one of those", "%s is no %s file", path, FORMATS[kind]);
    file->length_us = kind == TT_AUDIO ? tt_clip_length_us(tt_buf_span(&file->bytes)) : TT_UNKNOWN;
    files->size_bytes += file->bytes.len;
    return files->size_bytes <= TT_MAX_MEDIA_FILES_MIB * TT_MIB ||
           tt_fail(err, "give fewer", "with %s, the files are over the limit of %d MiB in all", path,
                   TT_MAX_MEDIA_FILES_MIB);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static bool add_path(tt_media_files *files, tt_media_kind kind, const char *path, tt_error *err) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, alphasort);
    if (count < 0) return add_file(files, kind, path, err);
    size_t before = files->count;
    bool ok = true;
    tt_buf inner = {0};
    for (int i = 0; i < count; i++) {
        tt_buf_truncate(&inner, 0);
        tt_buf_printf(&inner, "%s/%s", path, entries[i]->d_name);
        free(entries[i]);
        bool fits = ok && is_of_kind(kind, inner.ptr);
        files->skipped += !fits;
        if (fits) ok = add_file(files, kind, inner.ptr, err);
    }
    free(entries);
    tt_buf_free(&inner);
    return ok && (files->count > before || tt_fail(err, "give the folder that holds the files themselves",
                                                   "%s holds no %s file", path, FORMATS[kind]));
}

bool tt_media_files_load(tt_media_files *files, tt_media_kind kind, const char *paths, tt_error *err) {
    if (!*paths || access(paths, F_OK) == 0) return add_path(files, kind, paths, err);
    bool ok = true;
    for (tt_span rest = tt_span_of(paths); ok && rest.len;) {
        char *path = tt_span_dup(tt_span_trim(tt_span_cut(&rest, ',')));
        ok = add_path(files, kind, path, err);
        free(path);
    }
    return ok;
}

void tt_media_files_free(tt_media_files *files) {
    for (size_t i = 0; i < files->count; i++) tt_buf_free(&files->items[i].bytes);
    free(files->items);
    *files = (tt_media_files){0};
}
