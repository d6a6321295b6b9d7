/* Reading a cgroup's usage counters and limits, from v1 or v2. */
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

	/* These are 0 on cgroup v2, where socket buffers are part of the memory figures above. */
	CGROUP_V1_SOCKET_USAGE,
	CGROUP_V1_SOCKET_PEAK,
	CGROUP_V1_ACTIVE_ANON,
	CGROUP_V1_INACTIVE_ANON,
	CGROUP_V1_UNEVICTABLE,
	CGROUP_V1_MEMORY_AND_SWAP_LIMIT,
};

/* Returns one statistic: 0 if its controller is missing, and UINT64_MAX for a limit of "max". */
uint64_t cgroup_stat(const struct cgroup *cgroup, enum cgroup_stat stat);
