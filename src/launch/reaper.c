/*
 * A pid 1 for commands that were not written to be one.  Pid 1 ignores signals that it does not
 * handle and inherits every orphan, so the command runs as its child, as it would in a shell.
 */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/fds.h"
#include "kernel/process.h"
#include "launch/child.h"

/* Our own exit status could not tell the command's death by a signal from its exit with 128+N. */
static _Noreturn void finish(const struct child *c, int status)
{
	notices_send(c, (struct notice){ NOTICE_STATUS, status }, -1, &(struct error){ 0 });
	_exit(process_shell_status(status));
}

static _Noreturn void reap(const struct child *c, pid_t command, const sigset_t *all)
{
	for (;;) {
		int status, signal = sigwaitinfo(all, NULL);

		if (signal > 0 && signal != SIGCHLD && kill(-command, signal) < 0)
			kill(command, signal);
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
			if (pid == command)
				finish(c, status);
	}
}

int reaper_fork(struct child *c, struct error *err)
{
	sigset_t all;

	if (!c->plan->reaper)
		return 0;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);

	pid_t command = fork();
	if (command < 0)
		return error_sys(err, "start the command");
	if (command > 0) {
		fds_close_from(0, &c->launch->monitor_fd, 1, err);
		reap(c, command, &all);
	}

	if (setpgid(0, 0) < 0 || (c->plan->process.terminal && tcsetpgrp(0, getpid()) < 0))
		return error_sys(err, "start a process group");
	sigprocmask(SIG_UNBLOCK, &all, NULL);
	return 0;
}
