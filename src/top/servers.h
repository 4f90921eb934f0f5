/* The servers that `top` looks at: what each is, its process, and the addresses at which its packets show. */
#pragma once

#include "capture/packet.h"
#include "observe/server_processes.h"
#include "target/target.h"

enum { TT_MAX_TOP_SERVERS = TT_MAX_SERVER_PROCESSES, TT_MAX_SERVER_ADDRESSES = 32 };

typedef struct {
    tt_target target;
    int pid;                 /* 0 where it is on another machine, or not known */
    bool is_here, is_silent; /* the second where it did not answer at the start */
    tt_socket_address addresses[TT_MAX_SERVER_ADDRESSES];
    size_t address_count;
} tt_top_server;

/* Start from {0}. It must not move. */
typedef struct {
    tt_top_server items[TT_MAX_TOP_SERVERS];
    size_t count;
} tt_top_servers;

/* With no URLs it takes the model servers among this machine's processes. It sends only GETs that generate
 * nothing. */
bool tt_top_servers_find(tt_top_servers *servers, const tt_words *urls, const tt_target_settings *settings,
                         tt_error *err);
/* Its place, or TT_UNKNOWN. */
int64_t tt_top_server_at(const tt_top_servers *servers, const tt_socket_address *address);
/* For libpcap. It is empty where no server can be captured. */
void tt_add_capture_filter(const tt_top_servers *servers, tt_buf *out);
void tt_top_servers_free(tt_top_servers *servers);
