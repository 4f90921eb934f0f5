#include "workload/media_spec.h"

#include <stdio.h>

enum { MAX_PARTS = 3 };

/* Returns how many there are, or more than fit. */
static size_t split_at_x(tt_span text, tt_span *parts) {
    size_t count = 0;
    for (size_t from = 0, at = 0; at <= text.len; at++) {
        if (at < text.len && text.ptr[at] != 'x' && text.ptr[at] != 'X') continue;
        if (count < MAX_PARTS) parts[count] = tt_span_trim((tt_span){text.ptr + from, at - from});
        count++;
        from = at + 1;
    }
    return count;
}

static bool is_side(int64_t pixels) {
    return pixels >= TT_LEAST_IMAGE_SIDE && pixels <= TT_MAX_IMAGE_SIDE;
}

static bool parse_picture(const tt_span *sides, tt_span format, tt_picture_shape *shape) {
    shape->is_png = tt_span_is_nocase(format, "png");
    return tt_parse_count(sides[0], &shape->width) && tt_parse_count(sides[1], &shape->height) &&
           is_side(shape->width) && is_side(shape->height) &&
           (!format.len || shape->is_png || tt_span_is_nocase(format, "jpeg") ||
            tt_span_is_nocase(format, "jpg"));
}

static bool parse_clip(tt_span length, tt_span format, int64_t *clip_us) {
    return tt_parse_duration(length, clip_us) && *clip_us >= TT_US_PER_S / 10 &&
           *clip_us <= TT_MAX_CLIP_S * TT_US_PER_S && (!format.len || tt_span_is_nocase(format, "wav"));
}

/* A name such as "2024" is a size unless it is written "./2024", and "1.png" is a file. */
static bool looks_like_a_size(tt_media_kind kind, tt_span head) {
    const char *signs = kind == TT_IMAGE ? "0123456789xX ," : "0123456789xX .uUmMsShH";
    for (size_t i = 0; i < head.len; i++)
        if (!strchr(signs, head.ptr[i])) return false;
    return !head.len || tt_is_digit(*head.ptr);
}

static bool parse(tt_media_kind kind, const char *text, tt_media_spec *spec) {
    tt_span tail = tt_span_of(text), head = tt_span_trim(tt_span_cut(&tail, ':')), parts[MAX_PARTS];
    *spec = (tt_media_spec){1};
    if (!looks_like_a_size(kind, head)) {
        spec->paths = text;
        return true;
    }
    size_t count = split_at_x(head, parts), size_parts = kind == TT_IMAGE ? 2 : 1;
    bool names_files = count == 2 && !parts[1].len;
    if ((names_files || count == size_parts + 1) &&
        !(tt_parse_count(parts[0], &spec->count) && spec->count >= 1 && spec->count <= TT_MAX_MEDIA_COUNT))
        return false;
    if (names_files) {
        spec->paths = tail.ptr;
        return tail.len > 0;
    }
    if (count < size_parts || count > size_parts + 1) return false;
    const tt_span *size = &parts[count - size_parts];
    return kind == TT_IMAGE ? parse_picture(size, tt_span_trim(tail), &spec->picture)
                            : parse_clip(*size, tt_span_trim(tail), &spec->clip_us);
}

bool tt_media_spec_parse(tt_media_kind kind, const char *text, tt_media_spec *spec, tt_error *err) {
    if (parse(kind, text, spec)) return true;
    char next_step[200];
    if (kind == TT_IMAGE) {
        snprintf(next_step, sizeof next_step,
                 "give a size such as 1024x768 or 2x1024x768:png, or files such as photos/ or 2x:photos/; up "
                 "to %d images, with sides of %d to %d",
                 TT_MAX_MEDIA_COUNT, TT_LEAST_IMAGE_SIDE, TT_MAX_IMAGE_SIDE);
    } else {
        snprintf(next_step, sizeof next_step,
                 "give a length such as 10s or 2x10s, or files such as clips/ or 2x:clips/; up to %d clips "
                 "of 100ms to 1h",
                 TT_MAX_MEDIA_COUNT);
    }
    return tt_fail(err, next_step, "--%s cannot be '%s'", kind == TT_IMAGE ? "images" : "audio", text);
}

void tt_media_spec_write(tt_media_kind kind, const tt_media_spec *spec, tt_buf *out) {
    tt_buf_printf(out, "%lldx", (long long)spec->count);
    if (spec->paths) {
        tt_buf_puts(out, ":FILES");
    } else if (kind == TT_IMAGE) {
        tt_buf_printf(out, "%lldx%lld%s", (long long)spec->picture.width, (long long)spec->picture.height,
                      spec->picture.is_png ? ":png" : "");
    } else {
        tt_buf_printf(out, "%.10gs", tt_ms(spec->clip_us) / 1e3);
    }
}
