/* What Apple silicon tells of its GPU and its energy without root, as it comes. observe/apple_gpu makes
 * counters of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TT_MAX_GPU_CLIENTS = 512, TT_MAX_GPU_STATES = 64, TT_MAX_ENERGY_CHANNELS = 16 };

typedef struct {
    double busy_percent, used_bytes; /* NAN where they are not told */
    struct tt_gpu_client {
        char creator[64]; /* "pid 404, WindowServer"; a process can have several clients */
        double gpu_ns;    /* since it connected */
    } clients[TT_MAX_GPU_CLIENTS];
    size_t client_count;

    /* The rest are since the reading before, and absent from the first. */
    struct tt_gpu_state {
        char name[16]; /* OFF, then P1 and so on */
        double ticks;
    } states[TT_MAX_GPU_STATES];
    size_t state_count;
    struct tt_energy_channel {
        char name[40], unit[8];
        double amount;
    } channels[TT_MAX_ENERGY_CHANNELS];
    size_t channel_count;
} tt_chip_reading;

typedef struct {
    char name[96];
    /* For each of the GPU's states, its frequency and its voltage, as 32 bits each with the low byte first.
     */
    uint8_t state_table[8 * TT_MAX_GPU_STATES];
    size_t state_table_bytes;
} tt_chip_facts;

typedef struct tt_chip tt_chip;

#ifdef __APPLE__
/* NULL on any other chip. */
tt_chip *tt_chip_open(tt_chip_facts *facts);
void tt_chip_read(tt_chip *chip, tt_chip_reading *reading);
void tt_chip_close(tt_chip *chip);
#endif
