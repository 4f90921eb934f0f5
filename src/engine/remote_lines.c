#include "engine/remote_lines.h"

#include <math.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/text.h"
#include "base/units.h"
#include "base/word_list.h"
#include "engine/watcher.h"
#include "record/run_file.h"

/* Twice what 16 servers on a machine with 8 GPUs would send. */
enum { FREE_BYTES = 1 << 20, US_PER_BYTE = 2 };
/* A source's error is written once, so it leaves room for the drift between two good round trips. */
enum { DRIFT_ROOM_US = 1000 };

static const tt_counter TOTALS[] = {TT_SERVER_CPU_US,
                                    TT_SERVER_SYSTEM_US,
                                    TT_SERVER_WAIT_US,
                                    TT_SERVER_READ_BYTES,
                                    TT_SERVER_MAJOR_FAULTS,
                                    TT_THROTTLED_US,
                                    TT_REFAULTS,
                                    TT_BUSY_US,
                                    TT_STEAL_US,
                                    TT_CLIENT_CPU_US,
                                    TT_SWAP_INS,
                                    TT_CPU_PRESSURE_US,
                                    TT_MEMORY_PRESSURE_US,
                                    TT_IO_PRESSURE_US,
                                    TT_RUN_QUEUE_US,
                                    TT_MAJOR_FAULTS,
                                    TT_DISK_READ_BYTES,
                                    TT_CPU_ENERGY_J,
                                    TT_DECOMPRESSIONS,
                                    TT_GPU_ENERGY_J};

/* Each read_ function returns what is wrong with its line, or NULL. */

static const char *read_greeting(tt_remote_connection *now, tt_json line) {
    if (tt_json_count(tt_json_get(line, "version")) != TT_RUN_FORMAT)
        return "its tokentail writes another format";
    tt_fields_reset(tt_machine_fields, &now->machine);
    tt_fields_read(tt_machine_fields, &now->machine, tt_json_get(line, "machine"));
    now->has_greeted = true;
    return NULL;
}

static const char *read_pong(tt_remote_connection *now, tt_json line, int64_t now_us) {
    int64_t sent_us = tt_json_count(tt_json_get(line, "sent_us")),
            theirs_us = tt_json_count(tt_json_get(line, "at_us"));
    if (sent_us < now->began_us || sent_us > now_us || theirs_us < 0) return "it answered no ping of ours";
    tt_remote_clock_add(&now->clock, sent_us, theirs_us, now_us);
    return NULL;
}

static void add_sample(const tt_remote_lines *self, tt_remote_source *kept, tt_sample sample) {
    kept->last_us = sample.at_us;
    sample.at_us += kept->offset_us;
    tt_recorder_add_sample(self->recorder, kept->id, &sample);
}

static void mark_lost(const tt_remote_lines *self, tt_remote_source *kept) {
    tt_sample mark = tt_sample_blank(kept->last_us + 1);
    mark.values[TT_LOST] = 1;
    if (!kept->is_lost) add_sample(self, kept, mark);
    kept->is_lost = true;
    tt_span_copy(kept->watched.trouble, sizeof kept->watched.trouble, tt_span_of(self->trouble));
    tt_recorder_add_watched(self->recorder, kept->id, &kept->watched);
}

/* Takes over what the source owns. */
static tt_remote_source *keep(tt_remote_lines *self, const tt_source *source) {
    tt_remote_source *kept = self->sources[self->source_count++] = tt_alloc(1, sizeof *kept);
    *kept = (tt_remote_source){.role = source->role, .last_us = -1, .watched = source->watched};
    memcpy(kept->name, source->name, sizeof kept->name);
    memcpy(kept->addresses, source->addresses, sizeof kept->addresses);
    if (!isnan(source->clock_offset_us))
        kept->offset_us = llround(source->clock_offset_us), kept->error_us = llround(source->clock_error_us);
    kept->id = tt_recorder_add_source(self->recorder, source);
    if (*self->trouble) mark_lost(self, kept);
    return kept;
}

static tt_remote_source *find_unclaimed(const tt_remote_lines *self, const tt_source *source) {
    for (size_t i = 0; i < self->source_count; i++) {
        tt_remote_source *kept = self->sources[i];
        if (!kept->is_claimed && kept->role == source->role && strcmp(kept->name, source->name) == 0 &&
            strcmp(kept->addresses, source->addresses) == 0)
            return kept;
    }
    return NULL;
}

