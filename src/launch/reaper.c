/*
 * A pid 1 for commands that were not written to be one.  Pid 1 ignores signals that it does not
 * handle and inherits every orphan, so the command runs as its child, as it would in a shell.
 */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/fds.h"
#include "launch/child.h"

static _Noreturn void reap(pid_t command, const sigset_t *all)
{
	for (;;) {
		int status, signal = sigwaitinfo(all, NULL);

		if (signal > 0 && signal != SIGCHLD && kill(-command, signal) < 0)
			kill(command, signal);
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
			if (pid == command)
				_exit(WIFEXITED(status) ? WEXITSTATUS(status) :
							  128 + WTERMSIG(status));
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
		fds_close_from(0, NULL, 0, err);
		reap(command, &all);
	}

	if (setpgid(0, 0) < 0 || (c->plan->process.terminal && tcsetpgrp(0, getpid()) < 0))
		return error_sys(err, "start a process group");
	sigprocmask(SIG_UNBLOCK, &all, NULL);
	return 0;
}
