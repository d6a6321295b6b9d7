/* Connects the outside end of a connection: to each allowed address in turn, or by the proxy. */
#pragma once

#include "cmd/sbx-egress/connection.h"

/*
 * Advances c->phase by one step towards PHASE_OPEN.  `timed_out` means that c->timer has fired.
 * When the step opens a new c->outside_fd, c->outside is NULL and the caller must watch the socket.
 */
enum step dial_step(struct connection *c, bool timed_out);

/* Closes the outside socket and frees its event, if there is one. */
void dial_close(struct connection *c);
