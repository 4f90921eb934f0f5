#include "unit.h"

#include "base/json_write.h"
#include "base/random.h"
#include "observe/stored_scrapes.h"
#include "record/run.h"

static int64_t add_source(void *run, tt_source *source, tt_part_kind kind) {
    (void)kind;
    return tt_run_add_source(run, source)->id;
}

static void add_sample(void *run, int64_t source, const tt_sample *sample) {
    tt_series_add_sample(tt_run_source(run, source)->series, sample);
}

static void add_watched(void *run, int64_t source, const tt_watched *watched) {
    tt_run_source(run, source)->watched = *watched;
}

static int64_t first_server(void *run, const char *addresses, const char *machines) {
    (void)run, (void)addresses, (void)machines;
    return 0;
}

typedef struct {
    tt_run run;
    tt_source_sink sink;
    tt_page_sources page;
} rig;

static void open_rig(rig *self) {
    *self = (rig){tt_run_blank(),
                  {add_source, add_sample, add_watched, &self->run},
                  {&self->sink, 0, "box:1", "box:1", "box", true}};
    tt_source server = tt_source_blank(TT_SOURCE_SERVER, TT_UNKNOWN, TT_SPAN("server"));
    tt_run_add_source(&self->run, &server);
}

static void close_rig(rig *self) {
    tt_page_sources_close(&self->page, "");
    tt_run_free(&self->run);
}

static void read_at(rig *self, int64_t at_s, const char *text) {
    tt_scrape page = tt_read_metrics(tt_span_of(text));
    for (size_t i = 0; i < page.count; i++)
        page.parts[i].sample.at_us =
            page.parts[i].unix_ms ? page.parts[i].unix_ms * TT_US_PER_MS : at_s * TT_US_PER_S;
    tt_page_sources_admit(&self->page, &page);
    tt_page_sources_add(&self->page, &page);
    tt_scrape_free(&page);
}

static double last(const tt_source *source, tt_counter counter) {
    const tt_series *series = &source->series[counter];
    return series->count ? series->points[series->count - 1].value : NAN;
}

TEST(a_node_gives_the_machines_counters_in_our_units) {
    rig self;
    open_rig(&self);
    read_at(&self, 1,
            "node_cpu_seconds_total{cpu=\"0\",mode=\"idle\"} "
            "100\nnode_cpu_seconds_total{cpu=\"0\",mode=\"iowait\"} 50\n"
            "node_cpu_seconds_total{cpu=\"0\",mode=\"user\"} "
            "1\nnode_cpu_seconds_total{cpu=\"1\",mode=\"user\"} 2\n"
            "node_cpu_seconds_total{cpu=\"1\",mode=\"softirq\"} "
            "0.5\nnode_cpu_seconds_total{cpu=\"1\",mode=\"steal\"} 0.25\n"
            "node_cpu_guest_seconds_total{cpu=\"1\",mode=\"user\"} 9\n"
            "node_pressure_io_waiting_seconds_total 3\nnode_pressure_io_stalled_seconds_total 2\n"
            "node_schedstat_waiting_seconds_total{cpu=\"0\"} "
            "1\nnode_schedstat_waiting_seconds_total{cpu=\"1\"} 3\n"
            "node_vmstat_pgpgin 2\nnode_cpu_scaling_frequency_hertz{cpu=\"0\"} "
            "3e9\nnode_cpu_scaling_frequency_hertz{cpu=\"1\"} 8e8\n"
            "node_hwmon_temp_celsius{chip=\"nvme_nvme0\"} "
            "80\nnode_hwmon_temp_celsius{chip=\"platform_coretemp_0\"} 61\n"
            "node_uname_info{nodename=\"gpu-7\"} 1\n");
    assert_int_equal(self.run.source_count, 2);
    const tt_source *node = self.run.sources[1];
    assert_int_equal(node->role, TT_SOURCE_HOST);
    assert_string_equal(node->machines, "gpu-7 box");
    assert_string_equal(node->addresses, "");
    assert_near(last(node, TT_BUSY_US), 3.5e6, 0);
    assert_near(last(node, TT_STEAL_US), 0.25e6, 0);
    assert_near(last(node, TT_MACHINE_CORES), 2, 0);
    assert_near(last(node, TT_IO_PRESSURE_US), 3e6, 0);
    assert_near(last(node, TT_RUN_QUEUE_US), 4e6, 0);
    assert_near(last(node, TT_DISK_READ_BYTES), 2048, 0);
    assert_near(last(node, TT_CPU_MHZ), 3000, 1e-6);
    assert_near(last(node, TT_CPU_CELSIUS), 61, 0);
    close_rig(&self);
}

