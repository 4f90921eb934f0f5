#include "analysis/identity.h"

static tt_span addresses_of(const tt_source *source) {
    return *source->addresses || source->part_of >= 0 ? tt_span_of(source->addresses)
                                                      : tt_address_in(source->name);
}

typedef struct {
    tt_span host, port; /* a pod's name is a host with no port */
} address;

static address take_address(tt_span *words) {
    tt_span word = tt_span_cut(words, ' ');
    size_t digits = 0;
    while (digits < word.len && tt_is_digit(word.ptr[word.len - 1 - digits])) digits++;
    if (!digits || digits == word.len || word.ptr[word.len - 1 - digits] != ':') return (address){word};
    return (address){tt_span_head(word, word.len - digits - 1), tt_span_skip(word, word.len - digits)};
}

static bool are_equal(tt_span a, tt_span b) {
    return a.len == b.len && (!a.len || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static tt_span plain_host(tt_span host) {
    if (tt_span_starts(host, "[") && tt_span_ends(host, "]")) host = (tt_span){host.ptr + 1, host.len - 2};
    return tt_span_is(host, "127.0.0.1") || tt_span_is(host, "::1") ? TT_SPAN("localhost") : host;
}

static bool is_one_host(tt_span a, tt_span b) {
    return a.len && !tt_span_is(a, "*") && are_equal(plain_host(a), plain_host(b));
}

static bool is_on(const tt_source *source, tt_span host) {
    for (tt_span rest = tt_span_of(source->machines); rest.len;)
        if (is_one_host(tt_span_cut(&rest, ' '), host)) return true;
    for (tt_span rest = addresses_of(source); rest.len;)
        if (is_one_host(take_address(&rest).host, host)) return true;
    return false;
}

bool tt_are_on_one_machine(const tt_source *a, const tt_source *b) {
    for (tt_span rest = tt_span_of(a->machines); rest.len;)
        if (is_on(b, tt_span_cut(&rest, ' '))) return true;
    for (tt_span rest = addresses_of(a); rest.len;)
        if (is_on(b, take_address(&rest).host)) return true;
    return false;
}

bool tt_are_of_one_server(const tt_source *a, const tt_source *b) {
    for (tt_span ours = addresses_of(a); ours.len;) {
        address one = take_address(&ours);
        for (tt_span theirs = addresses_of(b); theirs.len;) {
            address other = take_address(&theirs);
            if (!are_equal(one.port, other.port)) continue;
            bool is_any = tt_span_is(one.host, "*") || tt_span_is(other.host, "*");
            if (is_any ? tt_are_on_one_machine(a, b) : is_one_host(one.host, other.host)) return true;
        }
    }
    return false;
}

tt_span tt_short_name(const tt_run *run, const tt_source *source) {
    tt_span labels = tt_span_of(source->name), page = tt_span_cut(&labels, ' ');
    if (!tt_span_has_nocase(labels, "=") || tt_span_has_nocase(page, "=")) return tt_span_of(source->name);
    for (size_t i = 0; i < run->source_count; i++) {
        const tt_source *other = run->sources[i];
        tt_span name = tt_span_of(other->name);
        if (other != source && other->series[TT_RUNNING].count && are_equal(tt_span_cut(&name, ' '), page))
            return tt_span_of(source->name);
    }
    return page;
}
