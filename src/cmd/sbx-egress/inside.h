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

/*
 * Adapts that namespace to g->rules while another process is its gateway: replaces the firewall,
 * and sends the sockets for the rules' UDP ports over GATEWAY_RUNNING_FD.  The caller stays inside.
 */
int inside_update(struct gateway *g, struct error *err);
