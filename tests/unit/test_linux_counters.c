/* Cgroups, heat and energy, read from a tree that stands in for /proc and /sys. */
#include "unit.h"

#ifdef __linux__
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "os/linux_cgroups.h"
#include "os/linux_energy.h"
#include "os/linux_files.h"
#include "os/linux_heat.h"

#define GROUPS "/sys/fs/cgroup"
#define CPUS "/sys/devices/system/cpu"

static char root[64];
static tt_buf scratch;

static int make_tree(void **state) {
    (void)state;
    strcpy(root, "/tmp/tokentail-tree-XXXXXX");
    tt_system_root = root;
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static int remove_tree(void **state) {
    (void)state;
    tt_buf_free(&scratch);
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    if (!file) abort();
    fprintf(file, "%s\n", text);
    fclose(file);
}

static tt_sample read_groups(void) {
    tt_cgroups groups;
    tt_sample sample = tt_sample_blank(0);
    tt_cgroups_find(&groups, 42, &scratch);
    tt_cgroups_read(&groups, true, &scratch, &sample);
    return sample;
}

static tt_sample read_heat(tt_heat *heat) {
    tt_sample sample = tt_sample_blank(0);
    tt_heat_read(heat, &scratch, &sample);
    return sample;
}

TEST(version_2_takes_the_tightest_limit_on_the_way_up) {
    put("/proc/42/cgroup", "0::/pod/box");
    put(GROUPS "/pod/box/cpu.max", "max 100000");
    put(GROUPS "/pod/box/cpu.stat", "throttled_usec 1");
    put(GROUPS "/pod/cpu.max", "50000 100000");
    put(GROUPS "/pod/cpu.stat", "nr_throttled 9\nthrottled_usec 7000");
    put(GROUPS "/pod/memory.max", "9000");
    put(GROUPS "/pod/box/memory.max", "max");
    put(GROUPS "/pod/box/memory.high", "4000");
    put(GROUPS "/pod/box/memory.stat", "workingset_refault_anon 1\nworkingset_refault_file 55");
    tt_sample sample = read_groups();
    assert_near(sample.values[TT_QUOTA_CORES], 0.5, 0);
    assert_near(sample.values[TT_THROTTLED_US], 7000, 0);
    assert_near(sample.values[TT_MEMORY_LIMIT_BYTES], 4000, 0);
    assert_near(sample.values[TT_REFAULTS], 55, 0);
}

TEST(version_1_counts_in_nanoseconds_and_outranks_an_empty_version_2) {
    put("/proc/42/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/box\n3:memory:/box\n0::/");
    put(GROUPS "/cpu/box/cpu.cfs_quota_us", "150000");
    put(GROUPS "/cpu/box/cpu.cfs_period_us", "100000");
    put(GROUPS "/cpu/box/cpu.stat", "nr_throttled 9\nthrottled_time 7000000");
    put(GROUPS "/memory/box/memory.limit_in_bytes", "4000");
    put(GROUPS "/memory/box/memory.stat", "workingset_refault_file 5\ntotal_workingset_refault_file 55");
    tt_sample sample = read_groups();
    assert_near(sample.values[TT_QUOTA_CORES], 1.5, 0);
    assert_near(sample.values[TT_THROTTLED_US], 7000, 0);
    assert_near(sample.values[TT_MEMORY_LIMIT_BYTES], 4000, 0);
    assert_near(sample.values[TT_REFAULTS], 55, 0);
}

TEST(no_limit_is_absent) {
    put("/proc/42/cgroup", "4:cpu:/\n3:memory:/");
    put(GROUPS "/cpu/cpu.cfs_quota_us", "-1");
    put(GROUPS "/cpu/cpu.cfs_period_us", "100000");
    put(GROUPS "/memory/memory.limit_in_bytes", "9223372036854771712");
    tt_sample sample = read_groups();
    assert_true(isnan(sample.values[TT_QUOTA_CORES]) && isnan(sample.values[TT_MEMORY_LIMIT_BYTES]));
}

TEST(a_containers_own_limit_binds_only_the_processes_in_it) {
    put(GROUPS "/cpu.max", "200000 100000");
    put("/proc/42/cgroup", "0::/docker/not-mounted");
    assert_near(read_groups().values[TT_QUOTA_CORES], 2, 0);
    put("/proc/42/cgroup", "0::/../sibling");
    assert_true(isnan(read_groups().values[TT_QUOTA_CORES]));
}

TEST(heat_is_the_cpus_own_sensor_and_the_fastest_core) {
    put("/sys/class/hwmon/hwmon0/name", "nvme");
    put("/sys/class/hwmon/hwmon0/temp1_input", "30000");
    put("/sys/class/hwmon/hwmon2/name", "coretemp");
    put("/sys/class/hwmon/hwmon2/temp1_input", "91600");
    put(CPUS "/cpu0/cpufreq/scaling_cur_freq", "800000");
    put(CPUS "/cpu1/cpufreq/scaling_cur_freq", "3400000");
    tt_sample sample = read_heat(&(tt_heat){0});
    assert_near(sample.values[TT_CPU_CELSIUS], 92, 0);
    assert_near(sample.values[TT_CPU_MHZ], 3400, 0);
    assert_true(isnan(sample.values[TT_CPU_HEAT_LIMITED]));
}

TEST(only_new_throttle_events_count) {
    tt_heat heat = {0};
    put(CPUS "/cpu0/thermal_throttle/package_throttle_count", "500");
    assert_true(isnan(read_heat(&heat).values[TT_CPU_HEAT_LIMITED]));
    assert_near(read_heat(&heat).values[TT_CPU_HEAT_LIMITED], 0, 0);
    put(CPUS "/cpu0/thermal_throttle/package_throttle_count", "501");
    assert_near(read_heat(&heat).values[TT_CPU_HEAT_LIMITED], 1, 0);
}

#define ZONE "/sys/class/powercap/intel-rapl:"

TEST(energy_is_that_of_the_packages_and_goes_on_past_a_wrap) {
    tt_rapl rapl = {0};
    put(ZONE "0/name", "package-0"), put(ZONE "1/name", "package-1"), put(ZONE "2/name", "psys");
    put(ZONE "0/max_energy_range_uj", "262143000000"), put(ZONE "1/max_energy_range_uj", "262143000000");
    put(ZONE "0/energy_uj", "262140000000"), put(ZONE "1/energy_uj", "5000000"), put(ZONE "2/energy_uj", "0");
    assert_near(tt_rapl_joules(&rapl, &scratch), 0, 0);
    put(ZONE "0/energy_uj", "7000000"), put(ZONE "1/energy_uj", "25000000"),
        put(ZONE "2/energy_uj", "90000000");
    assert_near(tt_rapl_joules(&rapl, &scratch), 10 + 20, 1e-9);
}

TEST(energy_is_absent_unless_every_package_can_be_read) {
    assert_true(isnan(tt_rapl_joules(&(tt_rapl){0}, &scratch)));
    put(ZONE "0/name", "package-0"), put(ZONE "1/name", "package-1"), put(ZONE "0/energy_uj", "1000000");
    assert_true(isnan(tt_rapl_joules(&(tt_rapl){0}, &scratch)));
}

#define IN_TREE(name) cmocka_unit_test_setup_teardown(name, make_tree, remove_tree)
RUN_TESTS(IN_TREE(version_2_takes_the_tightest_limit_on_the_way_up),
          IN_TREE(version_1_counts_in_nanoseconds_and_outranks_an_empty_version_2),
          IN_TREE(energy_is_that_of_the_packages_and_goes_on_past_a_wrap),
          IN_TREE(energy_is_absent_unless_every_package_can_be_read), IN_TREE(no_limit_is_absent),
          IN_TREE(a_containers_own_limit_binds_only_the_processes_in_it),
          IN_TREE(heat_is_the_cpus_own_sensor_and_the_fastest_core), IN_TREE(only_new_throttle_events_count))
#else
TEST(these_counters_need_linux) {
    skip();
}

RUN_TESTS(T(these_counters_need_linux))
#endif