TEST(energy_goes_on_rising_when_rapl_wraps) {
    rig self;
    open_rig(&self);
    read_at(&self, 1, "node_rapl_package_joules_total 262000\n");
    read_at(&self, 2, "node_rapl_package_joules_total 262100\n");
    read_at(&self, 3, "node_rapl_package_joules_total 57\n");
    read_at(&self, 4, "node_rapl_package_joules_total 107\n");
    assert_near(last(self.run.sources[1], TT_CPU_ENERGY_J), 262250, 1e-6);
    close_rig(&self);
}

#define SERVER "id=\"/p/a\",container=\"vllm\",image=\"v\",name=\"a\",pod=\"llm-0\""

TEST(only_a_container_that_could_be_the_server_is_kept_at_its_own_times) {
    static const char page[] =
        "container_memory_rss{id=\"/p\",container=\"\",image=\"\",name=\"\",pod=\"llm-0\"} 9e9 4000\n"
        "container_memory_rss{id=\"/p/b\",container=\"\",image=\"k8s.io/pause:3\",name=\"b\",pod=\"llm-0\"} "
        "9e9 4000\n"
        "container_memory_rss{id=\"/p/c\",container=\"POD\",name=\"c\",pod=\"llm-0\"} 9e9 4000\n"
        "container_memory_rss{id=\"/p/d\",container=\"sidecar\",name=\"d\",pod=\"llm-0\"} 1e7 4000\n"
        "container_memory_rss{id=\"/q/"
        "e\",container=\"etcd\",name=\"e\",namespace=\"kube-system\",pod=\"etcd\"} 9e9 4000\n"
        "container_memory_rss{" SERVER "} 1e7 4500\ncontainer_memory_mapped_file{" SERVER "} 1e9 4500\n"
        "container_cpu_cfs_throttled_seconds_total{" SERVER "} 1.5 4500\n"
        "container_memory_failures_total{" SERVER ",failure_type=\"pgfault\",scope=\"container\"} 900 4500\n"
        "container_memory_failures_total{" SERVER ",failure_type=\"pgmajfault\",scope=\"container\"} 7 4500\n"
        "container_memory_failures_total{" SERVER ",failure_type=\"pgmajfault\",scope=\"hierarchy\"} 7 4500\n"
        "container_spec_cpu_quota{" SERVER "} 150000\ncontainer_spec_cpu_period{" SERVER "} 100000\n"
        "container_spec_memory_limit_bytes{" SERVER "} 0\n";
    rig self;
    open_rig(&self);
    read_at(&self, 5, page);
    read_at(&self, 6, page);
    assert_int_equal(self.run.source_count, 2);
    const tt_source *container = self.run.sources[1];
    assert_string_equal(container->name, "pod=llm-0 container=vllm");
    assert_string_equal(container->addresses, "llm-0");
    assert_int_equal(container->series[TT_THROTTLED_US].count, 1);
    assert_int_equal(container->series[TT_THROTTLED_US].points->at_us, 4500000);
    assert_near(last(container, TT_THROTTLED_US), 1.5e6, 0);
    assert_near(last(container, TT_SERVER_RESIDENT_BYTES), 1.01e9, 0);
    assert_near(last(container, TT_SERVER_MAJOR_FAULTS), 7, 0);
    assert_near(last(container, TT_QUOTA_CORES), 1.5, 0);
    assert_true(isnan(last(container, TT_MEMORY_LIMIT_BYTES)));
    close_rig(&self);
}

TEST(of_many_containers_the_largest_are_kept) {
    rig self;
    open_rig(&self);
    tt_buf page = {0};
    for (int i = 1; i <= 300; i++) tt_buf_printf(&page, "container_memory_rss{name=\"c%d\"} %de8\n", i, i);
    read_at(&self, 1, page.ptr);
    assert_int_equal(self.run.source_count, 1 + TT_MAX_CONTAINERS);
    assert_string_equal(self.run.sources[1]->name, "container=c300");
    tt_buf_free(&page);
    close_rig(&self);
}

#define CARD "{gpu=\"0\",UUID=\"GPU-a\",Hostname=\"n1\",pod=\"exporter\",exported_pod=\"llm-0\"} "
#define DCGM(millijoules)                                                                                    \
    "DCGM_FI_DEV_FB_USED" CARD "3\nDCGM_FI_DEV_FB_FREE" CARD "1\nDCGM_FI_DEV_GPU_UTIL" CARD "50\n"           \
    "DCGM_FI_DEV_CLOCKS_EVENT_REASONS" CARD "4\nDCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION" CARD millijoules "\n"

