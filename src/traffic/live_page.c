#include "traffic/live_page.h"

#include <stdlib.h>

#include "base/say.h"
#include "os/clock.h"
#include "page/page.h"

/* However many reload it, drawing takes at most a twentieth of the record thread's time. */
enum { RELOAD_S = 10, LEAST_GOOD_US = 1000000, REST_PER_DRAWING = 19, US_PER_MINUTE = 60000000 };

static void draw(const tt_run *view, tt_buf *out) {
    tt_buf name = {0};
    int64_t minutes = (view->end.at_us - view->requests->end_us) / US_PER_MINUTE + 1;
    tt_buf_printf(&name, "the last %s call%s, within %lld min", COUNT((int64_t)view->request_count),
                  tt_plural((int64_t)view->request_count), (long long)minutes);
    tt_render_page(&(tt_page_run){view, name.ptr}, 1, (tt_page_options){.reload_s = RELOAD_S}, out);
    tt_buf_free(&name);
}

static void say_that_it_is_idle(tt_buf *out) {
    tt_buf_printf(
        out,
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"color-scheme\" "
        "content=\"light dark\"><meta http-equiv=\"refresh\" content=\"2\"><link rel=\"icon\" "
        "href=\"data:,\"><title>tokentail proxy</title>\n<p>No call has ended in the last %d minutes. "
        "Give an SDK this address, without /tokentail/, as its base URL.</p></html>\n",
        TT_RECENT_US / US_PER_MINUTE);
}

tt_span tt_live_page_html(tt_live_page *page, tt_recent *recent, int64_t origin_us) {
    int64_t began_us = tt_now_us();
    if (began_us < page->good_until_us) return tt_buf_span(&page->html);
    tt_buf_truncate(&page->html, 0);
    tt_run view = tt_recent_view(recent, began_us - origin_us);
    if (view.request_count) {
        draw(&view, &page->html);
        int64_t now_us = tt_now_us();
        page->good_until_us = now_us + TT_MAX((now_us - began_us) * REST_PER_DRAWING, LEAST_GOOD_US);
    } else {
        say_that_it_is_idle(&page->html);
    }
    free(view.protocols);
    return tt_buf_span(&page->html);
}
