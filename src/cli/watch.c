#include "cli/commands.h"

#include "base/units.h"
#include "engine/watcher.h"

typedef struct {
    int64_t silence_us;
} settings;

static tt_exit watch(int argc, char **argv, tt_error *err) {
    settings chosen = {.silence_us = 20 * TT_US_PER_S};
    tt_words operands = {0};
    if (tt_options_parse(&tt_command_watch, argc, argv, &chosen, &operands, err))
        tt_serve_as_watcher(chosen.silence_us, err);
    tt_options_free(&tt_command_watch, &chosen, &operands);
    return TT_EXIT_OK;
}

const tt_command tt_command_watch = {
    .name = "watch",
    .operands = "",
    .summary = "Send this machine's counters to a run elsewhere; --host starts it.",
    .examples = "  tokentail run http://gpu-box:8000 --host gpu-box\n"
                "  ssh gpu-box tokentail watch </dev/null\n",
    .details = "It takes its orders on standard input, writes the lines of a run file to\n"
               "standard output, and ends when its input does. It opens no port.\n",
    .options = (const tt_option[]){{"silence", 0, TT_OPT_DURATION, offsetof(settings, silence_us), "D",
                                    "end after this long without input (20s)", TT_US_PER_MS},
                                   {0}},
    .main = watch,
};
