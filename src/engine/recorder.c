#include "engine/recorder.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "answers/validity.h"
#include "base/file.h"
#include "base/secrets.h"
#include "os/clock.h"
#include "os/machine.h"
#include "os/output.h"
#include "os/thread.h"
#include "record/replicas.h"
#include "record/run_file.h"
#include "workload/lineage.h"
#include "workload/overlap.h"

/* It looks now and then instead of being woken, which would cost the measuring thread a system call. */
enum { WRITE_PERIOD_US = 50000, WRITE_AT_BYTES = 1 << 18, MAX_ENDLESS_QUEUE_BYTES = 64 << 20 };

typedef struct queued {
    struct queued *next;
    tt_request request;
    tt_protocol *amended; /* in place of a request, with its line */
    tt_buf line;
} queued;

struct tt_recorder {
    char *path;
    int64_t origin_us;
    tt_ticker *writer;
    bool keep_prompts, keep_all;
    size_t kept_bytes;
    tt_overlap overlap;
    tt_lineage lineage;

    pthread_mutex_t queue_lock; /* never held across I/O */
    queued *first, **last;
    size_t queued_bytes;

    pthread_mutex_t file_lock;
    tt_run run;
    tt_buf lines;
    size_t sources_written;
    int fd, write_error;
    tt_file_fate fate;

    bool is_endless;
    int64_t samples_kept_us;
    tt_rotation rotation;
    int64_t requests_in_lines;
    atomic_llong lost;
};

static bool has_spilled(const tt_recorder *recorder) {
    return recorder->is_endless || (!recorder->keep_all && recorder->kept_bytes > TT_MAX_KEPT_BYTES);
}

static bool is_broken(const tt_recorder *recorder) {
    return recorder->write_error || recorder->fate == TT_FILE_CHANGED;
}

/* After one failure nothing more is written, so that the file has no hole. */
static void write_unless_broken(tt_recorder *recorder) {
    if (is_broken(recorder) || !recorder->lines.len) return;
    recorder->fate = tt_fate_of(recorder->fd, recorder->path);
    if (!is_broken(recorder) && !tt_write_unless_stuck(recorder->fd, tt_buf_span(&recorder->lines)))
        recorder->write_error = errno;
    /* What is still whole in memory stays so, since the file no longer is. */
    recorder->keep_all |= is_broken(recorder) && !has_spilled(recorder);
}

static void write_lines(tt_recorder *recorder) {
    if (!recorder->is_endless) {
        write_unless_broken(recorder);
    } else if (!tt_rotation_write(&recorder->rotation, &recorder->fd, tt_buf_span(&recorder->lines),
                                  tt_now_us() - recorder->origin_us)) {
        recorder->lost += recorder->requests_in_lines;
    }
    recorder->requests_in_lines = 0;
    tt_buf_truncate(&recorder->lines, 0);
}

/* Where the lines go with which a file opens. */
static tt_buf *opening_lines(tt_recorder *recorder) {
    return recorder->is_endless ? &recorder->rotation.opening : &recorder->lines;
}

/* They wait for the first line that needs them, since programs may expect a protocol on the second line. */
static void encode_new_sources(tt_recorder *recorder) {
    while (recorder->sources_written < recorder->run.source_count)
        tt_encode_source(recorder->run.sources[recorder->sources_written++], opening_lines(recorder));
}

static queued *take_queue(tt_recorder *recorder) {
    pthread_mutex_lock(&recorder->queue_lock);
    queued *items = recorder->first;
    recorder->first = NULL;
    recorder->queued_bytes = 0;
    recorder->last = &recorder->first;
    pthread_mutex_unlock(&recorder->queue_lock);
    return items;
}

