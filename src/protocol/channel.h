/*
 * What the runtime and the process that it launches say to each other: packets of one size, each
 * with at most one descriptor.  The plan crosses by fork, so nothing else needs a format.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum message_type {
	MESSAGE_END, /* the peer has run its program, or is dead: surely so if `value` is 1 */

	/* To the runtime.  Those that say so wait for MESSAGE_PROCEED. */
	MESSAGE_FAILED,
	MESSAGE_CANNOT_RUN, /* a failure that is the program's own: missing, or not executable */
	MESSAGE_NEED_IDMAP, /* waits */
	MESSAGE_INIT_PID,   /* value: the pid */
	MESSAGE_NEED_MOUNT, /* value: see mounts_by_number(); waits, and is given the mount */
	MESSAGE_SCRATCH,    /* value: its index; with a writable directory of a scratch root */
	MESSAGE_MOUNTED,    /* with a netlink socket if the network is to be wired; waits */
	MESSAGE_CONSOLE,    /* with the terminal's master */
	MESSAGE_PARKED,     /* value and inode: the sealed network; waits until it is recorded */
	MESSAGE_LISTENER,   /* with the seccomp listener; waits */

	/* From the runtime. */
	MESSAGE_PROCEED,
};

struct message {
	uint32_t type;
	int32_t value;
	uint64_t inode;
	struct error error;
};

int channel_send(int fd, const struct message *message, int passed_fd, struct error *err);

/* A message that is only its type. */
int channel_say(int fd, enum message_type type, int passed_fd, struct error *err);

/* The peer's failure becomes ours, and `message` still tells which kind it was. */
int channel_receive(int fd, struct message *message, int *passed_fd, struct error *err);

/* Waits for MESSAGE_PROCEED.  passed_fd may be NULL. */
int channel_await(int fd, int *passed_fd, struct error *err);
