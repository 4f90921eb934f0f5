#include "os/host.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "os/clock.h"
#include "os/linux_cgroups.h"
#include "os/linux_energy.h"
#include "os/linux_files.h"
#include "os/linux_heat.h"
#include "os/linux_states.h"
#include "os/linux_waits.h"
#include "record/settings.h"

/* Reading every process is the dearest step, and only names the neighbours. */
enum { FULL_READINGS_PER_RECOUNT = 5 };
/* Less than one busy thread uses between two readings. */
static const double IDLE_CPU_US = 90e3, RESTING_CPU_US = 40e3;

struct tt_host {
    tt_processes processes;
    tt_waits waits;
    tt_cgroups cgroups;
    tt_heat heat;
    tt_rapl rapl;
    cpu_set_t cores;                                    /* that the server may use */
    double cpu_us, system_us, major_faults, read_bytes; /* the server's, since the first reading */
    int full_readings;
    bool was_idle;
    int resting_readings;
    double newest_pid;
    tt_buf scratch;
};

tt_host *tt_host_open(int64_t pid, int port) {
    tt_host *host = tt_alloc(1, sizeof *host);
    host->processes.root = pid > 0 ? (int)pid : tt_find_listener(port);
    memset(&host->cores, 0xFF, sizeof host->cores);
    tt_processes_refresh(&host->processes, false);
    return host;
}

/* A process counts from its first reading. What it used before we found it belongs to no one moment. */
static double read_server_process(tt_host *host, tt_process *process, bool *reads_known) {
    tt_process_facts before = process->now;

    if (!tt_read_process(process->now.pid, &process->now)) return 0;
    double read_bytes = tt_number_in(
        tt_value_of(tt_read_system_file(&host->scratch, "/proc/%d/io", process->now.pid), "read_bytes"));
    /* A parent takes over the reads of a child that ends, so only a living leaf's own count. */
    if (process->readings && read_bytes > process->read_bytes &&
        process == tt_processes_main(&host->processes))
        host->read_bytes += read_bytes - process->read_bytes;
    *reads_known |= !isnan(read_bytes);
    process->read_bytes = read_bytes;
    if (!process->readings++) return 0;
    host->system_us += fmax(process->now.system_us - before.system_us, 0);
    host->major_faults += fmax(process->now.major_faults - before.major_faults, 0);
    return fmax(process->now.cpu_us - before.cpu_us, 0);
}

/* A server that never works, or has long been idle, is read only now and then. */
static void read_states(tt_host *host, bool has_worked, tt_sample *sample) {
    enum { EAGER_READINGS = 10, THEN_EVERY = 5 };
    host->resting_readings = has_worked ? 0 : host->resting_readings + 1;
    const tt_process *server = tt_processes_main(&host->processes);
    if (!server || (host->resting_readings > EAGER_READINGS && host->resting_readings % THEN_EVERY)) return;
    sample->values[TT_SERVER_STOPPED] = sample->values[TT_SERVER_ON_DISK] =
        sample->values[TT_SERVER_ON_OUTPUT] = 0;
    if (!has_worked) tt_count_blocked_threads(server->now.pid, &host->scratch, sample);
}

static void read_server(tt_host *host, tt_sample *sample) {
    double *values = sample->values, cpu_us = 0, resident_bytes = 0, threads = 0;
    bool reads_known = false;
    for (size_t i = 0; i < host->processes.count; i++) {
        tt_process *process = &host->processes.items[i];
        if (!process->is_server) continue;
        cpu_us += read_server_process(host, process, &reads_known);
        resident_bytes += process->now.resident_bytes;
        threads += process->now.threads;
    }
    if (threads == 0) return;
    host->cpu_us += cpu_us;
    host->was_idle = cpu_us < IDLE_CPU_US;
    tt_waits_read(&host->waits, &host->processes, cpu_us);
    read_states(host, cpu_us >= RESTING_CPU_US, sample);
    values[TT_SERVER_CPU_US] = host->cpu_us;
    values[TT_SERVER_SYSTEM_US] = host->system_us;
    values[TT_SERVER_MAJOR_FAULTS] = host->major_faults;
    values[TT_SERVER_RESIDENT_BYTES] = resident_bytes;
    values[TT_SERVER_THREADS] = threads;
    if (host->waits.is_known) values[TT_SERVER_WAIT_US] = round(host->waits.wait_us);
    if (reads_known) values[TT_SERVER_READ_BYTES] = host->read_bytes;
}

