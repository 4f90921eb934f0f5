#include "workload/replay_file.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/random.h"
#include "base/say.h"
#include "record/parts.h"
#include "workload/text_blocks.h"

enum { SNIFF_BYTES = 2048 };

static const char FORMATS[] =
    "give a run file, a file from --bodies, a Weka agent trace, or OTLP spans as JSON; "
    "Mooncake's and Azure's traces go to --trace";
static const char RUN_MARK[] = "\"tokentail-run\"";

static const struct {
    const char *key, *name;
    bool (*read)(tt_replay_reader *in, tt_json object);
} formats[] = {
    {"recorded", "kept bodies", tt_replay_read_body},
    {"requests", "Weka traces", tt_replay_read_weka},
    {"resourceSpans", "spans", tt_replay_read_spans},
    {"resource_spans", "spans", tt_replay_read_spans},
    {"batches", "spans", tt_replay_read_spans},
    {"spans", "spans", tt_replay_read_spans},
    {"attributes", "spans", tt_replay_read_spans},
    /* A collector may write its other signals to the same file. */
    {"resourceMetrics", "spans", tt_replay_read_spans},
    {"resourceLogs", "spans", tt_replay_read_spans},
};

void tt_replay_note_model(tt_replay_reader *in, tt_span model) {
    uint64_t hash = tt_hash(TT_HASH_START, model);
    in->has_several_models |= in->model && in->model != hash;
    in->model = hash;
}

static bool check_is_one_format(tt_replay_reader *in, const char *format) {
    if (!in->format) in->format = format;
    return strcmp(in->format, format) == 0 ||
           tt_fail(in->err, "replay one kind at a time", "%s mixes %s with %s", in->name, format, in->format);
}

static bool read_object(tt_replay_reader *in, tt_span text) {
    tt_json object;
    if (tt_json_parse(text, &object) != TT_JSON_OK)
        return tt_fail(in->err, "mend or remove that record", "%s line %zu: the record is not JSON", in->name,
                       in->line);
    in->scope++;
    for (tt_json_walk walk = tt_json_enter(object); tt_json_next(&walk);)
        for (size_t i = 0; i < TT_COUNT(formats); i++)
            if (tt_json_equals(walk.key, formats[i].key))
                return check_is_one_format(in, formats[i].name) && formats[i].read(in, object);
    return tt_fail(in->err, FORMATS, "%s line %zu: the record is of no kind that can be replayed", in->name,
                   in->line);
}

/* Cuts text into its outermost objects, which may stand on lines, one after another, or in a list. */
typedef struct {
    tt_buf started; /* in an earlier block */
    size_t depth, lines;
    bool in_string, is_escaped, in_remark;
} splitter;

/* Returns whether `c` ends an object. */
static bool scan(splitter *self, char c) {
    if (self->in_string) {
        self->in_string = self->is_escaped || c != '"';
        self->is_escaped = !self->is_escaped && c == '\\';
        return false;
    }
    self->in_string = c == '"';
    self->depth += c == '{';
    return c == '}' && !--self->depth;
}

static bool read_block(tt_replay_reader *in, splitter *self, tt_span text) {
    size_t start = 0;
    for (size_t at = 0; at < text.len; at++) {
        char c = text.ptr[at];
        self->lines += c == '\n';
        if (!self->depth) {
            self->in_remark = c != '\n' && (self->in_remark || c == '#' || c == '/');
            if (self->in_remark || tt_is_space(c) || c == '[' || c == ']' || c == ',') continue;
            in->line = self->lines + 1, start = at;
            if (c != '{')
                return tt_fail(in->err, FORMATS, "%s line %zu is not a JSON object", in->name, in->line);
        }
        if (!scan(self, c)) continue;
        tt_span object = {text.ptr + start, at + 1 - start};
        if (self->started.len) tt_buf_add(&self->started, object);
        if (!read_object(in, self->started.len ? tt_buf_span(&self->started) : object)) return false;
        tt_buf_truncate(&self->started, 0);
    }
    if (self->depth) tt_buf_add(&self->started, tt_span_skip(text, start));
    return self->started.len <= TT_MAX_TEXT_BLOCK_MIB * TT_MIB ||
           tt_fail(in->err, "split it", "%s line %zu: the record is over the limit of %d MiB", in->name,
                   in->line, TT_MAX_TEXT_BLOCK_MIB);
}

static bool check_ended(const tt_replay_reader *in, const splitter *split) {
    return !split->depth || tt_fail(in->err, "mend or remove that record; the file may have been cut short",
                                    "%s line %zu: the record does not end", in->name, in->line);
}

static bool is_run(tt_span text) {
    text = tt_span_trim(text);
    tt_json first;
    return tt_json_parse(tt_span_cut(&text, '\n'), &first) == TT_JSON_OK &&
           tt_json_equals(tt_json_get(first, "kind"), "tokentail-run");
}

