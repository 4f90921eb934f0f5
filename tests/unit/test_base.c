#include "unit.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secrets.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/units.h"

enum { REFUSED = -99 };

static int64_t parsed(bool (*parse)(tt_span, int64_t *), const char *text) {
    int64_t value = 0;
    return parse(tt_span_of(text), &value) ? value : REFUSED;
}

static void assert_all_refused(bool (*parse)(tt_span, int64_t *), const char *const *texts) {
    for (; *texts; texts++)
        if (parsed(parse, *texts) != REFUSED) fail_msg("'%s' was accepted", *texts);
}

static const char *cleaned(const char *text, size_t size) {
    static char out[64];
    tt_text_clean(out, size, tt_span_of(text));
    return out;
}

static const char *guessed(const char *typed) {
    static const char *const names[] = {"model", "prompts", "prompt", "timeout", "api"};
    tt_guess guess = {.typed = tt_span_of(typed)};
    for (size_t i = 0; i < TT_COUNT(names); i++) tt_guess_offer(&guess, names[i]);
    return guess.best ? guess.best : "";
}

TEST(counts_take_separators_only_between_thousands) {
    assert_int_equal(parsed(tt_parse_count, " 1,500 "), 1500);
    assert_int_equal(parsed(tt_parse_count, "1_000_000"), 1000000);
    assert_int_equal(parsed(tt_parse_count, "9223372036854775807"), INT64_MAX);
    assert_all_refused(tt_parse_count,
                       (const char *[]){"", "1,5", ",500", "1.500", "-1", "1e3", "9223372036854775808",
                                        "1111111111111111111111111111", NULL});
}

TEST(durations_need_a_unit) {
    assert_int_equal(parsed(tt_parse_duration, "250µs"), 250);
    assert_int_equal(parsed(tt_parse_duration, "20 MS"), 20000);
    assert_int_equal(parsed(tt_parse_duration, "1.5s"), 1500000);
    assert_int_equal(parsed(tt_parse_duration, ".5m"), 30000000);
    assert_int_equal(parsed(tt_parse_duration, "0"), 0);
    assert_all_refused(tt_parse_duration,
                       (const char *[]){"", "20", "s", "-1s", "1,5s", "1.2.3s", "9000h", NULL});
}

TEST(sizes_tell_decimal_from_binary_units) {
    assert_int_equal(parsed(tt_parse_size, "4096"), 4096);
    assert_int_equal(parsed(tt_parse_size, "4.5gb"), 4500000000);
    assert_int_equal(parsed(tt_parse_size, "16GiB"), INT64_C(16) << 30);
    assert_all_refused(tt_parse_size, (const char *[]){"", "GB", "4G", "-1", "99999999TB", NULL});
}

TEST(shares_run_from_none_to_all) {
    double share = 0;
    assert_true(tt_parse_share(TT_SPAN("5%"), &share));
    assert_near(share, 0.05, 1e-12);
    assert_true(tt_parse_share(TT_SPAN("100.0%"), &share));
    assert_near(share, 1, 1e-12);
    assert_false(tt_parse_share(TT_SPAN("5"), &share));
    assert_false(tt_parse_share(TT_SPAN("101%"), &share));
}

