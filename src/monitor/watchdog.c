#include "monitor/watchdog.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "kernel/fds.h"
#include "kernel/process.h"

enum { FIRED = 124 };

static _Noreturn void watch(int init_fd, const struct cgroup *cgroup, int64_t deadline_ms)
{
	struct error ignored;
	sigset_t all;

	/* An engine waits for the end of the streams, and a terminal signals its whole group. */
	fds_close_from(0, &init_fd, 1, &ignored);
	setsid();
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);

	if (process_await(init_fd, deadline_ms))
		_exit(0);
	cgroup_kill(cgroup, &ignored);
	process_signal(init_fd, SIGKILL, &ignored);
	_exit(FIRED);
}

int watchdog_start(int init_fd, const struct cgroup *cgroup, uint64_t timeout_ms, struct error *err)
{
	int64_t deadline_ms = clock_now_ms() + (int64_t)timeout_ms;
	int pidfd = -1;

	pid_t pid = process_fork(0, -1, &pidfd, err);
	if (pid == 0)
		watch(init_fd, cgroup, deadline_ms);
	return pid < 0 ? error_wrap(err, "enforce the timeout") : pidfd;
}

bool watchdog_fired(int watchdog_fd)
{
	return process_reap(watchdog_fd, &(struct error){ 0 }) == FIRED;
}
