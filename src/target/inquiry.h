/* Asks a server what it is and what it serves, by GETs that make it generate and load nothing. */
#pragma once

#include "net/fetch.h"
#include "target/servers.h"

typedef struct {
    tt_fetcher *fetcher;
    const char *root;  /* the path under which the server's routes stand */
    const char *query; /* the user's, which a gateway may need on every request */
    int64_t timeout_us;
    char weights[1024]; /* the path or Ollama name of the model, as the server gives it; never stored */
    bool gave_up;       /* it does not answer, so no more is asked */
    bool wants_pooling; /* a model that embeds or ranks, and not one that chats */
} tt_inquiry;

/* Fills `server`, whose name may hold a guess. `model` is the user's choice, or empty; the server's
 * own then goes in `server->model`, and `others` gets the names of any further ones. */
void tt_identify_server(tt_inquiry *inquiry, const char *model, tt_server *server, tt_buf *others);
/* Adds what a server tells only while the model is loaded. Returns whether it is. */
bool tt_describe_loaded_model(tt_inquiry *inquiry, tt_server *server);
/* Whether it answers, and not with "still loading". */
bool tt_server_is_ready(tt_inquiry *inquiry);
