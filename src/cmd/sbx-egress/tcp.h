/*
 * Accepts the workload's TCP connections and forwards them.
 *
 * Many sites can share an address, so a connection to a name forwards only bytes that the parser
 * has seen and found to name no other site.  The bytes wait in the socket until then.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Accepts one connection on an inside socket, and serves or refuses it.  A libevent callback. */
void tcp_accept(int listen_fd, short what, void *gateway);

/*
 * Closes the connections that have nothing more to send out, or all of them, and returns how many
 * are left.  Those that are left get another chance to send.  Call it after the workload has
 * exited.
 */
size_t tcp_close_finished(bool all);
