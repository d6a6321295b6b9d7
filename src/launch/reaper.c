/* Our own pid 1, for `sandbox` and for runners. */
#include "kernel/reaper.h"

#include <unistd.h>

#include "kernel/fds.h"
#include "kernel/process.h"
#include "launch/internal.h"

int reaper_fork(struct child *c, struct error *err)
{
	pid_t command = c->plan->reaper ? reaper_start(c->plan->process.terminal, err) : 0;
	if (command <= 0)
		return command;

	fds_close_from(0, &c->monitor_fd, 1, err);
	int status = reaper_wait(command);

	/* Our own exit status could not tell death by a signal from an exit with 128+N. */
	report_to_monitor(c, MESSAGE_EXITED, status, -1, err);
	_exit(process_shell_status(status));
}
