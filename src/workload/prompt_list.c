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

void tt_prompt_list_free(tt_prompt_list *list) {
    tt_buf_free(&list->bytes);
    free(list->starts);
    *list = (tt_prompt_list){0};
}
