/* macOS has no cgroups and no counters of the time lost to pressure. */
#include "os/host.h"

#include <libproc.h>
#include <mach/mach.h>
#include <mach/mach_time.h>
#include <math.h>

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "os/darwin_frameworks.h"
#include "os/processes.h"

/* From libSystem. Not every cross-compiler ships <notify.h>. */
uint32_t notify_register_check(const char *name, int *token);
uint32_t notify_get_state(int token, uint64_t *state);
uint32_t notify_cancel(int token);
enum { NOTIFY_STATUS_OK };

enum { FULL_READINGS_PER_RECOUNT = 5, MAX_DESCRIPTORS = 4096 };

struct tt_host {
    tt_processes processes;
    double cpu_us, system_us, wait_us, major_faults, read_bytes;
    double default_wired_limit_bytes;
    int full_readings, heat_token;
    bool knows_heat;
    host_t port;
};

/* Task times are in Mach ticks, which are nanoseconds only on Intel. */
static double ticks_to_us(uint64_t ticks) {
    mach_timebase_info_data_t base;
    mach_timebase_info(&base);
    return round((double)ticks * base.numer / base.denom / 1e3);
}

void tt_each_pid(tt_pid_visitor *visit, void *context) {
    int room = 2 * proc_listallpids(NULL, 0);
    if (room <= 0) return;
    int *pids = tt_alloc((size_t)room, sizeof *pids);
    int count = proc_listallpids(pids, room * (int)sizeof *pids);
    for (int i = 0; i < count; i++) visit(context, pids[i]);
    free(pids);
}

bool tt_read_process(int pid, tt_process_facts *facts) {
    struct proc_taskallinfo info;
    if (proc_pidinfo(pid, PROC_PIDTASKALLINFO, 0, &info, sizeof info) != (int)sizeof info) return false;
    *facts =
        (tt_process_facts){.pid = pid,
                           .parent = (int)info.pbsd.pbi_ppid,
                           .cpu_us = ticks_to_us(info.ptinfo.pti_total_user + info.ptinfo.pti_total_system),
                           .system_us = ticks_to_us(info.ptinfo.pti_total_system),
                           .major_faults = info.ptinfo.pti_pageins,
                           .resident_bytes = (double)info.ptinfo.pti_resident_size,
                           .threads = info.ptinfo.pti_threadnum};
    tt_span_copy(facts->name, sizeof facts->name,
                 (tt_span){info.pbsd.pbi_comm, strnlen(info.pbsd.pbi_comm, MAXCOMLEN)});
    return true;
}

typedef struct {
    int port, found;
    struct proc_fdinfo descriptors[MAX_DESCRIPTORS];
} socket_search;

static void visit_process(void *context, int pid) {
    socket_search *search = context;
    int bytes = search->found
                    ? 0
                    : proc_pidinfo(pid, PROC_PIDLISTFDS, 0, search->descriptors, sizeof search->descriptors);
    for (int i = 0; i < bytes / (int)sizeof search->descriptors[0]; i++) {
        struct socket_fdinfo info;
        if (search->descriptors[i].proc_fdtype != PROX_FDTYPE_SOCKET ||
            proc_pidfdinfo(pid, search->descriptors[i].proc_fd, PROC_PIDFDSOCKETINFO, &info, sizeof info) !=
                (int)sizeof info)
            continue;
        const struct tcp_sockinfo *tcp = &info.psi.soi_proto.pri_tcp;
        if (info.psi.soi_kind == SOCKINFO_TCP && tcp->tcpsi_state == TSI_S_LISTEN &&
            ntohs((uint16_t)tcp->tcpsi_ini.insi_lport) == search->port)
            search->found = pid;
    }
}

int tt_find_listener(int port) {
    socket_search *search = tt_alloc(1, sizeof *search);
    search->port = port;
    tt_each_pid(visit_process, search);
    int found = search->found;
    free(search);
    return found;
}

/* Of 32 bits or 64; NAN where this Mac has no such setting. */
static double read_setting(const char *name) {
    uint64_t value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 ? (double)value : NAN;
}

tt_host *tt_host_open(int64_t pid, int port) {
    tt_host *host = tt_alloc(1, sizeof *host);
    host->processes.root = pid > 0 ? (int)pid : tt_find_listener(port);
    host->port = mach_host_self();
    /* 0 stands for the default, which only Metal tells. */
    host->default_wired_limit_bytes =
        read_setting("iogpu.wired_limit_mb") == 0 ? tt_metal_working_set_bytes() : NAN;
    host->knows_heat =
        notify_register_check("com.apple.system.thermalpressurelevel", &host->heat_token) == NOTIFY_STATUS_OK;
    tt_processes_refresh(&host->processes, false);
    return host;
}

