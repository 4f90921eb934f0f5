#include "workload/scenario.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/json_scan.h"
#include "base/text.h"
#include "base/units.h"
#include "workload/encoding.h"

static bool is_in_a_name(char c) {
    return isalnum((unsigned char)c) || c == '-' || c == '_';
}

static char *take_name(tt_span *line) {
    while (tt_span_starts(*line, "-")) *line = tt_span_skip(*line, 1);
    tt_buf name = {0};
    for (; line->len && is_in_a_name(*line->ptr); *line = tt_span_skip(*line, 1))
        tt_buf_putc(&name, (char)(*line->ptr == '_' ? '-' : tolower((unsigned char)*line->ptr)));
    return tt_buf_take(&name);
}

static bool is_comment(tt_span rest) {
    rest = tt_trim_pasted(rest);
    return !rest.len || *rest.ptr == '#';
}

static size_t closing_quote(tt_span text) {
    for (size_t i = 1; i < text.len; i++) {
        if (text.ptr[i] == *text.ptr) return i;
        i += *text.ptr == '"' && text.ptr[i] == '\\';
    }
    return 0;
}

/* Returns what is wrong with the value, or NULL. */
static const char *read_value(tt_span text, tt_buf *out) {
    if (tt_span_starts(text, "“") || tt_span_starts(text, "‘"))
        return "the quotes are curly; type plain ones";
    if (*text.ptr != '"' && *text.ptr != '\'') {
        size_t len = 0;
        while (len < text.len && !(len && text.ptr[len] == '#' && tt_is_space(text.ptr[len - 1]))) len++;
        tt_buf_add(out, tt_trim_pasted(tt_span_head(text, len)));
        return NULL;
    }
    size_t end = closing_quote(text);
    if (!end || !is_comment(tt_span_skip(text, end + 1))) return "the quotes do not close at the value's end";
    tt_json string;
    if (*text.ptr == '\'') {
        tt_buf_add(out, (tt_span){text.ptr + 1, end - 1});
    } else if (tt_json_parse(tt_span_head(text, end + 1), &string) == TT_JSON_OK) {
        tt_json_text(string, out);
    } else {
        return "a backslash starts no escape; double it, or use single quotes";
    }
    return strlen(tt_buf_text(out)) == out->len ? NULL : "a value cannot hold \\u0000";
}

static const char *read_setting(tt_span line, tt_scenario_setting *setting) {
    setting->name = take_name(&line);
    bool is_spaced = tt_trim_pasted(line).ptr != line.ptr;
    line = tt_trim_pasted(line);
    bool has_mark = line.len && (*line.ptr == '=' || *line.ptr == ':');
    if (!setting->name || (line.len && !has_mark && !is_spaced))
        return "it does not start with an option's name";
    line = tt_trim_pasted(tt_span_skip(line, has_mark));
    if (is_comment(line)) return has_mark ? "the value is missing" : NULL;
    tt_buf value = {0};
    const char *fault = read_value(line, &value);
    setting->value = tt_span_dup(tt_buf_span(&value));
    tt_buf_free(&value);
    return fault;
}

static bool check_version(const char *name, const tt_scenario_setting *setting, tt_error *err) {
    int64_t version = 0;
    return (tt_parse_digits(tt_span_of(setting->value), &version) && version >= 1 &&
            version <= TT_SCENARIO_FORMAT) ||
           tt_fail(err, "upgrade tokentail, or write version = 1",
                   "%s line %zu: this release reads scenarios of version %d", name, setting->line,
                   TT_SCENARIO_FORMAT);
}

static bool read_lines(const char *name, tt_span text, tt_scenario *out, tt_error *err) {
    for (size_t number = 1; text.len; number++) {
        tt_span line = tt_trim_pasted(tt_span_cut(&text, '\n'));
        if (is_comment(line)) continue;
        if (out->count == TT_MAX_SCENARIO_SETTINGS)
            return tt_fail(err, "check that it is a scenario", "%s is over the limit of %d settings", name,
                           TT_MAX_SCENARIO_SETTINGS);
        out->settings = tt_grow(out->settings, &out->capacity, out->count + 1, sizeof *out->settings);
        tt_scenario_setting *setting = &out->settings[out->count++];
        *setting = (tt_scenario_setting){number};
        const char *fault = read_setting(line, setting);
        if (fault)
            return tt_fail(err, "write name = value, and start a remark with #", "%s line %zu: %s", name,
                           number, fault);
        if (strcmp(setting->name, "version") != 0) continue;
        if (!check_version(name, setting, err)) return false;
        free(setting->name);
        free(setting->value);
        out->count--;
    }
    return out->count ||
           tt_fail(err, "tokentail scenario chat prints one to start from", "%s holds no settings", name);
}

bool tt_scenario_parse(const char *name, tt_span bytes, tt_scenario *out, tt_error *err) {
    tt_buf text = {0};
    bool ok = tt_decode_text(name, bytes, &text, err);
    tt_erase_code_fence(&text);
    ok = ok && read_lines(name, tt_buf_span(&text), out, err);
    tt_buf_free(&text);
    return ok;
}

void tt_scenario_free(tt_scenario *scenario) {
    for (size_t i = 0; i < scenario->count; i++) {
        free(scenario->settings[i].name);
        free(scenario->settings[i].value);
    }
    free(scenario->settings);
    *scenario = (tt_scenario){0};
}

const tt_shipped_scenario *tt_shipped_scenario_named(const char *name) {
    for (const tt_shipped_scenario *shipped = tt_shipped_scenarios; shipped->name; shipped++)
        if (tt_span_is_nocase(tt_span_of(name), shipped->name)) return shipped;
    return NULL;
}
