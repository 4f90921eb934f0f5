#include "base/file.h"
#include "base/file_kind.h"
#include "record/finish.h"
#include "record/implied_sources.h"
#include "record/plain_chunks.h"
#include "record/run_file.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_HEADER_BYTES = 1 << 20 };
/* A counter's rise over a stretch takes the samples on either side, and the last requests outlast it. */
static const int64_t SAMPLES_BEFORE_US = 120 * TT_US_PER_S, SAMPLES_AFTER_US = 900 * TT_US_PER_S;
static const char REQUEST_OPENING[] = "{\"kind\":\"request\",", SAMPLE_OPENING[] = "{\"kind\":\"sample\",";
static const char NO_DUE_TIME[] = "a request has chunks but no due time";
static const double MAX_OFFSET_US = 1e17;
static const char NO_SUCH_SOURCE[] = "the line names a source that is not above it";

struct tt_run_reader {
    FILE *file;
    const char *name;
    long line_number;
    bool has_header, names_sources, is_at_end, failed;
    bool lacks_protocol, is_narrowed, diverts_samples;
    int64_t from_us, to_us, last_us;
    tt_sample_taker *take_sample;
    void *taker;
    tt_span unread;
    tt_buf line;
    char block[1 << 16];
};

/* Each read_ function returns what is wrong with its line, or NULL. */

static int64_t next_count(tt_json_walk *column) {
    return tt_json_next(column) ? tt_json_count(column->value) : TT_UNKNOWN;
}

static const char *read_chunks(tt_request *request, tt_json chunks) {
    enum { KINDS, TIMES, SIZES, TOKENS, MERGED, KEYS };
    static const char *const keys[KEYS] = {"kinds", "after_due_us", "size_bytes", "tokens", "merged"};
    tt_json columns[KEYS];
    tt_json_pick(chunks, keys, KEYS, columns);
    tt_json_walk times = tt_json_enter(columns[TIMES]), sizes = tt_json_enter(columns[SIZES]);
    tt_json_walk tokens = tt_json_enter(columns[TOKENS]), merged = tt_json_enter(columns[MERGED]);
    size_t count = tt_json_is_string(columns[KINDS]) ? columns[KINDS].raw.len - 2 : 0;
    if (count && request->due_us < 0 && !request->imported) return NO_DUE_TIME;
    if (count > columns[TIMES].raw.len) return "a request has more chunks than times";
    if (count) tt_request_reserve(request, count);
    bool lacks_sizes = request->imported && !tt_json_is_set(columns[SIZES]);
    int64_t previous_us = 0, next_merged = next_count(&merged);
    for (size_t i = 0; i < count; i++) {
        int64_t after_us = next_count(&times), size_bytes = lacks_sizes ? 0 : next_count(&sizes),
                token_count = next_count(&tokens);
        char kind = columns[KINDS].raw.ptr[i + 1];
        if (after_us < previous_us) return "a chunk's time is missing or runs backwards";
        if (size_bytes < 0 || size_bytes > UINT32_MAX) return "a chunk's size is missing or out of range";
        if (kind < 'a' || kind > 'z') return "a chunk's kind is not a letter";
        tt_request_add_chunk(
            request,
            (tt_chunk){.at_us = request->due_us + after_us,
                       .size_bytes = (uint32_t)size_bytes,
                       .tokens = token_count > 0 && token_count <= UINT16_MAX ? (uint16_t)token_count : 0,
                       .kind = kind,
                       .merged = next_merged == (int64_t)i});
        if (next_merged == (int64_t)i) next_merged = next_count(&merged);
        previous_us = after_us;
    }
    if (next_merged >= 0) return "a merged mark names no chunk";
    return tt_json_next(&times) ? "a request has more times than chunks" : NULL;
}

static const char *time_from_due(tt_request *request) {
    for (size_t i = 0; i < request->chunk_count; i++) request->chunks[i].at_us += request->due_us;
    return request->due_us < 0 && !request->imported ? NO_DUE_TIME : NULL;
}

/* `start` is blank, or holds the chunks that the line ended in. */
static const char *read_request(tt_run *run, tt_request start, tt_json line, bool names_sources) {
    tt_request *request = tt_run_add_request(run, &start);
    tt_fields_read(tt_request_fields, request, line);
    if (!tt_run_protocol(run, request->protocol)) return "a request names a protocol that is not above it";
    if (request->source >= 0 && !tt_run_source(run, request->source)) return NO_SUCH_SOURCE;
    if (!names_sources) tt_imply_request_source(run, request);
    if (request->outcome == TT_OUTCOME_FAILED && !request->error) request->error = TT_FAIL_OTHER;
    /* Release 0.1.0 stored most filtered and broken-off answers as good. */
    if (request->outcome == TT_OUTCOME_OK) tt_judge_finish(request);
    const char *fault =
        request->chunk_count ? time_from_due(request) : read_chunks(request, tt_json_get(line, "chunks"));
    if (!fault && request->outcome == TT_OUTCOME_OK && !request->chunk_count)
        return "a good request has no chunks";
    return fault;
}

