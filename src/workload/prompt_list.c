#include "workload/prompt_list.h"

#include <stdlib.h>

void tt_prompt_list_add(tt_prompt_list *list, tt_span text, tt_span messages) {
    list->starts = tt_grow(list->starts, &list->capacity, list->count + 1, sizeof *list->starts);
    list->starts[list->count++] = list->bytes.len;
    tt_buf_add(&list->bytes, text);
    tt_buf_putc(&list->bytes, '\0');
    tt_buf_add(&list->bytes, messages);
    tt_buf_putc(&list->bytes, '\0');
}

tt_span tt_prompt_list_text(const tt_prompt_list *list, size_t index) {
    return tt_span_of(list->bytes.ptr + list->starts[index]);
}

tt_span tt_prompt_list_messages(const tt_prompt_list *list, size_t index) {
    const char *text = list->bytes.ptr + list->starts[index];
    return tt_span_of(text + strlen(text) + 1);
}

void tt_prompt_list_add_turn(tt_prompt_list *list, tt_span text) {
    tt_buf_add(&list->bytes, text);
    tt_buf_putc(&list->bytes, '\0');
    list->has_turns = true;
}

tt_span tt_prompt_list_turn(const tt_prompt_list *list, size_t index, int64_t turn) {
    const char *end = list->bytes.ptr + (index + 1 < list->count ? list->starts[index + 1] : list->bytes.len);
    tt_span said = turn ? tt_prompt_list_messages(list, index) : tt_prompt_list_text(list, index);
    for (; turn > 0; turn--) {
        if (said.ptr + said.len + 1 == end) return TT_SPAN("");
        said = tt_span_of(said.ptr + said.len + 1);
    }
    return said;
}

void tt_prompt_list_free(tt_prompt_list *list) {
    tt_buf_free(&list->bytes);
    free(list->starts);
    tt_line_settings_free(&list->settings);
    *list = (tt_prompt_list){0};
}
