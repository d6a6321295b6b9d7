/*
 * Starting a container's gateway: `sbx-egress`, a process outside the container that makes the
 * connections which the network allow-list permits.  The container's own network namespace is
 * sealed: it has only loopback.
 */
#pragma once

#include "egress/egress.h"

struct gateway_args {
	const struct egress *egress;
	const char *resolver_config; /* the host's path of the workload's resolv.conf, or NULL */
	int network_fd;              /* the sealed network namespace */
	int init_pidfd;
	int events_fd; /* a socket to the monitor */
	int dir_fd;    /* the container's state directory, or -1 if no container may join later */
	const int *broker_fd; /* the socket to the container's broker, or NULL */
};

/* A gateway that this process has started. */
struct gateway_handle {
	int pidfd, socket_fd;
};

#define GATEWAY_HANDLE_INIT \
	{                   \
		-1, -1      \
	}

/*
 * Starts a gateway and waits until it serves.  The gateway ends with the last container that uses
 * it.  Once it has been forked, `handle` is set, even if the call then fails.
 */
int gateway_start(struct arena *arena, const struct gateway_args *args,
		  struct gateway_handle *handle, struct error *err);

/*
 * Gives a running gateway args->egress, whose proxy must be the one that it started with.  Uses
 * only network_fd and init_pidfd besides.  On success the connections that the new rules refuse
 * have been reset.  On failure the gateway is dead, so no rule that was to go stays in force.
 */
int gateway_change(struct arena *arena, const struct gateway_args *args,
		   const struct gateway_handle *handle, struct error *err);

/*
 * Adds a container to the gateway of another, whose state directory is `sibling_dir_fd`.  Uses only
 * init_pidfd, events_fd and dir_fd of `args`.  Does nothing if that gateway has no socket, as with
 * one of an earlier release: the container is then served until the gateway's first container ends.
 */
int gateway_join(int sibling_dir_fd, const struct gateway_args *args, struct error *err);

/*
 * Waits for a gateway whose first container has ended, and kills it after two seconds.  A gateway
 * that serves other containers is left running, and false is returned.  Closes `handle`, which may
 * be unset.
 */
bool gateway_reap(struct gateway_handle *handle);

/* Closes `handle`, and leaves the gateway running. */
void gateway_close(struct gateway_handle *handle);

/* Checks that a gateway with these rules starts on this host, for `doctor`.  It sends no packet. */
int gateway_check_host(struct arena *arena, const struct egress *egress, struct error *err);