static bool read_file(tt_replay_reader *in, const char *path, const char *encoding) {
    tt_text_blocks blocks = {path, encoding};
    splitter split = {0};
    in->name = path;
    bool ok = tt_text_blocks_next(&blocks, in->err);
    if (ok && is_run(tt_buf_span(&blocks.text))) {
        ok = check_is_one_format(in, "runs") && tt_replay_read_run(in);
    } else {
        ok = ok && read_block(in, &split, tt_buf_span(&blocks.text));
        while (ok && !blocks.is_last)
            ok = tt_text_blocks_next(&blocks, in->err) && read_block(in, &split, tt_buf_span(&blocks.text));
    }
    tt_buf_free(&split.started);
    tt_text_blocks_close(&blocks);
    return ok && check_ended(in, &split);
}

static int is_json_file(const struct dirent *entry) {
    return *entry->d_name != '.' && tt_span_has_nocase(tt_span_of(entry->d_name), ".json");
}

static const char *path_in(const char *folder, const struct dirent *entry, tt_buf *path) {
    tt_buf_truncate(path, 0);
    tt_buf_printf(path, "%s/%s", folder, entry->d_name);
    return path->ptr;
}

static bool is_run_file(const char *path) {
    tt_part part = tt_part_at(path);
    return part.has_protocols || part.is_unused;
}

static bool read_path(tt_replay_reader *in, const char *path, const char *encoding) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_json_file, alphasort);
    if (count < 0) return read_file(in, path, encoding);
    bool ok = count || tt_fail(in->err, FORMATS, "%s holds no .json or .jsonl file", path);
    tt_buf file = {0};
    bool has_runs = false;
    for (int i = 0; !has_runs && i < count; i++) has_runs = is_run_file(path_in(path, entries[i], &file));
    for (int i = 0; i < count; i++) {
        path_in(path, entries[i], &file);
        /* A recording's folder may hold its log and its bodies. */
        if (has_runs && !is_run_file(file.ptr)) {
            tt_buf_printf(&in->calls->notes, "leaving out %s, which holds no run\n", file.ptr);
        } else {
            ok = ok && read_file(in, file.ptr, encoding);
        }
        free(entries[i]);
    }
    tt_buf_free(&file);
    free((void *)entries);
    return ok;
}

static void write_notes(const tt_replay_reader *in) {
    tt_recorded_calls *calls = in->calls;
    if (calls->skipped)
        tt_buf_printf(&calls->notes,
                      "leaving out %s of the recorded calls, which have no time, no prompt length or no "
                      "generated answer\n",
                      COUNT(calls->skipped));
    if (in->repeats)
        tt_buf_printf(&calls->notes, "leaving out %s calls that a second file holds too\n",
                      COUNT(in->repeats));
    if (calls->guessed)
        tt_buf_printf(&calls->notes,
                      "note: for %s of the calls, the file tells how much of the prompt was old, but not "
                      "from which call; "
                      "it is taken from the session's last call, or else the latest that is long enough\n",
                      COUNT(calls->guessed));
    if (in->has_several_models)
        tt_buf_puts(&calls->notes,
                    "note: the recorded calls name several models, and this run does not follow that\n");
    if (in->has_media)
        tt_buf_puts(&calls->notes,
                    "note: recorded images and audio are replayed as text of as many tokens\n");
}

static bool finish(tt_replay_reader *in, const char *name, bool was_read) {
    tt_id_map_free(&in->places);
    tt_id_map_free(&in->spans);
    tt_id_map_free(&in->first_ids);
    tt_unsent_calls_free(&in->unsent);
    tt_lineage_free(&in->lineage);
    if (!was_read) return false;
    if (!in->calls->count && (in->stretch.from_unix_us || in->stretch.to_unix_us))
        return tt_fail(in->err, "widen --replay-from and --replay-to",
                       "%s holds no answered call at that time", name);
    if (!in->calls->count)
        return tt_fail(in->err, FORMATS,
                       "%s holds no call with a time, a prompt length and a generated answer", name);
    tt_recorded_calls_finish(in->calls);
    write_notes(in);
    return true;
}

bool tt_replay_load(const char *path, const char *encoding, tt_replay_stretch stretch,
                    tt_recorded_calls *calls, tt_error *err) {
    tt_replay_reader in = {path, calls, err, stretch};
    return finish(&in, path, read_path(&in, path, encoding));
}

bool tt_replay_parse(const char *name, tt_span text, tt_recorded_calls *calls, tt_error *err) {
    tt_replay_reader in = {name, calls, err};
    splitter split = {0};
    bool was_read = read_block(&in, &split, text) && check_ended(&in, &split);
    tt_buf_free(&split.started);
    return finish(&in, name, was_read);
}

bool tt_is_replay_file(const char *path) {
    static const char *const marks[] = {RUN_MARK, "\"recorded\"", "\"requests\"", "\"resourceSpans\"",
                                        "\"gen_ai."};
    DIR *folder = opendir(path);
    if (folder) return closedir(folder) == 0;
    FILE *file = tt_is_regular_file(path) ? tt_open_input(path, &(tt_error){0}) : NULL;
    if (!file) return false;
    char bytes[SNIFF_BYTES];
    tt_span start = {bytes, fread(bytes, 1, sizeof bytes, file)};
    fclose(file);
    if (!memchr(bytes, '{', start.len) || tt_span_has_nocase(start, "\"input_length\"")) return false;
    for (size_t i = 0; i < TT_COUNT(marks); i++)
        if (tt_span_has_nocase(start, marks[i])) return true;
    return false;
}
