/* Any bytes give sound prompts that survive being saved as JSON, or a refusal with a next step. */
#include <stdlib.h>

#include "base/json_scan.h"
#include "base/json_write.h"
#include "workload/encoding.h"
#include "workload/prompt_file.h"

static void require(bool holds) {
    if (!holds) abort();
}

static void check_prompts(const tt_prompt_list *list) {
    tt_buf saved = {0};
    tt_json_open(&saved, NULL, '[');
    for (size_t i = 0; i < list->count; i++) {
        tt_span text = tt_prompt_list_text(list, i), messages = tt_prompt_list_messages(list, i);
        require(tt_span_trim(text).len && tt_utf8_valid_bytes(text) == text.len);
        tt_json value;
        require(!messages.len || tt_json_parse(messages, &value) != TT_JSON_INVALID);
        require(!strchr(messages.ptr, '\n'));
        tt_json_open(&saved, NULL, '{');
        tt_json_put_span(&saved, "text", text);
        tt_json_close(&saved, '}');
    }
    tt_json_close(&saved, ']');
    tt_prompt_list again = {0};
    tt_error err = {0};
    require(tt_prompt_file_parse("saved", tt_buf_span(&saved), &again, &err) && again.count == list->count);
    for (size_t i = 0; i < list->count; i++)
        require(tt_span_is(tt_prompt_list_text(&again, i), tt_prompt_list_text(list, i).ptr));
    tt_prompt_list_free(&again);
    tt_buf_free(&saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"prompts", "prompts.csv", "prompts.jsonl"};
    for (size_t i = 0; i < TT_COUNT(names); i++) {
        tt_prompt_list list = {0};
        tt_error err = {0};
        if (tt_prompt_file_parse(names[i], (tt_span){(const char *)data, size}, &list, &err)) {
            check_prompts(&list);
        } else {
            require(err.code == TT_EXIT_INPUT && err.cause[0] && err.next_step[0]);
        }
        tt_prompt_list_free(&list);
    }
    return 0;
}
