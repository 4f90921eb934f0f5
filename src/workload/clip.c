#include "workload/clip.h"

#include "base/units.h"

#ifdef TT_HAS_SNDFILE
#include <math.h>
#include <sndfile.h>
#include <stdio.h>

#include "base/optional_library.h"

enum { NOTE_SAMPLES = TT_CLIP_SAMPLES_PER_S / 5 };

#define FUNCTIONS(X) X(sf_open_virtual) X(sf_write_short) X(sf_close)
static struct {
#define X(name) __typeof__(name) *(name);
    FUNCTIONS(X)
#undef X
} lib;

bool tt_clip_prepare(tt_error *err) {
    static const char *const files[] = {"libsndfile.so.1", "libsndfile.1.dylib", NULL};
#define X(name) {#name, &lib.name},
    static const tt_library_function functions[] = {FUNCTIONS(X)};
#undef X
    return tt_load_library(files, functions, TT_COUNT(functions)) ||
           tt_fail(err, "install it (apt-get install libsndfile1), or give files of your own",
                   "making audio needs libsndfile, which did not load");
}

/* A file in memory: `read`, or else `written`. */
typedef struct {
    tt_span read;
    tt_buf written;
    sf_count_t at;
} memory_file;

static sf_count_t length_of(void *context) {
    const memory_file *file = context;
    return (sf_count_t)(file->read.len + file->written.len);
}

static sf_count_t place_in(void *context) {
    return ((const memory_file *)context)->at;
}

static sf_count_t seek_in(sf_count_t offset, int whence, void *context) {
    memory_file *file = context;
    sf_count_t end = length_of(file), from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->at : end;
    return file->at = offset > end - from ? end : offset < -from ? 0 : from + offset;
}

static sf_count_t read_from(void *out, sf_count_t count, void *context) {
    memory_file *file = context;
    tt_span piece = tt_span_head(tt_span_skip(file->read, (size_t)file->at), (size_t)count);
    if (piece.len) memcpy(out, piece.ptr, piece.len);
    file->at += (sf_count_t)piece.len;
    return (sf_count_t)piece.len;
}

static sf_count_t write_to(const void *bytes, sf_count_t count, void *context) {
    memory_file *file = context;
    size_t over = (size_t)TT_MIN(count, length_of(file) - file->at);
    if (over) memcpy(file->written.ptr + file->at, bytes, over);
    tt_buf_add(&file->written, tt_span_skip((tt_span){bytes, (size_t)count}, over));
    file->at += count;
    return count;
}

static SNDFILE *open_in_memory(memory_file *file, int mode, SF_INFO *info) {
    SF_VIRTUAL_IO io = {length_of, seek_in, read_from, write_to, place_in};
    return lib.sf_open_virtual(&io, mode, info, file);
}

static void play_note(short *samples, tt_random *random) {
    double turn = 2 * M_PI * (120 + 600 * tt_random_unit(random)) / (double)TT_CLIP_SAMPLES_PER_S;
    for (int i = 0; i < NOTE_SAMPLES; i++) {
        double loudness = 8000.0 * TT_MIN(i, NOTE_SAMPLES - i) / (double)NOTE_SAMPLES;
        samples[i] = (short)(loudness * sin(turn * i) + 200 * (tt_random_unit(random) - 0.5));
    }
}

void tt_clip_add(int64_t length_us, tt_random *random, tt_buf *out) {
    memory_file file = {0};
    SF_INFO info = {
        .samplerate = TT_CLIP_SAMPLES_PER_S, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
    SNDFILE *sound = open_in_memory(&file, SFM_WRITE, &info);
    short samples[NOTE_SAMPLES];
    for (int64_t left = length_us * TT_CLIP_SAMPLES_PER_S / TT_US_PER_S; sound && left > 0;
         left -= NOTE_SAMPLES) {
        play_note(samples, random);
        lib.sf_write_short(sound, samples, TT_MIN(left, NOTE_SAMPLES));
    }
    if (sound) lib.sf_close(sound);
    tt_buf_add(out, tt_buf_span(&file.written));
    tt_buf_free(&file.written);
}

int64_t tt_clip_length_us(tt_span file) {
    SF_INFO info = {0};
    memory_file reading = {file};
    SNDFILE *sound = lib.sf_close ? open_in_memory(&reading, SFM_READ, &info) : NULL;
    if (!sound) return TT_UNKNOWN;
    lib.sf_close(sound);
    double length_us = (double)info.frames * (double)TT_US_PER_S / info.samplerate;
    return length_us >= 0 && length_us <= (double)TT_MAX_DURATION_US ? llround(length_us) : TT_UNKNOWN;
}

#else

bool tt_clip_prepare(tt_error *err) {
    return tt_fail(err,
                   "install it (apt-get install libsndfile1-dev) and build again, or give files of your own",
                   "making audio needs libsndfile, which this build lacks");
}

void tt_clip_add(int64_t length_us, tt_random *random, tt_buf *out) {
    (void)length_us, (void)random, (void)out;
}

int64_t tt_clip_length_us(tt_span file) {
    (void)file;
    return TT_UNKNOWN;
}

#endif
