#include "cli/commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/print.h"
#include "os/interrupt.h"
#include "top/display.h"
#include "top/moment.h"

typedef struct {
    tt_top_settings top;
    tt_display_settings display;
} settings;

/* The file has all calls, where it may still be read. Memory has those of the last ten minutes. */
static void print_json(const settings *chosen, tt_run *last, tt_error *err) {
    const char *path = chosen->top.output;
    tt_run whole = tt_run_blank();
    tt_summary *folded = NULL;
    tt_drop_unused_protocols(last);
    if (!last->protocol_count) {
        puts("{\"groups\":[]}");
    } else if (!path || access(path, R_OK) != 0) {
        tt_print_summary(last, NULL, "", true, 0);
    } else if (tt_run_load_or_fold(path, &whole, &folded, err)) {
        tt_print_summary(&whole, folded, path, true, 0);
    }
    tt_summaries_free(&whole, folded);
    tt_run_free(&whole);
}

static void watch(settings *chosen, const tt_words *urls, tt_error *err) {
    tt_watching *watching = tt_alloc(1, sizeof *watching);
    tt_run last = tt_run_blank();
    tt_buf notes = {0}, told = {0};
    chosen->top.target.target_count = urls->count == 1 ? 1 : TT_MAX_TOP_SERVERS;
    chosen->display.colour = tt_stdout_screen().colour;
    tt_catch_interrupts();
    bool ok = tt_watching_start(watching, urls, &chosen->top, err);
    if (ok) tt_display(watching, &chosen->display, &told);
    tt_watching_stop(watching, &last, &notes);
    if (ok) tt_tell_new_notes(tt_buf_span(&notes), &told);
    if (ok && chosen->display.is_quiet) print_json(chosen, &last, err);
    if (ok && chosen->top.output) fprintf(stderr, "the run is in %s\n", chosen->top.output);
    tt_buf_free(&notes);
    tt_buf_free(&told);
    tt_run_free(&last);
    free(watching);
}

static tt_exit top(int argc, char **argv, tt_error *err) {
    enum { INQUIRY_TIMEOUT_US = 3000000 };
    settings chosen = {{.target.timeout_us = INQUIRY_TIMEOUT_US,
                        .session_header = TT_USUAL_SESSION_HEADER,
                        .listen_host = "127.0.0.1",
                        .metrics_port = TT_UNKNOWN}};
    tt_words urls = {0};
    if (tt_options_parse(&tt_command_top, argc, argv, &chosen, &urls, err)) watch(&chosen, &urls, err);
    tt_options_free(&tt_command_top, &chosen, &urls);
    return TT_EXIT_OK;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"duration", 0, TT_OPT_DURATION, AT(display.duration_us), "D", "stop after this long", 1},
    {"interval", 0, TT_OPT_DURATION, AT(display.interval_us), "D",
     "time between refreshes (500ms; in a pipe 2s)", 50000},
    {"json", 0, TT_OPT_FLAG, AT(display.is_quiet), NULL, "show nothing, and print the summary at the end"},
    {"interface", 'i', TT_OPT_TEXT, AT(top.interface), "NAME",
     "the interface to capture on (all; on macOS lo0)", .heading = "Watching"},
    {"no-capture", 0, TT_OPT_FLAG, AT(top.no_capture), NULL, "read only counters and metrics"},
    {"metrics", 0, TT_OPT_WORDS, AT(top.metrics_urls), "URL",
     "scrape this URL (the server's /metrics); repeatable"},
    {"session-header", 0, TT_OPT_TEXT, AT(top.session_header), "NAME",
     "the header that holds a session's id (X-Session-Id)"},
    {"cacert", 0, TT_OPT_TEXT, AT(top.target.ca_file), "FILE", "trust this private certificate authority"},
    {"insecure", 'k', TT_OPT_FLAG, AT(top.target.insecure), NULL, "accept any certificate"},
    {"output", 'o', TT_OPT_TEXT, AT(top.output), "RUN", "keep a run file", .heading = "Recording"},
    {"force", 0, TT_OPT_FLAG, AT(top.force), NULL, "overwrite it"},
    {"log", 0, TT_OPT_TEXT, AT(top.log), "FILE", "append a JSON line for each call, as the proxy does"},
    {"bodies", 0, TT_OPT_TEXT, AT(top.bodies), "FILE", "keep whole requests, prompts too, to send again"},
    {"otlp", 0, TT_OPT_TEXT, AT(top.otlp_url), "URL", "send spans and metrics to this OTLP/HTTP collector"},
    {"port", 0, TT_OPT_COUNT, AT(top.metrics_port), "N", "serve /metrics here; 0 picks a free port", 0,
     UINT16_MAX},
    {"listen", 0, TT_OPT_TEXT, AT(top.listen_host), "ADDRESS",
     "the address to serve /metrics on (127.0.0.1)"},
    {0},
};

const tt_command tt_command_top = {
    .name = "top",
    .operands = "[URL]...",
    .summary = "Watch running servers live, with no proxy and no load.",
    .examples = "  sudo tokentail top\n"
                "  tokentail top http://localhost:11434 -o calls.jsonl\n",
    .details = "With no URL it finds the model servers among this machine's processes. It times\n"
               "requests from their packets, which needs root or CAP_NET_RAW. It drops that\n"
               "privilege before it reads a packet. Answers and API keys are neither stored nor\n"
               "shown, and prompts are stored only with --bodies. Press h for help on screen.\n",
    .options = options,
    .max_operands = TT_MAX_TOP_SERVERS,
    .main = top,
};
