#include "wire/skimmer.h"

static const bool is_structure[256] = {['"'] = true, ['['] = true, [']'] = true, ['{'] = true, ['}'] = true};

static void follow_string(tt_skimmer *self, char c) {
    self->in_string = self->is_escaped || c != '"';
    self->is_escaped = !self->is_escaped && c == '\\';
}

static void follow_list(tt_skimmer *self, char c, tt_buf *out) {
    if (c == ']' || c == '}') {
        if (--self->depth) return;
        tt_buf_int(out, self->items);
        tt_buf_putc(out, c);
        return;
    }
    if (self->depth == 1 && (c == ',' || (!self->items && !tt_is_space(c)))) self->items++;
    self->depth += c == '[' || c == '{';
    self->in_string = c == '"';
}

void tt_skim(tt_skimmer *self, tt_span bytes, tt_buf *out) {
    for (size_t i = 0; i < bytes.len; i++) {
        /* Nearly every byte is a part of a vector. */
        if (self->depth > 1 && !self->in_string)
            while (i + 1 < bytes.len && !is_structure[(unsigned char)bytes.ptr[i]]) i++;
        char c = bytes.ptr[i];
        if (!self->depth) tt_buf_putc(out, c);
        if (self->in_string) {
            follow_string(self, c);
        } else if (self->depth) {
            follow_list(self, c, out);
        } else {
            *self = (tt_skimmer){.depth = c == '[', .in_string = c == '"'};
        }
    }
}
