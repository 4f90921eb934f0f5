/* Whatever a remote watcher sends, it adds only parts of a machine to the run, and no sample from the future.
 * A NUL in the input stands for a broken connection. */
#include <stdlib.h>

#include "engine/remote_lines.h"
#include "observe/server_processes.h"

enum { NOW_US = 1000000 };

static int64_t first_server(void *context, const tt_source *process) {
    (void)context, (void)process;
    return 0;
}

static void check_part(const tt_source *part) {
    if ((part->role != TT_SOURCE_HOST && part->role != TT_SOURCE_GPU) || part->part_of >= part->id) abort();
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++)
        for (size_t k = 0; i != TT_LOST && k < part->series[i].count; k++)
            if (part->series[i].points[k].at_us < 0 || part->series[i].points[k].at_us > NOW_US) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span rest = {(const char *)data, size};
    tt_server_started_by(rest);
    tt_error err = {0};
    tt_remote_lines *lines = tt_alloc(1, sizeof *lines);
    lines->recorder = tt_recorder_open(&(tt_recorder_settings){.path = "/dev/null"}, &err);
    lines->host = "box", lines->choose = first_server;
    tt_source server = tt_source_blank(TT_SOURCE_SERVER, -1, TT_SPAN("server"));
    tt_recorder_add_source(lines->recorder, &server);
    while (rest.len) {
        tt_remote_lines_begin(lines, 0);
        const char *fault = tt_remote_lines_feed(lines, tt_span_cut(&rest, '\0'), NOW_US);
        tt_remote_lines_lose(lines, fault ? fault : "it closed");
    }
    tt_remote_lines_end(lines);
    tt_run run = tt_run_blank();
    tt_summary *folded = NULL;
    if (!tt_recorder_close(lines->recorder, run.end, &run, &folded, &err)) abort();
    if (run.source_count > 1 + TT_MAX_REMOTE_SOURCES || run.protocol_count || run.request_count) abort();
    for (size_t i = 1; i < run.source_count; i++) check_part(run.sources[i]);
    tt_run_free(&run);
    free(lines);
    return 0;
}
