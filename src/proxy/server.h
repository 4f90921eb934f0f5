/* The proxy: listens, passes requests on, and drains when it is told to stop. */
#pragma once

#include "proxy/config.h"
#include "traffic/record_thread.h"

/* Runs until SIGINT or SIGTERM. The files of `records` are made once the port is taken. */
bool tt_proxy_serve(const tt_proxy_config *config, const tt_record_thread_config *records, tt_error *err);
