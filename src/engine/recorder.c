#include "engine/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secrets.h"
#include "os/clock.h"
#include "os/machine.h"
#include "os/thread.h"
#include "record/run_file.h"
#include "workload/overlap.h"

typedef struct queued {
    struct queued *next;
    tt_request request;
} queued;

struct tt_recorder {
    char *path;
    int64_t origin_us;
    pthread_t thread;
    bool keep_prompts;
    tt_overlap overlap;

    pthread_mutex_t queue_lock; /* never held across I/O */
    pthread_cond_t queue_changed;
    queued *first, **last;
    bool closing;

    pthread_mutex_t file_lock;
    tt_run run;
    tt_buf lines;
    int fd, write_error;
};

/* After one failure nothing more is written, so that the file has no hole. */
static void write_lines(tt_recorder *recorder) {
    if (!recorder->write_error && !tt_write_all(recorder->fd, tt_buf_span(&recorder->lines)))
        recorder->write_error = errno;
    tt_buf_truncate(&recorder->lines, 0);
}

static queued *take_queue(tt_recorder *recorder) {
    pthread_mutex_lock(&recorder->queue_lock);
    while (!recorder->first && !recorder->closing)
        pthread_cond_wait(&recorder->queue_changed, &recorder->queue_lock);
    queued *items = recorder->first;
    recorder->first = NULL;
    recorder->last = &recorder->first;
    pthread_mutex_unlock(&recorder->queue_lock);
    return items;
}

/* Notes how much of the prompt is old, and then drops it, unless it was asked for. */
static void digest_prompt(tt_recorder *recorder, tt_request *request) {
    tt_span prompt = tt_span_of(request->prompt);
    tt_buf masked = {0};
    if (request->outcome == TT_OUTCOME_OK) {
        tt_overlap_sizes sizes = tt_overlap_add(&recorder->overlap, prompt);
        request->prefix_bytes = sizes.prefix_bytes;
        request->repeated_bytes = sizes.repeated_bytes;
    }
    if (recorder->keep_prompts) tt_secrets_mask(&masked, prompt);
    free(request->prompt);
    request->prompt = masked.ptr;
}

static void *write_requests(void *context) {
    tt_recorder *recorder = context;
    for (queued *item = NULL; (item = take_queue(recorder));) {
        pthread_mutex_lock(&recorder->file_lock);
        while (item) {
            queued *next = item->next;
            digest_prompt(recorder, &item->request);
            tt_encode_request(tt_run_add_request(&recorder->run, &item->request), &recorder->lines);
            free(item);
            item = next;
        }
        write_lines(recorder);
        pthread_mutex_unlock(&recorder->file_lock);
    }
    return NULL;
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
    tt_buf_free(&recorder->lines);
    free(recorder->path);
    free(recorder);
}

tt_recorder *tt_recorder_open(const char *path, bool overwrite, bool keep_prompts, tt_error *err) {
    tt_recorder *recorder = tt_alloc(1, sizeof *recorder);
    *recorder = (tt_recorder){.path = path ? tt_span_dup(tt_span_of(path)) : unused_name(),
                              .keep_prompts = keep_prompts,
                              .queue_lock = PTHREAD_MUTEX_INITIALIZER,
                              .queue_changed = PTHREAD_COND_INITIALIZER,
                              .last = &recorder->first,
                              .file_lock = PTHREAD_MUTEX_INITIALIZER,
                              .run = tt_run_blank()};
    recorder->fd = tt_create_file(recorder->path, overwrite && path, err);
    if (recorder->fd < 0) {
        free_recorder(recorder);
        return NULL;
    }
    tt_header *header = &recorder->run.header;
    snprintf(header->tokentail, sizeof header->tokentail, "%s", TT_VERSION);
    tt_machine_describe(&header->machine);
    header->started_unix_us = tt_wall_us();
    header->started_monotonic_us = recorder->origin_us = tt_now_us();
    tt_encode_header(header, &recorder->lines);
    write_lines(recorder);
    if (tt_thread_start(&recorder->thread, write_requests, recorder, err)) return recorder;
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

void tt_recorder_add_request(tt_recorder *recorder, const tt_request *request) {
    queued *item = tt_alloc(1, sizeof *item);
    item->request = *request;
    pthread_mutex_lock(&recorder->queue_lock);
    *recorder->last = item;
    recorder->last = &item->next;
    pthread_mutex_unlock(&recorder->queue_lock);
    pthread_cond_signal(&recorder->queue_changed);
}

void tt_recorder_add_protocol(tt_recorder *recorder, tt_protocol *protocol) {
    pthread_mutex_lock(&recorder->file_lock);
    protocol->id = (int64_t)recorder->run.protocol_count;
    tt_protocol *kept = tt_run_add_protocol(&recorder->run, protocol);
    tt_fields_unshare(tt_protocol_fields, kept);
    tt_encode_protocol(kept, &recorder->lines);
    tt_encode_server(kept, &recorder->lines);
    write_lines(recorder);
    pthread_mutex_unlock(&recorder->file_lock);
}

void tt_recorder_update_servers(tt_recorder *recorder, const tt_server *server) {
    pthread_mutex_lock(&recorder->file_lock);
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

void tt_recorder_add_sample(tt_recorder *recorder, const tt_sample *sample) {
    pthread_mutex_lock(&recorder->file_lock);
    tt_series_add_sample(recorder->run.series, sample);
    tt_encode_sample(sample, &recorder->lines);
    write_lines(recorder);
    pthread_mutex_unlock(&recorder->file_lock);
}

void tt_recorder_add_watched(tt_recorder *recorder, const tt_watched *watched) {
    pthread_mutex_lock(&recorder->file_lock);
    recorder->run.watched = *watched;
    tt_encode_watched(watched, &recorder->lines);
    write_lines(recorder);
    pthread_mutex_unlock(&recorder->file_lock);
}

bool tt_recorder_close(tt_recorder *recorder, tt_end end, tt_run *run, tt_error *err) {
    pthread_mutex_lock(&recorder->queue_lock);
    recorder->closing = true;
    pthread_mutex_unlock(&recorder->queue_lock);
    pthread_cond_signal(&recorder->queue_changed);
    pthread_join(recorder->thread, NULL);

    end.at_us = tt_now_us() - recorder->origin_us;
    recorder->run.end = end;
    tt_encode_end(&end, &recorder->lines);
    write_lines(recorder);
    if (close(recorder->fd) != 0 && !recorder->write_error) recorder->write_error = errno;
    bool ok = !recorder->write_error ||
              tt_fail(err, "make room, or name another place with -o; what was written still opens",
                      "%s holds only part of this run: %s", recorder->path, strerror(recorder->write_error));
    *run = recorder->run;
    free_recorder(recorder);
    return ok;
}
