/*
 * Reports the packets that the firewall refused, which the kernel logs through nfnetlink_log.
 *
 * Only IP headers and ports are read.  The kernel wrote those, since the workload has no raw
 * sockets.
 */
#pragma once

#include "base/error.h"

/* Opens a netlink socket that receives the log of the current network namespace. */
int refusals_open(struct error *err);

/*
 * Reads the queued log messages, and reports each packet with route_send_event().  A libevent
 * callback.
 */
void refusals_read(int fd, short what, void *gateway);
