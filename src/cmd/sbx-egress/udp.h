/*
 * Forwards UDP on the ports that the rules list.  A flow is the traffic between one client endpoint
 * and one destination, and each flow gets its own socket outside.
 */
#pragma once

#include "cmd/sbx-egress/gateway.h"

/* Answers or forwards the datagrams of an inside socket from now on.  Takes ownership of `fd`. */
void udp_serve(struct gateway *g, int fd);

/* Closes the flows and the inside sockets that the rules no longer allow. */
void udp_close_refused(struct gateway *g);

/* Closes every flow, and reports its byte counts. */
void udp_close_all(void);
