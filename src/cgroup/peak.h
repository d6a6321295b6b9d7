/* Measuring a cgroup's peak memory from a chosen moment on, and not from its creation. */
#pragma once

#include "cgroup/cgroup.h"

/*
 * Restarts the peak from the present usage, and returns a descriptor for cgroup_read_peak().
 * Returns -1 without the memory controller, and on cgroup v2 before Linux 6.12.
 */
int cgroup_restart_peak(const struct cgroup *cgroup);

/* Returns the peak in bytes since cgroup_restart_peak() returned `fd`. */
uint64_t cgroup_read_peak(int fd);
