/* How a process was started, where it can be reached, and what this machine is called. */
#pragma once

#include <sys/socket.h>

#include "base/buf.h"

/* Its arguments with a NUL between them, in `scratch`; empty where they cannot be read. */
tt_span tt_read_command_line(int pid, tt_buf *scratch);
/* Adds a word for each TCP port on which it listens: "*:PORT", or "ADDRESS:PORT" where it has a network of
 * its own, as in a container. Only root sees the ports of another user's process. */
void tt_list_listening_addresses(int pid, char *list, size_t size);

/* Adds its host name, and the addresses that tell it from other machines. */
void tt_list_machine_names(char *list, size_t size);
void tt_list_ip_address(const struct sockaddr *address, char *list, size_t size);
