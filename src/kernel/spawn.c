#include "kernel/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/poll.h"
#include "kernel/fds.h"
#include "kernel/process.h"

enum { MAX_PASSED = 3 };

/*
 * Moves the child's descriptors to 0, 1, 2 and up, and closes the rest.  Each is first duplicated
 * above that range, so that none is overwritten before it is copied.
 */
static int arrange_fds(const struct spawn *spawn, int input_fd, int output_fd, struct error *err)
{
	int fds[3 + MAX_PASSED] = { input_fd, output_fd, output_fd };
	int count = 3 + spawn->passed_count;

	for (int i = 0; i < count; i++)
		fds[i] = fcntl(i < 3 ? fds[i] : spawn->passed_fds[i - 3], F_DUPFD, count);
	for (int i = 0; i < count; i++)
		if (dup2(fds[i], i) < 0)
			return error_sys(err, "pass a descriptor");
	return fds_close_from(count, NULL, 0, err);
}

static int exec_child(const struct spawn *spawn, int input_fd, int output_fd, struct error *err)
{
	if (spawn->enter && spawn->enter(spawn->context, err) < 0) {
		dup2(output_fd, STDERR_FILENO); /* for the message */
		return -err->code;
	}
	TRY(arrange_fds(spawn, input_fd, output_fd, err));
	if (setpgid(0, 0) < 0)
		return error_sys(err, "prepare a process");
	if (spawn->cwd && chdir(spawn->cwd) < 0)
		return error_sys(err, "chdir to %s", spawn->cwd);
	process_reset_signals();
	if (spawn->confine)
		TRY(spawn->confine(spawn->context, err));
	execvpe(spawn->path, (char *const *)spawn->argv, (char *const *)spawn->envp);
	return error_sys(err, "run it");
}

static int quote_output(int output_fd, struct error *err)
{
	char tail[400];
	off_t size = lseek(output_fd, 0, SEEK_END);
	ssize_t got = pread(output_fd, tail, sizeof tail, MAX(0, size - (off_t)sizeof tail));

	while (got > 0 && tail[got - 1] == '\n')
		got--;
	return got > 0 ? error_add(err, "its output: %.*s", (int)got, tail) : -err->code;
}

/* Returns 0 once the child has ended.  Fails on a timeout, or if the partner process ends first. */
static int wait_for_exit(const struct spawn *spawn, int pidfd, struct error *err)
{
	int64_t deadline = spawn->timeout_s ? clock_now_ms() + spawn->timeout_s * 1000LL : 0;
	struct pollfd pidfds[] = { { pidfd, POLLIN },
				   { spawn->partner_fd ? *spawn->partner_fd : -1, POLLIN } };

	int ready = poll_until(pidfds, COUNT_OF(pidfds), deadline);
	if (ready < 0)
		return error_sys(err, "wait for %s", spawn->path);
	if (ready == 0)
		return error_set(err, ETIMEDOUT, "%s timed out after %d s", spawn->path,
				 spawn->timeout_s);
	if (pidfds[0].revents)
		return 0;
	return error_set(err, ESRCH, "the container was killed while %s ran", spawn->path);
}

int spawn_run(const struct spawn *spawn, struct error *err)
{
	/*
	 * Use memfds: a pipe would block if the program ignored its input, or left a child process
	 * that holds its output open.
	 */
	AUTO_FD int input_fd = memfd_create("input", MFD_CLOEXEC);
	AUTO_FD int output_fd = memfd_create("output", MFD_CLOEXEC);
	if (input_fd < 0 || output_fd < 0 ||
	    file_write_all(input_fd, spawn->input, strlen(spawn->input)) < 0 ||
	    lseek(input_fd, 0, SEEK_SET) < 0)
		return error_sys(err, "prepare the input of %s", spawn->path);

	AUTO_FD int pidfd = -1;
	pid_t self = getpid(), pid = process_fork(0, -1 /* cgroup_fd */, &pidfd, err);
	if (pid < 0)
		return pid;
	if (pid == 0) {
		if (spawn->dies_with_caller &&
		    (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != self))
			error_sys(err, "tie it to the runtime");
		else
			exec_child(spawn, input_fd, output_fd, err);
		file_write_all(STDERR_FILENO, err->text, strlen(err->text));
		_exit(127);
	}

	bool ended = wait_for_exit(spawn, pidfd, err) == 0;
	if (!ended) {
		kill(-pid, SIGKILL); /* the child is not reaped yet, so its pid is not reused */
		kill(pid, SIGKILL);  /* in case it has not made its process group yet */
	}
	int status = process_reap(pidfd, err);
	if (status <= 0)
		return status;
	if (ended)
		error_set(err, ECANCELED, "%s exited with status %d", spawn->path, status);
	return quote_output(output_fd, err);
}
