#include "os/interrupt.h"

#include <signal.h>
#include <stddef.h>

#include "base/memory.h"
#include "os/clock.h"

enum { POLL_US = 20000 };

static volatile sig_atomic_t was_interrupted;

static void on_signal(int number) {
    (void)number;
    was_interrupted = 1;
}

void tt_catch_interrupts(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool tt_was_interrupted(void) {
    return was_interrupted;
}

bool tt_sleep_unless_interrupted(int64_t us) {
    for (int64_t end_us = tt_now_us() + us; !was_interrupted && us > 0; us = end_us - tt_now_us())
        tt_sleep_us(TT_MIN(us, POLL_US));
    return !was_interrupted;
}
