#include "observe/prometheus_server.h"

#include <math.h>
#include <stdlib.h>

#include "base/secrets.h"
#include "os/clock.h"

enum { CLOCK_READINGS = 2 };

static bool add_token(tt_prometheus *self, tt_error *err) {
    tt_span token = tt_span_trim(tt_span_of(getenv(TT_PROMETHEUS_TOKEN)));
    for (size_t i = 0; i < token.len; i++)
        if ((unsigned char)token.ptr[i] <= ' ' || (unsigned char)token.ptr[i] > '~')
            return tt_fail(err, "set it to the token alone",
                           TT_PROMETHEUS_TOKEN " holds a space, a line end or a letter that no token has");
    tt_secret_add(token);
    if (token.len) tt_buf_printf(&self->headers, "Authorization: Bearer %.*s\r\n", TT_SPAN_ARGS(token));
    return true;
}

bool tt_prometheus_check(tt_prometheus *server, const char *url, const tt_words *selectors,
                         const tt_route *like, tt_error *err) {
    if (!url)
        return !selectors->count ||
               tt_fail(err, "add --prometheus URL", "--selector chooses among the series of a Prometheus");
    if (!selectors->count)
        return tt_fail(err, "add one, as in --selector job=vllm",
                       "--prometheus needs a selector, to tell this server's series from all the others");
    if (selectors->count > TT_MAX_SELECTORS)
        return tt_fail(err, "join some, as in job=~\"vllm|node\"", "--selector is over the limit of %d",
                       TT_MAX_SELECTORS);
    server->route = (tt_route){.proxy = like->proxy, .ca_file = like->ca_file, .insecure = like->insecure};
    if (!tt_url_parse(url, &server->route.url, err)) return false;
    for (size_t i = 0; i < selectors->count; i++)
        if (!tt_selector_parse(tt_span_of(selectors->items[i]), &server->selectors[i], err)) return false;
    server->selector_count = selectors->count;
    tt_buf_printf(&server->target, "%s/api/v1/query%s", server->route.url.path, server->route.url.query);
    tt_buf_puts(&server->headers, "Content-Type: application/x-www-form-urlencoded\r\n");
    if (!*server->route.url.user) return add_token(server, err);
    tt_url_add_basic_auth(&server->route.url, &server->headers);
    return true;
}

static bool fail(tt_prometheus *self, tt_json reply, tt_error *err) {
    const tt_fetcher *fetcher = &self->fetcher;
    char words[200];
    tt_json_clean_text(tt_json_get(reply, "error"), words, sizeof words);
    int status = fetcher->status;
    self->was_too_much = fetcher->broke == TT_FAIL_TOO_LARGE || status == 422;
    const char *next_step = "give the URL at which Prometheus serves /api/v1/query, without that path";
    if (status == 401 || status == 403)
        next_step = "set " TT_PROMETHEUS_TOKEN ", or give a password as http://NAME:PASSWORD@HOST";
    if (status == 400) next_step = "check the --selector";
    if (status == 429 || status >= 500) next_step = "ask again later, with tokentail why RUN --prometheus";
    if (!status) next_step = "check the URL, and that this machine can reach it";
    if (self->was_too_much) next_step = "narrow the --selector";
    const char *place = self->route.url.authority;
    if (fetcher->broke == TT_FAIL_TOO_LARGE) {
        tt_error_set(err, TT_EXIT_TARGET, next_step,
                     "the Prometheus at %s sent over %zu MiB for one second of the run", place,
                     TT_MAX_FETCH_BYTES / TT_MIB);
    } else if (fetcher->broke) {
        tt_error_set(err, TT_EXIT_TARGET, next_step, "could not read the Prometheus at %s: %s", place,
                     *fetcher->message ? fetcher->message : "it did not answer in time");
    } else if (status != 200 || *words) {
        tt_error_set(err, TT_EXIT_TARGET, next_step, "the Prometheus at %s answered HTTP %d%s%s", place,
                     status, *words ? ": " : "", words);
    } else {
        tt_error_set(err, TT_EXIT_TARGET, next_step, "%s did not answer as a Prometheus does", place);
    }
    return false;
}

/* `at_ms` is 0 for now. The reply lasts until the next query. */
static bool ask(tt_prometheus *self, const char *query, int64_t at_ms, tt_json *reply, tt_error *err) {
    self->was_too_much = false;
    if (!self->fetcher.link) {
        tt_fetcher_close(&self->fetcher);
        if (!tt_fetcher_open(&self->fetcher, &self->route, tt_buf_span(&self->headers), err)) return false;
    }
    tt_buf form = {0};
    tt_buf_puts(&form, "query=");
    tt_url_encode(&form, tt_span_of(query), "");
    if (at_ms > 0) tt_buf_printf(&form, "&time=%lld.%03d", (long long)at_ms / 1000, (int)(at_ms % 1000));
    bool answered = tt_fetch_post(&self->fetcher, self->target.ptr, tt_buf_span(&form), self->timeout_us);
    tt_buf_free(&form);
    tt_json_parse(tt_buf_span(&self->fetcher.body), reply);
    return answered || fail(self, *reply, err);
}

bool tt_prometheus_read_clock(tt_prometheus *server, int64_t *ahead_us, int64_t *error_us, tt_error *err) {
    /* The first reading pays for the connection. */
    for (int i = 0; i < CLOCK_READINGS; i++) {
        tt_json reply;
        int64_t before_us = tt_wall_us();
        if (!ask(server, "time()", 0, &reply, err)) return false;
        int64_t half_us = (tt_wall_us() - before_us) / 2;
        double seconds = tt_json_number(tt_json_first(tt_json_get(reply, "data.result")));
        if (!(seconds > 0 && seconds < 1e11)) return fail(server, reply, err);
        if (i && half_us + TT_US_PER_MS >= *error_us) continue;
        *ahead_us = llround(seconds * 1e6) - (before_us + half_us);
        *error_us = half_us + TT_US_PER_MS;
    }
    /* A difference that cannot be told from none is most likely none. */
    if (llabs(*ahead_us) <= *error_us) {
        *error_us += llabs(*ahead_us);
        *ahead_us = 0;
    }
    return true;
}

bool tt_prometheus_read(tt_prometheus *server, size_t selector, const char *names, int64_t from_ms,
                        int64_t to_ms, tt_stored_matrix *matrix, tt_error *err) {
    /* A range selector gives the samples as they were scraped. A range query would repeat them at each step.
     */
    tt_buf query = {0};
    tt_buf_printf(&query, "{__name__=~\"%s\"%s}[%lldms]", names, server->selectors[selector].ptr,
                  (long long)(to_ms - from_ms));
    tt_json reply;
    bool ok = ask(server, query.ptr, to_ms, &reply, err) &&
              (tt_stored_matrix_read(reply, matrix) || fail(server, reply, err));
    tt_buf_free(&query);
    tt_json warning = ok ? tt_json_first(tt_json_get(reply, "warnings")) : (tt_json){0};
    if (tt_json_has_text(warning)) tt_json_clean_text(warning, server->warning, sizeof server->warning);
    return ok;
}

void tt_prometheus_free(tt_prometheus *server) {
    tt_fetcher_close(&server->fetcher);
    tt_buf_free(&server->target);
    tt_buf_free(&server->headers);
    for (size_t i = 0; i < TT_MAX_SELECTORS; i++) tt_buf_free(&server->selectors[i]);
}
