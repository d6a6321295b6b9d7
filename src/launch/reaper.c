/*
 * The reaper: the runtime's own pid 1, which is the parent of a sandbox's command or of a runner
 * (our program that starts gVisor, QEMU or wasmer).
 */
#include "kernel/reaper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/poll.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "launch/internal.h"
#include "launch/opener.h"
#include "protocol/fork_order.h"

/* Has each connection raise SIGIO.  After a failure only `exec` suffers, with a timeout. */
static void signal_connections(int listen_fd)
{
	fcntl(listen_fd, F_SETOWN, getpid());
	fcntl(listen_fd, F_SETFL, O_ASYNC | O_NONBLOCK);
}

/*
 * Keeps the namespaces of a container with no command alive.  The kernel reaps the orphans, and
 * drops every signal that a process inside sends to a pid 1 with no handler for it.
 */
static _Noreturn void stay_idle(const struct child *c)
{
	prctl(PR_SET_NAME, "sbx-init", 0, 0, 0);
	signal(SIGCHLD, SIG_IGN);
	fds_close_from(0, (int[]){ c->monitor_fd, c->opener_fd }, 2, &(struct error){ 0 });
	for (;;)
		if (poll_readable(c->opener_fd, 0 /* no deadline */))
			opener_serve(c->opener_fd);
}

static void run_command(void *c, int result, struct error *err)
{
	if (result == 0)
		program_run(c, err);
	child_fail(c, err);
}

/* Returns the command's pid, or 0 in a process that is to go on with the remaining steps. */
static pid_t start_command(struct child *c, struct error *err)
{
	const struct plan *plan = c->plan;

	if (plan->nest) {
		reaper_block_signals();
		return FORK_COMMAND_PID;
	}
	if (!plan->reaper)
		return 0;
	/* A command that repeats waits before its execve(), so it needs memory of its own. */
	return c->launch->repeats ? reaper_start(plan->process.terminal, err) :
				    reaper_spawn(plan->process.terminal, run_command, c, err);
}

int reaper_fork(struct child *c, struct error *err)
{
	if (c->plan->idle)
		stay_idle(c);

	pid_t command = start_command(c, err);
	if (command <= 0)
		return command; /* an error, or the process that goes on to run the program */

	int kept[] = { c->monitor_fd, c->opener_fd };
	if (c->opener_fd >= 0)
		signal_connections(c->opener_fd);
	fds_close_from(0, kept, COUNT_OF(kept), err);
	int status = reaper_wait(command, c->opener_fd >= 0 ? opener_serve : NULL, c->opener_fd);

	/* Send the full status: an exit code cannot distinguish signal N from exit(128 + N). */
	child_send_to_monitor(c, MESSAGE_EXITED, status, -1 /* no fd */, err);
	_exit(process_shell_status(status));
}