static tt_protocol_kind kind_of(const tt_protocol *protocol) {
    tt_span transport = tt_span_of(protocol->target.transport), clock = tt_span_of(protocol->target.clock);
    if (tt_span_is(clock, "imported")) return TT_IMPORTED;
    if (tt_span_is(clock, "predicted")) return TT_PREDICTED;
    if (tt_span_is(transport, "capture")) return TT_SEEN_BY_CAPTURE;
    if (tt_span_is(transport, "proxy")) return TT_SEEN_BY_PROXY;
    if (tt_span_is(transport, "library") || tt_span_is(tt_span_of(protocol->load.prompts), "observed"))
        return TT_SEEN_BY_LIBRARY;
    return tt_span_is(transport, "driver") ? TT_LOAD_ON_DRIVER : TT_LOAD_ON_SERVER;
}

static const char *read_protocol(tt_run *run, tt_json line, bool *names_sources) {
    int64_t id = tt_json_count(tt_json_get(line, "id"));
    if (id < 0 || tt_run_protocol(run, id)) return "a protocol's id is missing or taken";
    if (run->protocol_count == TT_MAX_PROTOCOLS) return "there are over 10,000 protocols";
    tt_protocol blank = tt_protocol_blank(), *protocol = tt_run_add_protocol(run, &blank);
    tt_fields_read(tt_protocol_fields, protocol, line);
    protocol->kind = kind_of(protocol);
    /* Its source may follow it. */
    *names_sources |= protocol->source >= 0;
    if (!*names_sources) tt_imply_protocol_source(run, protocol);
    return NULL;
}

static const char *read_amendment(tt_run *run, tt_json line) {
    tt_protocol *protocol = tt_run_protocol(run, tt_json_count(tt_json_get(line, "id")));
    if (!protocol) return "an amendment names a protocol that is not above it";
    tt_protocol amended = tt_protocol_blank();
    amended.server = protocol->server;
    tt_fields_read(tt_protocol_fields, &amended, line);
    tt_fields_free(tt_protocol_fields, protocol);
    amended.id = protocol->id;
    amended.kind = kind_of(&amended);
    amended.source = protocol->source;
    *protocol = amended;
    return NULL;
}

static const char *read_server(tt_run *run, tt_json line) {
    tt_protocol *protocol = tt_run_protocol(run, tt_json_count(tt_json_get(line, "protocol")));
    if (!protocol) return "a server names a protocol that is not above it";
    protocol->server = tt_server_blank();
    tt_fields_read(tt_server_fields, &protocol->server, line);
    return NULL;
}

static const char *read_source(tt_run *run, tt_json line) {
    int64_t part_of = tt_json_count(tt_json_get(line, "part_of"));
    if (tt_json_count(tt_json_get(line, "id")) != (int64_t)run->source_count)
        return "a source's id does not count on from 0";
    if (run->source_count == TT_MAX_SOURCES) return "there are over 10,000 sources";
    if (part_of >= 0 && !tt_run_source(run, part_of)) return NO_SUCH_SOURCE;
    tt_source source = tt_source_blank(TT_SOURCE_SERVER, part_of, TT_SPAN(""));
    tt_fields_read(tt_source_fields, &source, line);
    tt_run_add_source(run, &source);
    return fabs(source.clock_offset_us) > MAX_OFFSET_US ? "a source's clock offset is out of range" : NULL;
}

static tt_source *source_named_by(tt_run *run, tt_json line) {
    int64_t id = tt_json_count(tt_json_get(line, "source"));
    return id < 0 ? tt_implied_first_source(run) : tt_run_source(run, id);
}

static bool is_far_off(const tt_run_reader *reader, int64_t sample_us) {
    return reader->is_narrowed &&
           (sample_us + SAMPLES_BEFORE_US < reader->from_us || sample_us - SAMPLES_AFTER_US > reader->to_us);
}

static const char *read_sample(const tt_run_reader *reader, tt_run *run, tt_json line) {
    tt_source *source = source_named_by(run, line);
    if (!source) return NO_SUCH_SOURCE;
    double at_us = tt_json_number(tt_json_get(line, "at_us"));
    if (!(fabs(at_us) <= 0x1p53)) return NULL;
    tt_sample sample = {.at_us = llround(at_us)};
    if (!isnan(source->clock_offset_us)) sample.at_us -= llround(source->clock_offset_us);
    if (is_far_off(reader, sample.at_us) || (reader->diverts_samples && !reader->take_sample)) return NULL;
    tt_sample_read(&sample, line);
    if (reader->diverts_samples) {
        reader->take_sample(reader->taker, source, &sample);
    } else {
        tt_series_add_sample(source->series, &sample);
    }
    return NULL;
}

