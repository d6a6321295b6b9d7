/* Opens a connection through the profile's HTTP proxy, with CONNECT. */
#pragma once

#include "cmd/sbx-egress/connection.h"

/*
 * Sets g->proxy_authorization from the user and password in g->rules.  The password is instead the
 * first line of `file`, unless that is NULL.  Call it while the gateway has its privileges.
 */
int proxy_read_password(struct gateway *g, const char *file, struct error *err);

/* Sends the CONNECT request on c->outside_fd. */
enum step proxy_send_request(const struct connection *c);

/*
 * Reads the head of the proxy's reply, and returns STEP_PROGRESS if the tunnel is open.  Bytes
 * after the head are the server's, and stay in the socket.
 */
enum step proxy_read_reply(const struct connection *c);

/* Reports the proxy's `status`, or with 0 that it gave none, and returns STEP_FAILED. */
enum step proxy_fail(const struct connection *c, unsigned status);