/* The watcher calls its machine localhost. */
static void rename_part(const char *host, tt_source *part) {
    tt_span own = tt_span_of(part->name);
    bool names_the_machine = tt_span_starts(own, "localhost");
    tt_buf name = {0};
    tt_buf_printf(&name, "%s%s%s", host, names_the_machine ? "" : " ",
                  part->name + (names_the_machine ? strlen("localhost") : 0));
    tt_span_copy(part->name, sizeof part->name, tt_buf_span(&name));
    tt_buf_free(&name);
}

static char *settings_of(const tt_machine *machine) {
    tt_buf json = {0};
    tt_json_open(&json, NULL, '{');
    tt_fields_write(tt_machine_fields, machine, &json);
    tt_json_close(&json, '}');
    return tt_buf_take(&json);
}

static void read_process(tt_remote_lines *self, tt_source *process, tt_remote_name *name) {
    tt_word_list_add(name->machines, sizeof name->machines, tt_span_of(self->host));
    tt_word_list_add(name->machines, sizeof name->machines, tt_span_of(process->machines));
    memcpy(process->machines, name->machines, sizeof name->machines);
    memcpy(name->addresses, process->addresses, sizeof name->addresses);
    name->id = self->choose(self->context, process);
    self->now.process_count += *process->name != '\0';
}

static const char *read_part(tt_remote_lines *self, tt_source *part, tt_remote_name *name, int64_t now_us) {
    const tt_remote_connection *now = &self->now;
    if (part->role != TT_SOURCE_HOST && part->role != TT_SOURCE_GPU) return "it sent a source of no machine";
    if (part->part_of < 0 || part->part_of >= part->id) return "it sent a part of no source";
    *name = now->names[part->part_of];
    part->part_of = name->id;
    memcpy(part->machines, name->machines, sizeof part->machines);
    memcpy(part->addresses, name->addresses, sizeof part->addresses);
    rename_part(self->host, part);
    name->kept = find_unclaimed(self, part);
    if (!name->kept) {
        if (self->source_count == TT_MAX_REMOTE_SOURCES) return "it sent too many sources";
        /* No stamp may be negative, so a machine that started after the run did is given our clock. */
        part->clock_offset_us = (double)TT_MAX(now->clock.offset_us, 0);
        part->clock_error_us = (double)(tt_remote_clock_error_us(&now->clock, now_us) + DRIFT_ROOM_US);
        if (part->role == TT_SOURCE_HOST) {
            free(part->settings);
            part->settings = settings_of(&now->machine);
        }
        name->kept = keep(self, part);
        part->settings = NULL;
    }
    name->kept->is_claimed = true;
    name->id = name->kept->id;
    return NULL;
}

static const char *read_source(tt_remote_lines *self, tt_json line, int64_t now_us) {
    tt_remote_connection *now = &self->now;
    if (!now->clock.trips) return "it sent a source before its clock was known";
    if (now->name_count == TT_MAX_REMOTE_SOURCES) return "it sent too many sources";
    tt_source source = tt_source_blank(TT_SOURCE_SERVER, TT_UNKNOWN, TT_SPAN(""));
    tt_fields_read(tt_source_fields, &source, line);
    const char *fault = NULL;
    if (source.id != (int64_t)now->name_count) {
        fault = "its sources do not count on from 0";
    } else if (source.role == TT_SOURCE_SERVER) {
        read_process(self, &source, &now->names[now->name_count]);
    } else {
        fault = read_part(self, &source, &now->names[now->name_count], now_us);
    }
    now->name_count += !fault;
    tt_source_free(&source);
    return fault;
}

static tt_remote_source *source_named_by(const tt_remote_connection *now, tt_json line) {
    int64_t id = tt_json_count(tt_json_get(line, "source"));
    return id >= 0 && id < (int64_t)now->name_count ? now->names[id].kept : NULL;
}

/* A new watcher counts some totals from 0 again, and a total of a run never falls. */
static void carry_totals(tt_remote_source *kept, double *values) {
    for (const tt_counter *total = TOTALS; total < TOTALS + TT_COUNT(TOTALS); total++) {
        if (isnan(values[*total])) continue;
        if (isnan(kept->carried[*total]))
            kept->carried[*total] = fmax(kept->last[*total] - values[*total], 0);
        kept->last[*total] = values[*total] += kept->carried[*total];
    }
}

