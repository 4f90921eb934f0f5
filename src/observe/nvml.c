/* NVIDIA GPUs, through NVML. */
#include "observe/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/gpus.h"
#include "base/text.h"
#include "os/clock.h"

/* NVML's own layouts and numbers, declared here so that no CUDA toolkit is needed to build. */
typedef void *device;
typedef struct {
    unsigned long long total, free, used;
} memory_info;
typedef struct {
    unsigned pid;
    unsigned long long used_bytes; /* all ones where the driver does not tell */
    unsigned gpu_instance, compute_instance;
} process_info;
typedef struct {
    unsigned pid;
    unsigned long long at_us;
    unsigned compute_percent, memory_percent, encoder_percent, decoder_percent;
} process_use;
typedef struct {
    unsigned compute_percent, memory_percent;
} device_use;
enum { SUCCESS = 0, NO_SAMPLES = 6, COMPUTE_CLOCK = 1, DIE_SENSOR = 0 };
/* Not 0x08, a slowdown by the hardware: heat and the power supply both set it. */
enum { POWER_REASONS = 0x04 | 0x80, HEAT_REASONS = 0x20 | 0x40 };

enum { MAX_PROCESSES = 128, NAME_BYTES = 96 };

typedef struct {
    device handle;
    char model[NAME_BYTES];
    bool is_servers;
    double held_bytes; /* the most that the server had there; 0 where that is not told */
    unsigned long long read_at_us, first_mj;
} card;

typedef struct {
    tt_gpus gpus;
    int (*init)(void), (*shutdown)(void), (*count)(unsigned *), (*handle)(unsigned, device *);
    int (*name)(device, char *, unsigned), (*uuid)(device, char *, unsigned),
        (*memory)(device, memory_info *);
    int (*clock)(device, int, unsigned *), (*temperature)(device, int, unsigned *);
    int (*reasons)(device, unsigned long long *), (*processes)(device, unsigned *, process_info *);
    int (*use)(device, process_use *, unsigned *, unsigned long long), (*busy)(device, device_use *);
    int (*milliwatts)(device, unsigned *), (*millijoules)(device, unsigned long long *);
    card cards[TT_MAX_LOCAL_GPUS];
} library;

typedef enum { UNUSED, MAYBE_SERVERS, SERVERS } tenancy;

/* In a container NVML shows the host's pids, so that
 * the server cannot be told from its neighbours; nothing is then said of either. */
static tenancy read_processes(const library *nvml, device gpu, const tt_host *host, double *values) {
    process_info processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES, others = 0;
    if (!nvml->processes || nvml->processes(gpu, &count, processes) != SUCCESS) return MAYBE_SERVERS;
    for (unsigned i = 0; i < count; i++) {
        if (!tt_host_is_server(host, processes[i].pid)) {
            others++;
        } else if (processes[i].used_bytes != ULLONG_MAX) {
            values[TT_GPU_SERVER_BYTES] =
                fmax(values[TT_GPU_SERVER_BYTES], 0) + (double)processes[i].used_bytes;
        }
    }
    if (others == count) return count ? MAYBE_SERVERS : UNUSED;
    values[TT_GPU_OTHER_PROCESSES] = others;
    return SERVERS;
}