TEST(figures_change_form_where_they_round_up) {
    assert_string_equal(tt_format_count(-100).text, "-100");
    assert_string_equal(tt_format_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(tt_format_number(0.424).text, "0.42");
    assert_string_equal(tt_format_number(9.996).text, "10.0");
    assert_string_equal(tt_format_number(99.96).text, "100");
    assert_string_equal(tt_format_number(NAN).text, "-");
    assert_string_equal(tt_format_ms(999.4).text, "999 ms");
    assert_string_equal(tt_format_ms(999.6).text, "1.00 s");
    assert_string_equal(tt_format_size(145e6).text, "145 MB");
}

TEST(every_code_point_survives_utf8) {
    tt_buf bytes = {0};
    for (uint32_t c = 0, decoded = 0; c <= 0x10FFFF; c = c == 0xD7FF ? 0xE000 : c + 1) {
        tt_buf_truncate(&bytes, 0);
        tt_utf8_add(&bytes, c);
        assert_int_equal(tt_utf8_decode(tt_buf_span(&bytes), &decoded), bytes.len);
        assert_int_equal(decoded, c);
    }
    tt_buf_free(&bytes);
}

TEST(overlong_cut_and_surrogate_utf8_is_invalid) {
    static const char *const bad[] = {"\x80",      "\xC0\xAF",     "\xE2\x82",
                                      "\xE2(\xAC", "\xED\xA0\x80", "\xF4\x90\x80\x80"};
    uint32_t c = 0;
    for (size_t i = 0; i < TT_COUNT(bad); i++) assert_int_equal(tt_utf8_decode(tt_span_of(bad[i]), &c), 0);
}

TEST(cleaned_text_cannot_drive_a_terminal) {
    const char right_to_left[] = {'\xE2', '\x80', '\xAE', 'x', '\0'};
    assert_string_equal(cleaned(" a\r\n\tb ", 64), "a b");
    assert_string_equal(cleaned("\x1B[2J \xC2\x9B \xFF é", 64), "?[2J ? ? é");
    assert_string_equal(cleaned(right_to_left, 64), "?x");
}

TEST(cleaned_text_is_cut_between_characters) {
    assert_string_equal(cleaned("1234567", 8), "1234567");
    assert_string_equal(cleaned("12345678", 8), "1234...");
    assert_string_equal(cleaned("123éééé", 8), "123...");
    assert_string_equal(cleaned("123", 1), "");
}

TEST(secrets_are_masked_whole_but_placeholders_are_not) {
    tt_secret_add(TT_SPAN("sk-12345"));
    tt_secret_add(TT_SPAN("sk-1234567890"));
    tt_secret_add(TT_SPAN("ollama"));
    tt_buf masked = {0};
    tt_secrets_mask(&masked, TT_SPAN("ollama: sk-1234567890,sk-12345"));
    assert_string_equal(masked.ptr, "ollama: [hidden],[hidden]");
    tt_buf_free(&masked);
    assert_string_equal(cleaned("key sk-1234567890", 12), "key [hid...");
    tt_error err = {0};
    assert_false(tt_fail(&err, "drop sk-12345", "bad key %s", "sk-12345"));
    assert_string_equal(err.cause, "bad key [hidden]");
    assert_string_equal(err.next_step, "drop [hidden]");
}

TEST(names_of_keys_are_told_from_names_of_limits) {
    assert_true(tt_names_a_secret(TT_SPAN("X-Api-Key")));
    assert_true(tt_names_a_secret(TT_SPAN("Authorization")));
    assert_true(tt_names_a_secret(TT_SPAN("access_token")));
    assert_false(tt_names_a_secret(TT_SPAN("max_tokens")));
    assert_false(tt_names_a_secret(TT_SPAN("")));
}

TEST(a_typo_finds_the_nearest_name_or_none) {
    assert_string_equal(guessed("modle"), "model");
    assert_string_equal(guessed("PROMT"), "prompt");
    assert_string_equal(guessed("aip"), "api");
    assert_string_equal(guessed("banana"), "");
    assert_string_equal(guessed("timeouttimeouttimeouttimeouttimeouttimeout"), "");
}

TEST(a_file_is_kept_unless_overwriting_is_asked_for) {
    char path[] = "/tmp/tokentail-test-XXXXXX";
    int fd = mkstemp(path);
    tt_error err = {0};
    tt_buf content = {0};
    assert_true(tt_write_all(fd, TT_SPAN("first")));
    close(fd);
    assert_int_equal(tt_create_file(path, false, &err), -1);
    assert_contains(err.cause, "already exists");
    assert_false(tt_read_file(path, 4, &content, &err));
    assert_true(tt_read_file(path, 5, &content, &err));
    fd = tt_create_file(path, true, &err);
    assert_true(tt_write_all(fd, TT_SPAN("2")));
    close(fd);
    assert_true(tt_read_file(path, 5, &content, &err));
    unlink(path);
    assert_string_equal(content.ptr, "first2");
    tt_buf_free(&content);
}

TEST(a_device_needs_no_leave_to_be_written) {
    tt_error err = {0};
    int fd = tt_create_file("/dev/null", false, &err);
    assert_true(tt_write_all(fd, TT_SPAN("x")));
    close(fd);
    assert_false(tt_write_all(-1, TT_SPAN("x")));
    assert_int_equal(errno, EBADF);
}

TEST(endless_missing_and_unreadable_files_are_refused) {
    tt_error err = {0};
    tt_buf content = {0};
    assert_false(tt_read_file("/dev/zero", TT_MIB, &content, &err));
    assert_contains(err.cause, "limit of 1 MiB");
    assert_false(tt_read_file("no/such/file", TT_MIB, &content, &err));
    assert_contains(err.cause, "cannot open no/such/file");
    assert_false(tt_read_file(".", TT_MIB, &content, &err));
    assert_contains(err.cause, "directory");
    tt_buf_free(&content);
}

RUN_TESTS(T(counts_take_separators_only_between_thousands), T(durations_need_a_unit),
          T(sizes_tell_decimal_from_binary_units), T(shares_run_from_none_to_all),
          T(figures_change_form_where_they_round_up), T(every_code_point_survives_utf8),
          T(overlong_cut_and_surrogate_utf8_is_invalid), T(cleaned_text_cannot_drive_a_terminal),
          T(cleaned_text_is_cut_between_characters), T(secrets_are_masked_whole_but_placeholders_are_not),
          T(names_of_keys_are_told_from_names_of_limits), T(a_typo_finds_the_nearest_name_or_none),
          T(a_file_is_kept_unless_overwriting_is_asked_for), T(a_device_needs_no_leave_to_be_written),
          T(endless_missing_and_unreadable_files_are_refused))
