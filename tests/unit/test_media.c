#include "unit.h"

#include "base/random.h"
#include "workload/media.h"

static void assert_spelt(tt_media_kind kind, const char *typed, const char *spelling) {
    tt_media_spec spec;
    tt_buf text = {0};
    assert_true(tt_media_spec_parse(kind, typed, &spec, &(tt_error){0}));
    tt_media_spec_write(kind, &spec, &text);
    assert_string_equal(text.ptr, spelling);
    tt_buf_free(&text);
}

TEST(a_spec_has_one_spelling) {
    assert_spelt(TT_IMAGE, "1024x768", "1x1024x768");
    assert_spelt(TT_IMAGE, "2 X 1,024 X 768:PNG", "2x1024x768:png");
    assert_spelt(TT_IMAGE, "64x64:jpg", "1x64x64");
    assert_spelt(TT_IMAGE, "1.png,2.png", "1x:FILES");
    assert_spelt(TT_IMAGE, "3x:photos", "3x:FILES");
    assert_spelt(TT_AUDIO, "2x1500ms", "2x1.5s");
    assert_spelt(TT_AUDIO, "1.mp3", "1x:FILES");
}

TEST(a_size_that_cannot_be_is_refused) {
    static const char *const sizes[TT_MEDIA_KINDS][8] = {
        {"", "512", "2x512", "0x64x64", "257x64x64", "9000x64", "64x64:bmp", "2x:"},
        {"", "10", "0s", "2h", "0x1s", "1x1x1s", "1s:ogg", "2x:"}};
    for (tt_media_kind kind = 0; kind < TT_MEDIA_KINDS; kind++)
        for (size_t i = 0; i < TT_COUNT(sizes[0]); i++)
            assert_false(tt_media_spec_parse(kind, sizes[kind][i], &(tt_media_spec){0}, &(tt_error){0}));
}

TEST(whatever_is_read_is_written_so_that_it_reads_the_same) {
    static const char *const pieces[] = {"2", "16", "640", "x", "x", "X", ":", "png", "s", "ms", ".5", " "};
    tt_random random = {1};
    int taken = 0;
    for (int round = 0; round < 20000; round++) {
        tt_buf typed = {0}, written = {0};
        for (size_t left = 2 + tt_random_below(&random, 5); left; left--)
            tt_buf_puts(&typed, pieces[tt_random_below(&random, TT_COUNT(pieces))]);
        tt_media_kind kind = round % 2 ? TT_IMAGE : TT_AUDIO;
        tt_media_spec spec;
        if (tt_media_spec_parse(kind, typed.ptr, &spec, &(tt_error){0})) {
            tt_media_spec_write(kind, &spec, &written);
            assert_spelt(kind, written.ptr, written.ptr);
            taken += !spec.paths;
        }
        tt_buf_free(&typed), tt_buf_free(&written);
    }
    assert_true(taken > 100);
}

TEST(the_mark_is_found_though_the_prompt_quotes_it) {
    tt_span messages = TT_SPAN("[{\"role\":\"system\",\"content\":\"[[\\\"attachments\\\"]]\"},{\"role\":"
                               "\"user\",\"content\":\"first\"},{\"role\":\"user\",\"content\":\"second\"}]");
    for (const tt_api *const *api = tt_apis; *api; api++) {
        if (!tt_api_takes_media(*api, TT_IMAGE)) continue;
        tt_body body;
        tt_buf marked = {0}, text = {0}, whole = {0}, image = {0};
        assert_true(
            tt_body_init(&body, *api, &(tt_ask){"m", 16, .marks_cache = true}, NULL, 0, &(tt_error){0}));
        tt_mark_messages(*api, TT_SPAN(""), messages, &marked);
        tt_body_write(&body, TT_SPAN(""), tt_buf_span(&marked), &text);
        tt_attach_media(*api, TT_IMAGE, "png", TT_SPAN("pixel"), &image);
        tt_attach_media(*api, TT_IMAGE, "png", TT_SPAN("pixels"), &image);
        tt_span mark = tt_find_mark(tt_buf_span(&text));
        tt_buf_printf(&whole, "%.*s%s%s", (int)(mark.ptr - text.ptr), text.ptr, image.ptr,
                      mark.ptr + mark.len);
        assert_int_equal(tt_json_parse(tt_buf_span(&whole), &(tt_json){0}), TT_JSON_OK);
        assert_contains(whole.ptr, "cGl4ZWw=");
        assert_true(strstr(whole.ptr, "cGl4ZWxz") < strstr(whole.ptr, "second"));
        assert_int_equal(tt_find_mark(tt_buf_span(&whole)).len, 0);
        tt_buf_free(&marked), tt_buf_free(&text), tt_buf_free(&whole), tt_buf_free(&image);
        tt_body_free(&body);
    }
}

RUN_TESTS(T(a_spec_has_one_spelling), T(a_size_that_cannot_be_is_refused),
          T(whatever_is_read_is_written_so_that_it_reads_the_same),
          T(the_mark_is_found_though_the_prompt_quotes_it))