static double others_share(const library *nvml, const card *gpu, const tt_host *host) {
    process_use uses[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES, percent = 0;
    int result = nvml->use ? nvml->use(gpu->handle, uses, &count, gpu->read_at_us) : -1;
    if (result != SUCCESS) return result == NO_SAMPLES ? 0 : NAN;
    for (unsigned i = 0; i < count; i++) {
        bool is_counted = tt_host_is_server(host, uses[i].pid);
        for (unsigned later = i + 1; later < count; later++) is_counted |= uses[later].pid == uses[i].pid;
        if (!is_counted) percent += TT_MIN(uses[i].compute_percent, 100);
    }
    return TT_MIN(percent, 100) / 100.0;
}

static void read_health(const library *nvml, device gpu, double *values) {
    unsigned number = 0;
    unsigned long long reasons = 0;
    if (nvml->clock(gpu, COMPUTE_CLOCK, &number) == SUCCESS) values[TT_GPU_MHZ] = number;
    if (nvml->temperature && nvml->temperature(gpu, DIE_SENSOR, &number) == SUCCESS)
        values[TT_GPU_CELSIUS] = number;
    if (!nvml->reasons || nvml->reasons(gpu, &reasons) != SUCCESS) return;
    values[TT_GPU_HEAT_LIMITED] = (reasons & HEAT_REASONS) != 0;
    values[TT_GPU_POWER_LIMITED] = (reasons & POWER_REASONS) != 0;
}

/* GPUs before Volta count no energy, and one that is split by MIG tells no use. */
static void read_power(const library *nvml, card *gpu, double *values) {
    device_use use;
    unsigned milliwatts = 0;
    unsigned long long millijoules = 0;
    if (nvml->busy && nvml->busy(gpu->handle, &use) == SUCCESS)
        values[TT_GPU_BUSY_SHARE] = TT_MIN(use.compute_percent, 100) / 100.0;
    if (nvml->milliwatts && nvml->milliwatts(gpu->handle, &milliwatts) == SUCCESS)
        values[TT_GPU_WATTS] = milliwatts / 1e3;
    if (!nvml->millijoules || nvml->millijoules(gpu->handle, &millijoules) != SUCCESS) return;
    /* The count starts again when the driver is loaded again. Ours then falls too, which marks that. */
    gpu->first_mj = TT_MIN(gpu->first_mj, millijoules);
    values[TT_GPU_ENERGY_J] = (double)(millijoules - gpu->first_mj) / 1e3;
}

static void read_card(tt_gpus *gpus, size_t index, const tt_host *host, tt_sample *sample,
                      tt_sample *machine) {
    (void)machine;
    library *nvml = (library *)gpus;
    card *gpu = &nvml->cards[index];
    double *values = sample->values;
    memory_info memory;
    if (nvml->memory(gpu->handle, &memory) == SUCCESS) {
        values[TT_GPU_USED_BYTES] = (double)memory.used;
        values[TT_GPU_TOTAL_BYTES] = (double)memory.total;
    }
    tenancy whose = read_processes(nvml, gpu->handle, host, values);
    if (whose == SERVERS) values[TT_GPU_OTHERS_SHARE] = others_share(nvml, gpu, host);
    gpu->read_at_us = (unsigned long long)tt_wall_us();
    if (whose == SERVERS || (whose == MAYBE_SERVERS && gpus->count == 1)) {
        gpu->is_servers = true;
        gpu->held_bytes = fmax(gpu->held_bytes, values[TT_GPU_SERVER_BYTES]);
        read_health(nvml, gpu->handle, values);
    }
    /* Last, so that the sample's stamp is the energy's. */
    read_power(nvml, gpu, values);
}

/* "4x NAME" for several of one kind, and a list for unlike ones. */
static void name_servers_gpus(const library *nvml, tt_watched *watched) {
    const card *end = nvml->cards + nvml->gpus.count;
    double most_bytes = 0;
    for (const card *gpu = nvml->cards; gpu < end; gpu++) most_bytes = fmax(most_bytes, gpu->held_bytes);
    const char *first = "";
    tt_buf names = {0};
    unsigned count = 0, alike = 0;
    for (const card *gpu = nvml->cards; gpu < end; gpu++) {
        if (!gpu->is_servers || gpu->held_bytes < TT_LEAST_SHARE_HELD * most_bytes) continue;
        if (!count) first = gpu->model;
        alike += strcmp(gpu->model, first) == 0;
        tt_buf_printf(&names, "%s%s", count++ ? ", " : "", gpu->model);
    }
    if (count > 1 && alike == count) {
        tt_buf_truncate(&names, 0);
        tt_buf_printf(&names, "%ux %s", count, first);
    }
    tt_text_clean(watched->gpu, sizeof watched->gpu, tt_buf_span(&names));
    tt_buf_free(&names);
}

static void close_library(tt_gpus *gpus, tt_watched *server, tt_watched *each) {
    (void)each;
    library *nvml = (library *)gpus;
    name_servers_gpus(nvml, server);
    nvml->shutdown();
    free(nvml);
}

static void add_card(library *nvml, unsigned index) {
    card *gpu = &nvml->cards[nvml->gpus.count];
    if (nvml->handle(index, &gpu->handle) != SUCCESS) return;
    char model[NAME_BYTES + 1] = "", id[NAME_BYTES + 1] = "";
    if (nvml->name(gpu->handle, model, NAME_BYTES) != SUCCESS) snprintf(model, sizeof model, "unnamed");
    tt_span_copy(gpu->model, sizeof gpu->model, tt_span_of(model));
    if (!nvml->uuid || nvml->uuid(gpu->handle, id, NAME_BYTES) != SUCCESS)
        snprintf(id, sizeof id, "#%u", index);
    snprintf(nvml->gpus.names[nvml->gpus.count++], sizeof *nvml->gpus.names, "%s %s", model, id);
    gpu->read_at_us = (unsigned long long)tt_wall_us();
    gpu->first_mj = ULLONG_MAX;
}

tt_gpus *tt_nvml_open(void) {
    void *file = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!file) return NULL;
    library *nvml = tt_alloc(1, sizeof *nvml);
    nvml->gpus.read = read_card, nvml->gpus.close = close_library;
#define LOAD(member, symbol) (nvml->member = (__typeof__(nvml->member))dlsym(file, symbol))
    bool loaded = LOAD(init, "nvmlInit_v2") && LOAD(shutdown, "nvmlShutdown") &&
                  LOAD(count, "nvmlDeviceGetCount_v2") && LOAD(handle, "nvmlDeviceGetHandleByIndex_v2") &&
                  LOAD(name, "nvmlDeviceGetName") && LOAD(memory, "nvmlDeviceGetMemoryInfo") &&
                  LOAD(clock, "nvmlDeviceGetClockInfo");
    /* These come and go between driver releases. */
    LOAD(temperature, "nvmlDeviceGetTemperature");
    LOAD(processes, "nvmlDeviceGetComputeRunningProcesses_v3");
    LOAD(use, "nvmlDeviceGetProcessUtilization");
    if (!LOAD(reasons, "nvmlDeviceGetCurrentClocksEventReasons"))
        LOAD(reasons, "nvmlDeviceGetCurrentClocksThrottleReasons");
    LOAD(uuid, "nvmlDeviceGetUUID");
    LOAD(busy, "nvmlDeviceGetUtilizationRates");
    LOAD(milliwatts, "nvmlDeviceGetPowerUsage");
    LOAD(millijoules, "nvmlDeviceGetTotalEnergyConsumption");
    unsigned count = 0;
    if (loaded && nvml->init() == SUCCESS) {
        nvml->count(&count);
        for (unsigned i = 0; i < count && nvml->gpus.count < TT_MAX_LOCAL_GPUS; i++) add_card(nvml, i);
        if (nvml->gpus.count) return &nvml->gpus;
        nvml->shutdown();
    }
    free(nvml);
    return NULL;
}
