#include "channel.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_write.h"

enum { READ_BYTES = 65536 };

static int output_fd;
static tt_buf events, inbox;
static size_t taken_bytes;

void channel_open(void) {
    output_fd = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static bool read_more(bool wait) {
    if (taken_bytes) {
        memmove(inbox.ptr, inbox.ptr + taken_bytes, inbox.len - taken_bytes);
        tt_buf_truncate(&inbox, inbox.len - taken_bytes);
        taken_bytes = 0;
    }
    if (!wait && poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) <= 0) return false;
    char bytes[READ_BYTES];
    ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count < 0 && errno == EINTR) return true;
    /* Not exit(): some backends' destructors abort while a model is loaded. */
    if (count <= 0) _exit(0);
    tt_buf_add(&inbox, (tt_span){bytes, (size_t)count});
    return true;
}

tt_json channel_next(bool wait) {
    tt_json order = {0};
    while (!order.raw.len) {
        tt_span unread = tt_span_skip(tt_buf_span(&inbox), taken_bytes);
        const char *end = memchr(unread.ptr, '\n', unread.len);
        if (end) {
            tt_span line = {unread.ptr, (size_t)(end - unread.ptr)};
            taken_bytes += line.len + 1;
            tt_json_parse(line, &order);
        } else if (!read_more(wait)) {
            break;
        }
    }
    return order;
}

tt_buf *channel_begin(const char *event) {
    tt_json_open(&events, NULL, '{');
    tt_json_put_text(&events, "event", event);
    return &events;
}

tt_buf *channel_begin_for(const char *event, int64_t id, int64_t at_us) {
    tt_json_put_count(channel_begin(event), "id", id);
    tt_json_put_count(&events, "at_us", at_us);
    return &events;
}

void channel_end(void) {
    tt_buf_puts(&events, "}\n");
}

void channel_flush(void) {
    if (!tt_write_all(output_fd, tt_buf_span(&events))) _exit(1);
    tt_buf_truncate(&events, 0);
}
