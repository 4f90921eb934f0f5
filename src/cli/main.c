#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/spelling.h"
#include "cli/commands.h"
#include "os/output.h"
#include "os/privilege.h"

#define ADDRESS(name) &tt_command_##name,
const tt_command *const tt_commands[] = {TT_COMMANDS(TT_NO_HEADING, ADDRESS) NULL};

#define PRINT_HEADING(title) fprintf(to, "\n%s:\n", title);
#define PRINT_COMMAND(name) fprintf(to, "  %-10s %s\n", #name, tt_command_##name.summary);

static void print_overview(FILE *to) {
    fputs("tokentail measures the streaming latency of LLM servers (time to first token,\n"
          "inter-token latency, throughput), and says why they are slow.\n\n"
          "Examples:\n"
          "  tokentail run http://localhost:8080 -o run.jsonl\n"
          "  tokentail why run.jsonl\n"
          "  tokentail run ollama --model llama3.2\n",
          to);
    TT_COMMANDS(PRINT_HEADING, PRINT_COMMAND)
    fputs("\n`tokentail COMMAND --help` lists its options, with defaults in parentheses.\n", to);
}

static const tt_command *find_command(const char *name, tt_error *err) {
    tt_guess guess = {.typed = tt_span_of(name)};
    for (const tt_command *const *command = tt_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0) return *command;
        tt_guess_offer(&guess, (*command)->name);
    }
    tt_fail(err, tt_guess_advice(&guess, "tokentail ", "see tokentail --help").text,
            "there is no command '%s'", name);
    return NULL;
}

static tt_exit dispatch(int argc, char **argv, tt_error *err) {
    if (argc < 2) {
        print_overview(stderr);
        return TT_EXIT_INPUT;
    }
    tt_span first = tt_span_of(argv[1]);
    bool is_help = tt_span_is(first, "help") || tt_span_is(first, "--help") || tt_span_is(first, "-h");
    if (is_help && argc == 2) {
        print_overview(stdout);
        return TT_EXIT_OK;
    }
    if (tt_span_is(first, "--version")) {
        puts("tokentail " TT_VERSION);
        return TT_EXIT_OK;
    }
    const tt_command *command = find_command(argv[is_help ? 2 : 1], err);
    if (!command) return TT_EXIT_INPUT;
    /* The program's file may carry the right to capture, which only one command needs. */
    if (command != &tt_command_top && geteuid() != 0) tt_drop_capabilities();
    if (!is_help && !tt_options_ask_for_help(command, argc - 2, argv + 2))
        return command->main(argc - 2, argv + 2, err);
    tt_options_print_help(command);
    return TT_EXIT_OK;
}

int main(int argc, char **argv) {
    /* A closed socket or a full disk must come back as an error that we can report. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    tt_hold_standard_streams();
    tt_error err = {0};
    tt_exit code = dispatch(argc, argv, &err);
    if (fflush(stdout) != 0 || ferror(stdout))
        tt_fail(&err, "check the disk or pipe that it goes to", "cannot write to standard output");
    if (!err.code) return (int)code;
    fprintf(stderr, "tokentail: %s\n  next: %s\n", err.cause, err.next_step);
    return (int)err.code;
}
