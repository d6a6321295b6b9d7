/*
 * Lets an ordinary user's `exec` open the namespaces of an init (a container's first process) that
 * is still the runtime's code.
 *
 * Such an init, which waits for `start` or is the reaper (kernel/reaper.h), is non-dumpable so that
 * the workload cannot trace or read it.  Only the host's root, and init itself, can then open
 * /proc/PID/ns.  So init listens on a socket in the container's state directory, which the workload
 * cannot reach, and opens those files for whoever connects.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Creates the socket in the state directory `dir_fd`, and returns it for launch->opener_fd. */
int opener_listen(int dir_fd, struct error *err);

/* In init: answers every request that is waiting on the socket, and returns. */
void opener_serve(int listen_fd);

/*
 * Has init open /proc/PID/NAME with `flags`, and returns the descriptor.  Fails with ECONNREFUSED
 * or ENOENT if init does not listen.
 */
int opener_request(int dir_fd, pid_t pid, const char *name, int flags, struct error *err);
