#include "observe/metrics_pages.h"

#include <stdlib.h>

#include "net/addresses.h"

static const char EVERY_ADDRESS[] = "dns+";

static bool is_same_host(const tt_route *a, const tt_route *b) {
    return !a->driver && !b->driver &&
           (strcmp(a->url.host, b->url.host) == 0 ||
            (tt_url_is_loopback(&a->url) && tt_url_is_loopback(&b->url) &&
             (strcmp(a->url.host, "localhost") == 0 || strcmp(b->url.host, "localhost") == 0)));
}

bool tt_is_same_server(const tt_route *a, const tt_route *b) {
    return is_same_host(a, b) && a->url.port == b->url.port && a->url.is_tls == b->url.is_tls;
}

/* The first of the servers that match, if all that do are one; else `count`. */
static size_t only_match(const tt_route *page, const tt_route *const *servers, size_t count,
                         bool (*matches)(const tt_route *, const tt_route *)) {
    size_t found = count;
    for (size_t i = 0; i < count; i++) {
        if (matches && !matches(page, servers[i])) continue;
        if (found < count && !tt_is_same_server(servers[found], servers[i])) return count;
        found = TT_MIN(found, i);
    }
    return found;
}

static size_t find_server(const tt_route *page, const tt_route *const *servers, size_t count) {
    size_t found = only_match(page, servers, count, NULL);
    if (found == count) found = only_match(page, servers, count, tt_is_same_server);
    return found < count ? found : only_match(page, servers, count, is_same_host);
}

static bool is_same_page(const tt_metrics_page *a, const tt_metrics_page *b) {
    return tt_is_same_server(&a->route, &b->route) && strcmp(a->route.address, b->route.address) == 0 &&
           strcmp(a->target.ptr, b->target.ptr) == 0;
}

static void name_page(tt_metrics_page *page, const char *path) {
    const tt_url *url = &page->route.url;
    if (*page->route.address) {
        tt_buf_puts(&page->name, url->is_tls ? "https://" : "http://");
        tt_add_host_and_port(&page->name, tt_span_of(page->route.address), url->port);
    } else {
        tt_url_add_origin(url, &page->name);
    }
    tt_buf_puts(&page->name, path);
}

/* `like` owns nothing yet. */
static bool add_page(tt_metrics_pages *pages, const tt_metrics_page *like, tt_error *err) {
    const tt_url *url = &like->route.url;
    if (pages->count == TT_MAX_METRICS_PAGES)
        return tt_fail(err, "name fewer, or use --prometheus", "--metrics is over the limit of %d pages",
                       TT_MAX_METRICS_PAGES);
    pages->items = tt_grow(pages->items, &pages->capacity, pages->count + 1, sizeof *pages->items);
    tt_metrics_page *page = &pages->items[pages->count++];
    *page = *like;
    tt_buf_printf(&page->target, "%s%s", *url->path ? url->path : "/metrics", url->query);
    name_page(page, url->path);
    if (*url->user) tt_url_add_basic_auth(url, &page->credentials);
    for (tt_metrics_page *earlier = pages->items; earlier < page; earlier++) {
        if (is_same_page(earlier, page))
            return tt_fail(err, "name each page once", "--metrics names the page at %s twice",
                           url->authority);
        if (earlier->server == page->server) earlier->is_replica = page->is_replica = true;
    }
    return true;
}

static bool add_every_address(tt_metrics_pages *pages, tt_metrics_page *like, tt_error *err) {
    tt_address_text addresses[TT_MAX_METRICS_PAGES + 1];
    size_t count = 0;
    const char *fault = tt_list_addresses(&like->route.url, addresses, TT_COUNT(addresses), &count);
    if (fault)
        return tt_fail(err, "check the name; a Kubernetes service has one only inside its cluster",
                       "--metrics cannot find the host %s: %s", like->route.url.host, fault);
    like->is_replica = true;
    for (size_t i = 0; i < count; i++) {
        tt_span_copy(like->route.address, sizeof like->route.address, tt_span_of(addresses[i].text));
        if (!add_page(pages, like, err)) return false;
    }
    return true;
}

bool tt_metrics_pages_parse(tt_metrics_pages *pages, const tt_words *urls, const tt_route *const *servers,
                            size_t server_count, bool first_is_main, tt_error *err) {
    for (size_t i = 0; i < urls->count; i++) {
        tt_route place = {0};
        const tt_url *url = &place.url;
        bool is_every_address = tt_span_starts(tt_span_of(urls->items[i]), EVERY_ADDRESS);
        if (!tt_url_parse(urls->items[i] + (is_every_address ? strlen(EVERY_ADDRESS) : 0), &place.url, err))
            return false;
        size_t server = find_server(&place, servers, server_count);
        if (server == server_count && urls->count == server_count) server = i;
        if (server == server_count && urls->count == 1 && first_is_main) server = 0;
        if (server == server_count)
            return tt_fail(err, "give one --metrics for each server, in their order",
                           "it is not clear which server the metrics at %s describe", url->authority);
        tt_metrics_page like = {server, *servers[server],
                                .is_at_server = tt_is_same_server(&place, servers[server])};
        like.route.url = *url;
        like.route.driver = NULL;
        if (!(is_every_address ? add_every_address(pages, &like, err) : add_page(pages, &like, err)))
            return false;
    }
    pages->items = tt_grow(pages->items, &pages->capacity, pages->count + server_count, sizeof *pages->items);
    return true;
}

void tt_metrics_pages_add_own(tt_metrics_pages *pages, size_t server, const tt_route *route,
                              const char *root) {
    for (size_t i = 0; i < pages->count; i++)
        if (pages->items[i].server == server && pages->items[i].is_at_server) return;
    tt_metrics_page *page = &pages->items[pages->count++];
    *page = (tt_metrics_page){server, *route, .is_at_server = true, .is_guessed = true};
    tt_buf_printf(&page->target, "%s/metrics", root);
    name_page(page, page->target.ptr);
    tt_buf_puts(&page->target, route->url.query);
}

void tt_metrics_pages_free(tt_metrics_pages *pages) {
    for (size_t i = 0; i < pages->count; i++) {
        tt_buf_free(&pages->items[i].target);
        tt_buf_free(&pages->items[i].name);
        tt_buf_free(&pages->items[i].credentials);
    }
    free(pages->items);
    *pages = (tt_metrics_pages){0};
}
