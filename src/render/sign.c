#include "render/sign.h"

#include <ctype.h>

#include "analysis/prefix_break.h"
#include "base/json_write.h"
#include "base/say.h"
#include "render/cache_misses.h"

static const char *blocked_words(double counter) {
    if (counter == (double)TT_SERVER_STOPPED)
        return "were stopped, by a signal, a debugger or a frozen cgroup";
    return counter == (double)TT_SERVER_ON_DISK
               ? "waited for a disk"
               : "could not write to a pipe or a terminal, as when nothing reads their log";
}

static double value_of(const tt_sign *sign, char name) {
    return name == 'o'   ? sign->observed
           : name == 'e' ? sign->expected
           : name == 'c' ? sign->calm
                         : sign->with[name - '0'];
}

static bool add_number(double value, tt_span format, tt_buf *out) {
    if (tt_span_is(format, "if")) return value > 0;
    if (tt_span_is(format, "%")) {
        tt_buf_printf(out, "%s%%", COUNT(100 * value));
    } else {
        tt_buf_puts(out, tt_span_is(format, "ms")  ? MS(value)
                         : tt_span_is(format, "n") ? COUNT(value)
                         : tt_span_is(format, "B") ? SIZE(value)
                         : tt_span_is(format, "x") ? NUMBER(value)
                         : round(value) == 1       ? ""
                                                   : "s");
    }
    return !isnan(value);
}

/* Returns whether the value is there. */
static bool add_value(const tt_sign *sign, tt_span field, tt_buf *out) {
    switch (*field.ptr) {
    case 't': tt_buf_puts(out, sign->text); return *sign->text;
    case 'w': tt_say_where_it_differs(sign->request, out); return true;
    case 'k': tt_buf_puts(out, tt_miss_kind_words((tt_miss_kind)*sign->with)); return true;
    case 'b': tt_buf_puts(out, blocked_words(*sign->with)); return true;
    case 'f': tt_buf_puts(out, tt_failure_names[sign->request->error]); return true;
    default: return add_number(value_of(sign, *field.ptr), tt_span_skip(field, 2), out);
    }
}

void tt_word_sign(const tt_sign *sign, tt_buf *out) {
    size_t part_begins = 0;
    bool is_whole = true;
    for (const char *at = tt_sign_table[sign->kind].words; *at; at++) {
        if (*at == '[') {
            part_begins = out->len, is_whole = true;
        } else if (*at == ']') {
            if (!is_whole) tt_buf_truncate(out, part_begins);
        } else if (*at == '{') {
            tt_span field = {at + 1, strcspn(at + 1, "}")};
            is_whole &= add_value(sign, field, out);
            at += field.len + 1;
        } else {
            tt_buf_putc(out, *at);
        }
    }
}

void tt_word_signs(const tt_signs *signs, tt_buf *out) {
    for (size_t i = 0; i < signs->count; i++) {
        bool runs_on = !i || strchr(",: ", *tt_sign_table[signs->items[i].kind].words);
        if (!runs_on) tt_buf_puts(out, signs->items[i - 1].kind == TT_SIGN_stalls ? " " : "; ");
        tt_word_sign(&signs->items[i], out);
    }
}

void tt_describe_blame(const tt_blame *blame, tt_buf *out) {
    tt_buf_printf(out, "%s at token %s of request %s, ", MS(blame->stall.ms), COUNT(blame->stall.token),
                  COUNT(blame->stall.request->id));
    if (blame->streams > 1 && blame->streams_hit >= blame->streams) {
        tt_buf_printf(out, "in all %zu streams, ", blame->streams);
    } else if (blame->streams > 1) {
        tt_buf_printf(out, "in %zu of %zu streams, ", blame->streams_hit, blame->streams);
    }
    tt_word_sign(&blame->sign, out);
}

/* The format with which its words print that value, or nothing where they have none. */
static tt_span format_of(const tt_sign *sign, const char *field) {
    const char *at = strstr(tt_sign_table[sign->kind].words, field);
    return at ? (tt_span){at + 3, strcspn(at + 3, "}")} : tt_span_of("");
}

static void put_sign(const tt_sign *sign, tt_buf *out) {
#define NAME(name, witness) {#name, #witness},
    static const struct { const char *id, *witness; } names[] = {TT_SIGNS(NAME)};
    char witness[16] = "";
    for (size_t i = 0; names[sign->kind].witness[i]; i++)
        witness[i] = (char)tolower(names[sign->kind].witness[i]);
    tt_span format = format_of(sign, "{o:");
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "id", names[sign->kind].id);
    tt_json_put_text(out, "witness", witness);
    bool is_placed = sign->window.to_us > sign->window.from_us;
    tt_json_put_number(out, "from_ms", is_placed ? tt_ms(sign->window.from_us) : NAN);
    tt_json_put_number(out, "to_ms", is_placed ? tt_ms(sign->window.to_us) : NAN);
    tt_json_put_number(out, "observed", format.len ? sign->observed : NAN);
    tt_json_put_number(out, "expected", format_of(sign, "{e:").len ? sign->expected : NAN);
    tt_json_put_number(out, "calm", format_of(sign, "{c:").len ? sign->calm : NAN);
    tt_json_put_text(out, "unit",
                     tt_span_is(format, "ms")  ? "ms"
                     : tt_span_is(format, "%") ? "share"
                     : tt_span_is(format, "B") ? "bytes"
                                               : NULL);
    tt_json_close(out, '}');
}

void tt_put_signs(const tt_signs *signs, tt_buf *out) {
    tt_json_open(out, "signs", '[');
    for (size_t i = 0; i < signs->count; i++)
        if (tt_witness_of(signs->items[i].kind)) put_sign(&signs->items[i], out);
    tt_json_close(out, ']');
}