/* Notes how much of the prompt is old, and then drops it, unless it was asked for. */
static void digest_prompt(tt_recorder *recorder, tt_request *request) {
    if (!request->prompt) return;
    tt_span prompt = tt_span_of(request->prompt);
    tt_buf masked = {0};
    tt_lineage_note(&recorder->lineage, request, prompt);
    const tt_protocol *protocol = tt_run_protocol(&recorder->run, request->protocol);
    tt_overlap_note(&recorder->overlap, request, prompt, protocol ? protocol->source : TT_UNKNOWN,
                    request->source >= 0);
    /* Our own images and clips differ on purpose. */
    if ((request->images > 0 || request->audio_us > 0) && request->prefix_bytes >= 0)
        request->repeated_bytes = request->prefix_bytes, *request->prefix_break = 0;
    if (recorder->keep_prompts)
        tt_secrets_mask(&masked, tt_span_skip(prompt, (size_t)TT_MAX(request->tools_bytes, 0)));
    free(request->prompt);
    request->prompt = masked.ptr;
}

static void take_request(tt_recorder *recorder, tt_request *request) {
    if (*request->replica) {
        request->source =
            tt_replica_named(&recorder->run, tt_source_of(&recorder->run, request), request->replica);
        encode_new_sources(recorder);
    }
    digest_prompt(recorder, request);
    tt_check_answer(request);
    tt_encode_request(tt_run_add_request(&recorder->run, request), &recorder->lines);
    recorder->kept_bytes += tt_request_bytes(request);
    recorder->requests_in_lines++;
}

static void take_amendment(tt_recorder *recorder, queued *item) {
    tt_protocol *kept = tt_run_protocol(&recorder->run, item->amended->id);
    tt_fields_free(tt_protocol_fields, kept);
    *kept = *item->amended;
    tt_buf_add(&recorder->lines, tt_buf_span(&item->line));
    tt_buf_free(&item->line);
    free(item->amended);
}

/* Call it with the file's lock. */
static void write_queue(tt_recorder *recorder) {
    for (queued *item = take_queue(recorder), *next = NULL; item; item = next) {
        next = item->next;
        if (item->amended) {
            take_amendment(recorder, item);
        } else {
            take_request(recorder, &item->request);
        }
        free(item);
        if (recorder->lines.len >= WRITE_AT_BYTES) write_lines(recorder);
        if (has_spilled(recorder)) tt_run_drop_requests(&recorder->run);
    }
    write_lines(recorder);
}

const tt_run *tt_recorder_hold(tt_recorder *recorder) {
    pthread_mutex_lock(&recorder->file_lock);
    write_queue(recorder);
    return &recorder->run;
}

void tt_recorder_release(tt_recorder *recorder) {
    pthread_mutex_unlock(&recorder->file_lock);
}

static void write_requests(void *context) {
    tt_recorder_hold(context);
    tt_recorder_release(context);
}

static char *unused_name(void) {
    char stamp[32];
    time_t now = time(NULL);
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    tt_buf name = {0};
    tt_buf_printf(&name, "tokentail-%s.jsonl", stamp);
    if (access(name.ptr, F_OK) == 0) {
        tt_buf_truncate(&name, 0);
        tt_buf_printf(&name, "tokentail-%s-%ld.jsonl", stamp, (long)getpid());
    }
    return tt_buf_take(&name);
}

static void free_recorder(tt_recorder *recorder) {
    tt_overlap_free(&recorder->overlap);
    tt_lineage_free(&recorder->lineage);
    tt_buf_free(&recorder->lines);
    tt_rotation_free(&recorder->rotation);
    free(recorder->path);
    free(recorder);
}

tt_recorder *tt_recorder_open(const tt_recorder_settings *how, tt_error *err) {
    const char *path = how->path;
    tt_recorder *recorder = tt_alloc(1, sizeof *recorder);
    *recorder = (tt_recorder){.path = path ? tt_span_dup(tt_span_of(path)) : unused_name(),
                              .keep_prompts = how->keep_prompts,
                              .is_endless = how->is_endless,
                              .samples_kept_us = how->samples_kept_us,
                              .rotation = how->rotation,
                              .queue_lock = PTHREAD_MUTEX_INITIALIZER,

                              .last = &recorder->first,
                              .file_lock = PTHREAD_MUTEX_INITIALIZER,
                              .run = tt_run_blank()};
    recorder->fd = tt_create_file(recorder->path, how->overwrite && path, err);
    if (recorder->fd < 0) {
        free_recorder(recorder);
        return NULL;
    }
    /* A pipe or a device cannot be read back. */
    recorder->keep_all = how->keep_all || !tt_is_regular_file(recorder->path);
    tt_header *header = &recorder->run.header;
    snprintf(header->tokentail, sizeof header->tokentail, "%s", TT_VERSION);
    tt_machine_describe(&header->machine);
    tt_machine_describe_clock(header);
    header->started_monotonic_us = recorder->origin_us = how->origin_us ? how->origin_us : tt_now_us();
    header->started_unix_us = recorder->origin_us + tt_wall_offset_ns() / 1000;
    recorder->rotation.path = recorder->path;
    tt_encode_header(header, opening_lines(recorder));
    write_lines(recorder);
    recorder->writer = tt_ticker_start(WRITE_PERIOD_US, write_requests, recorder, err);
    if (recorder->writer) return recorder;
    close(recorder->fd);
    free_recorder(recorder);
    return NULL;
}

