#include "os/linux_heat.h"

#include <math.h>
#include <stdio.h>

#include "os/linux_files.h"

enum { MAX_SENSORS = 32, MAX_CORES_READ = 32 };

/* Only the CPU's own sensor: reading a disk's can wake it. */
static void find_sensor(tt_heat *heat, tt_buf *scratch) {
    static const char *const drivers[] = {"coretemp", "k10temp", "zenpower", "cpu_thermal"};
    heat->searched = true;
    heat->throttle_events = NAN;
    for (int sensor = 0; sensor < MAX_SENSORS && !*heat->sensor; sensor++) {
        tt_span driver = tt_read_system_file(scratch, "/sys/class/hwmon/hwmon%d/name", sensor);
        for (size_t i = 0; i < TT_COUNT(drivers); i++)
            if (tt_span_is(driver, drivers[i]))
                snprintf(heat->sensor, sizeof heat->sensor, "/sys/class/hwmon/hwmon%d/temp1_input", sensor);
    }
}

void tt_heat_read(tt_heat *heat, tt_buf *scratch, tt_sample *sample) {
    if (!heat->searched) find_sensor(heat, scratch);
    if (*heat->sensor)
        sample->values[TT_CPU_CELSIUS] =
            round(tt_number_in(tt_read_system_file(scratch, "%s", heat->sensor)) / 1e3);
    /* The fastest core, since idle ones slow down by design. */
    for (int core = 0; core < MAX_CORES_READ; core++) {
        double khz = tt_number_in(
            tt_read_system_file(scratch, "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_cur_freq", core));
        if (isnan(khz)) break;
        sample->values[TT_CPU_MHZ] = fmax(sample->values[TT_CPU_MHZ], round(khz / 1e3));
    }
    double events = tt_number_in(
        tt_read_system_file(scratch, "/sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count"));
    if (!isnan(events - heat->throttle_events))
        sample->values[TT_CPU_HEAT_LIMITED] = events > heat->throttle_events;
    heat->throttle_events = events;
}
