/* Signals, pause and resume. */
#include <signal.h>

#include "container/container.h"
#include "kernel/process.h"
#include "monitor/client.h"

int container_kill(const struct container *c, int signal, bool all, struct error *err)
{
	const struct cgroup *cgroup = &c->record.cgroup;

	if (c->pidfd >= 0 && signal == SIGKILL && c->record.monitored)
		monitor_mark_kill(c->dir_fd, cgroup);

	/* Without a pid namespace, processes can outlive init. */
	if (all && cgroup->dirs.count && (c->pidfd >= 0 || signal == SIGKILL))
		return cgroup_signal(cgroup, signal, err);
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
