#include "capture/untimed.h"

#include "base/say.h"

void tt_word_untimed(const tt_untimed *untimed, tt_buf *out) {
    const struct {
        int64_t count;
        const char *noun, *words;
    } kinds[] = {
        {untimed->encrypted, "connection",
         "used TLS, which tokentail cannot see inside; " TT_CANNOT_SEE_INSIDE_TLS},
        {untimed->http2, "connection",
         "used HTTP/2, which tokentail does not read from packets; capture a hop that uses HTTP/1.1"},
        {untimed->joined_late, "connection",
         "could not be followed at first, as when a call began before the capture"},
        {untimed->undecoded, "call",
         "could not be decoded, as when an answer is compressed or a request is over 32 MiB"},
        {untimed->crossed_a_close, "call",
         "met a kept connection just as the server closed it; most clients then ask again"},
        {untimed->refused, "call", "did not fit in the limit of 20,000 connections and 256 MiB"},
    };
    for (size_t i = 0; i < TT_COUNT(kinds); i++)
        if (kinds[i].count)
            tt_buf_printf(out, "%s %s%s %s\n", COUNT(kinds[i].count), kinds[i].noun,
                          tt_plural(kinds[i].count), kinds[i].words);
}
