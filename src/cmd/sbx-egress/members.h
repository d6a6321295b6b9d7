/*
 * The gateway's members: the containers that use its network.  The first member is the container
 * that the gateway was started for, and the other containers of its pod join later.
 *
 * A member leaves when its init, the container's first process, exits.  The end of the last member
 * stops the event loop.  Each member has a monitor, the process that records its traffic.  If that
 * exits before init, traffic would go unreported, so the gateway exits.
 */
#pragma once

#include "cmd/sbx-egress/gateway.h"

typedef void members_callback(struct gateway *g);

/*
 * Adds the first member, from the GATEWAY_*_FD descriptors, and starts to accept others.
 * `before_leaving` runs when a member other than the last leaves, while its monitor gets events.
 */
void members_start(struct gateway *g, members_callback *before_leaving);

/* Sends an event to every member's monitor, since the gateway cannot tell which one caused it. */
void members_send_event(const struct egress_event *event);

/* Reports an orderly end to the monitors, and closes their sockets. */
void members_close(void);
