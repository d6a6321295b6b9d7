/* Accepts the workload's TCP connections, and forwards what inspect.h approves. */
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

/* Resets the connections that the rules no longer allow. */
void tcp_close_refused(void);
