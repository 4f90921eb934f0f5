/* Serves /metrics for Prometheus, on a thread of its own. */
#pragma once

#include "traffic/record_thread.h"

typedef struct tt_metrics_port tt_metrics_port;

/* Returns NULL on failure. */
tt_metrics_port *tt_metrics_port_open(const char *host, uint16_t port, tt_record_thread *records,
                                      tt_error *err);
const char *tt_metrics_port_url(const tt_metrics_port *port);
/* Takes NULL. */
void tt_metrics_port_close(tt_metrics_port *port);
