/*
 * A cgroup inside a container's, for one process that `exec` adds, and its descendants.  The
 * container's limits apply to it too.
 */
#pragma once

#include "cgroup/cgroup.h"

/*
 * Computes the directories of the child cgroup `name`, without creating them.  The child shares its
 * parent's v1 directories, except that with `limits_memory` it gets its own for memory.
 */
struct cgroup cgroup_child(struct arena *arena, const struct cgroup *parent, const char *name,
			   bool limits_memory);

/* Creates a child cgroup and writes `settings`, which must all be of the memory controller. */
int cgroup_child_create(const struct cgroup *parent, const struct cgroup *child,
			const cgroup_settings *settings, struct error *err);

/* Opens cgroup.events, which polls POLLPRI when it changes.  Returns the descriptor, or -1. */
int cgroup_open_events(const struct cgroup *cgroup);

/* Returns whether the cgroup has processes, given the descriptor from cgroup_open_events(). */
bool cgroup_is_populated(int events_fd);
