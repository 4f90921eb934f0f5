#include "workload/prompt_file.h"

#include "base/file.h"
#include "base/units.h"
#include "workload/encoding.h"
#include "workload/prompt_json.h"
#include "workload/prompt_table.h"

static void read_lines(tt_span text, tt_prompt_list *out) {
    while (text.len && !tt_prompt_list_is_over_limit(out)) {
        tt_span line = tt_span_trim(tt_span_cut(&text, '\n'));
        if (line.len) tt_prompt_list_add(out, line, TT_SPAN(""));
    }
}

static bool read_any(const char *path, tt_span text, tt_prompt_list *out, tt_error *err) {
    bool named_json = tt_has_extension(path, ".json") || tt_has_extension(path, ".jsonl") ||
                      tt_has_extension(path, ".ndjson");
    bool named_table = tt_has_extension(path, ".csv") || tt_has_extension(path, ".tsv");
    if (!tt_span_trim(text).len) return true;
    if (tt_opens_as_json(text)) return tt_read_json_prompts(path, text, out, err);
    /* A header outranks JSON further down, which may be the content of a cell. */
    tt_table_header header;
    if (tt_find_table_header(text, named_table, &header))
        return tt_read_table_prompts(path, text, &header, out, err);
    if (tt_resembles_json(text, named_json)) return tt_read_json_prompts(path, text, out, err);
    if (named_json && !memchr(tt_span_trim(text).ptr, '\n', tt_span_trim(text).len))
        return tt_fail(err,
                       "download it again; if that line is a prompt, add a first line that says only: prompt",
                       "%s is named as JSON, but says only '%.*s'", path,
                       TT_SPAN_ARGS(tt_span_head(tt_span_trim(text), 200)));
    if (!tt_check_is_no_table(path, text, named_table, err)) return false;
    read_lines(text, out);
    return true;
}

bool tt_prompt_file_parse(const char *path, tt_span bytes, tt_prompt_list *out, tt_error *err) {
    tt_buf text = {0};
    bool ok = tt_decode_text(path, bytes, &text, err);
    tt_erase_code_fence(&text);
    ok = ok && read_any(path, tt_buf_span(&text), out, err);
    tt_buf_free(&text);
    if (!ok) return false;
    if (tt_prompt_list_is_over_limit(out))
        return tt_fail(err, "use a part of it", "%s is over the limit of %s prompts", path,
                       tt_format_count(TT_MAX_PROMPTS).text);
    return out->count ||
           tt_fail(err, "put one prompt on each line, or use --prompt", "%s holds no prompts", path);
}