TEST(a_gpus_repeated_reading_is_not_taken_for_a_new_one) {
    rig self;
    open_rig(&self);
    read_at(&self, 1, DCGM("1000"));
    const tt_source *gpu = self.run.sources[1];
    assert_near(last(gpu, TT_GPU_TOTAL_BYTES), 4 << 20, 0);
    assert_true(isnan(last(gpu, TT_GPU_BUSY_SHARE)));
    read_at(&self, 2, DCGM("1000"));
    read_at(&self, 3, DCGM("9000"));
    read_at(&self, 4, DCGM("9000"));
    assert_int_equal(gpu->role, TT_SOURCE_GPU);
    assert_string_equal(gpu->name, "GPU-a");
    assert_string_equal(gpu->addresses, "llm-0");
    assert_string_equal(gpu->machines, "n1 box");
    assert_int_equal(gpu->series[TT_GPU_ENERGY_J].count, 1);
    assert_int_equal(gpu->series[TT_GPU_ENERGY_J].points->at_us, 3 * TT_US_PER_S);
    assert_near(last(gpu, TT_GPU_ENERGY_J), 9, 1e-9);
    assert_near(last(gpu, TT_GPU_BUSY_SHARE), 0.5, 1e-9);
    assert_near(last(gpu, TT_GPU_POWER_LIMITED), 1, 0);
    assert_near(last(gpu, TT_GPU_HEAT_LIMITED), 0, 0);
    close_rig(&self);
}

TEST(amds_exporter_is_read_with_or_without_a_prefix) {
    tt_scrape page = tt_read_metrics(
        TT_SPAN("amd_gpu_energy_consumed{gpu_id=\"0\",gpu_uuid=\"u\"} "
                "5e6\ngpu_junction_temperature{gpu_id=\"0\"} 0\ngpu_edge_temperature{gpu_id=\"0\"} 44\n"
                "gpu_clock{gpu_id=\"0\",clock_type=\"GPU_CLOCK_TYPE_MEMORY\"} "
                "900\ngpu_clock{gpu_id=\"0\",clock_type=\"GPU_CLOCK_TYPE_SYSTEM\"} 132\n"
                "gpu_power_usage{gpu_id=\"1\"} 300\ngpu_power_usage{maker=\"another\"} 1\n"));
    assert_int_equal(page.count, 2);
    assert_string_equal(page.parts[0].labels, "u");
    assert_near(page.parts[0].sample.values[TT_GPU_ENERGY_J], 5, 1e-9);
    assert_near(page.parts[0].sample.values[TT_GPU_CELSIUS], 44, 0);
    assert_near(page.parts[0].sample.values[TT_GPU_MHZ], 132, 0);
    assert_near(page.parts[1].sample.values[TT_GPU_WATTS], 300, 0);
    tt_scrape_free(&page);
}

TEST(a_routers_workers_count_from_zero_and_keep_no_password) {
    rig self;
    open_rig(&self);
    read_at(&self, 1, "smg_worker_cb_state{worker=\"http://me:secret@localhost:81@1\"} 0\n");
    const tt_source *worker = self.run.sources[1];
    assert_near(last(worker, TT_ROUTED_REQUESTS), 0, 0);
    assert_string_equal(worker->name, "worker=localhost:81 dp_rank=1");
    assert_string_equal(worker->addresses, "localhost:81 127.0.0.1:81");
    read_at(
        &self, 2,
        "smg_worker_cb_outcomes_total{worker=\"http://me:secret@localhost:81@1\",outcome=\"success\"} 4\n"
        "smg_worker_cb_outcomes_total{worker=\"http://me:secret@localhost:81@1\",outcome=\"failure\"} 1\n");
    assert_near(last(worker, TT_ROUTED_REQUESTS), 5, 0);
    assert_true(isnan(last(worker, TT_ROUTED_RUNNING)));
    close_rig(&self);
}

TEST(any_value_in_a_selector_stays_one_value) {
    static const char *const pieces[] = {"a",    " ",    ",", "}",      "{",    "=",
                                         "\\\"", "\\\\", "'", " or up", "[5m]", "#"};
    tt_random random = {5};
    for (int round = 0; round < 3000; round++) {
        tt_buf value = {0}, text = {0}, matchers = {0};
        for (size_t left = tt_random_below(&random, 10); left; left--)
            tt_buf_puts(&value, pieces[tt_random_below(&random, TT_COUNT(pieces))]);
        tt_buf_printf(&text, ",pod=~\"%s\",job!=\"x\"", tt_buf_text(&value));
        tt_error err;
        assert_true(tt_selector_parse(tt_span_skip(tt_buf_span(&text), 1), &matchers, &err));
        assert_string_equal(matchers.ptr, text.ptr);
        tt_buf_free(&value);
        tt_buf_free(&text);
        tt_buf_free(&matchers);
    }
}

