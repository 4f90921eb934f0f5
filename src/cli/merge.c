#include "cli/commands.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/folded.h"
#include "base/file.h"
#include "base/json_write.h"
#include "base/say.h"
#include "cli/print.h"
#include "experiment/merge.h"
#include "measure/load.h"

typedef struct {
    const char *output;
    bool force, json;
} settings;

static bool check_output(const settings *chosen, const tt_words *inputs, tt_error *err) {
    if (!chosen->output) return tt_fail(err, "name it, as in -o run.jsonl", "merge needs a file to write");
    struct stat ours, theirs;
    for (size_t i = 0; stat(chosen->output, &ours) == 0 && i < inputs->count; i++)
        if (stat(inputs->items[i], &theirs) == 0 && ours.st_dev == theirs.st_dev &&
            ours.st_ino == theirs.st_ino)
            return tt_fail(err, "choose another name", "%s is one of the files to merge", chosen->output);
    return tt_may_create_file(chosen->output, chosen->force, err);
}

static void add_ranks(const tt_merge *merge, tt_buf *out, bool as_json,
                      bool (*is_listed)(const tt_merge *, int64_t)) {
    for (int64_t rank = 0, listed = 0; rank < merge->ranks; rank++) {
        if (!is_listed(merge, rank)) continue;
        if (listed++) tt_buf_puts(out, as_json ? "," : ", ");
        tt_buf_int(out, rank);
    }
}

static bool is_missing(const tt_merge *merge, int64_t rank) {
    return !tt_merge_has_rank(merge, rank);
}

static bool was_cut_short(const tt_merge *merge, int64_t rank) {
    for (size_t i = 0; i < merge->count; i++)
        if (merge->files[i].rank == rank) return merge->files[i].run.end.reason != TT_END_DONE;
    return false;
}

static void print_json(const tt_merge *merge, const char *path) {
    tt_screen screen = {0};
    tt_buf *out = &screen.text;
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "file", path);
    tt_json_put_count(out, "ranks", merge->ranks);
    tt_json_open(out, "missing_ranks", '[');
    add_ranks(merge, out, true, is_missing);
    tt_json_close(out, ']');
    tt_json_open(out, "unfinished_ranks", '[');
    add_ranks(merge, out, true, was_cut_short);
    tt_json_close(out, ']');
    tt_json_put_number(out, "clock_error_ms", tt_known_ms(merge->clock_error_us));
    tt_json_open(out, "files", '[');
    for (const tt_merged_file *file = merge->files; file < merge->files + merge->count; file++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "file", file->path);
        tt_json_put_count(out, "rank", file->rank);
        tt_json_put_count(out, "requests", file->requests);
        tt_json_put_bool(out, "shares_the_clock", file->shares_the_clock);
        tt_json_put_number(out, "clock_error_ms", tt_known_ms(file->run.header.clock_error_us));
        tt_json_close(out, '}');
    }
    tt_buf_puts(out, "]}\n");
    tt_screen_print(&screen);
}

static void print_text(const tt_merge *merge, const char *path, tt_error *err) {
    tt_screen screen = tt_stdout_screen();
    tt_buf missing = {0}, short_ones = {0};
    add_ranks(merge, &missing, false, is_missing);
    add_ranks(merge, &short_ones, false, was_cut_short);
    tt_screen_row(&screen, missing.len ? TT_BAD : TT_GOOD, "ranks", "%s of %s%s%s%s%s", COUNT(merge->count),
                  COUNT(merge->ranks), missing.len ? " · missing: " : "", tt_buf_text(&missing),
                  short_ones.len ? " · did not finish: " : "", tt_buf_text(&short_ones));
    if (merge->clock_error_us > 0) {
        tt_screen_row(&screen, TT_PLAIN, "clocks", "within %s of each other, by their time services",
                      MS(tt_ms(merge->clock_error_us)));
    } else {
        tt_screen_row(&screen, merge->clock_error_us ? TT_WARN : TT_GOOD, "clocks", "%s",
                      merge->clock_error_us
                          ? "offset unknown, since one is not synchronised; that shifts throughput and the "
                            "steady part, but no request's own latencies"
                          : "one machine, so no offset");
    }
    tt_buf_putc(&screen.text, '\n');
    tt_screen_print(&screen);
    tt_buf_free(&missing);
    tt_buf_free(&short_ones);
    tt_run run = tt_run_blank();
    tt_summary *folded = NULL;
    if (tt_is_regular_file(path) && tt_run_load_or_fold(path, &run, &folded, err))
        tt_print_summary(&run, folded, path, false, 0);
    tt_summaries_free(&run, folded);
    tt_run_free(&run);
}

static tt_exit join(const tt_merge *merge, const settings *chosen, tt_error *err) {
    int fd = tt_create_file(chosen->output, chosen->force, err);
    if (fd < 0) return TT_EXIT_INPUT;
    bool wrote = tt_merge_write(merge, fd, chosen->output, err);
    close(fd);
    if (!wrote) return TT_EXIT_INPUT;
    if (chosen->json) {
        print_json(merge, chosen->output);
    } else {
        print_text(merge, chosen->output, err);
    }
    return (int64_t)merge->count < merge->ranks ? TT_EXIT_UNDECIDED : TT_EXIT_OK;
}

static tt_exit merge_files(int argc, char **argv, tt_error *err) {
    settings chosen = {0};
    tt_words operands = {0};
    tt_merge merge = {0};
    bool ready = tt_options_parse(&tt_command_merge, argc, argv, &chosen, &operands, err) &&
                 check_output(&chosen, &operands, err) &&
                 tt_merge_open(&merge, operands.items, operands.count, err);
    tt_exit code = ready ? join(&merge, &chosen, err) : TT_EXIT_INPUT;
    tt_merge_free(&merge);
    tt_options_free(&tt_command_merge, &chosen, &operands);
    return code;
}

static const tt_option options[] = {
    {"output", 'o', TT_OPT_TEXT, offsetof(settings, output), "RUN", "the run file to write"},
    {"force", 0, TT_OPT_FLAG, offsetof(settings, force), NULL, "overwrite it"},
    {"json", 0, TT_OPT_FLAG, offsetof(settings, json), NULL, "print ranks and clocks as one JSON object"},
    {0},
};

const tt_command tt_command_merge = {
    .name = "merge",
    .operands = "RUN...",
    .summary = "Join the run files of one load sent from many machines.",
    .examples = "  mpirun -n 4 tokentail run server:8000 --rate 400 --duration 1m -o run.jsonl\n"
                "  tokentail merge run.rank*.jsonl -o run.jsonl\n",
    .details = "Each process of such a run is a rank, and writes its own file. If one is\n"
               "missing, merge still joins the others, and exits with 4.\n",
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RANKS,
    .main = merge_files,
};
