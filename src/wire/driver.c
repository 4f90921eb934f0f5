#include "wire/driver.h"

#include "base/json_write.h"

static tt_driver_event event_named(tt_json name) {
    static const char *const names[] = {
        [TT_DRIVER_READY] = "ready", [TT_DRIVER_FAILED] = "failed", [TT_DRIVER_START] = "start",
        [TT_DRIVER_TOKEN] = "token", [TT_DRIVER_DONE] = "done",     [TT_DRIVER_ERROR] = "error"};
    for (size_t event = TT_DRIVER_READY; event < TT_COUNT(names); event++)
        if (tt_json_equals(name, names[event])) return (tt_driver_event)event;
    return tt_json_is_string(name) ? TT_DRIVER_UNKNOWN : TT_DRIVER_GARBAGE;
}

tt_driver_line tt_driver_parse(tt_span text) {
    enum { EVENT, ID, AT, TEXT, MESSAGE, KEYS };
    static const char *const keys[KEYS] = {"event", "id", "at_us", "text", "message"};
    tt_driver_line line = {TT_DRIVER_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN};
    if (!tt_span_trim(text).len) return line;
    tt_json values[KEYS];
    tt_json_parse(text, &line.json);
    tt_json_pick(line.json, keys, KEYS, values);
    line.event = event_named(values[EVENT]);
    line.id = tt_json_count(values[ID]);
    line.at_us = tt_json_count(values[AT]);
    bool is_failure = line.event == TT_DRIVER_FAILED || line.event == TT_DRIVER_ERROR;
    if ((line.event >= TT_DRIVER_START && (line.id < 0 || line.at_us < 0)) ||
        (line.event == TT_DRIVER_TOKEN && !tt_json_is_string(values[TEXT])) ||
        (is_failure && !tt_json_has_text(values[MESSAGE])))
        line.event = TT_DRIVER_GARBAGE;
    return line;
}

static void open_line(tt_buf *out, const char *op) {
    tt_buf_putc(out, '{');
    tt_json_put_text(out, "op", op);
}

/* Valid JSON breaks a line only between its values, as a user's file of messages may. */
static void put_on_one_line(tt_buf *out, const char *key, tt_span json) {
    size_t from = out->len;
    tt_json_put_raw(out, key, json);
    for (char *c = out->ptr + from; c < out->ptr + out->len; c++)
        if (*c == '\n' || *c == '\r') *c = ' ';
}

void tt_driver_write_load(tt_buf *out, const char *model, int64_t streams, tt_span options) {
    open_line(out, "load");
    tt_json_put_count(out, "protocol", TT_DRIVER_PROTOCOL);
    tt_json_put_text(out, "model", model);
    tt_json_put_count(out, "streams", streams > 0 ? streams : TT_UNKNOWN);
    put_on_one_line(out, "options", options);
    tt_buf_puts(out, "}\n");
}

void tt_driver_write_generate(tt_buf *out, int64_t id, tt_span body) {
    open_line(out, "generate");
    tt_json_put_count(out, "id", id);
    put_on_one_line(out, "request", body);
    tt_buf_puts(out, "}\n");
}

void tt_driver_write_cancel(tt_buf *out, int64_t id) {
    open_line(out, "cancel");
    tt_json_put_count(out, "id", id);
    tt_buf_puts(out, "}\n");
}

static void write_settings(const tt_ask *ask, tt_buf *out) {
    tt_json_put_count(out, "max_tokens", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    if (ask->fixed_length) tt_json_put_bool(out, "ignore_eos", true);
    tt_put_stops(out, "stop", ask);
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { EVENT, TEXT, MESSAGE, TOKENS, KEYS };
    static const char *const keys[KEYS] = {"event", "text", "message", "tokens"};
    tt_json values[KEYS];
    tt_json_pick(json, keys, KEYS, values);
    tt_driver_event kind = event_named(values[EVENT]);
    event->tokens_so_far = tt_json_count(values[TOKENS]);
    if (kind == TT_DRIVER_TOKEN) tt_json_text(values[TEXT], event->text);
    if (kind == TT_DRIVER_ERROR) event->error = values[MESSAGE];
    if (kind != TT_DRIVER_DONE) return;

    event->finished = event->last = true;
    event->finish = tt_json_get(json, "finish");
    tt_keep_count(&request->prompt_tokens, tt_json_get(json, "prompt_tokens"));
    tt_keep_count(&request->cached_tokens, tt_json_get(json, "cached_tokens"));
    tt_keep_count(&request->draft_tokens, tt_json_get(json, "draft_tokens"));
    tt_keep_count(&request->accepted_draft_tokens, tt_json_get(json, "accepted_draft_tokens"));
    tt_keep_count(&request->peak_memory_bytes, tt_json_get(json, "peak_memory_bytes"));
    tt_keep_duration(&request->server_prefill_us, tt_json_get(json, "prefill_us"), 1);
}

const tt_api tt_api_driver = {
    .name = "driver",
    .path = "",
    .framing = TT_FRAMING_NDJSON,
    .prompt_key = "messages",
    .cap_paths = {"max_tokens"},
    .temperature_path = "temperature",
    .takes_messages = true,
    .fixes_length = true,
    .write_settings = write_settings,
    .decode = decode,
};
