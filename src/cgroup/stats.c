#include "cgroup/stats.h"

#include <stdlib.h>

#include "base/text.h"
#include "cgroup/internal.h"

struct source {
	const char *file;
	const char *key; /* includes the trailing space; NULL if the file is one number */
};

static const struct {
	const char *controller;
	struct source v2, v1;
} stats[] = {
	[CGROUP_CPU_TOTAL_US] = { "cgroup", { "cpu.stat", "usage_usec " } },
	[CGROUP_CPU_USER_US] = { "cgroup", { "cpu.stat", "user_usec " } },
	[CGROUP_CPU_SYSTEM_US] = { "cgroup", { "cpu.stat", "system_usec " } },
	[CGROUP_CPU_PERIODS] = { "cpu",
				 { "cpu.stat", "nr_periods " },
				 { "cpu.stat", "nr_periods " } },
	[CGROUP_CPU_THROTTLED_PERIODS] = { "cpu",
					   { "cpu.stat", "nr_throttled " },
					   { "cpu.stat", "nr_throttled " } },
	[CGROUP_MEMORY_USAGE] = { "memory", { "memory.current" }, { "memory.usage_in_bytes" } },
	[CGROUP_MEMORY_PEAK] = { "memory", { "memory.peak" }, { "memory.max_usage_in_bytes" } },
	[CGROUP_MEMORY_LIMIT] = { "memory", { "memory.max" }, { "memory.limit_in_bytes" } },
	[CGROUP_MEMORY_CACHE] = { "memory",
				  { "memory.stat", "file " },
				  { "memory.stat", "cache " } },
	[CGROUP_OOM_KILLS] = { "memory",
			       { "memory.events", "oom_kill " },
			       { "memory.oom_control", "oom_kill " } },
	[CGROUP_PIDS_CURRENT] = { "pids", { "pids.current" }, { "pids.current" } },
	[CGROUP_PIDS_LIMIT] = { "pids", { "pids.max" }, { "pids.max" } },
	[CGROUP_PIDS_REFUSED] = { "pids", { "pids.events", "max " }, { "pids.events", "max " } },
	[CGROUP_V1_SOCKET_USAGE] = { "memory", .v1 = { "memory.kmem.tcp.usage_in_bytes" } },
	[CGROUP_V1_SOCKET_PEAK] = { "memory", .v1 = { "memory.kmem.tcp.max_usage_in_bytes" } },
	[CGROUP_V1_ACTIVE_ANON] = { "memory", .v1 = { "memory.stat", "total_active_anon " } },
	[CGROUP_V1_INACTIVE_ANON] = { "memory", .v1 = { "memory.stat", "total_inactive_anon " } },
	[CGROUP_V1_UNEVICTABLE] = { "memory", .v1 = { "memory.stat", "total_unevictable " } },
	[CGROUP_V1_MEMORY_AND_SWAP_LIMIT] = { "memory", .v1 = { "memory.memsw.limit_in_bytes" } },
};

uint64_t cgroup_stat(const struct cgroup *cgroup, enum cgroup_stat stat)
{
	if (!cgroup->dirs.count)
		return 0;

	const struct cgroup_dir *dir = cgroup_dir_of(cgroup, stats[stat].controller);
	const struct source *source = dir->controllers ? &stats[stat].v1 : &stats[stat].v2;
	const char *key = source->key ?: "";
	char text[4096];

	if (!source->file)
		return 0;
	cgroup_read(dir->path, source->file, text, sizeof text);
	for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
		if (text_starts(line, key))
			return text_equal(line, "max") ? UINT64_MAX :
							 strtoull(line + strlen(key), NULL, 10);
	return 0;
}