static const char *read_sample(tt_remote_lines *self, tt_json line, int64_t now_us) {
    tt_remote_connection *now = &self->now;
    tt_remote_source *kept = source_named_by(now, line);
    int64_t theirs_us = tt_json_count(tt_json_get(line, "at_us"));
    if (!kept || theirs_us < 0) return "it sent a sample of no source or time";
    /* The offset of the moment, not the source's, so that drift does not add up. */
    tt_sample sample = {.at_us = TT_MIN(theirs_us - now->clock.offset_us, now_us)};
    if (sample.at_us <= kept->last_us) return NULL;
    tt_sample_read(&sample, line);
    carry_totals(kept, sample.values);
    if (kept->is_lost) sample.values[TT_LOST] = 0;
    kept->is_lost = false;
    add_sample(self, kept, sample);
    now->sample_count++;
    self->excess_error_us =
        TT_MAX(self->excess_error_us, tt_remote_clock_error_us(&now->clock, now_us) - kept->error_us);
    return NULL;
}

static const char *read_watched(tt_remote_lines *self, tt_json line) {
    tt_remote_source *kept = source_named_by(&self->now, line);
    if (!kept) return "it described no source";
    tt_fields_read(tt_watched_fields, &kept->watched, line);
    tt_recorder_add_watched(self->recorder, kept->id, &kept->watched);
    return NULL;
}

static const char *read_line(tt_remote_lines *self, tt_span text, int64_t now_us) {
    tt_json line;
    bool is_json = tt_json_parse(tt_span_trim(text), &line) == TT_JSON_OK;
    tt_json kind = tt_json_get(line, "kind");
    /* A shell's start-up files may print first. */
    if (!self->now.has_greeted)
        return tt_json_equals(kind, "tokentail-run") ? read_greeting(&self->now, line) : NULL;
    if (self->now.has_ended) return NULL;
    if (!is_json) return "it sent a line that is not JSON";
    if (tt_json_equals(kind, "sample")) return read_sample(self, line, now_us);
    if (tt_json_equals(kind, "pong")) return read_pong(&self->now, line, now_us);
    if (tt_json_equals(kind, "source")) return read_source(self, line, now_us);
    if (tt_json_equals(kind, "watched")) return read_watched(self, line);
    if (tt_json_equals(kind, "server")) {
        self->floor = tt_server_blank();
        tt_fields_read(tt_server_fields, &self->floor, line);
        self->has_floor = true;
    }
    self->now.has_ended = tt_json_equals(kind, "end");
    return NULL;
}

const char *tt_remote_lines_feed(tt_remote_lines *lines, tt_span bytes, int64_t now_us) {
    tt_remote_connection *now = &lines->now;
    now->bytes += (int64_t)bytes.len;
    if (now->bytes > FREE_BYTES + (now_us - now->began_us) / US_PER_BYTE)
        return "it sent more than a watcher would";
    while (bytes.len) {
        size_t available = bytes.len;
        tt_span piece = tt_span_cut(&bytes, '\n');
        if (now->line.len + piece.len > TT_MAX_WATCHER_LINE_BYTES) return "it sent a line of over 64 KiB";
        tt_buf_add(&now->line, piece);
        if (piece.len == available) break;
        const char *fault = read_line(lines, tt_buf_span(&now->line), now_us);
        tt_buf_truncate(&now->line, 0);
        if (fault) return fault;
    }
    return NULL;
}

void tt_remote_lines_begin(tt_remote_lines *lines, int64_t now_us) {
    tt_buf_free(&lines->now.line);
    memset(&lines->now, 0, sizeof lines->now);
    lines->now.began_us = now_us;
    for (size_t i = 0; i < lines->source_count; i++) {
        lines->sources[i]->is_claimed = false;
        for (size_t k = 0; k < TT_COUNTER_COUNT; k++) lines->sources[i]->carried[k] = NAN;
    }
}

void tt_remote_lines_lose(tt_remote_lines *lines, const char *trouble) {
    if (strcmp(lines->trouble, trouble) == 0 && !lines->now.name_count) return;
    tt_text_clean(lines->trouble, sizeof lines->trouble, tt_span_of(trouble));
    for (size_t i = 0; i < lines->source_count; i++) mark_lost(lines, lines->sources[i]);
}

void tt_remote_lines_end(tt_remote_lines *lines) {
    if (!lines->source_count && *lines->trouble) {
        tt_source host = tt_source_blank(TT_SOURCE_HOST, TT_UNKNOWN, tt_span_of(lines->host));
        tt_word_list_add(host.machines, sizeof host.machines, tt_span_of(lines->host));
        host.part_of = lines->choose(lines->context, &host);
        keep(lines, &host);
    }
    tt_buf_free(&lines->now.line);
    while (lines->source_count) free(lines->sources[--lines->source_count]);
}
