/* Starting a container's gateway: `sbx-egress`, which carries the connections that its rules allow.
 */
#pragma once

#include "egress/egress.h"

struct gateway_args {
	const struct egress *egress;
	const char *resolver_config; /* the host's path of the workload's resolv.conf, or NULL */
	int network_fd;              /* the sealed network namespace */
	int init_pidfd;
	int events_fd; /* a socket to the monitor */
};

/*
 * Starts a gateway and waits until it serves.  It ends when init or the monitor does.
 * Once it has been forked, *pidfd is set, even if the call then fails.
 */
int gateway_start(struct arena *arena, const struct gateway_args *args, int *pidfd,
		  struct error *err);

/* Waits for a gateway whose init has ended, and kills it after two seconds.  *pidfd may be -1. */
void gateway_reap(int *pidfd);

/* Checks that a gateway with these rules starts on this host, for `doctor`.  It sends no packet. */
int gateway_try(struct arena *arena, const struct egress *egress, struct error *err);
