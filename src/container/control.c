/* Signals, pause and resume. */
#include <signal.h>

#include "base/cleanup.h"
#include "cgroup/child.h"
#include "container/container.h"
#include "kernel/process.h"
#include "monitor/client.h"

/* Returns whether processes have outlived init, as they can without a pid namespace of its own. */
static bool has_survivors(const struct container *c)
{
	const struct oci_namespace *pids = oci_find_namespace(&c->record.config, CLONE_NEWPID);

	if (!c->init.pid || !c->record.cgroup.dirs.count || (pids && !pids->path))
		return false;
	AUTO_FD int events_fd = cgroup_open_events(&c->record.cgroup);
	return cgroup_is_populated(events_fd);
}

int container_kill(const struct container *c, int signal, bool all, struct error *err)
{
	const struct cgroup *cgroup = &c->record.cgroup;

	if (c->pidfd >= 0 && signal == SIGKILL && c->record.monitored)
		monitor_mark_kill(c->dir_fd, cgroup);

	/* Without a pid namespace, processes can outlive init. */
	if (all && cgroup->dirs.count && (c->pidfd >= 0 || signal == SIGKILL))
		return cgroup_signal(cgroup, signal, err);
	if (c->pidfd < 0 && signal == SIGKILL && has_survivors(c))
		return cgroup_kill(cgroup, err);
	if (all && c->pidfd < 0)
		return 0;

	TRY(container_require_alive(c, err));
	TRY(process_signal(c->pidfd, signal, err));
	return signal == SIGKILL ? cgroup_kill(cgroup, err) : 0;
}

int container_freeze(const struct container *c, bool frozen, struct error *err)
{
	TRY(container_require_alive(c, err));
	if ((container_status(c) == OCI_PAUSED) == frozen)
		return error_set(err, EINVAL,
				 frozen ? "container already paused" : "container not paused");
	return cgroup_freeze(&c->record.cgroup, frozen, err);
}
