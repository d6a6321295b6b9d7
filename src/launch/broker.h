/*
 * Starting a container's broker: `sbx-broker`, a process outside the container that holds its
 * secrets.  The broker starts before init, which needs its certificate, and ends with the gateway.
 */
#pragma once

#include "base/file.h"
#include "egress/trust.h"

/* The value of a secret that has no file, in a memfd. */
struct secret_value {
	const char *label; /* from secret_label() */
	int fd;
};

typedef LIST(struct secret_value) secret_values;

/* Returns the value that has this label, or NULL. */
const struct secret_value *secret_value_find(const secret_values *values, const char *label);

/* Closes the descriptors of `values`, and empties the list. */
void secret_values_close(secret_values *values);

/* A broker that this process has started.  All members are -1 if there is none. */
struct broker_handle {
	int pidfd, socket_fd;
	int gateway_fd; /* the socket that the gateway gets */
};

#define BROKER_HANDLE_INIT \
	{                  \
		-1, -1, -1 \
	}

/*
 * Starts a broker, waits until it serves, and stores the content of the files that the container
 * needs to trust it.  No value passes through the caller's memory.  Once the broker has been
 * forked, `handle` is set, even if the call then fails.
 */
int broker_start(struct arena *arena, const struct egress *egress, const secret_values *values,
		 struct broker_handle *handle, struct file_text trust[TRUST_FILES],
		 struct error *err);

/*
 * Replaces the rules of a running broker, and ends the connections that they affect.  After a
 * failure the old rules still hold.
 */
int broker_set_rules(const struct broker_handle *handle, const struct egress *egress,
		     const secret_values *values, struct error *err);

/* Kills and reaps a broker whose gateway has ended or never started, and closes `handle`. */
void broker_reap(struct broker_handle *handle);

/* Closes `handle`, and leaves the broker running. */
void broker_close(struct broker_handle *handle);
