/* The CPU affinity of a cgroup's threads, where no cpuset controller may be at hand. */
#pragma once

#include <sched.h>

#include "cgroup/cgroup.h"

/*
 * Pins each thread that has `old_count` CPUs to `cpus`.  A thread with another number has been
 * given it by its program, and is left alone.
 */
void cgroup_move_threads(const struct cgroup *cgroup, int old_count, const cpu_set_t *cpus);
