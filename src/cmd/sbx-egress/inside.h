/*
 * Sets up the container's sealed (loopback-only) network namespace: its routes, its firewall and
 * the gateway's sockets.
 *
 * A child process does the work and sends the sockets back, because a rootless process that enters
 * the namespace cannot leave it again.
 */
#pragma once

#include "cmd/sbx-egress/gateway.h"

/*
 * Sets up the namespace GATEWAY_NETWORK_FD, closes that descriptor, and adds the inside sockets to
 * the event loop.
 */
int inside_open(struct gateway *g, struct error *err);
