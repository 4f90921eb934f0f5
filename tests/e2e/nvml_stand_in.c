/* A libnvidia-ml.so.1 whose state comes from NVML_* variables. It has NVML_GPUS devices, or one. On the last
 * NVML_IDLE_GPUS of them the server has only a CUDA context. A working device draws NVML_WATTS and an idle
 * one 50; with NVML_OLD they count no energy, as before Volta. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { NEIGHBOUR = 0x7FFFFFF0, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7 };

typedef struct {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
} process_info;

typedef struct {
    unsigned pid;
    unsigned long long at_us;
    unsigned compute_percent, memory_percent, encoder_percent, decoder_percent;
} process_use;

static unsigned setting(const char *name) {
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 10) : 0;
}

static char devices[16];

static unsigned index_of(const void *device) {
    return (unsigned)((const char *)device - devices);
}

static int is_idle(const void *device) {
    return index_of(device) && index_of(device) + setting("NVML_IDLE_GPUS") >= setting("NVML_GPUS");
}

static unsigned server_mb(const void *device) {
    return is_idle(device) ? 300 : setting("NVML_SERVER_MB");
}

static unsigned watts(const void *device) {
    return is_idle(device) ? 50 : setting("NVML_WATTS");
}

static unsigned long long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1000ULL * (unsigned long long)now.tv_sec + (unsigned long long)now.tv_nsec / 1000000;
}

int nvmlInit_v2(void) {
    return 0;
}

int nvmlShutdown(void) {
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = setting("NVML_GPUS") ? setting("NVML_GPUS") : 1;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = &devices[index % sizeof devices];
    return 0;
}

int nvmlDeviceGetName(void *device, char *name, unsigned size) {
    (void)device;
    const char *given = getenv("NVML_NAME");
    snprintf(name, size, "%s", given ? given : "Stand-in GPU");
    return 0;
}

int nvmlDeviceGetUUID(void *device, char *uuid, unsigned size) {
    int length = snprintf(uuid, size, "GPU-%08x-0000-4000-8000-000000000000", index_of(device));
    return length < (int)size ? 0 : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned compute_and_memory_percent[2]) {
    compute_and_memory_percent[0] = is_idle(device) || !setting("NVML_SERVER_MB") ? 0 : 90;
    compute_and_memory_percent[1] = compute_and_memory_percent[0] / 2;
    return 0;
}

/* No real reading is the same twice. */
int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) {
    static unsigned readings[sizeof devices];
    *milliwatts = 1000 * watts(device) + readings[index_of(device)]++ % 2;
    return setting("NVML_WATTS") ? 0 : NOT_SUPPORTED;
}

int nvmlDeviceGetTotalEnergyConsumption(void *device, unsigned long long *millijoules) {
    *millijoules = watts(device) * now_ms();
    return setting("NVML_WATTS") && !setting("NVML_OLD") ? 0 : NOT_SUPPORTED;
}

int nvmlDeviceGetMemoryInfo(void *device, unsigned long long total_free_used[3]) {
    (void)device;
    total_free_used[0] = 24000000000;
    total_free_used[2] = 1000000ULL * (300 + setting("NVML_SERVER_MB"));
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return 0;
}

int nvmlDeviceGetClockInfo(void *device, int clock, unsigned *mhz) {
    (void)device, (void)clock;
    *mhz = 1800;
    return 0;
}

int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *celsius) {
    (void)device, (void)sensor;
    *celsius = 88;
    return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, unsigned long long *reasons) {
    (void)device;
    *reasons = setting("NVML_REASONS");
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, process_info *processes) {
    processes[0] = (process_info){setting("NVML_SERVER_PID"), 1000000ULL * server_mb(device)};
    processes[1] = (process_info){NEIGHBOUR, 300000000};
    *count = setting("NVML_SERVER_MB") ? 2 : 0;
    return 0;
}

int nvmlDeviceGetProcessUtilization(void *device, process_use *uses, unsigned *count,
                                    unsigned long long since_us) {
    (void)device;
    uses[0] = (process_use){setting("NVML_SERVER_PID"), since_us, 40};
    uses[1] = (process_use){NEIGHBOUR, since_us, setting("NVML_OTHERS_PERCENT")};
    *count = 2;
    return 0;
}
