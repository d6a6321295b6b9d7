#include "kernel/reaper.h"

#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPAWN_STACK_BYTES = 128 << 10 };

struct spawned {
	bool terminal;
	void (*run)(void *context, int result, struct error *err);
	void *context;
};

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

static int run_spawned(void *argument)
{
	const struct spawned *spawned = argument;
	struct error err = { 0 };

	spawned->run(spawned->context, set_up_command(spawned->terminal, &err), &err);
	return 1;
}

pid_t reaper_spawn(bool terminal, void (*run)(void *context, int result, struct error *err),
		   void *context, struct error *err)
{
	static alignas(max_align_t) char stack[SPAWN_STACK_BYTES];

	reaper_block_signals();
	pid_t command = clone(run_spawned, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD,
			      &(struct spawned){ terminal, run, context });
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
