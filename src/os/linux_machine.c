#include "os/machine.h"

#include <glob.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/random.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/linux_files.h"

typedef void visit_fn(const char *folder, tt_buf *scratch, tt_buf *found);

static void visit_folders(const char *pattern, visit_fn *visit, tt_buf *scratch, tt_buf *found) {
    glob_t folders = {0};
    if (glob(pattern, 0, NULL, &folders) == 0)
        for (size_t i = 0; i < folders.gl_pathc; i++) visit(folders.gl_pathv[i], scratch, found);
    globfree(&folders);
}

static void visit_power_supply(const char *folder, tt_buf *scratch, tt_buf *found) {
    /* A mouse's battery has the scope "Device". */
    if (tt_span_is(tt_read_system_file(scratch, "%s/scope", folder), "Device")) return;
    bool draining = tt_span_is(tt_read_system_file(scratch, "%s/status", folder), "Discharging");
    if (draining) tt_buf_truncate(found, 0);
    if (!found->len) tt_buf_puts(found, draining ? "battery" : "mains");
}

static void add_gpu(tt_buf *found, tt_span name) {
    if (name.len) tt_buf_printf(found, "%s%.*s", found->len ? ", " : "", TT_SPAN_ARGS(name));
}

static void visit_nvidia_gpu(const char *folder, tt_buf *scratch, tt_buf *found) {
    add_gpu(found, tt_value_of(tt_read_system_file(scratch, "%s/information", folder), "Model"));
}

static void visit_render_node(const char *folder, tt_buf *scratch, tt_buf *found) {
    tt_span name = tt_read_system_file(scratch, "%s/device/product_name", folder);
    if (name.len) {
        add_gpu(found, name);
        return;
    }
    tt_span event = tt_read_system_file(scratch, "%s/device/uevent", folder);
    add_gpu(found, tt_value_of(event, "DRIVER"));
    if (found->len) tt_buf_printf(found, " %.*s", TT_SPAN_ARGS(tt_value_of(event, "PCI_ID")));
}

static void describe_system(tt_machine *machine, tt_buf *scratch) {
    struct utsname system;
    if (uname(&system) != 0) return;
    tt_span name = tt_value_of(tt_read_system_file(scratch, "/etc/os-release"), "PRETTY_NAME");
    if (tt_span_starts(name, "\"")) name = tt_span_skip(name, 1);
    name = tt_span_cut(&name, '"');
    tt_buf text = {0};
    tt_buf_printf(&text, "%.*s%s%s %s", TT_SPAN_ARGS(name), name.len ? ", " : "", system.sysname,
                  system.release);
    tt_text_clean(machine->os, sizeof machine->os, tt_buf_span(&text));
    tt_text_clean(machine->arch, sizeof machine->arch, tt_span_of(system.machine));
    tt_buf_free(&text);
}

void tt_machine_describe(tt_machine *machine) {
    tt_buf scratch = {0}, power = {0}, gpus = {0};
    describe_system(machine, &scratch);
    tt_span cpu = tt_value_of(tt_read_system_file(&scratch, "/proc/cpuinfo"), "model name");
    /* Arm names the board, not the processor. */
    if (!cpu.len) cpu = tt_span_of(tt_read_system_file(&scratch, "/proc/device-tree/model").ptr);
    tt_text_clean(machine->cpu, sizeof machine->cpu, cpu);
    tt_text_clean(machine->governor, sizeof machine->governor,
                  tt_read_system_file(&scratch, "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"));
    machine->cores = sysconf(_SC_NPROCESSORS_ONLN);
    machine->ram_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

    visit_folders("/sys/class/power_supply/*", visit_power_supply, &scratch, &power);
    tt_text_clean(machine->power, sizeof machine->power, tt_buf_span(&power));
    /* Not through NVML, which takes far longer to start than we do. */
    visit_folders("/proc/driver/nvidia/gpus/*", visit_nvidia_gpu, &scratch, &gpus);
    if (!gpus.len) visit_folders("/sys/class/drm/renderD*", visit_render_node, &scratch, &gpus);
    tt_text_clean(machine->gpu, sizeof machine->gpu, tt_buf_span(&gpus));
    tt_buf_free(&scratch);
    tt_buf_free(&power);
    tt_buf_free(&gpus);
}

void tt_machine_describe_clock(tt_header *header) {
    tt_buf scratch = {0};
    tt_span boot = tt_read_system_file(&scratch, "/proc/sys/kernel/random/boot_id");
    if (boot.len)
        snprintf(header->boot, sizeof header->boot, "%016llx",
                 (unsigned long long)tt_hash(TT_HASH_START, boot));
    header->clock_error_us = tt_wall_error_us();
    tt_buf_free(&scratch);
}
