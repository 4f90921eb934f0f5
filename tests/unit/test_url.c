#include "unit.h"

#include "base/secrets.h"
#include "net/url.h"

static tt_url url;
static tt_error err;

TEST(a_url_is_read_as_people_type_it) {
    static const struct {
        const char *text, *host, *authority, *path, *query;
        int port;
        bool is_tls;
    } cases[] = {
        {"localhost", "localhost", "localhost", "", "", 80},
        {" localhost:8080/ \n", "localhost", "localhost:8080", "", "", 8080},
        {"HTTPS://Api.Example/v1//", "api.example", "Api.Example", "/v1", "", 443, true},
        {"http://[::1]:65535/a/b?x=1#top", "::1", "[::1]:65535", "/a/b", "?x=1", 65535},
        {"[::1]", "::1", "[::1]", "", "", 80},
        {"my_box:1?x=/y", "my_box", "my_box:1", "", "?x=/y", 1},
        {"box/go?to=http://b", "box", "box", "/go", "?to=http://b", 80},
        {"http://me:a@b@box/@x", "box", "box", "/@x", "", 80},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        if (!tt_url_parse(cases[i].text, &url, &err)) fail_msg("%s: %s", cases[i].text, err.cause);
        assert_string_equal(url.host, cases[i].host);
        assert_string_equal(url.authority, cases[i].authority);
        assert_string_equal(url.path, cases[i].path);
        assert_string_equal(url.query, cases[i].query);
        assert_int_equal(url.port, cases[i].port);
        assert_int_equal(url.is_tls, cases[i].is_tls);
    }
}

TEST(a_slip_is_refused_and_never_read_as_another_host) {
    static const char *const cases[][2] = {
        {"", "host"},
        {"http://", "host"},
        {":8080", "host"},
        {"::1", "host"},
        {"[::1", "host"},
        {"[::1]80", "host"},
        {"[box]", "host"},
        {"a,b", "host"},
        {"box:0", "port"},
        {"box:65536", "port"},
        {"box:80a", "port"},
        {"ftp://box", "scheme"},
        {"http:/box", "://"},
        {"https//box", "://"},
        {"box/a b", "space"},
        {"box/\r\nX: 1", "space"},
        {"bö.example", "ASCII"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        if (tt_url_parse(cases[i][0], &url, &err)) fail_msg("'%s' names %s", cases[i][0], url.host);
        assert_contains(err.cause, cases[i][1]);
    }
}

static bool parses_padded(const char *before, int count, const char *after) {
    tt_buf text = {0};
    tt_buf_printf(&text, "%s%0*d%s", before, count, 0, after);
    bool ok = tt_url_parse(text.ptr, &url, &err);
    tt_buf_free(&text);
    return ok;
}

TEST(a_part_is_kept_whole_or_refused) {
    const struct {
        const char *before, *after, *part;
        int most, kept;
    } cases[] = {{"", "", url.host, 255, 255},
                 {"box/", "", url.path, 1022, 1023},
                 {"box?", "", url.query, 2046, 2047},
                 {"", "@box", url.user, 511, 511}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        assert_true(parses_padded(cases[i].before, cases[i].most, cases[i].after));
        assert_int_equal(strlen(cases[i].part), cases[i].kept);
        assert_false(parses_padded(cases[i].before, cases[i].most + 1, cases[i].after));
    }
}

TEST(keys_in_a_url_are_never_shown) {
    assert_true(tt_url_parse("https://me:pass%40word@box:8/v1?v=2&api_key=made%2Dup-1&flag", &url, &err));
    assert_string_equal(url.user, "me:pass@word");
    tt_buf shown = {0};
    tt_url_add_origin(&url, &shown);
    tt_url_add_safe_query(&url, &shown);
    tt_secrets_mask(&shown, TT_SPAN(" pass@word made-up-1 made%2Dup-1"));
    assert_string_equal(shown.ptr, "https://box:8?v=2&api_key=[hidden]&flag [hidden] [hidden] [hidden]");
    tt_buf_free(&shown);
    assert_false(tt_url_parse("http://me:unseen/word@box", &url, &err));
    assert_null(strstr(err.cause, "unseen"));
}

TEST(loopback_is_told_from_its_lookalikes) {
    static const char *const near[] = {"LOCALHOST", "a.localhost", "127.9.9.9", "0.0.0.0", "[::1]", "[::]"};
    static const char *const far[] = {"notlocalhost", "localhost.example", "127.0.0.1.example", "192.0.2.1",
                                      "[2001:db8::1]"};
    for (size_t i = 0; i < TT_COUNT(near); i++)
        assert_true(tt_url_parse(near[i], &url, &err) && tt_url_is_loopback(&url));
    for (size_t i = 0; i < TT_COUNT(far); i++)
        assert_true(tt_url_parse(far[i], &url, &err) && !tt_url_is_loopback(&url));
}

RUN_TESTS(T(a_url_is_read_as_people_type_it), T(a_slip_is_refused_and_never_read_as_another_host),
          T(a_part_is_kept_whole_or_refused), T(keys_in_a_url_are_never_shown),
          T(loopback_is_told_from_its_lookalikes))
