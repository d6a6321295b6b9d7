/* Handing the caller of create, run or exec its hold on the process. */
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "container/container.h"
#include "kernel/fds.h"
#include "kernel/relay.h"
#include "kernel/unixsock.h"

int attachment_check(const struct attachment *attachment, const struct plan_process *process,
		     struct error *err)
{
	if (process->terminal && attachment->detach && !attachment->console_socket)
		return error_set(
			err, EINVAL,
			"a detached process with a terminal needs --console-socket; pass it, "
			"or set process.terminal to false");
	if (attachment->console_socket && !(process->terminal && attachment->detach))
		return error_set(err, EINVAL,
				 "--console-socket is only for a detached process with a terminal");
	return fds_share_streams(err);
}

int attachment_make(const struct attachment *attachment, const struct launch *launch,
		    struct error *err)
{
	if (attachment->console_socket &&
	    unixsock_deliver(attachment->console_socket, "/dev/ptmx", launch->console_fd, err) < 0)
		return error_wrap(err, "--console-socket");
	if (attachment->pidfd_socket &&
	    unixsock_deliver(attachment->pidfd_socket, launch->plan->exec ? "setns" : "standard",
			     launch->pidfd, err) < 0)
		return error_wrap(err, "--pidfd-socket");
	if (launch->console_fd >= 0 && !attachment->detach &&
	    !launch->plan->process.console_size.ws_row)
		relay_copy_size(launch->console_fd);
	if (!attachment->pid_file)
		return 0;

	const char *text = arena_printf(launch->arena, "%d", launch->pid);
	return file_replace(AT_FDCWD, attachment->pid_file, 0644, text, strlen(text), err);
}
