#include "cli/commands.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/json_write.h"
#include "cli/print.h"
#include "interop/script.h"
#include "interop/translate.h"
#include "workload/encoding.h"

static void put_lines(tt_buf *out, const char *key, const tt_buf *lines) {
    tt_json_open(out, key, '[');
    for (tt_span rest = tt_buf_span(lines); rest.len;) tt_json_put_span(out, NULL, tt_span_cut(&rest, '\n'));
    tt_json_close(out, ']');
}

static void say_lines(const char *label, const tt_buf *lines) {
    for (tt_span rest = tt_buf_span(lines); rest.len;) {
        tt_span line = tt_span_cut(&rest, '\n');
        fprintf(stderr, "%s: %.*s\n", label, TT_SPAN_ARGS(line));
    }
}

static void print(const tt_translation *translation, bool as_json) {
    if (!as_json) {
        puts(tt_buf_text(&translation->command));
        fflush(stdout);
        say_lines("not honoured", &translation->lost);
        say_lines("note", &translation->notes);
        return;
    }
    tt_screen screen = {0};
    tt_json_open(&screen.text, NULL, '{');
    tt_json_put_span(&screen.text, "command", tt_buf_span(&translation->command));
    put_lines(&screen.text, "not_honoured", &translation->lost);
    put_lines(&screen.text, "notes", &translation->notes);
    tt_buf_puts(&screen.text, "}\n");
    tt_screen_print(&screen);
}

static bool read_script(tt_buf *command, tt_error *err) {
    tt_buf bytes = {0}, script = {0};
    bool ok = tt_read_file("/dev/stdin", TT_MIB, &bytes, err) &&
              tt_decode_text("standard input", tt_buf_span(&bytes), &script, err);
    tt_erase_code_fence(&script);
    ok = ok && tt_script_find_benchmark(tt_buf_span(&script), command, err);
    tt_buf_free(&bytes);
    tt_buf_free(&script);
    return ok;
}

static bool read_words(tt_shell_words *words, tt_error *err) {
    if (!words->count)
        return tt_fail(err, "put it after tokentail translate",
                       "translate needs a command of vllm bench serve");
    if (words->count > 1) return true;
    tt_buf line = {0};
    bool ok = true;
    if (strcmp(words->items[0], "-") == 0) {
        ok = read_script(&line, err);
    } else {
        tt_buf_puts(&line, words->items[0]);
    }
    tt_shell_free(words);
    ok = ok && tt_shell_split(tt_buf_span(&line), words, err) &&
         (words->count || tt_fail(err, "give a command of vllm bench serve", "the command is empty"));

    tt_buf_free(&line);
    return ok;
}

/* The flags are vLLM's, so our own parser cannot read them. */
static tt_exit translate(int argc, char **argv, tt_error *err) {
    tt_shell_words words = {0};
    bool as_json = false;
    for (int i = 0; i < argc; i++) {
        bool is_ours = strcmp(argv[i], "--json") == 0;
        as_json |= is_ours;
        if (!is_ours && (words.count || strcmp(argv[i], "--") != 0))
            tt_shell_add(&words, tt_span_of(argv[i]));
    }
    tt_translation translation = {0};
    bool has_key = tt_span_of(getenv("OPENAI_API_KEY")).len;
    if (read_words(&words, err) && tt_translate(&words, has_key, &translation, err))
        print(&translation, as_json);
    tt_exit code = translation.lost.len ? TT_EXIT_UNDECIDED : TT_EXIT_OK;
    tt_translation_free(&translation);
    tt_shell_free(&words);
    return code;
}

static const tt_option options[] = {
    {"json", 0, TT_OPT_FLAG, 0, NULL, "print the command and the remarks as one JSON object"},
    {0},
};

const tt_command tt_command_translate = {
    .name = "translate",
    .operands = "vllm bench serve [FLAG]...",
    .summary = "Turn a vllm bench serve command into a tokentail run command.",
    .examples = "  tokentail translate vllm bench serve --model llama --request-rate 4\n"
                "  tokentail translate - < benchmark.sh\n",
    .details = "It runs nothing. It names each flag that it cannot honour, and exits with 4.\n",
    .options = options,
    .main = translate,
};
