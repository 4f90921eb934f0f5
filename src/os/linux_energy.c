#include "os/linux_energy.h"

#include <math.h>

#include "os/linux_files.h"

/* AMD's zones have this name too. */
static tt_span read_zone(tt_buf *scratch, int zone, const char *file) {
    return tt_read_system_file(scratch, "/sys/class/powercap/intel-rapl:%d/%s", zone, file);
}

/* Not psys, which holds the packages a second time. */
static void find_packages(tt_rapl *rapl, tt_buf *scratch) {
    rapl->searched = true;
    for (int zone = 0; zone < TT_MAX_RAPL_ZONES; zone++)
        if (tt_span_starts(read_zone(scratch, zone, "name"), "package"))
            rapl->packages[rapl->count++] = (struct tt_rapl_package){
                zone, tt_number_in(read_zone(scratch, zone, "max_energy_range_uj")), NAN};
}

double tt_rapl_joules(tt_rapl *rapl, tt_buf *scratch) {
    if (!rapl->searched) find_packages(rapl, scratch);
    bool is_whole = rapl->count > 0;
    for (struct tt_rapl_package *package = rapl->packages; package < rapl->packages + rapl->count;
         package++) {
        double now_uj = tt_number_in(read_zone(scratch, package->zone, "energy_uj"));
        is_whole &= !isnan(now_uj);
        if (isnan(now_uj)) continue;
        if (!isnan(package->last_uj))
            rapl->total_uj += now_uj - package->last_uj + (now_uj < package->last_uj ? package->range_uj : 0);
        package->last_uj = now_uj;
    }
    return is_whole ? round(rapl->total_uj / 1e3) / 1e3 : NAN;
}
