/*
 * The guard: a second process that kills the container if the monitor dies first.  Otherwise
 * nothing would enforce the container's deadlines.
 */
#include "base/cleanup.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "monitor/internal.h"

static _Noreturn void be_guard(struct monitor *m, int monitor_pidfd)
{
	struct pollfd ends[] = { { m->run.pidfd, POLLIN }, { monitor_pidfd, POLLIN } };

	fds_close_from(0, (int[]){ m->run.pidfd, monitor_pidfd }, 2, &(struct error){ 0 });
	poll_until(ends, COUNT_OF(ends), 0 /* no deadline */);
	if (!ends[0].revents)
		run_kill(&m->run, 0 /* not for a limit */);
	_exit(0);
}

void guard_start(struct monitor *m)
{
	struct error ignored;

	if (m->guard_pidfd >= 0 || m->config->foreground)
		return;

	AUTO_FD int monitor_pidfd = process_open(getpid(), &ignored);
	pid_t pid = -1;
	if (monitor_pidfd >= 0)
		pid = process_fork(0, -1 /* cgroup_fd */, &m->guard_pidfd, &ignored);
	if (pid == 0)
		be_guard(m, monitor_pidfd);
	/* Fail closed: the container must not run without a guard. */
	if (pid < 0)
		run_kill(&m->run, 0 /* not for a limit */);
}

void guard_stop(struct monitor *m)
{
	if (m->guard_pidfd < 0)
		return;

	/* In a shared pid namespace, processes can outlive init and so escape their deadlines. */
	if (run_has_processes(&m->run))
		run_kill(&m->run, 0 /* not for a limit */);
	process_reap(m->guard_pidfd, &(struct error){ 0 });
}
