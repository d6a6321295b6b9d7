#include "cgroup/child.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cgroup/internal.h"

enum { MOVE_ROUNDS = 100 };

struct cgroup cgroup_child(struct arena *arena, const struct cgroup *parent, const char *name,
			   bool limits_memory)
{
	struct cgroup child = { .mount = parent->mount };

	LIST_EACH(dir, parent->dirs) {
		struct cgroup_dir *below = LIST_PUSH(arena, &child.dirs);

		*below = (struct cgroup_dir){ dir->path, dir->controllers, dir->joined };
		if (dir->controllers &&
		    !(limits_memory && text_has_word(dir->controllers, "memory")))
			continue;
		below->path = arena_printf(arena, "%s/%s", dir->path, name);
		below->made = dir->joined ? 1 : 2; /* an unused parent must be created too */
		below->joined = true;
	}
	return child;
}

/*
 * Enables the memory controller for the children of `path`.  cgroup v2 allows that only in a cgroup
 * without processes of its own, so they are first moved to a child named "init".
 */
static int enable_memory_for_children(const char *path, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup_dir leaf = { arena_printf(&arena, "%s/init", path) };
	char pids[4096];

	for (int round = 0; cgroup_write(path, "cgroup.subtree_control", "+memory") < 0; round++) {
		if (errno != EBUSY || round == MOVE_ROUNDS)
			return error_sys(err, "give an exec its own memory limit in %s", path);
		TRY(cgroup_make(&leaf, err));
		cgroup_read(path, "cgroup.procs", pids, sizeof pids);

		/* Pids that do not fit in the buffer, or are new, move in the next round. */
		for (char *pid, *rest = pids; (pid = strsep(&rest, "\n")) && rest;)
			cgroup_write(leaf.path, "cgroup.procs", pid);
	}
	return 0;
}

int cgroup_child_create(const struct cgroup *parent, const struct cgroup *child,
			const cgroup_settings *settings, struct error *err)
{
	if (settings->count && !settings->items[0].v1)
		TRY(enable_memory_for_children(parent->dirs.items[0].path, err));
	LIST_EACH(dir, child->dirs)
		if (dir->made)
			TRY(cgroup_make(dir, err));
	return cgroup_apply(child, settings, false /* late */, err);
}

int cgroup_open_events(const struct cgroup *cgroup)
{
	char path[PATH_MAX];

	if (!cgroup->dirs.count)
		return -1;
	snprintf(path, sizeof path, "%s/cgroup.events", cgroup->dirs.items[0].path);
	return open(path, O_RDONLY | O_CLOEXEC);
}

bool cgroup_is_populated(int events_fd)
{
	char events[128] = "";
	return pread(events_fd, events, sizeof events - 1, 0) > 0 && strstr(events, "populated 1");
}
