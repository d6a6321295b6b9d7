/* Connecting the caller of create, run or exec to the new process. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "container/internal.h"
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
	return fds_prepare_streams(err);
}

static int copy_fd(const int *fd, int *copy, struct error *err)
{
	if (fd && (*copy = fcntl(*fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_sys(err, "pass a descriptor to the program");
	return 0;
}

int attachment_open_streams(const struct attachment *attachment, bool limits_output,
			    struct output_pipes *pipes, struct launch *launch, struct error *err)
{
	int *fds = launch->program_fds;

	launch->repeats = attachment->repeats;
	TRY(copy_fd(attachment->input_fd, &fds[STDIN_FILENO], err));
	TRY(copy_fd(attachment->extra_fd, &fds[PROGRAM_EXTRA_FD], err));
	if (attachment->output_fds) {
		TRY(copy_fd(&attachment->output_fds[0], &fds[STDOUT_FILENO], err));
		return copy_fd(&attachment->output_fds[1], &fds[STDERR_FILENO], err);
	}
	if (!attachment->capture_fds && !limits_output)
		return attachment->pipes_files ?
			       output_open_for_files(pipes, &fds[STDOUT_FILENO], err) :
			       0;
	return output_open(pipes, attachment->capture_fds, launch->plan->process.terminal,
			   &fds[STDOUT_FILENO], err);
}

int attachment_deliver(const struct attachment *attachment, const struct launch *launch,
		       struct error *err)
{
	if (attachment->console_socket &&
	    unixsock_deliver(attachment->console_socket, "/dev/ptmx", launch->console_fd, err) < 0)
		return error_wrap(err, "--console-socket");
	/* The words are runc's names for an exec's process and for init. */
	if (attachment->pidfd_socket &&
	    unixsock_deliver(attachment->pidfd_socket, launch->plan->exec ? "setns" : "standard",
			     launch->pidfd, err) < 0)
		return error_wrap(err, "--pidfd-socket");

	bool relays = launch->console_fd >= 0 && !attachment->detach && !attachment->output_fds;
	if (relays && !launch->plan->process.console_size.ws_row)
		relay_copy_size(launch->console_fd);
	if (relays)
		TRY(relay_match_newlines(launch->console_fd, err));
	if (!attachment->pid_file)
		return 0;

	const char *text = arena_printf(launch->arena, "%d", launch->pid);
	return file_replace(AT_FDCWD, attachment->pid_file, 0644, text, strlen(text), err);
}