const char *tt_recorder_path(const tt_recorder *recorder) {
    return recorder->path;
}

int64_t tt_recorder_origin_us(const tt_recorder *recorder) {
    return recorder->origin_us;
}

int64_t tt_recorder_time_of(const tt_recorder *recorder, int64_t unix_us) {
    return unix_us - recorder->run.header.started_unix_us;
}

static bool enqueue(tt_recorder *recorder, queued *item, size_t bytes) {
    pthread_mutex_lock(&recorder->queue_lock);
    bool has_room =
        !recorder->is_endless || recorder->queued_bytes < MAX_ENDLESS_QUEUE_BYTES || item->amended;
    if (has_room) {
        *recorder->last = item;
        recorder->last = &item->next;
        recorder->queued_bytes += bytes;
    }
    pthread_mutex_unlock(&recorder->queue_lock);
    return has_room;
}

void tt_recorder_add_request(tt_recorder *recorder, const tt_request *request) {
    queued *item = tt_alloc(1, sizeof *item);
    item->request = *request;
    if (enqueue(recorder, item, tt_request_bytes(request))) return;
    recorder->lost++;
    tt_request_free(&item->request);
    free(item);
}

void tt_recorder_add_protocol(tt_recorder *recorder, tt_protocol *protocol) {
    tt_recorder_hold(recorder);
    protocol->id = (int64_t)recorder->run.protocol_count;
    tt_protocol *kept = tt_run_add_protocol(&recorder->run, protocol);
    tt_fields_unshare(tt_protocol_fields, kept);
    tt_encode_protocol(kept, opening_lines(recorder));
    tt_encode_server(kept, opening_lines(recorder));
    encode_new_sources(recorder);
    write_lines(recorder);
    pthread_mutex_unlock(&recorder->file_lock);
}

void tt_recorder_amend_protocol(tt_recorder *recorder, const tt_protocol *protocol) {
    queued *item = tt_alloc(1, sizeof *item);
    item->amended = tt_alloc(1, sizeof *protocol);
    *item->amended = *protocol;
    tt_fields_unshare(tt_protocol_fields, item->amended);
    tt_encode_amendment(protocol, &item->line);
    enqueue(recorder, item, item->line.len);
}

void tt_recorder_update_servers(tt_recorder *recorder, const tt_server *server) {
    tt_recorder_hold(recorder);
    for (size_t i = 0; i < recorder->run.protocol_count; i++) {
        tt_protocol *kept = &recorder->run.protocols[i];
        bool was_asleep = kept->server.was_asleep;
        kept->server = *server;
        kept->server.was_asleep = was_asleep;
        tt_encode_server(kept, &recorder->lines);
    }
    write_lines(recorder);
    pthread_mutex_unlock(&recorder->file_lock);
}

int64_t tt_recorder_add_source(tt_recorder *recorder, const tt_source *source) {
    pthread_mutex_lock(&recorder->file_lock);
    int64_t id = tt_run_add_source(&recorder->run, source)->id;
    pthread_mutex_unlock(&recorder->file_lock);
    return id;
}

