/* Ends a container at its deadline, whatever becomes of the command that started it. */
#pragma once

#include "cgroup/cgroup.h"

/* Returns the pidfd of a process that lives no longer than the one behind init_fd. */
int watchdog_start(int init_fd, const struct cgroup *cgroup, uint64_t timeout_ms,
		   struct error *err);

/* Reaps it, once init has ended, and tells whether that was its doing. */
bool watchdog_fired(int watchdog_fd);
