/* How this host has mounted its cgroups, and which cgroups the runtime itself is in. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* A v1 hierarchy.  `own` is the runtime's cgroup in it, relative to its mount point. */
struct cgroup_hierarchy {
	const char *controllers; /* as the kernel lists them: "cpu,cpuacct" */
	const char *own;
};

struct cgroup_layout {
	const char *mount, *own; /* cgroup v2's mount point, and the runtime's cgroup in it */
	bool hybrid; /* CGROUP_ROOT holds v1 hierarchies, and v2 is in "unified" below it */
	/* On a hybrid host: the v1 hierarchies that take limits, and the rest, such as freezer. */
	LIST(struct cgroup_hierarchy) v1, other_v1;
};

/* Fills in `layout` from /proc/self/cgroup.  Fails on a host without cgroup v2. */
int cgroup_layout_probe(struct arena *arena, struct cgroup_layout *layout, struct error *err);

/* Returns whether `controller` is in one of the layout's v1 hierarchies. */
bool cgroup_layout_on_v1(const struct cgroup_layout *layout, const char *controller);
