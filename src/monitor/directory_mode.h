/*
 * Changes the mode of a directory for a sandbox whose seccomp filter refuses set-id modes.
 *
 * A new directory inherits the set-group-ID bit, and chmod(1), cp -a and tar pass that bit back to
 * the kernel.  The refused call is never let through, since the workload could swap the directory
 * for a file after the check.  A child process with the workload's identity opens the target once,
 * checks it, and changes that inode.
 */
#pragma once

#include <linux/seccomp.h>

#include "kernel/creds.h"

/*
 * Carries out `call` if it is a chmod() of a directory by a process with the ids of `user`.
 * Returns 0 or the errno to answer with, or -1 if the call is to be refused as usual.  Waits for at
 * most five seconds.
 */
int directory_mode_change(int listener_fd, const struct seccomp_notif *call,
			  const struct creds *user);
