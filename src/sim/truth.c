#include "sim/truth.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_write.h"
#include "os/output.h"
#include "os/thread.h"

static const size_t MAX_QUEUED_BYTES = 256 * TT_MIB;

struct tt_truth {
    const char *path;
    int fd;
    pthread_t writer;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    tt_truth_entry *first, *last;
    size_t queued_bytes;
    bool closing;
    int failure; /* an errno */
};

static size_t size_of(const tt_truth_entry *entry) {
    return sizeof *entry + entry->chunk_capacity * sizeof *entry->chunks;
}

static void free_entry(tt_truth_entry *entry) {
    free(entry->chunks);
    free(entry);
}

static void put_column(tt_buf *out, const char *key, const tt_truth_entry *entry, size_t offset) {
    tt_json_open(out, key, '[');
    for (size_t i = 0; i < entry->written_count; i++)
        tt_json_put_count(out, NULL, *(const int64_t *)((const char *)&entry->chunks[i] + offset));
    tt_json_close(out, ']');
}

static void format_line(tt_buf *out, const tt_truth_entry *entry) {
    int64_t output_tokens = 0;
    for (size_t i = 0; i < entry->written_count; i++) output_tokens += entry->chunks[i].tokens;
    tt_json_open(out, NULL, '{');
    tt_json_put_count(out, "request", entry->request);
    tt_json_put_text(out, "id", entry->id[0] ? entry->id : NULL);
    tt_json_put_text(out, "api", entry->api);
    tt_json_put_count(out, "received_us", entry->received_us);
    tt_json_put_text(out, "outcome", entry->outcome);
    tt_json_put_count(out, "prompt_tokens", entry->prompt_tokens);
    tt_json_put_count(out, "output_tokens", output_tokens);
    if (entry->was_batched) {
        tt_json_put_count(out, "cached_tokens", entry->account.cached_tokens);
        tt_json_put_count(out, "load_us", entry->account.load_us);
        tt_json_put_count(out, "queue_us", entry->account.queue_us);
        tt_json_put_count(out, "prefill_us", entry->account.prefill_us);
    }
    put_column(out, "written_us", entry, offsetof(tt_truth_chunk, written_us));
    put_column(out, "returned_us", entry, offsetof(tt_truth_chunk, returned_us));
    put_column(out, "tokens", entry, offsetof(tt_truth_chunk, tokens));
    tt_buf_puts(out, "}\n");
}

/* Waits for an entry. NULL once the log is closing and none is left. */
static tt_truth_entry *take_entry(tt_truth *truth) {
    pthread_mutex_lock(&truth->lock);
    while (!truth->first && !truth->closing) pthread_cond_wait(&truth->changed, &truth->lock);
    tt_truth_entry *entry = truth->first;
    if (entry) {
        truth->first = entry->next;
        truth->queued_bytes -= size_of(entry);
    }
    pthread_mutex_unlock(&truth->lock);
    return entry;
}

static void *write_entries(void *context) {
    tt_truth *truth = context;
    tt_buf line = {0};
    int failure = 0;
    for (tt_truth_entry *entry; (entry = take_entry(truth)); free_entry(entry)) {
        if (failure) continue;
        tt_buf_truncate(&line, 0);
        format_line(&line, entry);
        if (tt_write_unless_stuck(truth->fd, tt_buf_span(&line))) continue;
        failure = errno;
        pthread_mutex_lock(&truth->lock);
        truth->failure = failure;
        pthread_mutex_unlock(&truth->lock);
    }
    tt_buf_free(&line);
    return NULL;
}

tt_truth *tt_truth_open(const char *path, bool overwrite, tt_error *err) {
    struct stat status;
    bool is_empty = stat(path, &status) == 0 && status.st_size == 0;
    int fd = tt_create_file(path, overwrite || is_empty, err);
    if (fd < 0) return NULL;
    tt_truth *truth = tt_alloc(1, sizeof *truth);
    truth->path = path;
    truth->fd = fd;
    pthread_mutex_init(&truth->lock, NULL);
    pthread_cond_init(&truth->changed, NULL);
    if (tt_thread_start(&truth->writer, write_entries, truth, err)) return truth;
    close(fd);
    free(truth);
    return NULL;
}

bool tt_truth_add(tt_truth *truth, tt_truth_entry *entry) {
    pthread_mutex_lock(&truth->lock);
    if (!truth->failure && truth->queued_bytes > MAX_QUEUED_BYTES) truth->failure = ENOBUFS;
    bool queued = !truth->failure;
    if (queued) {
        *(truth->first ? &truth->last->next : &truth->first) = entry;
        truth->last = entry;
        truth->queued_bytes += size_of(entry);
    }
    pthread_mutex_unlock(&truth->lock);
    pthread_cond_signal(&truth->changed);
    if (!queued) free_entry(entry);
    return queued;
}

bool tt_truth_close(tt_truth *truth, tt_error *err) {
    pthread_mutex_lock(&truth->lock);
    truth->closing = true;
    pthread_mutex_unlock(&truth->lock);
    pthread_cond_signal(&truth->changed);
    pthread_join(truth->writer, NULL);
    int failure = close(truth->fd) != 0 ? errno : truth->failure;
    if (failure)
        tt_fail(err, "check the disk or pipe that it goes to", "cannot write the truth log %s: %s",
                truth->path, strerror(failure));
    pthread_cond_destroy(&truth->changed);
    pthread_mutex_destroy(&truth->lock);
    free(truth);
    return !failure;
}
