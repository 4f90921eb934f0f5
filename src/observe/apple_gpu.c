/* The GPU of Apple silicon. */
#include "observe/gpu.h"

#include <stdlib.h>

#include "observe/apple_counters.h"
#include "os/clock.h"

#ifdef __APPLE__
typedef struct {
    tt_gpus gpus;
    tt_chip *chip;
    tt_chip_reading reading;
    tt_apple_counters counters;
} apple_gpu;

static bool is_server(const void *host, int64_t pid) {
    return tt_host_is_server(host, pid);
}

static void read_gpu(tt_gpus *gpus, size_t index, const tt_host *host, tt_sample *sample,
                     tt_sample *machine) {
    (void)index;
    apple_gpu *self = (apple_gpu *)gpus;
    tt_chip_read(self->chip, &self->reading);
    sample->at_us = tt_now_us();
    tt_apple_counters_add(&self->counters, &self->reading, is_server, host, sample, machine);
}

/* The server's GPU stays unnamed: the floor finds this chip's bandwidth by its memory and cores too. */
static void close_gpu(tt_gpus *gpus, tt_watched *server, tt_watched *each) {
    (void)server;
    apple_gpu *self = (apple_gpu *)gpus;
    tt_span_copy(each->neighbours, sizeof each->neighbours, tt_span_of(self->counters.busiest_other.name));
    tt_chip_close(self->chip);
    free(self);
}

tt_gpus *tt_apple_gpu_open(void) {
    apple_gpu *self = tt_alloc(1, sizeof *self);
    self->chip = tt_chip_open(&self->counters.facts);
    if (!self->chip) {
        free(self);
        return NULL;
    }
    self->gpus = (tt_gpus){.count = 1, .read = read_gpu, .close = close_gpu};
    tt_span_copy(self->gpus.names[0], sizeof self->gpus.names[0], tt_span_of(self->counters.facts.name));
    return &self->gpus;
}
#else
tt_gpus *tt_apple_gpu_open(void) {
    return NULL;
}
#endif
