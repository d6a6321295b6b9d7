/*
 * sbx-enter init|reaper|idle|exec handover|- MARK UMASK PROGRAM ARGV...: the first program inside
 * gVisor.  It applies the seccomp filters and the umask, which runsc does not, and then executes
 * the workload.  MARK is 0 for none; see internal.h.
 */
#include "protocol/gvisor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-enter/internal.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/reaper.h"
#include "kernel/unixsock.h"
#include "runner/runner.h"

enum { ARG_ROLE = 1, ARG_HANDOVER, ARG_MARK, ARG_UMASK, ARG_PROGRAM, ARG_ARGV };

/* Decodes each string of a NULL-terminated list in place: see ENTER_ESCAPE. */
static void unescape(char **strings)
{
	for (; *strings; strings++) {
		char *to = *strings;

		for (const char *from = to; *from; from++, to++) {
			*to = *from;
			if (*from == ENTER_ESCAPE && from[1] && from[2]) {
				*to = (char)strtoul((char[]){ from[1], from[2], 0 }, NULL, 16);
				from += 2;
			}
		}
		*to = '\0';
	}
}

/* Replaces the first descriptors with those that the runner sends. */
static int receive_fds(int runner_fd, struct error *err)
{
	for (int number = 0; number < PROGRAM_FDS; number++) {
		AUTO_FD int fd = -1;

		if (unixsock_receive(runner_fd, &(char){ 0 }, 1, &fd, err) != 1)
			return error_set(err, EPIPE, "the runner has sent no descriptors");
		if (fd < 0)
			continue;
		/* gVisor makes the host's file non-blocking, which shows if it comes twice. */
		if (fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK) < 0 ||
		    (fd == number ? fcntl(fd_take(&fd), F_SETFD, 0) : dup2(fd, number)) < 0)
			return error_sys(err, "take descriptor %d", number);
	}
	return 0;
}

static int load_filters(struct arena *arena, struct error *err)
{
	static const char *const names[] = ENTER_FILTERS;
	struct filter filters[COUNT_OF(names)];

	/* Read both filters before loading either, since the first may deny the reading. */
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct file_text code;

		TRY(file_read(arena, AT_FDCWD, path_from(arena, ENTER_FILTER_DIR, names[i]),
			      BPF_MAXINSNS * sizeof(struct sock_filter), &code, err));
		filters[i] = (struct filter){ (const struct sock_filter *)code.data,
					      (uint16_t)(code.size / sizeof(struct sock_filter)) };
	}
	ARRAY_EACH(filter, filters)
		if (filter->length)
			TRY(filter_load(filter, err));
	return 0;
}

/*
 * Forks, and returns only in the child.  The parent reaps, and writes the child's wait() status to
 * status_fd, because runsc reports death by signal N and an exit with 128+N alike.
 */
static int fork_reaper(char **argv, int status_fd, struct error *err)
{
	pid_t command = reaper_start(isatty(STDIN_FILENO), err);
	if (command <= 0)
		return command;

	/* Blank the arguments, so that `pgrep -f` finds the command only once. */
	while (*++argv)
		memset(*argv, 0, strlen(*argv));
	fds_close_from(0, &status_fd, 1, err);
	int status = reaper_wait(command, NULL, -1);
	file_write_all(status_fd, &status, sizeof status);
	_exit(process_shell_status(status));
}

/* Closes descriptor 3 after one byte, to show that the workspace takes commands. */
static int be_idle(struct error *err)
{
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || write(PROGRAM_EXTRA_FD, ".", 1) != 1)
		return error_sys(err, "report the start");
	close(PROGRAM_EXTRA_FD);
	return idle_serve(STDIN_FILENO, err);
}

/*
 * Forks a marked process, which returns after it has written its pid to stdout for the runner.
 * Without the fork, Debian 12's runsc would share one set of rlimits among all execs.
 */
static int start_supervised(char **argv, uint64_t mark, int runner_fd, struct error *err)
{
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0) /* the parent has no mark */
		return error_sys(err, "prevent tracing");
	TRY(fork_reaper(argv, runner_fd, err));
	/* The parent's death, as by `kill -9 -1`, is reported as the command's own. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return error_sys(err, "set the parent-death signal");
	TRY(mark_set(mark, err));
	if (dprintf(STDOUT_FILENO, "%d\n", getpid()) < 0)
		return error_sys(err, "report the pid");
	return runner_fd < 0 ? 0 : receive_fds(runner_fd, err);
}

static int enter(struct arena *arena, char **argv, struct error *err)
{
	const char *role = argv[ARG_ROLE];
	uint64_t mark = strtoull(argv[ARG_MARK], NULL, 10);
	AUTO_FD int status_fd = -1, runner_fd = -1;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_sys(err, "set no_new_privs");
	if (text_equal(argv[ARG_HANDOVER], ENTER_HANDOVER) &&
	    (runner_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, PROGRAM_FDS)) < 0)
		return error_sys(err, "keep the runner's socket");
	if (runner_fd >= 0 && !mark)
		TRY(receive_fds(runner_fd, err));
	if (!text_equal(role, "exec")) {
		status_fd = open(ENTER_STATUS_DIR "/" ENTER_STATUS, O_WRONLY | O_CREAT | O_CLOEXEC,
				 0644);
		if (status_fd < 0)
			return error_sys(err, "report the start");
	}
	TRY(load_filters(arena, err));
	if (mark)
		return start_supervised(argv, mark, runner_fd, err);
	if (text_equal(role, "idle"))
		return be_idle(err);
	if (!text_equal(role, "reaper"))
		return 0;
	return fork_reaper(argv, runner_fd >= 0 ? runner_fd : status_fd, err);
}

int main(int argc, char **argv)
{
	struct arena arena = { 0 };
	struct error err;

	if (argc <= ARG_ARGV) {
		error_set(&err, EINVAL, "only sbx-runtime starts this program");
		runner_fail(RUNNER_NO_BACKEND, &err);
	}
	if (enter(&arena, argv, &err) < 0)
		runner_fail(RUNNER_NO_BACKEND, &err);
	umask((mode_t)strtoul(argv[ARG_UMASK], NULL, 8));
	unescape(argv);
	unescape(environ);
	execv(argv[ARG_PROGRAM], argv + ARG_ARGV);
	error_sys(&err, "exec %.200s", argv[ARG_PROGRAM]);
	runner_fail(err.code == ENOENT ? RUNNER_NOT_FOUND : RUNNER_NOT_EXECUTABLE, &err);
}
