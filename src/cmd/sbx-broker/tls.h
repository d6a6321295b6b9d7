/* Sets up TLS on the two sides of a session.  Both sides offer only HTTP/1.1. */
#pragma once

#include "cmd/sbx-broker/peer.h"

/* Initialises this module. */
int tls_prepare(struct error *err);

/*
 * Makes the broker the TLS server of `client`, with a certificate for `host`, and the TLS client of
 * `server`, whose handshake fails unless it has a trusted certificate for `host`.
 */
bool tls_start(struct peer *client, struct peer *server, const char *host);
