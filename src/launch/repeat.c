/*
 * A sandbox whose command runs on demand, perhaps many times, as the cases of a request need.
 *
 * The command's process is fully confined by now, and waits for MESSAGE_RUN on descriptor 3 instead
 * of calling execve().  For a traceless run it starts the program as a child, under the filter of
 * seccomp/traceless.h, and waits again afterwards.  For any other run it executes the program.
 */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "launch/internal.h"
#include "seccomp/traceless.h"

/* Runs the program under `filter`, and returns its wait() status. */
static int run_child(struct child *c, const struct filter *filter, struct error *err)
{
	int status;

	err->code = 0;
	/* NOLINTBEGIN(clang-analyzer-*fork): the child changes only `err`, for its failure */
	pid_t pid = vfork();
	if (pid == 0) {
		setpgid(0, 0); /* as reaper_start() does for a command */
		if (filter_load(filter, err) == 0)
			program_run(c, err);
		_exit(1);
	}
	/* NOLINTEND(clang-analyzer-*fork) */
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return error_sys(err, "run the command");
	return err->code ? -err->code : status;
}

int repeat_program(struct child *c, struct error *err)
{
	struct filter filter = { 0 };

	if (!c->launch->repeats)
		return 0;

	/* Closing the old channel ends launch_run_program(), as execve() would. */
	close(c->channel_fd);
	c->channel_fd = PROGRAM_EXTRA_FD;
	if (fcntl(c->channel_fd, F_SETFD, FD_CLOEXEC) < 0)
		return error_sys(err, "wait to run the command");

	for (;;) {
		AUTO_MESSAGE(message);

		TRY(message_expect(CHANNEL(c->channel_fd), MESSAGE_RUN, &message, err));
		if (dup2(message.fd, STDIN_FILENO) < 0)
			return error_sys(err, "take the standard input");
		if (!message.value)
			return 0;
		if (!filter.length)
			filter = traceless_filter(c->arena, getpid());

		int status = run_child(c, &filter, err);
		TRY(status);
		TRY(child_send_to_monitor(c, MESSAGE_RAN, status, -1 /* no fd */, err));
	}
}
