#include "traffic/body_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_write.h"
#include "base/secrets.h"

struct tt_body_file {
    const char *path;
    const tt_notes *notes;
    int fd;
    off_t size_bytes;
    bool is_broken;
};

tt_body_file *tt_body_file_open(const char *path, bool overwrite, const tt_notes *notes, tt_error *err) {
    if (!tt_may_create_file(path, overwrite, err)) return NULL;
    /* An old file would keep its mode, and whoever has it open. */
    if (tt_is_regular_file(path)) unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        tt_fail(err, "name a new file in a folder that you can write to", "cannot create %s: %s", path,
                strerror(errno));
        return NULL;
    }
    tt_body_file *file = tt_alloc(1, sizeof *file);
    *file = (tt_body_file){path, notes, fd};
    return file;
}

/* In a prompt, a member such as "code" or "key" is a tool's argument, and masking it would change the work.
 */
typedef enum { SETTING, SECRET, PROMPT } member_kind;

static member_kind kind_of(tt_json key, member_kind outer) {
    if (!key.raw.len || outer == PROMPT) return outer;
    if (tt_json_equals(key, "messages") || tt_json_equals(key, "contents") || tt_json_equals(key, "input"))
        return PROMPT;
    return tt_names_a_secret((tt_span){key.raw.ptr + 1, key.raw.len - 2}) ? SECRET : SETTING;
}

/* On one line, however the caller laid it out. */
static void add_masked(tt_json value, member_kind kind,
                       tt_buf *out) { // NOLINT(misc-no-recursion): the scanner bounds the depth
    if (tt_json_has_text(value) && kind == SECRET) {
        tt_buf_puts(out, "\"" TT_SECRET_MASK "\"");
    } else if (tt_json_is_string(value)) {
        tt_secrets_mask(out, value.raw);
    } else if (!tt_json_is_object(value) && !tt_json_is_array(value)) {
        tt_buf_add(out, value.raw);
    } else {
        tt_buf_putc(out, *value.raw.ptr);
        const char *separator = "";
        for (tt_json_walk walk = tt_json_enter(value); tt_json_next(&walk); separator = ",") {
            tt_buf_puts(out, separator);
            if (walk.in_object) tt_buf_printf(out, "%.*s:", TT_SPAN_ARGS(walk.key.raw));
            add_masked(walk.value, kind_of(walk.key, kind), out);
        }
        tt_buf_putc(out, value.raw.ptr[value.raw.len - 1]);
    }
}

static void word_line(const tt_observed_call *call, tt_json body, tt_buf *out) {
    const tt_request *request = &call->request;
    tt_json_open(out, NULL, '{');
    tt_json_open(out, "recorded", '{');
    tt_json_put_text(out, "api", call->api->name);
    tt_json_put_count(out, "due_us", request->due_us);
    tt_json_put_count(out, "end_us", request->end_us);
    if (request->session >= 0) tt_json_put_count(out, "session", request->session);
    tt_json_put_bool(out, "publishes", request->publishes);
    if (request->prompt_tokens >= 0) tt_json_put_count(out, "prompt_tokens", request->prompt_tokens);
    tt_json_put_count(out, "output_tokens",
                      request->output_tokens > 0 ? request->output_tokens : (int64_t)request->chunk_count);
    tt_buf_puts(out, "},\"body\":");
    add_masked(body, SETTING, out);
    tt_buf_puts(out, "}\n");
}

void tt_body_file_add(tt_body_file *file, const tt_observed_call *call) {
    tt_json body;
    if (file->is_broken || !call->request.chunk_count || call->request.inputs > 0 ||
        tt_json_parse(tt_buf_span(&call->body), &body) != TT_JSON_OK)
        return;
    tt_buf line = {0};
    word_line(call, body, &line);
    file->is_broken = !tt_write_all(file->fd, tt_buf_span(&line));
    if (file->is_broken) {
        const char *reason = strerror(errno);
        bool is_whole = ftruncate(file->fd, file->size_bytes) == 0;
        tt_note(file->notes, "no more bodies go to %s%s: %s", file->path,
                is_whole ? "" : ", whose last line is cut short", reason);
    }
    file->size_bytes += (off_t)line.len;
    tt_buf_free(&line);
}

void tt_body_file_close(tt_body_file *file) {
    if (!file) return;
    close(file->fd);
    free(file);
}
