/* Two threads append to one buffer with no lock. The race lies in src/, so seeing it shows that src/ is
 * instrumented. */
#include "base/buf.h"
#include "os/thread.h"

static void *append(void *buf) {
    tt_buf_puts(buf, "x");
    return NULL;
}

int main(void) {
    tt_buf buf = {0};
    pthread_t thread;
    append(&buf);
    if (!tt_thread_start(&thread, append, &buf, &(tt_error){0})) return 1;
    append(&buf);
    pthread_join(thread, NULL);
    tt_buf_free(&buf);
    return 0;
}
