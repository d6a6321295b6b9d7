/*
 * Decides which of a TCP connection's bytes may be forwarded.
 *
 * Many sites can share an address, so a connection to a name forwards only bytes that the parser
 * has seen and found to name no other site.  The bytes wait in the socket until then.
 */
#pragma once

#include "cmd/sbx-egress/connection.h"

/* Returns whether the connection is to port 80 or 443, where it must be HTTP or TLS. */
bool inspect_is_web(const struct connection *c);

/*
 * Sends the workload's queued bytes to the parser, and sets c->up.allowance to what may be
 * forwarded.  Reports a refusal before it returns STEP_FAILED.
 */
enum step inspect_request(struct connection *c);

/*
 * Reads the start of the server's answer to a request for another protocol, and sets
 * c->down.allowance.  If the server agrees, the rest of the connection is not inspected.
 */
enum step inspect_answer(struct connection *c);

/* Frees what the inspection of a connection holds. */
void inspect_end(struct connection *c);
