/* The gateway's requests about routes and loopback, in the current network namespace. */
#pragma once

#include "base/error.h"
#include "egress/address.h"

/*
 * Adds `source` to loopback, and a route that makes every address of its family local.  Packets to
 * any address that loopback does not have are then sent from `source`.
 */
int rtnetlink_make_all_local(const struct address *source, struct error *err);

/*
 * Raises the size limit of IPv4 packets on loopback, since most of the cost of forwarding is per
 * packet.  Kernels before 6.3 ignore the request, and a failure only costs speed.
 */
void rtnetlink_enlarge_packets(void);

/*
 * Returns whether the host's route to an address is other than unicast, as it is for the host's own
 * addresses.  Fails closed: any error but "unreachable" returns true.
 */
bool rtnetlink_is_host_address(const struct address *address);
