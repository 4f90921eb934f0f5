/* Makes counters of an Apple chip's readings. It calls no system, so it is tested on any. */
#pragma once

#include "os/apple_chip.h"
#include "record/evidence.h"

typedef struct {
    int64_t pid;
    char name[32];
    double gpu_ns;     /* over its clients, at the last reading */
    double watched_ns; /* of that, since we first saw it */
    bool is_server;
} tt_gpu_user;

/* Start from {0}, with `facts` set. */
typedef struct {
    tt_chip_facts facts;
    tt_gpu_user users[TT_MAX_GPU_CLIENTS];
    size_t user_count;
    int64_t read_at_us;
    bool server_computes;
    double gpu_joules, cpu_joules;
    tt_gpu_user busiest_other;
} tt_apple_counters;

typedef bool tt_server_test(const void *context, int64_t pid);

/* Fills the GPU's sample, whose `at_us` must be set, and the CPU's energy in the machine's. */
void tt_apple_counters_add(tt_apple_counters *counters, const tt_chip_reading *reading,
                           tt_server_test *is_server, const void *context, tt_sample *gpu,
                           tt_sample *machine);
