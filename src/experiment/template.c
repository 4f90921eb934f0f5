#include "experiment/template.h"

#include <ctype.h>
#include <stdlib.h>

void tt_argv_add(tt_argv *argv, tt_span word) {
    argv->words = tt_grow(argv->words, &argv->capacity, argv->count + 2, sizeof *argv->words);
    argv->words[argv->count++] = tt_span_dup(word);
    argv->words[argv->count] = NULL;
}

void tt_argv_free(tt_argv *argv) {
    for (size_t i = 0; i < argv->count; i++) free(argv->words[i]);
    free(argv->words);
    *argv = (tt_argv){0};
}

static size_t line_join_at(const char *at) {
    return *at != '\\' ? 0 : at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 0;
}

static bool read_word(const char **cursor, tt_buf *word, tt_error *err) {
    const char *at = *cursor;
    char quote = 0;
    for (; *at && (quote || !tt_is_space(*at)); at++) {
        if (quote != '\'' && line_join_at(at)) {
            at += line_join_at(at) - 1;
        } else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1])))) {
            tt_buf_putc(word, *++at);
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
        } else if (quote != '\'' && strchr(quote ? "$`" : "$`|&;<>", *at)) {
            return tt_fail(err,
                           "put it in single quotes to pass it on as it is, or launch a script of your own",
                           "--launch runs no shell, so its '%c' would do nothing", *at);
        } else {
            tt_buf_putc(word, *at);
        }
    }
    *cursor = at;
    return !quote || tt_fail(err, "close it", "--launch has a %c that is never closed", quote);
}

bool tt_split_command(const char *command, tt_argv *out, tt_error *err) {
    bool ok = true;
    while (ok && *command) {
        size_t blank = tt_is_space(*command) ? 1 : line_join_at(command);
        command += blank;
        if (blank) continue;
        tt_buf word = {0};
        ok = read_word(&command, &word, err);
        tt_argv_add(out, tt_buf_span(&word));
        tt_buf_free(&word);
    }
    return ok;
}

tt_span tt_next_placeholder(tt_span *text) {
    for (; text->len; *text = tt_span_skip(*text, 1)) {
        if (*text->ptr != '{') continue;
        size_t end = 1;
        while (end < text->len &&
               (isalnum((unsigned char)text->ptr[end]) || text->ptr[end] == '_' || text->ptr[end] == '-'))
            end++;
        if (end == 1 || end == text->len || text->ptr[end] != '}') continue;
        tt_span name = {text->ptr + 1, end - 1};
        *text = tt_span_skip(*text, end + 1);
        return name;
    }
    return TT_SPAN("");
}

void tt_fill(const char *text, const tt_binding *bindings, size_t count, tt_buf *out) {
    tt_span rest = tt_span_of(text);
    for (tt_span name; (name = tt_next_placeholder(&rest)).len;) {
        size_t i = 0;
        while (i < count && !tt_span_is_nocase(name, bindings[i].name)) i++;
        if (i == count) continue;
        tt_buf_add(out, (tt_span){text, (size_t)(name.ptr - 1 - text)});
        tt_buf_puts(out, bindings[i].value);
        text = name.ptr + name.len + 1;
    }
    tt_buf_puts(out, text);
}
