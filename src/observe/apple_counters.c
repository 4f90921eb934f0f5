#include "observe/apple_counters.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"

/* Dozens of programs hold a client only to draw their windows. */
static const double LEAST_SHARE_TO_COUNT = 0.02;

static tt_gpu_user *find_user(tt_gpu_user *users, size_t count, int64_t pid) {
    for (size_t i = 0; i < count; i++)
        if (users[i].pid == pid) return &users[i];
    return NULL;
}

static size_t sum_by_process(const tt_chip_reading *reading, tt_gpu_user *users) {
    size_t count = 0;
    for (const struct tt_gpu_client *client = reading->clients;
         client < reading->clients + reading->client_count; client++) {
        tt_span rest = tt_span_of(client->creator), number = tt_span_cut(&rest, ',');
        int64_t pid = 0;
        if (!tt_span_starts(number, "pid ") || !tt_parse_digits(tt_span_skip(number, strlen("pid ")), &pid))
            continue;
        tt_gpu_user *user = find_user(users, count, pid);
        if (!user) {
            user = &users[count++];
            *user = (tt_gpu_user){pid};
            tt_text_clean(user->name, sizeof user->name, tt_span_trim(rest));
        }
        user->gpu_ns += client->gpu_ns;
    }
    return count;
}

static void count_users(tt_apple_counters *counters, tt_gpu_user *users, size_t count, tt_sample *gpu) {
    double wall_ns = 1e3 * (double)(gpu->at_us - counters->read_at_us), server_ns = 0, others_ns = 0,
           others = 0;
    for (tt_gpu_user *user = users; user < users + count; user++) {
        const tt_gpu_user *before = find_user(counters->users, counters->user_count, user->pid);
        if (!before) continue;
        /* A sum falls when one of the process's clients closes. */
        double ns = fmax(user->gpu_ns - before->gpu_ns, 0);
        user->watched_ns = before->watched_ns + ns;
        *(user->is_server ? &server_ns : &others_ns) += ns;
        if (user->is_server) continue;
        others += ns >= LEAST_SHARE_TO_COUNT * wall_ns;
        if (user->watched_ns > counters->busiest_other.watched_ns) counters->busiest_other = *user;
    }
    /* Others take nothing from a server that runs on the CPU. */
    counters->server_computes |= server_ns > 0 && server_ns >= LEAST_SHARE_TO_COUNT * wall_ns;
    if (!counters->server_computes || wall_ns <= 0) return;
    gpu->values[TT_GPU_OTHER_PROCESSES] = others;
    /* Work of two processes overlaps, so that their times can add up to more than the clock's. */
    gpu->values[TT_GPU_OTHERS_SHARE] = others_ns / fmax(wall_ns, server_ns + others_ns);
}

/* Of the state that is `place`th among those in which the GPU runs; NAN where the table has no such. */
static double state_mhz(const tt_chip_facts *facts, size_t place) {
    /* No clock is as slow in Hz, or as fast in kHz, and chips differ in which they give. */
    const double least_hz = 2e7;
    for (size_t at = 0; at + 8 <= facts->state_table_bytes; at += 8) {
        double frequency = 0;
        for (size_t byte = 4; byte-- > 0;) frequency = 256 * frequency + facts->state_table[at + byte];
        if (frequency > 0 && !place--) return frequency / (frequency >= least_hz ? 1e6 : 1e3);
    }
    return NAN;
}

/* While it ran, since an idle GPU is switched off. */
static double mean_mhz(const tt_chip_facts *facts, const tt_chip_reading *reading) {
    double ticks = 0, weighted = 0;
    size_t place = 0;
    for (const struct tt_gpu_state *state = reading->states; state < reading->states + reading->state_count;
         state++) {
        tt_span name = tt_span_of(state->name);
        if (tt_span_is(name, "OFF") || tt_span_is(name, "IDLE") || tt_span_is(name, "DOWN")) continue;
        if (state->ticks > 0) ticks += state->ticks, weighted += state->ticks * state_mhz(facts, place);
        place++;
    }
    return ticks > 0 ? round(weighted / ticks) : NAN;
}

/* A chip of two dies has a channel for each, as in "DIE_0_CPU Energy". */
static double joules_of(const tt_chip_reading *reading, const char *ending) {
    double joules = NAN;
    for (size_t i = 0; i < reading->channel_count; i++) {
        const struct tt_energy_channel *channel = &reading->channels[i];
        size_t length = strlen(channel->name);
        if (length < strlen(ending) || strcmp(channel->name + length - strlen(ending), ending) != 0) continue;
        tt_span unit = tt_span_trim(tt_span_of(channel->unit));
        double per_joule = tt_span_is(unit, "mJ")   ? 1e3
                           : tt_span_is(unit, "uJ") ? 1e6
                           : tt_span_is(unit, "nJ") ? 1e9
                                                    : NAN;
        if (!(channel->amount / per_joule >= 0)) return NAN;
        joules = fmax(joules, 0) + channel->amount / per_joule;
    }
    return joules;
}

/* After a reading that is lost the total starts again, so that its interval is not taken for one at rest. */
static double add_joules(double *total, double joules) {
    *total = isnan(joules) ? 0 : *total + joules;
    return isnan(joules) ? NAN : *total;
}

void tt_apple_counters_add(tt_apple_counters *counters, const tt_chip_reading *reading,
                           tt_server_test *is_server, const void *context, tt_sample *gpu,
                           tt_sample *machine) {
    tt_gpu_user *users = tt_alloc(TT_MAX_GPU_CLIENTS, sizeof *users);
    size_t count = sum_by_process(reading, users);
    for (size_t i = 0; i < count; i++) users[i].is_server = is_server(context, users[i].pid);
    count_users(counters, users, count, gpu);
    memcpy(counters->users, users, count * sizeof *users);
    counters->user_count = count;
    free(users);

    double gpu_joules = joules_of(reading, "GPU Energy"),
           seconds = tt_ms(gpu->at_us - counters->read_at_us) / 1e3;
    gpu->values[TT_GPU_BUSY_SHARE] = reading->busy_percent / 100;
    gpu->values[TT_GPU_USED_BYTES] = reading->used_bytes;
    gpu->values[TT_GPU_MHZ] = mean_mhz(&counters->facts, reading);
    gpu->values[TT_GPU_ENERGY_J] = add_joules(&counters->gpu_joules, gpu_joules);
    if (seconds > 0) gpu->values[TT_GPU_WATTS] = gpu_joules / seconds;
    machine->values[TT_CPU_ENERGY_J] = add_joules(&counters->cpu_joules, joules_of(reading, "CPU Energy"));
    counters->read_at_us = gpu->at_us;
}
