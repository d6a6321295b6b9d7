/*
 * sbx-enter init|reaper|exec UMASK PROGRAM ARGV...: the first program inside gVisor.  It applies
 * the seccomp filters and the umask, which runsc does not, and then executes the workload.
 */
#include "protocol/gvisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/reaper.h"
#include "runner/runner.h"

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
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_sys(err, "set no_new_privs");
	ARRAY_EACH(filter, filters)
		if (filter->length)
			TRY(filter_load(filter, err));
	return 0;
}

/*
 * Forks, and returns only in the child.  The parent reaps, and writes the child's wait() status to
 * status_fd, because runsc reports death by signal N and an exit with 128+N alike.
 */
static int fork_reaper(int status_fd, struct error *err)
{
	pid_t command = reaper_start(isatty(STDIN_FILENO), err);
	if (command <= 0)
		return command;

	fds_close_from(0, &status_fd, 1, err);
	int status = reaper_wait(command, NULL, -1);
	file_write_all(status_fd, &status, sizeof status);
	_exit(process_shell_status(status));
}

static int enter(struct arena *arena, const char *role, struct error *err)
{
	AUTO_FD int status_fd = -1;

	if (!text_equal(role, "exec")) {
		status_fd = open(ENTER_STATUS_DIR "/" ENTER_STATUS, O_WRONLY | O_CREAT | O_CLOEXEC,
				 0644);
		if (status_fd < 0)
			return error_sys(err, "report the start");
	}
	TRY(load_filters(arena, err));
	return text_equal(role, "reaper") ? fork_reaper(status_fd, err) : 0;
}

int main(int argc, char **argv)
{
	struct arena arena = { 0 };
	struct error err;

	if (argc < 5) {
		error_set(&err, EINVAL, "only sbx-runtime starts this program");
		runner_fail(RUNNER_NO_BACKEND, &err);
	}
	if (enter(&arena, argv[1], &err) < 0)
		runner_fail(RUNNER_NO_BACKEND, &err);
	umask((mode_t)strtoul(argv[2], NULL, 8));
	execv(argv[3], argv + 4);
	error_sys(&err, "exec %.200s", argv[3]);
	runner_fail(err.code == ENOENT ? RUNNER_NOT_FOUND : RUNNER_NOT_EXECUTABLE, &err);
}
