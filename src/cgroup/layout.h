/* How this host has mounted its cgroups, and where in them the runtime itself stands. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

struct cgroup_hierarchy {
	const char *controllers; /* as the kernel lists them: "cpu,cpuacct" */
	const char *own;
};

struct cgroup_layout {
	const char *mount, *own; /* of cgroup v2 */
	bool hybrid;
	LIST(struct cgroup_hierarchy) v1; /* those that a hybrid host lends us */
};

/* Fails on a host without cgroup v2. */
int cgroup_layout_probe(struct arena *arena, struct cgroup_layout *layout, struct error *err);

bool cgroup_layout_on_v1(const struct cgroup_layout *layout, const char *controller);
