/* A cgroup inside a container's, for one exec.  The container's limits hold for it too. */
#pragma once

#include "cgroup/cgroup.h"

/* Changes nothing.  It shares the parent's v1 directories, but for memory's if it has a limit. */
struct cgroup cgroup_child(struct arena *arena, const struct cgroup *parent, const char *name,
			   bool limits_memory);

/* `settings` are of the memory controller, if there are any. */
int cgroup_child_create(const struct cgroup *parent, const struct cgroup *child,
			const cgroup_settings *settings, struct error *err);

/* A descriptor that polls POLLPRI when cgroup_is_populated() may have changed, or -1. */
int cgroup_open_events(const struct cgroup *cgroup);
bool cgroup_is_populated(int events_fd);
