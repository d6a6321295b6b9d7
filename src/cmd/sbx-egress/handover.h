/*
 * Hands the connections that have a secret or a read-only rule over to the broker, `sbx-broker`.
 *
 * The gateway keeps its descriptors of such a connection, but only to size their buffers.  It
 * learns the byte counts and the broker's refusals from the link: see protocol/broker.h.
 */
#pragma once

#include "cmd/sbx-egress/connection.h"

/*
 * Hands an open connection over on the first call, and reads a report from its link on later ones.
 * `callback` is called with `c` whenever the link is readable.  When the broker has finished with
 * the connection, both of its pumps are marked as ended.
 */
enum step handover_step(struct connection *c, event_callback_fn callback);

/* Closes the link, if there is one, which makes the broker close the connection too. */
void handover_close(struct connection *c);