TEST(a_selector_may_be_typed_loosely_but_holds_only_matchers) {
    tt_buf matchers = {0};
    tt_error err;
    assert_true(tt_selector_parse(TT_SPAN(" { job = a\"} or up{ , pod=~'x\\d,y' } "), &matchers, &err));
    assert_string_equal(matchers.ptr, ",job=\"a\\\"} or up{\",pod=~\"x\\\\d,y\"");
    static const char *const bad[] = {"",     "{}",   "vllm", "up{job=a}", "job=\"a", "job=\"a\" or b",
                                      "1a=b", "a=b,,"};
    for (size_t i = 0; i < TT_COUNT(bad); i++)
        if (tt_selector_parse(tt_span_of(bad[i]), &matchers, &err)) fail_msg("'%s' was taken", bad[i]);
    tt_buf_free(&matchers);
}

enum { STORED_SCRAPES = 12 };

static void add_slice(tt_stored_scrapes *scrapes, const double *running, size_t from, size_t to) {
    tt_buf text = {0};
    tt_buf_puts(&text, "{\"status\":\"success\",\"data\":{\"resultType\":\"matrix\",\"result\":[");
    for (int is_up = 0; is_up < 2; is_up++) {
        tt_buf_printf(&text,
                      "%s{\"metric\":{\"__name__\":\"%s\",\"instance\":\"h:1\",\"pod\":\"p\"},\"values\":[",
                      is_up ? "," : "", is_up ? "up" : "vllm:num_requests_running");
        for (size_t i = from; i <= to; i++) {
            if (!is_up && isnan(running[i])) continue;
            tt_json_open(&text, NULL, '[');
            tt_buf_printf(&text, "%zu.25,\"%g\"]", 100 + i, is_up ? !isnan(running[i]) : running[i]);
        }
        tt_buf_puts(&text, "]}");
    }
    tt_buf_puts(&text, "]}}");
    tt_json reply;
    tt_stored_matrix matrix = {0};
    tt_json_parse(tt_buf_span(&text), &reply);
    assert_true(tt_stored_matrix_read(reply, &matrix));
    tt_stored_scrapes_add(scrapes, &matrix);
    tt_stored_matrix_free(&matrix);
    tt_buf_free(&text);
}

TEST(stored_scrapes_and_their_holes_come_back_however_they_are_sliced) {
    tt_random random = {3};
    for (int round = 0; round < 300; round++) {
        double running[STORED_SCRAPES] = {1};
        for (size_t i = 1; i < STORED_SCRAPES; i++)
            running[i] = tt_random_below(&random, 4) ? (double)tt_random_below(&random, 9) : NAN;
        rig self;
        open_rig(&self);
        tt_stored_scrapes scrapes = {&self.sink, first_server, 103 * TT_US_PER_S};
        for (size_t from = 0, to = 0; from < STORED_SCRAPES - 1; from = to) {
            to = from + 1 + tt_random_below(&random, STORED_SCRAPES - 1 - from);
            add_slice(&scrapes, running, from, to);
        }
        assert_int_equal(tt_stored_scrapes_close(&scrapes).known, 1);
        assert_int_equal(self.run.source_count, 2);
        const tt_source *replica = self.run.sources[1];
        assert_string_equal(replica->addresses, "h:1 p");
        size_t read = 0, marks = 0;
        for (size_t i = 0; i < STORED_SCRAPES; i++) {
            int64_t at_us = ((int64_t)i - 3) * TT_US_PER_S + 250000;
            if (i && !isnan(running[i]) != !isnan(running[i - 1]))
                assert_int_equal(replica->series[TT_LOST].points[marks++].at_us, at_us);
            if (isnan(running[i])) continue;
            assert_int_equal(replica->series[TT_RUNNING].points[read].at_us, at_us);
            assert_near(replica->series[TT_RUNNING].points[read++].value, running[i], 0);
        }
        assert_int_equal(replica->series[TT_RUNNING].count, read);
        assert_int_equal(replica->series[TT_LOST].count, marks);
        assert_int_equal(*replica->watched.trouble != 0, marks > 0);
        close_rig(&self);
    }
}

RUN_TESTS(T(a_node_gives_the_machines_counters_in_our_units), T(energy_goes_on_rising_when_rapl_wraps),
          T(only_a_container_that_could_be_the_server_is_kept_at_its_own_times),
          T(of_many_containers_the_largest_are_kept), T(a_gpus_repeated_reading_is_not_taken_for_a_new_one),
          T(amds_exporter_is_read_with_or_without_a_prefix),
          T(a_routers_workers_count_from_zero_and_keep_no_password),
          T(any_value_in_a_selector_stays_one_value),
          T(a_selector_may_be_typed_loosely_but_holds_only_matchers),
          T(stored_scrapes_and_their_holes_come_back_however_they_are_sliced))