void tt_recorder_add_sample(tt_recorder *recorder, int64_t source, const tt_sample *sample) {
    pthread_mutex_lock(&recorder->file_lock);
    tt_source *kept = recorder->run.sources[source];
    /* As the reader of the file will have it. */
    tt_sample on_our_clock = *sample;
    if (!isnan(kept->clock_offset_us)) on_our_clock.at_us -= llround(kept->clock_offset_us);
    if (!has_spilled(recorder) || recorder->samples_kept_us)
        tt_series_add_sample(kept->series, &on_our_clock);
    if (recorder->samples_kept_us)
        tt_series_forget(kept->series, on_our_clock.at_us - recorder->samples_kept_us);
    encode_new_sources(recorder);
    tt_encode_sample(source, sample, &recorder->lines);
    write_lines(recorder);
    pthread_mutex_unlock(&recorder->file_lock);
}

void tt_recorder_add_watched(tt_recorder *recorder, int64_t source, const tt_watched *watched) {
    pthread_mutex_lock(&recorder->file_lock);
    recorder->run.sources[source]->watched = *watched;
    encode_new_sources(recorder);
    tt_encode_watched(source, watched, &recorder->lines);
    write_lines(recorder);
    pthread_mutex_unlock(&recorder->file_lock);
}

static void end_file(tt_recorder *recorder, tt_end end) {
    tt_ticker_stop(recorder->writer);
    write_requests(recorder);
    end.at_us = tt_now_us() - recorder->origin_us;
    recorder->run.end = end;
    tt_encode_end(&end, &recorder->lines);
    write_lines(recorder);
}

int64_t tt_recorder_lost(const tt_recorder *recorder) {
    return recorder->lost;
}

int64_t tt_recorder_finish(tt_recorder *recorder) {
    tt_end end = recorder->run.end;
    end.reason = TT_END_DONE;
    tt_recorder_hold(recorder);
    recorder->rotation.max_bytes = recorder->rotation.max_age_us = 0;
    tt_recorder_release(recorder);
    end_file(recorder, end);
    close(recorder->fd);
    int64_t lost = recorder->lost;
    tt_run_free(&recorder->run);
    free_recorder(recorder);
    return lost;
}

static bool say_if_not_whole(const tt_recorder *recorder, tt_error *err) {
    if (recorder->fate == TT_FILE_REMOVED || recorder->fate == TT_FILE_CHANGED)
        return tt_fail(err, "run it again, with -o naming a file that nothing else touches",
                       "something else %s %s during the run",
                       recorder->fate == TT_FILE_REMOVED ? "removed" : "changed", recorder->path);
    if (recorder->write_error == EPIPE || recorder->write_error == ETIMEDOUT)
        return tt_fail(err, "check the program that reads it, or name a file with -o",
                       "%s got only part of this run: its reader %s", recorder->path,
                       recorder->write_error == EPIPE ? "left" : "had stopped");
    return !recorder->write_error ||
           tt_fail(err, "make room, or name another place with -o; what was written still opens",
                   "%s holds only part of this run: %s", recorder->path, strerror(recorder->write_error));
}

/* Its name may have passed to another run, so a file that has lost it is reached through the open one. */
static bool read_back(const tt_recorder *recorder, tt_run *run, tt_summary **folded, tt_error *err) {
    char open_file[32];
    snprintf(open_file, sizeof open_file, "/dev/fd/%d", recorder->fd);
    tt_run_free(run);
    *run = tt_run_blank();
    return recorder->fate != TT_FILE_CHANGED &&
           tt_run_load_or_fold(recorder->fate == TT_FILE_IN_PLACE ? recorder->path : open_file, run, folded,
                               err);
}

bool tt_recorder_close(tt_recorder *recorder, tt_end end, tt_run *run, tt_summary **folded, tt_error *err) {
    end_file(recorder, end);
    if (recorder->fate != TT_FILE_CHANGED) recorder->fate = tt_fate_of(recorder->fd, recorder->path);
    /* A network disk may tell of a failed write only at a close. */
    if (close(dup(recorder->fd)) != 0 && errno != EBADF && !recorder->write_error)
        recorder->write_error = errno;
    bool ok = say_if_not_whole(recorder, err);
    *run = recorder->run;
    *folded = NULL;
    if (has_spilled(recorder)) ok &= read_back(recorder, run, folded, err);
    close(recorder->fd);
    free_recorder(recorder);
    return ok;
}