static void read_server_process(tt_host *host, tt_process *process, double *values) {
    tt_process before = *process;
    struct rusage_info_v4 usage;
    if (!tt_read_process(process->now.pid, &process->now) ||
        proc_pid_rusage(process->now.pid, RUSAGE_INFO_V4, (rusage_info_t *)&usage) != 0)
        return;
    values[TT_SERVER_FOOTPRINT_BYTES] =
        fmax(values[TT_SERVER_FOOTPRINT_BYTES], 0) + (double)usage.ri_phys_footprint;
    values[TT_SERVER_WIRED_BYTES] = fmax(values[TT_SERVER_WIRED_BYTES], 0) + (double)usage.ri_wired_size;
    process->read_bytes = (double)usage.ri_diskio_bytesread;
    /* Runnable time includes the time spent running. */
    process->wait_us =
        ticks_to_us(usage.ri_runnable_time) - ticks_to_us(usage.ri_user_time + usage.ri_system_time);
    if (!process->readings++) return;
    host->cpu_us += fmax(process->now.cpu_us - before.now.cpu_us, 0);
    host->system_us += fmax(process->now.system_us - before.now.system_us, 0);
    host->major_faults += fmax(process->now.major_faults - before.now.major_faults, 0);
    host->read_bytes += fmax(process->read_bytes - before.read_bytes, 0);
    host->wait_us += fmax(process->wait_us - before.wait_us, 0);
}

static void read_server(tt_host *host, double *values) {
    double resident_bytes = 0, threads = 0;
    for (size_t i = 0; i < host->processes.count; i++) {
        tt_process *process = &host->processes.items[i];
        if (!process->is_server) continue;
        read_server_process(host, process, values);
        resident_bytes += process->now.resident_bytes;
        threads += process->now.threads;
    }
    if (threads == 0) return;
    values[TT_SERVER_CPU_US] = host->cpu_us;
    values[TT_SERVER_SYSTEM_US] = host->system_us;
    values[TT_SERVER_WAIT_US] = host->wait_us;
    values[TT_SERVER_MAJOR_FAULTS] = host->major_faults;
    values[TT_SERVER_READ_BYTES] = host->read_bytes;
    values[TT_SERVER_RESIDENT_BYTES] = resident_bytes;
    values[TT_SERVER_THREADS] = threads;
}

static void read_slow_counters(tt_host *host, double *values) {
    tt_processes_refresh(&host->processes, ++host->full_readings % FULL_READINGS_PER_RECOUNT == 0);
    values[TT_SERVER_CORES] = (double)sysconf(_SC_NPROCESSORS_ONLN);
    values[TT_PERFORMANCE_CORES] = read_setting("hw.perflevel0.physicalcpu");
    values[TT_MEMORY_PRESSURE_LEVEL] = read_setting("kern.memorystatus_vm_pressure_level");
    values[TT_LOW_POWER] = tt_low_power_mode();
    double limit_mb = read_setting("iogpu.wired_limit_mb");
    values[TT_WIRED_LIMIT_BYTES] = limit_mb > 0 ? limit_mb * 0x1p20 : host->default_wired_limit_bytes;
    /* Only here, once a second: all programs together get as few as two fresh answers in that time. */
    vm_statistics64_data_t memory;
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    if (host_statistics64(host->port, HOST_VM_INFO64, (host_info64_t)&memory, &count) == KERN_SUCCESS) {
        values[TT_SWAP_INS] = (double)memory.swapins;
        values[TT_DECOMPRESSIONS] = (double)memory.decompressions;
    }
    uint64_t heat_level = 0;
    if (host->knows_heat && notify_get_state(host->heat_token, &heat_level) == NOTIFY_STATUS_OK)
        values[TT_CPU_HEAT_LIMITED] = heat_level > 0;
}

/* Unlike host_statistics, this call is not rationed. */
static double busy_us(const tt_host *host) {
    natural_t cores = 0;
    processor_info_array_t info = NULL;
    mach_msg_type_number_t count = 0;
    if (host_processor_info(host->port, PROCESSOR_CPU_LOAD_INFO, &cores, &info, &count) != KERN_SUCCESS)
        return NAN;
    const processor_cpu_load_info_data_t *loads = (const processor_cpu_load_info_data_t *)info;
    double ticks = 0;
    for (natural_t i = 0; i < cores; i++)
        ticks += (double)loads[i].cpu_ticks[CPU_STATE_USER] + loads[i].cpu_ticks[CPU_STATE_SYSTEM] +
                 loads[i].cpu_ticks[CPU_STATE_NICE];
    vm_deallocate(mach_task_self(), (vm_address_t)info, count * sizeof *info);
    return ticks * 1e6 / (double)sysconf(_SC_CLK_TCK);
}

void tt_host_read(tt_host *host, bool in_full, tt_sample *sample) {
    if (in_full) read_slow_counters(host, sample->values);
    read_server(host, sample->values);
    sample->values[TT_BUSY_US] = busy_us(host);
}

bool tt_host_is_server(const tt_host *host, int64_t pid) {
    const tt_process *process = tt_processes_find(&host->processes, pid);
    return process && process->is_server;
}

void tt_host_describe(tt_host *host, tt_watched *watched) {
    tt_processes_describe(&host->processes, watched);
}

void tt_host_close(tt_host *host, tt_watched *watched) {
    tt_processes_finish(&host->processes, watched);
    if (host->knows_heat) notify_cancel(host->heat_token);
    mach_port_deallocate(mach_task_self(), host->port);
    free(host);
}
