/* The pages of metrics that a run reads, and which server each describes. */
#pragma once

#include "base/words.h"
#include "net/client.h"

enum { TT_MAX_METRICS_PAGES = 512 };

typedef struct {
    size_t server; /* its place among the servers */
    tt_route route;
    tt_buf target; /* its path and query */
    tt_buf name;
    tt_buf credentials; /* the header for a password in its URL, or empty */
    bool is_replica;    /* its server has other pages, or may have */
    bool is_at_server;  /* it has the server's own host and port */
    bool is_guessed;    /* nobody named it */
} tt_metrics_page;

/* Start from {0}. The pages never move once they are parsed. */
typedef struct {
    tt_metrics_page *items;
    size_t count, capacity;
} tt_metrics_pages;

/* Each URL goes to the one server, or else to the one at its port or on its host, or else to each in order,
 * or else a lone one to the first where that is the main one. A page is reached by its server's settings for
 * TLS and proxies. A URL that starts with "dns+" is a page at each address of its host, which is looked up
 * here. It leaves room for one more page for each server. */
bool tt_metrics_pages_parse(tt_metrics_pages *pages, const tt_words *urls, const tt_route *const *servers,
                            size_t server_count, bool first_is_main, tt_error *err);
/* Adds /metrics under `root`, unless a page at that host and port was named. */
void tt_metrics_pages_add_own(tt_metrics_pages *pages, size_t server, const tt_route *route,
                              const char *root);
void tt_metrics_pages_free(tt_metrics_pages *pages);

bool tt_is_same_server(const tt_route *a, const tt_route *b);