static const char *read_watched(tt_run *run, tt_json line) {
    tt_source *source = source_named_by(run, line);
    if (source) tt_fields_read(tt_watched_fields, &source->watched, line);
    return source ? NULL : NO_SUCH_SOURCE;
}

static const char *read_record(tt_run_reader *reader, tt_run *run, tt_json line) {
    bool *names_sources = &reader->names_sources;
    tt_json kind = tt_json_get(line, "kind");
    if (tt_json_equals(kind, "request")) return read_request(run, tt_request_blank(), line, *names_sources);
    if (tt_json_equals(kind, "sample")) return read_sample(reader, run, line);
    if (tt_json_equals(kind, "protocol")) return read_protocol(run, line, names_sources);
    if (tt_json_equals(kind, "amendment")) return read_amendment(run, line);
    if (tt_json_equals(kind, "server")) return read_server(run, line);
    if (tt_json_equals(kind, "watched")) return read_watched(run, line);
    if (tt_json_equals(kind, "source")) {
        *names_sources = true;
        return read_source(run, line);
    }
    if (tt_json_equals(kind, "tokentail-run")) return "a second run starts in the same file";
    if (tt_json_equals(kind, "end")) tt_fields_read(tt_end_fields, &run->end, line);
    return NULL;
}

static bool read_header(tt_run *run, tt_span text, const char *name, tt_error *err) {
    if (tt_span_starts(text, "\xFF\xFE") || tt_span_starts(text, "\xFE\xFF"))
        return tt_fail(err, "save it as UTF-8", "%s is UTF-16 text", name);
    if (!tt_check_is_plain_text(name, text, err)) return false;
    tt_json line;
    tt_json_parse(tt_span_skip(text, tt_span_starts(text, "\xEF\xBB\xBF") ? 3 : 0), &line);
    int64_t version = tt_json_count(tt_json_get(line, "version"));
    if (!tt_json_equals(tt_json_get(line, "kind"), "tokentail-run") || version < 1)
        return tt_fail(err, "name the .jsonl file that tokentail run wrote, as it wrote it",
                       "%s is not a run file: its first line is no run header", name);
    if (version > TT_RUN_FORMAT)
        return tt_fail(err, "upgrade tokentail",
                       "%s has format version %lld, and this release reads up to %d", name,
                       (long long)version, TT_RUN_FORMAT);
    tt_fields_read(tt_header_fields, &run->header, line);
    tt_fields_read(tt_machine_fields, &run->header.machine, tt_json_get(line, "machine"));
    return true;
}

/* Not getline(), which has no limit. Returns false where the line has no end: at `max_bytes`, or the file's.
 */
static bool next_line(tt_run_reader *source, size_t max_bytes) {
    tt_buf_truncate(&source->line, 0);
    while (source->line.len <= max_bytes) {
        if (!source->unread.len) {
            if (feof(source->file) || ferror(source->file)) return false;
            source->unread =
                (tt_span){source->block, fread(source->block, 1, sizeof source->block, source->file)};
        }
        size_t available = source->unread.len;
        tt_span piece = tt_span_cut(&source->unread, '\n');
        tt_buf_add(&source->line, piece);
        if (piece.len < available) return true;
    }
    return false;
}

/* A glance at a line that was not checked, as our writer spells it. `key` has its quotes and its colon. */
static int64_t glance(tt_span line, const char *key) {
    const char *found = memmem(line.ptr, line.len, key, strlen(key));
    if (!found) return TT_UNKNOWN;
    tt_span digits = {found + strlen(key), strspn(found + strlen(key), "0123456789")};
    int64_t value = 0;
    bool is_whole = digits.ptr[digits.len] == ',' && tt_parse_digits(digits, &value) && value < INT64_MAX / 2;
    return is_whole ? value : TT_UNKNOWN;
}

static bool is_unwanted(tt_run_reader *reader, const tt_run *run, tt_span line) {
    if (tt_span_starts(line, SAMPLE_OPENING)) {
        if (reader->diverts_samples && !reader->take_sample && reader->names_sources) return true;
        const tt_source *source =
            reader->is_narrowed ? tt_run_source(run, glance(line, "\"source\":")) : NULL;
        int64_t at_us = source && isnan(source->clock_offset_us) ? glance(line, "\"at_us\":") : TT_UNKNOWN;
        return at_us >= 0 && is_far_off(reader, at_us);
    }
    if (!reader->is_narrowed || !tt_span_starts(line, REQUEST_OPENING)) return false;
    int64_t due_us = glance(line, "\"due_us\":");
    reader->is_at_end |= due_us > reader->last_us;
    if (due_us >= reader->from_us) return due_us >= reader->to_us;
    int64_t end_us = glance(line, "\"end_us\":");
    return due_us >= 0 && end_us >= 0 && end_us < reader->from_us;
}

