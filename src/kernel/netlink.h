/* Network interfaces.  Each call acts on the namespace in which its socket was opened. */
#pragma once

#include "base/error.h"

int netlink_open(struct error *err);

/* Opens the network namespace of a socket. */
int netlink_namespace(int fd, struct error *err);

int netlink_loopback_up(int fd, struct error *err);

/* Makes one address, a struct in_addr or in6_addr, local. */
int netlink_loopback_add(int fd, int family, const void *address, struct error *err);

/*
 * Moves an interface between namespaces with its permanent global addresses, renames it, and
 * sets it up.  `new_name` may end in %d.
 */
int netlink_move(int from_fd, const char *name, int to_fd, const char *new_name, struct error *err);
