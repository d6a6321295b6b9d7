/* What a cgroup has used.  A figure whose controller is missing reads as 0. */
#pragma once

#include "cgroup/cgroup.h"

enum cgroup_stat {
	CGROUP_CPU_TOTAL_US,
	CGROUP_CPU_USER_US,
	CGROUP_CPU_SYSTEM_US,
	CGROUP_CPU_PERIODS,
	CGROUP_CPU_THROTTLED_PERIODS,
	CGROUP_MEMORY_USAGE,
	CGROUP_MEMORY_PEAK,
	CGROUP_MEMORY_LIMIT,
	CGROUP_MEMORY_CACHE,
	CGROUP_OOM_KILLS,
	CGROUP_PIDS_CURRENT,
	CGROUP_PIDS_LIMIT,
	CGROUP_PIDS_REFUSED,
};

/* A limit of "max" reads as UINT64_MAX. */
uint64_t cgroup_stat(const struct cgroup *cgroup, enum cgroup_stat figure);