/* False where the line is of another form, and is left as it was. */
static bool read_plain_request(tt_run_reader *reader, tt_run *run, tt_span text, const char **fault) {
    if (!tt_span_starts(text, REQUEST_OPENING)) return false;
    tt_request start = tt_request_blank();
    size_t head_bytes = tt_read_plain_chunks(text, &start);
    tt_json head = {0};
    if (head_bytes) {
        char *comma = reader->line.ptr + (text.ptr - reader->line.ptr) + head_bytes;
        *comma = '}';
        if (tt_json_parse((tt_span){text.ptr, head_bytes + 1}, &head) != TT_JSON_OK) *comma = ',';
    }
    if (head.raw.len) {
        *fault = read_request(run, start, head, reader->names_sources);
    } else {
        tt_request_free(&start);
    }
    return head.raw.len > 0;
}

static const char *read_text(tt_run_reader *reader, tt_run *run, tt_span text) {
    const char *fault = NULL;
    tt_json line;
    if (reader->line.len > TT_MAX_RUN_LINE_BYTES) return "the line is over the limit of 512 MiB";
    if (is_unwanted(reader, run, text) || read_plain_request(reader, run, text, &fault)) return fault;
    if (tt_json_parse(text, &line) == TT_JSON_OK) return read_record(reader, run, line);
    return reader->is_at_end ? NULL : "the line is not JSON";
}

static bool read_line(tt_run_reader *reader, tt_run *run, tt_error *err) {
    reader->line_number++;
    reader->is_at_end = !next_line(reader, reader->has_header ? TT_MAX_RUN_LINE_BYTES : MAX_HEADER_BYTES);
    tt_span text = tt_span_trim(tt_buf_span(&reader->line));
    if (ferror(reader->file)) return tt_fail_to_read(reader->name, err);
    if (!text.len) return true;
    if (!reader->has_header) return reader->has_header = read_header(run, text, reader->name, err);
    const char *fault = read_text(reader, run, text);
    return !fault || tt_fail(err, "restore the file, or remove that line from a copy of it",
                             "%s is damaged at line %ld: %s", reader->name, reader->line_number, fault);
}

bool tt_run_reader_next(tt_run_reader *reader, tt_run *run, tt_error *err) {
    for (size_t before = run->request_count; !reader->failed && !reader->is_at_end;) {
        reader->failed = !read_line(reader, run, err);
        if (!reader->failed && run->request_count > before) return true;
    }
    reader->lacks_protocol = !reader->failed && !run->protocol_count;
    if (reader->lacks_protocol)
        reader->failed = !tt_fail(
            err, "wait for a request if it is still being written; else run the measurement again", "%s %s",
            reader->name, reader->has_header ? "ends before its first request" : "is empty");
    if (!reader->failed) tt_run_link_requests(run);
    return false;
}

tt_run_reader *tt_run_reader_open(const char *path, tt_error *err) {
    FILE *file = tt_open_input(path, err);
    if (!file) return NULL;
    tt_run_reader *reader = tt_alloc(1, sizeof *reader);
    reader->file = file;
    reader->name = path;
    return reader;
}

bool tt_run_reader_found_no_protocol(const tt_run_reader *reader) {
    return reader->lacks_protocol && reader->has_header;
}

void tt_run_reader_narrow(tt_run_reader *reader, int64_t from_us, int64_t to_us, int64_t last_us) {
    reader->is_narrowed = true;
    reader->from_us = from_us, reader->to_us = to_us, reader->last_us = last_us;
}

void tt_run_reader_divert_samples(tt_run_reader *reader, tt_sample_taker *take, void *context) {
    reader->diverts_samples = true;
    reader->take_sample = take, reader->taker = context;
}

bool tt_run_reader_close(tt_run_reader *reader) {
    if (!reader) return false;
    bool ok = !reader->failed;
    fclose(reader->file);
    tt_buf_free(&reader->line);
    free(reader);
    return ok;
}

bool tt_run_read(FILE *file, const char *name, tt_run *run, tt_error *err) {
    tt_run_reader reader = {.file = file, .name = name};
    while (tt_run_reader_next(&reader, run, err)) continue;
    tt_buf_free(&reader.line);
    return !reader.failed;
}

bool tt_run_load(const char *path, tt_run *run, tt_error *err) {
    tt_run_reader *reader = tt_run_reader_open(path, err);
    while (reader && tt_run_reader_next(reader, run, err)) continue;
    return tt_run_reader_close(reader);
}
