#include "kernel/reaper.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

void reaper_block_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
}

static int set_up_command(bool terminal, struct error *err)
{
	sigset_t none;

	if (setpgid(0, 0) < 0 || (terminal && tcsetpgrp(STDIN_FILENO, getpid()) < 0))
		return error_sys(err, "start a process group");
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return 0;
}

pid_t reaper_start(bool terminal, struct error *err)
{
	reaper_block_signals();
	pid_t command = fork();
	if (command)
		return command < 0 ? error_sys(err, "start the command") : command;
	return set_up_command(terminal, err);
}

pid_t reaper_spawn(bool terminal, void (*run)(void *context, int result, struct error *err),
		   void *context, struct error *err)
{
	reaper_block_signals();
	/* NOLINTBEGIN(clang-analyzer-*fork): the caller needs nothing that the child changes */
	pid_t command = vfork();
	if (command == 0) {
		run(context, set_up_command(terminal, err), err);
		_exit(1);
	}
	/* NOLINTEND(clang-analyzer-*fork) */
	return command < 0 ? error_sys(err, "start the command") : command;
}

int reaper_wait(pid_t command, void (*on_io)(int fd), int io_fd)
{
	sigset_t all;

	sigfillset(&all);
	for (;;) {
		siginfo_t info;
		int status, signal = sigwaitinfo(&all, &info);

		/* The command may have left its process group, or not have created it yet. */
		if (signal == SIGIO && on_io) {
			on_io(io_fd);
			if (info.si_code == SI_KERNEL)
				continue;
		}
		if (signal > 0 && signal != SIGCHLD && kill(-command, signal) < 0)
			kill(command, signal);
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
			if (pid == command)
				return status;
	}
}
