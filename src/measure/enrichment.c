#include "measure/enrichment.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "record/run_file.h"

typedef struct {
    tt_run *run;
    tt_buf lines;
} enrichment;

static int64_t add_source(void *context, tt_source *source, tt_part_kind kind) {
    (void)kind;
    enrichment *self = context;
    if (self->run->source_count == TT_MAX_SOURCES) {
        tt_source_free(source);
        return TT_UNKNOWN;
    }
    const tt_source *added = tt_run_add_source(self->run, source);
    tt_encode_source(added, &self->lines);
    return added->id;
}

static void add_sample(void *context, int64_t source, const tt_sample *sample) {
    enrichment *self = context;
    tt_series_add_sample(self->run->sources[source]->series, sample);
    tt_encode_sample(source, sample, &self->lines);
}

static void add_watched(void *context, int64_t source, const tt_watched *watched) {
    enrichment *self = context;
    self->run->sources[source]->watched = *watched;
    tt_encode_watched(source, watched, &self->lines);
}

/* A run that was killed has no last line. */
static int64_t end_of(const tt_run *run) {
    int64_t end_us = TT_MAX(run->end.at_us, 0);
    for (size_t i = 0; i < run->request_count; i++) end_us = TT_MAX(end_us, run->requests[i].end_us);
    return end_us;
}

static bool check_output(const char *path, const char *output, bool overwrite, tt_error *err) {
    struct stat from, to;
    if (stat(path, &from) != 0 || !S_ISREG(from.st_mode))
        return tt_fail(err, "save the run to a file first", "-o has to read the run again, and %s is no file",
                       path);
    if (stat(output, &to) == 0 && from.st_dev == to.st_dev && from.st_ino == to.st_ino)
        return tt_fail(err, "give -o another name", "-o would overwrite the run that it adds to");
    return tt_may_create_file(output, overwrite, err);
}

/* Copies the lines as they are, so that keys of a later release survive. The `end` line is held back in
 * `last`, and a line that was cut short is dropped. */
static bool copy_lines(FILE *from, int to, tt_buf *last) {
    tt_buf line = {0}, out = {0};
    bool ok = true;
    for (int c = 0; ok && c != EOF;) {
        tt_buf_truncate(&line, 0);
        while ((c = getc(from)) != EOF && c != '\n') tt_buf_putc(&line, (char)c);
        tt_json json;
        bool is_whole = tt_json_parse(tt_span_trim(tt_buf_span(&line)), &json) == TT_JSON_OK || c != EOF;
        tt_buf_putc(&line, '\n');
        if (is_whole)
            tt_buf_add(tt_json_equals(tt_json_get(json, "kind"), "end") ? last : &out, tt_buf_span(&line));
        if (out.len < TT_MIB && c != EOF) continue;
        ok = tt_write_all(to, tt_buf_span(&out));
        tt_buf_truncate(&out, 0);
    }
    tt_buf_free(&line);
    tt_buf_free(&out);
    return ok && !ferror(from);
}

static bool write_output(const char *path, tt_span added, const char *output, bool overwrite, tt_error *err) {
    FILE *from = tt_open_input(path, err);
    if (!from) return false;
    int to = tt_create_file(output, overwrite, err);
    tt_buf last = {0};
    bool ok =
        to >= 0 &&
        ((copy_lines(from, to, &last) && tt_write_all(to, added) && tt_write_all(to, tt_buf_span(&last))) ||
         tt_fail(err, "make room, or name another place with -o", "cannot write %s: %s", output,
                 strerror(errno)));
    if (to >= 0) close(to);
    fclose(from);
    tt_buf_free(&last);
    return ok;
}

bool tt_enrich_run(tt_run *run, const char *path, tt_prometheus *server, const char *output, bool overwrite,
                   const tt_notes *notes, tt_error *err) {
    tt_protocol_kind kind = run->protocols[0].kind;
    if (run->header.started_unix_us <= 0 || !run->source_count || kind == TT_IMPORTED || kind == TT_PREDICTED)
        return tt_fail(err, "give a file that tokentail run or proxy wrote",
                       "%s does not say when and on which server it was measured", path);
    if (output && !check_output(path, output, overwrite, err)) return false;
    enrichment self = {run};
    tt_run_outline outline = tt_run_outline_of(run, end_of(run));
    bool ok =
        tt_prometheus_import(server, &outline, &(tt_source_sink){add_source, add_sample, add_watched, &self},
                             notes, err) &&
        (!output || write_output(path, tt_buf_span(&self.lines), output, overwrite, err));
    tt_run_outline_free(&outline);
    tt_buf_free(&self.lines);
    return ok;
}