static void read_cores(tt_host *host, double *values) {
    enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, INTERRUPT, SOFT_INTERRUPT, STEAL, COLUMNS };
    double busy = 0, steal = 0, us_per_tick = 1e6 / (double)sysconf(_SC_CLK_TCK);
    tt_span lines = tt_read_system_file(&host->scratch, "/proc/stat");
    if (!lines.len) return;
    while (tt_span_starts(lines, "cpu")) {
        tt_span line = tt_span_cut(&lines, '\n');
        int64_t core = 0;
        if (!tt_parse_digits(tt_span_skip(tt_span_cut(&line, ' '), strlen("cpu")), &core) ||
            !CPU_ISSET((size_t)core, &host->cores))
            continue;
        double ticks[COLUMNS];
        tt_read_columns(line, ticks, COLUMNS);
        busy += ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[INTERRUPT] + ticks[SOFT_INTERRUPT];
        steal += ticks[STEAL];
    }
    values[TT_BUSY_US] = busy * us_per_tick;
    values[TT_STEAL_US] = steal * us_per_tick;
}

static double pressure_us(tt_host *host, const char *resource) {
    tt_read_system_file(&host->scratch, "/proc/pressure/%s", resource);
    const char *total = strstr(tt_buf_text(&host->scratch), "total=");
    return total ? tt_number_in(tt_span_of(total + strlen("total="))) : NAN;
}

static void read_slow_counters(tt_host *host, tt_sample *sample) {
    double *values = sample->values;
    tt_processes_refresh(&host->processes, ++host->full_readings % FULL_READINGS_PER_RECOUNT == 0);
    tt_span vmstat = tt_read_system_file(&host->scratch, "/proc/vmstat");
    values[TT_SWAP_INS] = tt_number_in(tt_value_of(vmstat, "pswpin"));
    values[TT_REFAULTS] = tt_number_in(tt_value_of(vmstat, "workingset_refault_file"));
    values[TT_CPU_PRESSURE_US] = pressure_us(host, "cpu");
    values[TT_MEMORY_PRESSURE_US] = pressure_us(host, "memory");
    values[TT_IO_PRESSURE_US] = pressure_us(host, "io");
    tt_heat_read(&host->heat, &host->scratch, sample);
    values[TT_CPU_ENERGY_J] = tt_rapl_joules(&host->rapl, &host->scratch);
    const tt_process *server = tt_processes_main(&host->processes);
    if (!server) return;
    int pid = server->now.pid;
    tt_cgroups_find(&host->cgroups, pid, &host->scratch);
    values[TT_SERVER_SWAP_BYTES] =
        1024 *
        tt_number_in(tt_value_of(tt_read_system_file(&host->scratch, "/proc/%d/status", pid), "VmSwap"));
    /* Settled once: the busy time is a sum over these cores, and must stay one series. */
    if (host->full_readings == 1 && sched_getaffinity(pid, sizeof host->cores, &host->cores) == 0)
        values[TT_SERVER_CORES] = CPU_COUNT(&host->cores);
}

/* A server that sits idle in mid-run may be starting a runner, whose CPU time would pass for a neighbour's.
 */
static void look_for_new_processes(tt_host *host) {
    tt_read_system_file(&host->scratch, "/proc/loadavg");
    double newest_pid = tt_number_in(tt_span_skip(tt_span_of(strrchr(tt_buf_text(&host->scratch), ' ')), 1));
    if (host->was_idle && newest_pid != host->newest_pid) tt_processes_refresh(&host->processes, false);
    host->newest_pid = newest_pid;
}

void tt_host_read(tt_host *host, bool in_full, tt_sample *sample) {
    if (in_full) {
        read_slow_counters(host, sample);
    } else {
        look_for_new_processes(host);
    }
    read_server(host, sample);
    read_cores(host, sample->values);
    tt_cgroups_read(&host->cgroups, in_full, &host->scratch, sample);
}

bool tt_host_is_server(const tt_host *host, int64_t pid) {
    const tt_process *process = tt_processes_find(&host->processes, pid);
    return process && process->is_server;
}

/* The process with the model comes first: Ollama hands its runner the values that it really uses. */
static void read_settings(tt_host *host, tt_watched *watched) {
    const tt_process *server = tt_processes_main(&host->processes);
    if (!server) return;
    tt_buf settings = {0};
    tt_settings_add(&settings, tt_read_system_file(&host->scratch, "/proc/%d/cmdline", server->now.pid));
    tt_settings_add(&settings, tt_read_system_file(&host->scratch, "/proc/%d/cmdline", host->processes.root));
    tt_settings_add(&settings, tt_read_system_file(&host->scratch, "/proc/%d/environ", host->processes.root));
    tt_span_copy(watched->settings, sizeof watched->settings, tt_buf_span(&settings));
    tt_buf_free(&settings);
}

void tt_host_describe(tt_host *host, tt_watched *watched) {
    read_settings(host, watched);
    tt_processes_describe(&host->processes, watched);
}

void tt_host_close(tt_host *host, tt_watched *watched) {
    read_settings(host, watched);
    tt_processes_finish(&host->processes, watched);
    tt_waits_free(&host->waits);
    tt_buf_free(&host->scratch);
    free(host);
}
