#include "os/thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "os/child.h"

static const char NEXT_STEP[] = "raise the limits on processes, open files and memory (ulimit -u, -n and -v)";

bool tt_thread_start(pthread_t *thread, void *(*body)(void *), void *context, tt_error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !error || tt_fail(err, NEXT_STEP, "cannot start a thread: %s", strerror(error));
}

struct tt_ticker {
    pthread_t thread;
    int stop_pipe[2]; /* a timed wait on a condition would follow the wall clock on macOS */
    int period_ms;
    void (*tick)(void *);
    void *context;
};

static void *keep_ticking(void *context) {
    const tt_ticker *ticker = context;
    struct pollfd stop = {.fd = ticker->stop_pipe[0], .events = POLLIN};
    while (poll(&stop, 1, ticker->period_ms) <= 0) ticker->tick(ticker->context);
    return NULL;
}

tt_ticker *tt_ticker_start(int64_t period_us, void (*tick)(void *), void *context, tt_error *err) {
    tt_ticker *ticker = tt_alloc(1, sizeof *ticker);
    *ticker = (tt_ticker){.period_ms = (int)(period_us / TT_US_PER_MS), .tick = tick, .context = context};
    if (tt_open_pipe(ticker->stop_pipe) != 0) {
        tt_fail(err, NEXT_STEP, "cannot open a pipe: %s", strerror(errno));
    } else if (tt_thread_start(&ticker->thread, keep_ticking, ticker, err)) {
        return ticker;
    } else {
        close(ticker->stop_pipe[0]);
        close(ticker->stop_pipe[1]);
    }
    free(ticker);
    return NULL;
}

void tt_ticker_stop(tt_ticker *ticker) {
    if (!ticker) return;
    close(ticker->stop_pipe[1]);
    pthread_join(ticker->thread, NULL);
    close(ticker->stop_pipe[0]);
    free(ticker);
}
