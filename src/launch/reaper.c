/*
 * The reaper: the runtime's own pid 1, which is the parent of a sandbox's command or of a runner
 * (our program that starts gVisor, QEMU or wasmer).
 */
#include "kernel/reaper.h"

#include <unistd.h>

#include "kernel/fds.h"
#include "kernel/process.h"
#include "launch/internal.h"

int reaper_fork(struct child *c, struct error *err)
{
	pid_t command = c->plan->reaper ? reaper_start(c->plan->process.terminal, err) : 0;
	if (command <= 0)
		return command; /* an error, or the process that goes on to run the program */

	fds_close_from(0, &c->monitor_fd, 1, err);
	int status = reaper_wait(command);

	/* Send the full status: an exit code cannot distinguish signal N from exit(128 + N). */
	report_to_monitor(c, MESSAGE_EXITED, status, -1 /* no fd */, err);
	_exit(process_shell_status(status));
}
