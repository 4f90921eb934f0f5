#include "os/machine.h"

#include <stdio.h>
#include <sys/sysctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/random.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/darwin_frameworks.h"

static void read_text(const char *name, char *out, size_t size) {
    char value[256] = "";
    size_t len = sizeof value - 1;
    if (sysctlbyname(name, value, &len, NULL, 0) == 0) tt_text_clean(out, size, tt_span_of(value));
}

static void describe_power(tt_machine *machine) {
    const double unlimited = -2.0; /* kIOPSTimeRemainingUnlimited */
    double (*seconds_left)(void) =
        (double (*)(void))tt_framework_symbol("IOKit", "IOPSGetTimeRemainingEstimate");
    if (seconds_left)
        snprintf(machine->power, sizeof machine->power, "%s",
                 seconds_left() == unlimited ? "mains" : "battery");
}

void tt_machine_describe(tt_machine *machine) {
    char version[32] = "";
    struct utsname system;
    read_text("machdep.cpu.brand_string", machine->cpu, sizeof machine->cpu);
    read_text("kern.osproductversion", version, sizeof version);
    snprintf(machine->os, sizeof machine->os, "macOS %s", version);
    if (uname(&system) == 0) tt_text_clean(machine->arch, sizeof machine->arch, tt_span_of(system.machine));
    machine->cores = sysconf(_SC_NPROCESSORS_ONLN);
    int64_t ram_bytes = 0;
    size_t len = sizeof ram_bytes;
    if (sysctlbyname("hw.memsize", &ram_bytes, &len, NULL, 0) == 0) machine->ram_bytes = ram_bytes;
    /* On Apple silicon the GPU is part of the same chip. */
    if (tt_span_starts(tt_span_of(machine->cpu), "Apple"))
        snprintf(machine->gpu, sizeof machine->gpu, "%s", machine->cpu);
    describe_power(machine);
}

void tt_machine_describe_clock(tt_header *header) {
    char boot[64] = "";
    read_text("kern.bootsessionuuid", boot, sizeof boot);
    if (*boot)
        snprintf(header->boot, sizeof header->boot, "%016llx",
                 (unsigned long long)tt_hash(TT_HASH_START, tt_span_of(boot)));
    header->clock_error_us = tt_wall_error_us();
}
